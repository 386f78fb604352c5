"""What a loss need not declare about its own scales, measured from its values."""

from typing import Any

import numpy as np

from ...data import Array, Data, TaskData
from ...tolerances import ROUNDING

FORGIVEN = 100
"""Rounding is forgiven for offsets, and for terms that cancel, up to this many times the spread.
Any more would hide what a feature says, or what tells two nearly equal features apart."""
FARTHEST = 40
"""A loss's least value is sought among the scores up to the hyperbolic sine of this, 1e17."""


@np.errstate(all="ignore")
def score_lengths(loss: Any, data: TaskData) -> Array:
    """For each task, a change in the scores that is neither small nor large."""
    if loss.binary:
        return np.ones(data.n_tasks)
    mean, scatter = data.target_moments()
    return _positive(np.abs(loss.link(mean + np.sqrt(scatter / data.mass)) - loss.link(mean)))


@np.errstate(all="ignore")
def first_scores(loss: Any, data: TaskData) -> Array:
    """The score of each task's mean target, or 0 where that is better."""
    zeros = np.zeros(data.n_rows)
    if loss.binary or loss.quadratic:
        return zeros
    p = loss.link(data.target_moments()[0])[data.task]
    better = data.task_totals(loss.value(p, data.y)) < data.task_totals(loss.value(zeros, data.y))
    return np.where(better[data.task], p, 0)


def usual_derivatives(loss: Any, data: TaskData, p: Array, length: Array) -> Array:
    """For each row, the mean size of the loss's derivative around p in its task."""
    rise = np.abs(loss.value(p + length, data.y) - loss.value(p - length, data.y))
    return _positive(data.task_totals(rise / (2 * length)) / data.mass)[data.task]


@np.errstate(all="ignore")
def least_values(loss: Any, smooth: Any, y: Array) -> Array | float:
    """The least loss of each target: as declared, or by bisection on the sign of the derivative."""
    if loss.least is not None:
        return loss.least
    at = np.zeros(len(y))
    for span in FARTHEST / 2.0 ** np.arange(1, 55):
        first = smooth.derivatives(np.sinh(at), y)[0]
        at -= span * np.sign(np.where(np.isnan(first), at, first))  # An overflow is too far out.
    return loss.value(np.sinh(at), y)


def feature_sizes(data: Data) -> Array:
    """The size at which each feature's rounding is forgiven: its own, less any large offset."""
    mean, variance, _ = data.feature_moments()
    size, varies = np.sqrt(mean**2 + variance), variance > (ROUNDING * mean) ** 2
    return np.where(varies, np.minimum(size, FORGIVEN * np.sqrt(variance)), size)


def _positive(sizes: Array) -> Array:
    """Give a task whose targets are constant the size of the others."""
    known = np.isfinite(sizes) & (sizes > 0)
    return np.where(known, sizes, np.median(sizes[known]) if known.any() else 1.0)
