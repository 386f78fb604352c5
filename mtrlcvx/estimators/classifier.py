"""The classifier."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import brentq
from scipy.special import expit
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from ..data import Array, TaskData, as_numbers
from ..errors import InputError, listing
from ..selection.metrics import predictions
from ..terms import LogisticLoss
from .base import MultiTaskEstimator
from .inputs import as_input_error


class MultiTaskClassifier(ClassifierMixin, MultiTaskEstimator):
    """Predict one of two classes, with one linear model for each task.

    y holds any two labels or, for multi-label data, is a matrix of 0 and 1, or of −1 and 1. The
    parameters and most attributes are those of `MultiTaskEstimator`.

    Attributes
    ----------
    classes_ : array
        The two labels. For a matrix y it is the columns' positions, as elsewhere in scikit-learn.
    steepness_ : float
        Probabilities are expit(steepness_ · score). It is 1 for the logistic loss, and for other
        losses is fitted to the training scores by Platt's method.

    Examples
    --------
    >>> table = pd.DataFrame({"site": ["a", "b"] * 20, "dose": np.arange(40.0)})
    >>> outcome = np.where(table["dose"] > 20, "cured", "ill")
    >>> classifier = MultiTaskClassifier(task_column="site").fit(table, outcome)
    >>> classifier.predict(pd.DataFrame({"site": ["a", "b"], "dose": [35, 5]})).tolist()
    ['cured', 'ill']
    """

    _default_loss = "logistic"
    _plain_attributes = (*MultiTaskEstimator._plain_attributes, "labels_", "steepness_")

    @property
    def classes_(self) -> Any:
        return np.arange(len(self.tasks_)) if self.multi_output_ else np.array(self.labels_)

    def decision_function(self, X: Any) -> Array:
        """The scores. A positive one stands for the second class."""
        return self._scores(X)

    def predict(self, X: Any) -> Any:
        """The likelier label."""
        positive = self._scores(X) > 0
        return np.array(self.labels_)[positive.astype(np.intp)]

    def predict_proba(self, X: Any) -> Array:
        """A column for each of the two classes or, after a matrix y, for each task's label 1."""
        logits = self._scores(X) * self.steepness_
        return expit(logits if self.multi_output_ else np.column_stack([-logits, logits]))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class, tags.classifier_tags.multi_label = False, True
        return tags

    def _targets(self, y: Any) -> Array:
        return _signs_and_labels(y)[0]

    def _finish(self, data: TaskData, y: Any) -> None:
        self.labels_ = _signs_and_labels(y)[1]
        self.steepness_ = 1.0
        if not isinstance(self.model_.loss_term, LogisticLoss):
            self.steepness_ = _platt(predictions(self.solution_, data), data)


def _signs_and_labels(y: Any) -> tuple[Array, list[Any]]:
    """y as −1 and +1, and the two labels that those stand for."""
    with as_input_error():
        y = y.toarray() if sparse.issparse(y) else np.asarray(y)
        if y.ndim == 2 and y.shape[1] > 1:
            return _matrix_signs(y)
        y = column_or_1d(y, warn=True)
        if (missing := pd.isna(y)).any():
            raise InputError(f"y holds NaN at row {missing.argmax()}.")
        y = np.array(y.tolist()) if y.dtype == object else y
        check_classification_targets(y)
    labels = np.unique(y).tolist()
    if len(labels) == 1:
        raise InputError(f"y holds only one class, {labels[0]!r}.")
    if len(labels) > 2:
        raise InputError(
            f"Only binary classification is supported, but y holds {listing(labels)}. For one "
            "task a class, pass pandas.get_dummies(y)."
        )
    return np.where(y == labels[1], 1.0, -1.0), labels


def _matrix_signs(Y: Any) -> tuple[Array, list[Any]]:
    numbers = as_numbers(np.where(pd.isna(Y), np.nan, Y), "y", allow_nan=True)
    found = set(np.unique(numbers[~np.isnan(numbers)]).tolist())
    if not (found <= {0, 1} or found <= {-1, 1}):
        raise InputError(
            f"A matrix y must hold 0 and 1, or -1 and 1, not {listing(sorted(found))}."
        )
    labels = np.array([-1 if -1 in found else 0, 1]).astype(Y.dtype)
    return np.sign(numbers - 0.5), labels.tolist()


def _platt(scores: Array, data: TaskData) -> float:
    """The likeliest steepness, with labels drawn in from 0 and 1 so that it is finite."""
    total = data.weights.sum()
    targets = 0.5 + data.y * total / (2 * total + 4)

    def slope(log_steepness: float) -> float:
        return float(data.weights * scores @ (expit(np.exp(log_steepness) * scores) - targets))

    return float(np.exp(brentq(slope, -15, 15))) if slope(-15) < 0 < slope(15) else 1.0
