"""The estimators with what scikit-learn adds: parameters, tags, scores and feature selection."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags, check_consistent_length, column_or_1d

from ..models import DefaultModel
from ..tables.frames import as_pandas, as_weights, check_paired
from .class_labels import is_continuous
from .classifier import Classifier
from .importances import Selectable
from .regressor import Regressor

EXPECTED_FAILED_CHECKS = dict.fromkeys(
    [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")],
    "The default regressor's weights say how rows compare, not how many there are, so a repeated "
    "row says more about the variances than a weight of 2.",
)
"""For `check_estimator`, on the default regressor. Every other estimator passes all checks."""


class _Tagged(BaseEstimator):
    """Tells scikit-learn that X may be sparse, and may hold gaps and text."""

    def set_params(self, **params: Any) -> Self:
        """Set parameters, as elsewhere in scikit-learn.

        Parameters
        ----------
        **params
            One such as `model__lambda1` replaces `default_model()` by the model that has it.
        """
        model = params.get("model", self.get_params(deep=False)["model"])
        if isinstance(model, DefaultModel):
            names = [name for name in params if name.startswith("model__")]
            changes = {name.removeprefix("model__"): params.pop(name) for name in names}
            params["model"] = model.replace(**changes) if changes else model
        return super().set_params(**params)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


class MultiTaskRegressor(RegressorMixin, Selectable, Regressor, _Tagged):
    """Predict a number, with one linear model for each task.

    `Parameters` lists the parameters, and `Estimator` the attributes.

    Examples
    --------
    >>> import pandas as pd
    >>> hours = np.tile(np.arange(20.0), 2)
    >>> table = pd.DataFrame({"school": ["north"] * 20 + ["south"] * 20, "hours": hours})
    >>> marks = np.repeat([2, 3], 20) * hours + np.cos(hours)
    >>> regressor = MultiTaskRegressor(task_column="school").fit(table, marks)
    >>> regressor.tasks_, regressor.coef_.round(1).tolist()
    (['north', 'south'], [[2.0], [3.0]])
    """

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², as the mean over the columns of a matrix y. Missing targets are skipped."""
        check_paired(X, y=y, sample_weight=sample_weight)
        predicted, targets = self.predict(X), self._targets(as_pandas(y))
        weights = as_weights(sample_weight, len(predicted))
        columns = zip(*(np.reshape(a, (len(a), -1)).T for a in (targets, predicted)), strict=True)
        by_column = [
            r2_score(true[seen], found[seen], sample_weight=weights[seen])
            for true, found in columns
            if (seen := ~np.isnan(true)).sum() > 1
        ]
        return float(np.mean(by_column))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class MultiTaskClassifier(ClassifierMixin, Selectable, Classifier, _Tagged):
    """Predict a class, with one linear model for each task.

    y holds any labels, or each row's share of successes with its trials as `sample_weight`. For
    multi-label data it is a matrix of 0 and 1, or of −1 and 1. `Parameters` lists the parameters,
    and `Estimator` the other attributes.

    Attributes
    ----------
    classes_ : array
        The labels. For a matrix y it is the columns' positions, as elsewhere in scikit-learn.
    steepness_ : float
        Probabilities are expit(steepness_ · score). It is 1 for the logistic loss, and for other
        losses is fitted to the training scores by Platt's method.
    pairs_ : dict
        With more than two classes, a classifier for each pair of them. These then hold the
        coefficients and the posteriors, which `summary` and `task_effects` list pair by pair.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"site": ["a", "b"] * 20, "dose": np.arange(40.0)})
    >>> outcome = np.where(table["dose"] > 20, "cured", "ill")
    >>> classifier = MultiTaskClassifier(task_column="site").fit(table, outcome)
    >>> classifier.predict(pd.DataFrame({"site": ["a", "b"], "dose": [35, 5]})).tolist()
    ['cured', 'ill']
    """

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of trials, or of rows with all labels right. Missing labels are skipped."""
        check_paired(X, y=y, sample_weight=sample_weight)
        predicted = self.predict(X)
        weights = as_weights(sample_weight, len(predicted))
        if not self.multi_output_:
            labels = column_or_1d(as_pandas(y))
            check_consistent_length(labels, predicted)
            seen = ~pd.isna(labels)
            labels, predicted, weights = (
                np.array(labels[seen].tolist()),
                predicted[seen],
                weights[seen],
            )
            if not is_continuous(labels):
                return float(accuracy_score(labels, predicted, sample_weight=weights))
            agreement = self._targets(labels) * np.where(predicted == self.labels_[1], 1, -1)
            return float(np.average((1 + agreement) / 2, weights=weights))
        signs = self._targets(as_pandas(y))
        right = np.isnan(signs) | ((signs > 0) == (predicted == self.labels_[1]))
        weights = weights * ~np.isnan(signs).all(axis=1)
        return float(np.average(right.all(axis=1), weights=weights))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
