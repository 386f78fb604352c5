"""The fit of several classes by one softmax loss, whose tasks are the classes."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import log_softmax

from ..data import Array, Indices, Matrix, TaskData
from ..errors import InputError
from ..records.schema import SoftmaxRecord
from .base import NO_POSTERIOR, Fit, LinearFit


@dataclass(eq=False)
class SoftmaxFit(Fit):
    """Scores a row with the log-probability of each class or, of two, the second's log odds.

    Attributes
    ----------
    tasks : list
        The tasks of the data, which is usually a single one.
    linear : LinearFit
        It has a column for each class, named by its label. If there are several tasks, it has one
        for each class of each task in turn, named (task, label).
    """

    tasks: list[Hashable]
    linear: LinearFit

    @classmethod
    def train(
        cls, data: TaskData, labels: Sequence[Hashable], fit: Callable[[TaskData], LinearFit]
    ) -> Self:
        """Let `fit` fit the one-hot rows. y is 0, 1, 2 and so on or, for two labels, −1 and +1."""
        if data.shared_design or len(np.unique(data.origin)) < data.n_rows:
            raise InputError(
                "With the softmax loss, y is one column that holds each row's class. For a matrix "
                "of labels or for shares of successes, use the logistic loss."
            )
        return cls(list(data.names), fit(_one_hot(data, labels)))

    @property
    def names(self) -> Sequence[Hashable]:
        return self.tasks

    @property
    def linear_fits(self) -> Sequence[LinearFit]:
        return [self.linear]

    @property
    def predicts_new_tasks(self) -> bool:
        return False

    def scores(self, X: Matrix, tasks: Indices) -> Array:
        """A new task has the mean of the known tasks' coefficients."""
        solution = self.linear.solution
        W = solution.W.reshape(len(solution.W), len(self.tasks), -1)
        b = solution.b.reshape(len(self.tasks), -1)
        scores = np.empty((len(tasks), b.shape[1]))
        for task in np.unique(tasks):
            own, rows = [task] if task >= 0 else slice(None), np.flatnonzero(tasks == task)
            scores[rows] = X[rows] @ W[:, own].mean(axis=1) + b[own].mean(axis=0)
        return scores[:, 1] - scores[:, 0] if b.shape[1] == 2 else log_softmax(scores, axis=1)

    def relatedness(self, tasks: Indices) -> Array:
        raise InputError(NO_POSTERIOR)

    def with_tasks(self, data: TaskData) -> Self:
        raise InputError(NO_POSTERIOR)

    def to_state(self) -> SoftmaxRecord:
        return {"kind": "softmax", "tasks": self.tasks, "linear": self.linear.to_state()}


def _one_hot(data: TaskData, labels: Sequence[Hashable]) -> TaskData:
    """Each row as an observation in every class of its task, which is 1 in its own class."""
    n_classes, classes = len(labels), data.y.clip(0)
    rows, of_class = np.divmod(np.arange(data.n_rows * n_classes), n_classes)
    task = data.task[rows] * n_classes + of_class
    order = np.argsort(task, kind="stable")
    rows = rows[order]
    y, names = 1.0 * (classes[rows] == of_class[order]), tuple(labels)
    is_shared = data.n_tasks == 1 and np.array_equal(data.origin, np.arange(data.n_rows))
    if data.n_tasks > 1:
        names = tuple((name, label) for name in data.names for label in labels)
    X = data.X if is_shared else data.X[rows]
    weights, origin = data.weights[rows], data.origin[rows]
    return TaskData(X, y, task[order], weights, origin, names, data.feature_names, is_shared)
