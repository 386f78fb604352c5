"""Any scikit-learn estimator in a comparison.

It is fitted once, to the rows of all tasks, with an indicator column for each task after the
features. So a forest can learn what differs between tasks, and a linear model gets their
intercepts. A task without training rows has no indicator. An estimator that has a `task_column`,
as ours do, gets the task as one last column instead.

On a shared design, two kinds of estimator have their own notion of tasks, and get X as it is. One
that takes only a matrix of targets, such as `MultiTaskLasso`, gets Y. A classifier gets each row's
class if Y is one-hot: with indicators, a linear one would give every row the same class.
"""

from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np
from scipy import sparse

from ..data import Array, Indices, Matrix, TaskData, TaskIndex
from ..errors import InputError
from ..terms import Loss
from .fit_predict import Classified, has_several_classes, log_odds
from .metrics import Predicted, as_loss

MAX_DENSE_INDICATORS = 50_000_000
"""Past this many entries the indicators are sparse. That saves memory, and suits fewer methods."""


@runtime_checkable
class Estimator(Protocol):
    """What scikit-learn asks of an estimator."""

    def fit(self, X: Matrix, y: Array) -> object: ...
    def predict(self, X: Matrix) -> Array: ...
    def get_params(self) -> dict[str, Any]: ...


class Classifier(Protocol):
    """A fitted classifier of the classes 0, 1, 2 and so on. It may lack one of the methods."""

    classes_: Indices

    def predict_proba(self, X: Matrix) -> Array: ...
    def decision_function(self, X: Matrix) -> Array: ...


@dataclass
class Baseline:
    """An estimator to be compared. It is cloned for each fit."""

    estimator: Estimator

    @property
    def classifies(self) -> bool:
        from sklearn.base import is_classifier

        return bool(is_classifier(self.estimator))

    def predict(self, train: TaskData, test: TaskData, loss: str | Loss) -> Predicted:
        """Fit to `train` and predict `test`, which is to be judged by `loss`."""
        try:
            return self._predict(train, test, as_loss(loss))
        except (TypeError, ValueError, AttributeError) as error:
            raise InputError(f"{type(error).__name__}: {error}") from error

    def _predict(self, train: TaskData, test: TaskData, loss: Loss) -> Predicted:
        from sklearn.base import clone

        if self._needs_matrix:
            return self._predict_together(train, test, loss, by_class=False)
        if self.classifies and not self._takes_tasks and _is_one_hot(train):
            return self._predict_together(train, test, loss, by_class=True)
        fitted, X = clone(self.estimator), self._features(test, train)
        if self._takes_tasks:
            fitted.set_params(task_column=train.n_features)
        weights = {"sample_weight": train.weights} if np.ptp(train.weights) else {}
        fitted.fit(self._features(train, train), train.y, **weights)
        if not self.classifies:
            return Predicted.of_rows(fitted.predict(X), test, loss, as_loss("squared"))
        if has_several_classes(train, test):
            return Classified.of_chances(fitted.predict_proba(X), fitted.classes_, test)
        try:
            scores = log_odds(fitted.predict_proba(X)[:, 1])
        except AttributeError:  # A support vector machine has only margins.
            scores = fitted.decision_function(X)
        return Predicted.of_rows(scores, test, loss, as_loss("logistic"))

    def _predict_together(
        self, train: TaskData, test: TaskData, loss: Loss, by_class: bool
    ) -> Predicted:
        """Fit all tasks of a shared design at once: to Y, or to the classes of its rows."""
        from sklearn.base import clone

        if not _is_full_matrix(train):
            raise ValueError(
                "It takes only a matrix of targets. So the data must come from "
                "TaskData.from_matrix, with no NaN in Y and with one weight for each row."
            )
        rows, Y = np.unique(train.origin), _as_matrix(train, train.y)
        weights = _as_matrix(train, train.weights)[:, 0]
        options = {"sample_weight": weights} if np.ptp(weights) else {}
        fitted = clone(self.estimator)
        fitted.fit(train.X[rows], Y.argmax(axis=1) if by_class else Y, **options)
        if by_class:
            scores = _class_scores(fitted, test.X, train.n_tasks)
        elif self.classifies:
            scores = log_odds(_chances_of_labels(fitted.predict_proba(test.X)))
        else:
            scores = fitted.predict(test.X)
        tasks = TaskIndex(train.names).positions(test.names)[test.task]
        link = as_loss("logistic" if self.classifies else "squared")
        return Predicted.of_rows(scores[test.origin, tasks], test, loss, link)

    @property
    def _needs_matrix(self) -> bool:
        """Pipelines and searches do not pass this tag on, so their parts are asked too."""
        from sklearn.base import BaseEstimator
        from sklearn.utils import get_tags

        parts = [self.estimator, *self.estimator.get_params().values()]
        tags = (get_tags(part) for part in parts if isinstance(part, BaseEstimator))
        return not all(each.target_tags.single_output for each in tags)

    @property
    def _takes_tasks(self) -> bool:
        return "task_column" in self.estimator.get_params()

    def _features(self, data: TaskData, train: TaskData) -> Matrix:
        """The rows' features, and their tasks as they are numbered in `train`."""
        X, known = data.X[data.origin] if data.shared_design else data.X, TaskIndex(train.names)
        numbers = [known[x] if x in known else len(known) + k for k, x in enumerate(data.names)]
        task = np.array(numbers)[data.task]
        if self._takes_tasks:
            tasks = sparse.csr_array(task[:, None].astype(float))
        else:
            tasks = sparse.eye_array(len(known) + data.n_tasks, len(known), format="csr")[task]
        if sparse.issparse(X) or train.n_rows * tasks.shape[1] > MAX_DENSE_INDICATORS:
            joined = sparse.hstack([sparse.csr_array(X), tasks], format="csr")
            # Most of scikit-learn's solvers take only 32-bit indices.
            joined.indices, joined.indptr = sparse.safely_cast_index_arrays(joined, np.int32)
            return joined
        return np.hstack([X, tasks.toarray()])


def _as_matrix(data: TaskData, values: Array) -> Array:
    """A value for each observation of a shared design, as rows × tasks. NaN is not observed."""
    rows, at = np.unique(data.origin, return_inverse=True)
    matrix = np.full((len(rows), data.n_tasks), np.nan)
    matrix[at, data.task] = values
    return matrix


def _is_full_matrix(data: TaskData) -> bool:
    """Whether each row of a shared design has every target, and one weight for all of them."""
    return data.shared_design and not np.ptp(_as_matrix(data, data.weights), axis=1).any()


def _is_one_hot(data: TaskData) -> bool:
    return _is_full_matrix(data) and bool(np.all(np.sum(_as_matrix(data, data.y) > 0, axis=1) == 1))


def _class_scores(fitted: Classifier, X: Matrix, n_classes: int) -> Array:
    """Each class's log odds against the rest, or its margin. An unseen class has no chance."""
    try:
        found = log_odds(fitted.predict_proba(X))
    except AttributeError:  # A support vector machine has only margins, and one for two classes.
        found = fitted.decision_function(X)
        found = found if found.ndim == 2 else np.column_stack([-found, found])
    scores = log_odds(np.zeros((len(found), n_classes)))
    scores[:, fitted.classes_] = found
    return scores


def _chances_of_labels(found: Array | list[Array]) -> Array:
    """As rows × labels. `MultiOutputClassifier` gives a list, of both classes for each label."""
    return np.column_stack([each[:, 1] for each in found]) if isinstance(found, list) else found
