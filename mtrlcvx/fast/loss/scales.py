"""Typical sizes of a loss's scores, derivatives and features, measured from the data.

They make the engines' steps and tolerances independent of units, without a loss declaring them.
"""

import numpy as np

from ...data import Array, Data, TaskData
from ...terms.protocols import EvaluableLoss, LossLike, SmoothLoss
from ...tolerances import ROUNDING
from .smoothing import Smoothed

MAX_CANCELLATION = 100
"""The most, in standard deviations, that offsets and cancelling terms add to a rounding allowance.

A gradient within that allowance counts as 0. A larger one would hide a feature's effect, or the
difference between two nearly equal features.
"""
MAX_ASINH_SCORE = 40
"""A loss's least value is sought among the scores up to the hyperbolic sine of this, 1e17."""


@np.errstate(all="ignore")
def score_lengths(loss: LossLike, data: Data) -> Array:
    """For each task, the change of score that moves the prediction by a standard deviation."""
    if loss.binary:
        return np.ones(data.n_tasks)
    mean, scatter = data.target_moments()
    return _positive(np.abs(loss.link(mean + np.sqrt(scatter / data.mass)) - loss.link(mean)))


@np.errstate(all="ignore")
def first_scores(loss: EvaluableLoss, data: TaskData) -> Array:
    """Starting scores: that of each task's mean target, or 0 where that has less loss."""
    zeros = np.zeros(data.n_rows)
    if loss.binary or loss.quadratic:
        return zeros
    p = loss.link(data.target_moments()[0])[data.task]
    better = data.task_totals(loss.value(p, data.y)) < data.task_totals(loss.value(zeros, data.y))
    return np.where(better[data.task], p, 0)


def usual_derivatives(loss: EvaluableLoss, data: TaskData, p: Array, length: Array) -> Array:
    """For each row, its task's mean |ℓ′|, by central differences over p ± length."""
    rise = np.abs(loss.value(p + length, data.y) - loss.value(p - length, data.y))
    return _positive(data.task_totals(rise / (2 * length)) / data.mass)[data.task]


@np.errstate(all="ignore")
def least_values(loss: EvaluableLoss, smooth: SmoothLoss | Smoothed, y: Array) -> Array | float:
    """The least loss of each target: as declared, or by bisection on the sign of the derivative."""
    if loss.least is not None:
        return loss.least
    at = np.zeros(len(y))
    for span in MAX_ASINH_SCORE / 2.0 ** np.arange(1, 55):
        first = smooth.derivatives(np.sinh(at), y)[0]
        at -= span * np.sign(np.where(np.isnan(first), at, first))  # An overflow is too far out.
    return loss.value(np.sinh(at), y)


def feature_sizes(data: Data) -> Array:
    """Each feature's root mean square, capped for a large offset, as the scale of its rounding."""
    mean, variance, _ = data.feature_moments()
    size, varies = np.sqrt(mean**2 + variance), variance > (ROUNDING * mean) ** 2
    return np.where(varies, np.minimum(size, MAX_CANCELLATION * np.sqrt(variance)), size)


def _positive(sizes: Array) -> Array:
    """Give a task whose targets are constant the size of the others."""
    known = np.isfinite(sizes) & (sizes > 0)
    return np.where(known, sizes, np.median(sizes[known]) if known.any() else 1.0)
