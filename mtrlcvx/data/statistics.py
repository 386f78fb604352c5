"""Per-task sufficient statistics for the squared loss, so that rows need not fit in memory."""

import functools
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
from scipy import sparse

from ..errors import InputError
from .arrays import Array, Indices
from .compression import mirrored_rows, n_mirrored_rows
from .products import moments
from .task_data import TaskData
from .tasks import TaskIndex, Tasks

if TYPE_CHECKING:
    import pandas as pd

MAX_SCATTER_BYTES = 8e9
"""Statistics that would take more memory than this are refused."""


@dataclass(eq=False, repr=False)
class TaskStatistics(Tasks):
    """Each task's sufficient statistics for the squared loss. `solve` takes them in place of rows.

    With weights w, features x and targets y, the loss Σw(x·β + b − y)² depends on a task's rows
    only through the sums below. They are taken around the task's means x̄ and ȳ, so that a large
    offset in a column costs no accuracy. Build them with a ``from_`` method.

    A method without a docstring is described in the base class, `Tasks`.

    Attributes
    ----------
    mass, y_mean, y_scatter : arrays of K
        Σw, ȳ, and Σw(y − ȳ)².
    x_mean, cross : arrays of K × d
        x̄, and Σw(x − x̄)(y − ȳ).
    scatter : array of K × d × d
        Σw(x − x̄)(x − x̄)ᵀ. It is 1 × d × d when all tasks have the same rows.

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> chunks = [mx.TaskData.from_rows([[x]], [2 * x], ["a"]) for x in (1, 2, 3)]
    >>> mx.TaskStatistics.from_chunks(chunks).cross
    array([[4.]])
    """

    has_rows = False

    names: tuple[Hashable, ...]
    feature_names: tuple[Hashable, ...]
    mass: Array
    x_mean: Array
    y_mean: Array
    scatter: Array
    cross: Array
    y_scatter: Array

    @classmethod
    def from_data(cls, data: "Data") -> "TaskStatistics":
        """Summarise rows that are in memory.

        Parameters
        ----------
        data : TaskData or TaskStatistics
            Statistics are returned as they are.
        """
        if isinstance(data, TaskStatistics):
            return data
        uniform = data.is_uniform
        size = 8.0 * (1 if uniform else data.n_tasks) * data.n_features**2
        if size > MAX_SCATTER_BYTES:
            raise InputError(
                f"Statistics of {data.n_tasks} tasks and {data.n_features} features would take "
                f"{size / 1e9:.0f} GB. Pass the rows themselves."
            )
        data, x_offsets, y_offsets = data.without_offsets(targets=True)
        y_mean, y_scatter = data.target_moments()
        weighted = data.weights * (data.y - y_mean[data.task])
        if uniform:
            X, _, weights = data.task_rows(0)
            mean, scatter, cross = moments(X, weights, weighted.reshape(data.n_tasks, -1))
            x_mean, scatter = np.tile(mean, (data.n_tasks, 1)), scatter[None]
        else:
            x_mean, scatter, cross = task_moments(data, data.weights, weighted)
        x_mean, y_mean = x_mean + x_offsets, y_mean + y_offsets
        return cls(
            data.names, data.feature_names, data.mass, x_mean, y_mean, scatter, cross, y_scatter
        )

    @classmethod
    def from_chunks(cls, chunks: Iterable[TaskData]) -> "TaskStatistics":
        """Summarise rows one chunk at a time, so that only one chunk is in memory.

        Parameters
        ----------
        chunks : iterable of TaskData
            They have the same features. Each may hold any of the tasks, in any order.
        """
        parts = map(cls.from_data, chunks)
        first = next(parts, None)
        if first is None:
            raise InputError("There are no chunks of rows.")
        return functools.reduce(TaskStatistics.merge, parts, first)

    @classmethod
    def from_dask(
        cls, frame: Any, task: Hashable, target: Hashable, **columns: Any
    ) -> "TaskStatistics":
        """Summarise a Dask DataFrame on its workers, so that only statistics travel.

        Parameters
        ----------
        frame : dask.dataframe.DataFrame
            A row for each observation.
        task, target : column names
            The columns of the tasks' names and of the targets.
        **columns
            `features` and `weight`, as in `TaskData.from_frame`.
        """
        import dask.bag

        def summarise(partition: "pd.DataFrame") -> list[TaskStatistics]:
            if partition.empty:
                return []
            return [cls.from_data(TaskData.from_frame(partition, task, target, **columns))]

        parts = dask.bag.from_delayed([dask.delayed(summarise)(p) for p in frame.to_delayed()])
        return parts.fold(TaskStatistics.merge).compute()

    def merge(self, other: "TaskStatistics") -> "TaskStatistics":
        """The statistics of both sets of rows together (Chan, Golub and LeVeque, 1983).

        For masses m and m′ whose means differ by δ, the scatter matrices add up, and gain the
        between-group term δδᵀ · mm′/(m + m′).
        """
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

    @property
    def n_rows(self) -> int:
        return n_mirrored_rows(self)

    @property
    def n_entries(self) -> int:
        return self.n_rows * self.n_features

    @property
    def is_uniform(self) -> bool:
        return len(self.scatter) == 1

    def without_offsets(self, targets: bool) -> tuple[Self, Array, Array]:
        return self, np.zeros((1, self.n_features)), np.zeros(1)  # The sums are centred already.

    def target_moments(self) -> tuple[Array, Array]:
        return self.y_mean, self.y_scatter

    def feature_moments(self) -> tuple[Array, Array, Array]:
        """Statistics do not keep the share of non-zero entries, so that is 1."""
        mean, covariance = self.pooled_covariance()
        return mean, np.diag(covariance).clip(0), np.ones(self.n_features)

    def pooled_covariance(self) -> tuple[Array, Array]:
        """The mean and the covariance of the features, over all tasks."""
        total = self.mass.sum()
        mean = self.mass @ self.x_mean / total
        deviations = self.x_mean - mean
        within = self.scatter.mean(axis=0) * self.n_tasks
        return mean, (within + (deviations.T * self.mass) @ deviations) / total

    def cross_products(self) -> Array:
        return self.cross.T

    def squared_errors(self, W: Array, b: Array) -> Array:
        within = self.y_scatter + np.vecdot(np.matvec(self.scatter, W.T) - 2 * self.cross, W.T)
        return within.clip(0) + self.mass * (np.vecdot(self.x_mean, W.T) + b - self.y_mean) ** 2

    def take_tasks(self, tasks: Indices) -> Self:
        return replace(
            self,
            names=tuple(self.names[k] for k in tasks),
            mass=self.mass[tasks],
            x_mean=self.x_mean[tasks],
            y_mean=self.y_mean[tasks],
            scatter=self.scatter if self.is_uniform else self.scatter[tasks],
            cross=self.cross[tasks],
            y_scatter=self.y_scatter[tasks],
        )

    def take_features(self, features: Indices) -> Self:
        return replace(
            self,
            feature_names=tuple(self.feature_names[j] for j in features),
            x_mean=self.x_mean[:, features],
            scatter=self.scatter[:, features[:, None], features],
            cross=self.cross[:, features],
        )

    def as_rows(self) -> TaskData:
        """2(d + 1) weighted rows for each task that have these statistics, and so the same loss."""
        size = self.n_features + 1
        joint = np.empty((self.n_tasks, size, size))
        joint[:, :-1, :-1], joint[:, -1, -1] = self.scatter, self.y_scatter
        joint[:, :-1, -1] = joint[:, -1, :-1] = self.cross
        # Factorising the correlation form keeps columns of very different scales accurate.
        norms = np.sqrt(np.einsum("kii->ki", joint).clip(1e-150))[:, None]
        values, vectors = np.linalg.eigh(joint / norms / norms.mT)
        roots = np.sqrt(values.clip(0))[:, :, None] * vectors.mT * norms
        return mirrored_rows(self, np.column_stack([self.x_mean, self.y_mean]), roots)

    def __repr__(self) -> str:
        return f"TaskStatistics(tasks={self.n_tasks}, features={self.n_features})"


Data: TypeAlias = TaskData | TaskStatistics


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
    centred = np.repeat(means, data.counts, axis=0)
    np.subtract(data.X, centred, out=centred)
    crosses = data.task_sums(residuals) @ centred
    centred *= np.sqrt(weights)[:, None]
    ends = data.counts.cumsum().tolist()
    for start, end, scatter in zip(data.starts.tolist(), ends, scatters, strict=True):
        block = centred[start:end]
        np.dot(block.T, block, out=scatter)
    return means, scatters, crosses
