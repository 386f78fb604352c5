"""The loss of multinomial logistic regression, whose tasks are the classes."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax

from ..data import Array, Indices
from ..errors import InputError
from .cvxpy_types import Expression
from .loss import Loss

ONE_HOT = "The softmax loss takes TaskData.from_matrix(X, Y), with a column of Y for each class"


@dataclass(frozen=True)
class SoftmaxLoss(Loss):
    """log Σₖ exp(pₖ) − p_y, for a row with the scores pₖ and the class y. Models call it "softmax".

    The tasks are the classes of a one-hot Y, and the loss is the mean over its rows. Adding one
    number to every intercept changes nothing, so the fast route returns those that sum to 0.

    Examples
    --------
    >>> import numpy as np, mtrlcvx as mx
    >>> data = mx.TaskData.from_matrix([[-1], [0], [1]], np.eye(3))
    >>> mx.solve(mx.Ridge(0.1, loss="softmax"), data).predict([[-1], [0], [1]]).argmax(axis=1)
    array([0, 1, 2])
    """

    binary, least = True, 0.0
    formula = r"[y = 1] (\log \sum_j \exp p_j - p)"
    score_name = "the log-probability, up to a constant in each row"

    def cvxpy(self, p: Expression, y: Array, costs: Array, row: Indices) -> Expression:  # type: ignore[override]
        import cvxpy as cp

        table = by_row(row)
        scores = cp.reshape(p[table.ravel()], table.shape, order="C")
        return costs[table[:, 0]] @ cp.log_sum_exp(scores, axis=1) - (costs * (y > 0)) @ p

    def log_probabilities(self, p: Array, row: Indices) -> Array:
        """For each observation, the log of the probability that its row has its class."""
        table, found = by_row(row), np.empty(len(p))
        found[table] = log_softmax(p[table], axis=1)
        return found

    def targets(self, y: Array) -> Array:
        if (others := y[~np.isin(y, (-1, 0, 1))]).size:
            raise InputError(f"{ONE_HOT} that holds only 0 and 1, and not {others[0]:g}.")
        return super().targets(y)

    def recession(self, y: Array) -> Array:
        return y


def by_row(row: Indices) -> Indices:
    """The observations' positions, as a table with the classes of one row in each of its lines."""
    counts = np.unique(row, return_counts=True)[1]
    if counts.min() < 2 or counts.min() < counts.max():
        raise InputError(f"{ONE_HOT}, of which there are at least two, and with no NaN in Y.")
    return np.argsort(row, kind="stable").reshape(len(counts), -1)


def require_one_hot(y: Array, row: Indices) -> None:
    """Refuse labels unless each row has exactly one class."""
    table = by_row(row)
    if (wrong := np.flatnonzero((counts := np.sum(y[table] > 0, axis=1)) != 1)).size:
        raise InputError(
            f"{ONE_HOT} and a single 1 in each row, but row {row[table[wrong[0], 0]]} has "
            f"{counts[wrong[0]]}. For several labels in a row, use the logistic loss."
        )
