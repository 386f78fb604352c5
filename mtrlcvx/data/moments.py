"""Summaries that tuning needs, from rows and from statistics alike."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import Array, Data, TaskData, TaskStatistics

Mask: TypeAlias = NDArray[np.bool_]

pooled_covariance = TaskStatistics.pooled_covariance
take_tasks = TaskStatistics.take_tasks
task_totals = TaskData.task_totals


def feature_moments(data: Data) -> tuple[Array, Array, Array]:
    return data.feature_moments()


def target_moments(data: Data) -> tuple[Array, Array]:
    return data.target_moments()


def varies(spread: Array | float, mean: Array | float) -> Mask:
    """Whether a standard deviation is more than the rounding error of the mean."""
    return spread > 1e-12 * np.abs(mean)
