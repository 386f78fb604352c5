"""The weighted sums of squares and products that the Gaussian model needs of the rows."""

import copy
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from ..data import Array, Indices, Matrix, TaskData
from .roles import dense

WORTH_A_CALL = 20_000
"""A task with this many products pays for a call to BLAS. Smaller ones are summed all at once."""


@dataclass
class Moments:
    """With X the features, Z the varying ones, y the targets and the rows weighted:

    Attributes
    ----------
    tasks : array of K × q × (d + 1)
        Zᵀ[X y] within each task.
    total : array of (d + 1) × (d + 1)
        [X y]ᵀ[X y] over all tasks.
    """

    tasks: Array
    total: Array

    def joined(self, other: "Moments") -> "Moments":
        """The moments of these tasks and then of others."""
        return Moments(np.concatenate([self.tasks, other.tasks]), self.total + other.total)


class ScaledRows:
    """Scaled rows, ready to be summed with any targets and weights."""

    def __init__(self, data: TaskData, varying: Indices) -> None:
        self.data, self.varying = data, varying

    def for_tasks(self, tasks: Indices) -> "ScaledRows":
        return ScaledRows(self.data.take_tasks(tasks), self.varying)

    def reweighted(self, weights: Array) -> "ScaledRows":
        """The same rows with other weights. What was prepared from them is kept."""
        other = copy.copy(self)
        other.data = replace(self.data, weights=weights)
        return other

    def moments(self, targets: Array, weights: Array) -> Moments:
        data = self.data
        products = data.n_rows / data.n_tasks * len(self.varying) * data.n_features
        if data.shared_design or (products > WORTH_A_CALL and not sparse.issparse(data.X)):
            tasks, total = self._task_by_task(weights)
        else:
            summing = self._summing
            summing.data = (self.varying_columns * weights[:, None]).ravel()
            tasks = dense(summing @ data.X).reshape(data.n_tasks, len(self.varying), -1)
            total = dense(data.X.T @ (data.X * weights[:, None]))
        cross = self.task_products(weights * targets)
        joint = np.empty((len(total) + 1,) * 2)
        joint[:-1, :-1], joint[-1, -1] = total, weights @ targets**2
        joint[-1, :-1] = joint[:-1, -1] = cross.sum(axis=0)
        return Moments(np.concatenate([tasks, cross[:, self.varying, None]], axis=2), joint)

    def task_products(self, values: Array) -> Array:
        """Xᵀ values within each task, as K × d."""
        data, summing = self.data, self._by_task
        summing.data = values
        return dense(summing @ data.X)

    def scores(self, coefficients: Array) -> Array:
        """Each observation's score, for coefficients of K × d."""
        return self.data.scores(coefficients.T, np.zeros(self.data.n_tasks))

    def _task_by_task(self, weights: Array) -> tuple[Array, Array]:
        data, size = self.data, self.data.n_features
        tasks, total = np.empty((data.n_tasks, len(self.varying), size)), np.zeros((size, size))
        X, last = dense(data.X), None
        for k in range(data.n_tasks):
            span = data.span(k)
            rows = data.origin[span] if data.shared_design else np.arange(span.start, span.stop)
            # Tasks of a shared design often have the same rows, and weights in proportion.
            largest = weights[span].max() or 1.0
            shares = weights[span] / largest
            if (key := (rows.tobytes(), shares.tobytes())) != last:
                scaled = X[rows] * np.sqrt(shares)[:, None]
                gram, last = scaled.T @ scaled, key
            tasks[k] = largest * gram[self.varying]
            total += largest * gram
        return tasks, total

    @cached_property
    def varying_columns(self) -> Array:
        return dense(self.data.X[:, self.varying])

    @cached_property
    def _summing(self) -> Matrix:
        """The pattern of the block-diagonal Zᵀ, with a column for each observation."""
        data, size = self.data, len(self.varying)
        places = (size * data.task[:, None] + np.arange(size)).ravel()
        ends = np.arange(0, len(places) + 1, size)
        shape = size * data.n_tasks, data.n_rows
        return sparse.csc_array((np.ones(len(places)), places, ends), shape=shape)

    @cached_property
    def _by_task(self) -> Matrix:
        """The pattern that takes each task's rows of X."""
        data = self.data
        rows = data.origin if data.shared_design else np.arange(data.n_rows)
        parts = np.ones(data.n_rows), rows, np.append(data.starts, data.n_rows)
        return sparse.csr_array(parts, shape=(data.n_tasks, data.X.shape[0]))
