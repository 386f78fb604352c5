"""Summaries that tuning needs, from rows and from statistics alike."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from . import Array, Data, Indices, TaskData, TaskStatistics

Mask: TypeAlias = NDArray[np.bool_]


def feature_moments(data: Data) -> tuple[Array, Array, Array]:
    """Each feature's mean, variance and share of non-zero entries, over all tasks.

    Statistics do not keep that share, so it is 1 for them.
    """
    if isinstance(data, TaskStatistics):
        mean, covariance = pooled_covariance(data)
        return mean, np.diag(covariance).clip(0), np.ones(data.n_features)
    weights: Any = data.weights
    if data.shared_design:
        weights = np.bincount(data.origin, weights, data.X.shape[0])
    share = weights / weights.sum()
    mean, density = share @ data.X, share @ (data.X != 0)
    if not sparse.issparse(data.X):
        return mean, share @ (data.X - mean) ** 2, density
    stored = data.X.tocoo()
    mass = np.bincount(stored.col, share[stored.row], data.n_features)
    squares = share[stored.row] * (stored.data - mean[stored.col]) ** 2
    zeros = np.where(mass < 1 - 1e-9, 1 - mass, 0)
    return mean, np.bincount(stored.col, squares, data.n_features) + zeros * mean**2, density


def pooled_covariance(statistics: TaskStatistics) -> tuple[Array, Array]:
    """The mean and the covariance of the features, over all tasks."""
    total = statistics.mass.sum()
    mean = statistics.mass @ statistics.x_mean / total
    apart = statistics.x_mean - mean
    within = statistics.scatter.mean(axis=0) * statistics.n_tasks
    return mean, (within + (apart.T * statistics.mass) @ apart) / total


def target_moments(data: Data) -> tuple[Array, Array]:
    """Each task's mean target, and Σw(y − ȳ)²."""
    if isinstance(data, TaskStatistics):
        return data.y_mean, data.y_scatter
    mean = task_totals(data, data.y) / data.mass
    return mean, task_totals(data, (data.y - mean[data.task]) ** 2)


def task_totals(data: TaskData, values: Array | Mask) -> Array:
    """The weighted sum, within each task, of one value for each observation."""
    return np.add.reduceat(data.weights * values, data.starts)


def take_tasks(data: TaskStatistics, tasks: Indices) -> TaskStatistics:
    """The statistics of the tasks at some positions."""
    return TaskStatistics(
        tuple(data.names[k] for k in tasks),
        data.feature_names,
        data.mass[tasks],
        data.x_mean[tasks],
        data.y_mean[tasks],
        data.scatter if len(data.scatter) == 1 else data.scatter[tasks],
        data.cross[tasks],
        data.y_scatter[tasks],
    )


def varies(spread: Array | float, mean: Array | float) -> Mask:
    """Whether a standard deviation is more than the rounding error of the mean."""
    return spread > 1e-12 * np.abs(mean)
