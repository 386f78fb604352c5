"""Per-task sufficient statistics for the squared loss, so that rows need not fit in memory."""

import functools
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np
from scipy import sparse

from ..errors import InputError
from .arrays import Array, Indices, Matrix
from .task_data import TaskData
from .tasks import TaskIndex, Tasks

MAX_SCATTER_BYTES = 8e9


@dataclass(eq=False, repr=False)
class TaskStatistics(Tasks):
    """All that the squared loss needs to know about the rows. `solve` takes it for the rows.

    Sums are taken around each task's means, so a large offset in a column costs no accuracy.

    Attributes
    ----------
    mass, y_mean, y_scatter : arrays of K
        Σw, the mean target, and Σw(y − ȳ)².
    x_mean, cross : arrays of K × d
        The mean row, and Σw(x − x̄)(y − ȳ).
    scatter : array of K × d × d
        Σw(x − x̄)(x − x̄)ᵀ. It is 1 × d × d when all tasks have the same rows.

    Examples
    --------
    >>> chunks = [TaskData.from_rows([[x]], [2 * x], ["a"]) for x in (1, 2, 3)]
    >>> TaskStatistics.from_chunks(chunks).cross
    array([[4.]])
    """

    names: tuple[Hashable, ...]
    feature_names: tuple[Hashable, ...]
    mass: Array
    x_mean: Array
    y_mean: Array
    scatter: Array
    cross: Array
    y_scatter: Array

    @classmethod
    def from_data(cls, data: TaskData) -> Self:
        """Summarise rows that are in memory."""
        uniform = data.is_uniform
        size = 8.0 * (1 if uniform else data.n_tasks) * data.n_features**2
        if size > MAX_SCATTER_BYTES:
            raise InputError(
                f"Statistics of {data.n_tasks} tasks and {data.n_features} features would take "
                f"{size / 1e9:.0f} GB. Pass the rows themselves."
            )
        y_mean = np.add.reduceat(data.weights * data.y, data.starts) / data.mass
        residual = data.y - y_mean[data.task]
        weighted = data.weights * residual
        if uniform:
            X, _, weights = data.task_rows(0)
            mean, scatter, cross = moments(X, weights, weighted.reshape(data.n_tasks, -1))
            x_mean, scatter = np.tile(mean, (data.n_tasks, 1)), scatter[None]
        else:
            x_mean, scatter, cross = task_moments(data, data.weights, weighted)
        y_scatter = np.add.reduceat(weighted * residual, data.starts)
        return cls(
            data.names, data.feature_names, data.mass, x_mean, y_mean, scatter, cross, y_scatter
        )

    @classmethod
    def from_chunks(cls, chunks: Iterable[TaskData]) -> Self:
        """Accumulate chunks of rows. A chunk may hold any of the tasks, in any order."""
        parts = map(cls.from_data, chunks)
        first = next(parts, None)
        if first is None:
            raise InputError("There are no chunks of rows.")
        return functools.reduce(cls.merge, parts, first)

    @classmethod
    def from_dask(cls, frame: Any, task: Hashable, target: Hashable, **columns: Any) -> Self:
        """Summarise a Dask DataFrame on its workers. Columns are as in `TaskData.from_frame`."""
        import dask.bag

        def summarise(partition: Any) -> list[Self]:
            if partition.empty:
                return []
            return [cls.from_data(TaskData.from_frame(partition, task, target, **columns))]

        parts = dask.bag.from_delayed([dask.delayed(summarise)(p) for p in frame.to_delayed()])
        return parts.fold(cls.merge).compute()

    def merge(self, other: Self) -> Self:
        """The statistics of both sets of rows together, by the pairwise update of Chan et al."""
        if other.feature_names != self.feature_names:
            raise InputError("Chunks must have the same features, in the same order.")
        names = tuple(dict.fromkeys(self.names + other.names))
        at = TaskIndex(names).positions(other.names)

        def extended(part: Array) -> Array:
            result = np.zeros((len(names), *part.shape[1:]))
            result[: self.n_tasks] = part
            return result

        parts = self.mass, self.x_mean, self.y_mean, self.scatter, self.cross, self.y_scatter
        mass, x_mean, y_mean, scatter, cross, y_scatter = map(extended, parts)
        share = other.mass / (mass[at] + other.mass)
        between = mass[at] * share
        dx, dy = other.x_mean - x_mean[at], other.y_mean - y_mean[at]
        mass[at] += other.mass
        x_mean[at] += share[:, None] * dx
        y_mean[at] += share * dy
        scatter[at] += other.scatter + (between[:, None] * dx)[:, :, None] * dx[:, None, :]
        cross[at] += other.cross + (between * dy)[:, None] * dx
        y_scatter[at] += other.y_scatter + between * dy**2
        return type(self)(
            names, self.feature_names, mass, x_mean, y_mean, scatter, cross, y_scatter
        )

    def take_features(self, features: Indices) -> Self:
        """The statistics of only the features at some positions."""
        return replace(
            self,
            feature_names=tuple(self.feature_names[j] for j in features),
            x_mean=self.x_mean[:, features],
            scatter=self.scatter[:, features[:, None], features],
            cross=self.cross[:, features],
        )

    def as_rows(self) -> TaskData:
        """A stand-in of 2(d + 1) weighted rows a task, with the same squared loss everywhere."""
        size = self.n_features + 1
        joint = np.empty((self.n_tasks, size, size))
        joint[:, :-1, :-1], joint[:, -1, -1] = self.scatter, self.y_scatter
        joint[:, :-1, -1] = joint[:, -1, :-1] = self.cross
        # Factorising the correlation form keeps columns of very different scales accurate.
        spread = np.sqrt(np.einsum("kii->ki", joint).clip(1e-150))[:, None]
        values, vectors = np.linalg.eigh(joint / spread / spread.mT)
        steps = np.sqrt(values.clip(0) * size / self.mass[:, None])[:, :, None] * vectors.mT
        centre = np.column_stack([self.x_mean, self.y_mean])[:, None]
        rows = (centre + np.concatenate([steps, -steps], axis=1) * spread).reshape(-1, size)
        task = np.repeat(np.arange(self.n_tasks), 2 * size)
        weights, origin = self.mass[task] / (2 * size), np.arange(len(task))
        return TaskData(
            rows[:, :-1], rows[:, -1], task, weights, origin, self.names, self.feature_names
        )

    def __repr__(self) -> str:
        return f"TaskStatistics(tasks={self.n_tasks}, features={self.n_features})"


Data: TypeAlias = TaskData | TaskStatistics


def moments(X: Matrix, weights: Array, residuals: Array) -> tuple[Array, Array, Array]:
    """The weighted mean of X's rows, their scatter, and their products with centred residuals."""
    mean = weights @ X / weights.sum()
    if sparse.issparse(X):
        return mean, *_sparse_products(X, mean, weights, residuals)
    return mean, *_products(X - mean, weights, residuals)


def task_moments(data: TaskData, weights: Array, residuals: Array) -> tuple[Array, Array, Array]:
    """`moments` of every task, stacked. `weights` and `residuals` are given by observation."""
    means, crosses = np.empty((2, data.n_tasks, data.n_features))
    scatters = np.empty((data.n_tasks, data.n_features, data.n_features))
    if data.shared_design or sparse.issparse(data.X):
        for k in range(data.n_tasks):
            span = data.span(k)
            means[k], scatters[k], crosses[k] = moments(
                data.task_rows(k)[0], weights[span], residuals[span]
            )
        return means, scatters, crosses
    # With many small tasks the calls cost more than the arithmetic, so all but one are batched.
    means = data.task_sums(weights) @ data.X / np.add.reduceat(weights, data.starts)[:, None]
    centred = data.X - np.repeat(means, data.counts, axis=0)
    crosses = data.task_sums(residuals) @ centred
    centred *= np.sqrt(weights)[:, None]
    for block, scatter in zip(np.split(centred, data.starts[1:]), scatters, strict=True):
        np.dot(block.T, block, out=scatter)
    return means, scatters, crosses


def _sparse_products(
    X: Matrix, mean: Array, weights: Array, residuals: Array
) -> tuple[Array, Array]:
    if X.nnz < 0.03 * X.shape[0] * X.shape[1]:
        X_root = X.multiply(np.sqrt(weights)[:, None]).tocsr()
        return (X_root.T @ X_root).toarray() - weights.sum() * np.outer(mean, mean), residuals @ X
    # At this density BLAS on a few rows at a time is quicker, and centring them keeps the digits.
    scatter, cross = np.zeros((len(mean), len(mean))), np.zeros(len(mean))
    for rows in (slice(start, start + 512) for start in range(0, X.shape[0], 512)):
        more = _products(X[rows].toarray() - mean, weights[rows], residuals[..., rows])
        scatter, cross = scatter + more[0], cross + more[1]
    return scatter, cross


def _products(centred: Array, weights: Array, residuals: Array) -> tuple[Array, Array]:
    """The scatter and the products with the residuals. It overwrites `centred`."""
    cross = residuals @ centred
    centred *= np.sqrt(weights)[:, None]
    return centred.T @ centred, cross
