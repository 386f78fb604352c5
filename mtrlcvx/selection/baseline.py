"""Any scikit-learn estimator in a comparison.

It is fitted once, to the rows of all tasks, with an indicator column for each task after the
features. So a forest can learn what differs between tasks, and a linear model gets their
intercepts. A task without training rows has no indicator. An estimator that has a `task_column`,
as ours do, gets the task as one last column instead.
"""

from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np
from scipy import sparse

from ..data import Array, Matrix, TaskData, TaskIndex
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
