"""What a table with one row for each task cannot settle.

Its rows differ by the tasks' intercepts, by their slopes, and by the noise. The data gives the sum
of those three variances, but says little of their shares. The fit of counts gives it all to the
intercepts, as is usual in small area estimation. That suits a prediction, but a task's next count
will be further from it if some of the variance is of the other kinds. So the intervals add the
posterior mean of that further error, over the shares.
"""

import numpy as np
from scipy import sparse
from scipy.special import digamma, polygamma, softmax

from ..data import Array, Indices, Mask, Matrix, TaskData
from ..errors import listing
from ..terms import Loss
from .hyperprior import INTERCEPTS, SLOPES, SLOPES_FOLLOW_INTERCEPTS, Normal
from .likelihoods import OVERDISPERSION, NegativeBinomial
from .observations import Cavities
from .posterior import Features, Posterior
from .sums import observed_rows

DISPERSIONS = np.array([-9, -6, -4, -3, -2.25, -1.5, -1, -0.5, 0, 0.5, 1.25, 2.5, 4.5, 7])
SLOPE_SIZES = np.array([-8, -5, -3, -2, -1.5, -1, -0.5, 0.25, 2])
TOTALS = 0.4 * np.arange(-1, 2)
"""The grid: the logs of √α and of the slopes' standard deviation, over that of the intercepts, and
the log of the total variance over the fitted one. It is finest where the shares change most."""
MAX_ROWS = 1000
"""The shares are judged by this many rows. That bounds the work, and leaves more doubt."""


def single_row_notes(loss: Loss, rows: TaskData, features: Features) -> list[str]:
    """What the user must know of a fit in which each task has one row."""
    if loss.binary:
        if rows.mass.max() > 1:  # A row of several trials is several rows.
            return []
        names = [rows.feature_names[j] for j in np.flatnonzero(~features.is_random)[1:]]
        return [
            "With one label for each task, the data cannot identify how much tasks differ, and so "
            f"neither the scale of the effects of {listing(['intercept', *names])}. Their signs "
            "and ratios hold, and so do predictions for new tasks. Within a task, the log odds may "
            "be larger than summary() says."
        ]
    noise = "noise" if loss.residual else "overdispersion"
    outcome = (
        "Their shares in variances(), and so the predictions for known tasks, rest on the prior."
        if loss.residual
        else "Predictions take it to be 0, and intervals allow for the doubt."
    )
    return [
        f"With one row for each task, the data cannot tell the tasks' own variance from the "
        f"{noise}. {outcome}"
    ]


def unsettled(
    posterior: Posterior, rows: TaskData, cavities: Cavities, may_have_slopes: bool
) -> Array:
    """The further variance of a known task's next score: a constant, and a factor on the squared
    distance of its features from those of the task's row.

    `rows` are scaled counts. If a prediction keeps the share κ of its row's deviation, then a
    variance that the next row does not share adds 2κ times itself to the squared error.
    """
    at = np.random.default_rng(0).permutation(rows.n_rows)[:MAX_ROWS]
    sloped, total = _may_vary(posterior.features), posterior.prior.own[0, 0] ** 2
    squares = (observed_rows(rows)[at] ** 2) @ (1.0 * sloped)
    sizes = SLOPE_SIZES if may_have_slopes and squares.any() else np.array([-np.inf])
    # The axes are the dispersion, the total and the slopes.
    ratios = np.exp(2 * DISPERSIONS)[:, None, None], np.exp(2 * sizes)
    intercepts = total * np.exp(TOTALS)[:, None] / (1 + ratios[0] + ratios[1])
    alphas, slopes = intercepts * ratios[0], intercepts * ratios[1]
    mean, others = cavities.mean[at], (cavities.variance[at] - total).clip(1e-12)
    own = intercepts[..., None] + slopes[..., None] * squares / max(squares.mean(), 1e-12)

    logs = _log_density(np.log(intercepts) / 2, INTERCEPTS)
    logs += _log_density(np.log(alphas), OVERDISPERSION)
    logs += np.log(np.gradient(DISPERSIONS))[:, None, None]
    if len(sizes) > 1:
        follows = SLOPES_FOLLOW_INTERCEPTS * (np.log(intercepts) / 2 - INTERCEPTS.mean)
        logs += _log_density(np.log(slopes) / 2 - follows, SLOPES) + np.log(np.gradient(sizes))
    for place in np.ndindex(logs.shape):
        counts = NegativeBinomial(rows.y[at], rows.weights[at], np.log(alphas[place]))
        # The mean of log(gamma noise) is below 0, and the score makes up for it.
        centre = mean - np.log(alphas[place]) - digamma(1 / alphas[place])
        logs[place] += _log_likelihood(counts, centre, others + own[place])

    shares = softmax(_over_totals(logs))
    kept = np.mean(1 - 1 / (1 + total * posterior.sums.mass))
    of_noise = np.minimum(polygamma(1, 1 / alphas[:, 1]), total)
    of_slopes = slopes[:, 1] / max(squares.mean(), 1e-12)
    return kept * np.array([2 * np.sum(shares * of_noise), np.sum(shares * of_slopes)])


def unsettled_variances(posterior: Posterior, rows: Matrix, tasks: Indices) -> Array:
    """What `unsettled` adds to the variance of each scaled row's score, in its known task."""
    if posterior.noise.unsettled is None:
        return np.zeros(len(tasks))
    constant, factor = posterior.noise.unsettled
    apart = sparse.csr_array(rows) - posterior.task_values[tasks]
    distances = apart**2 @ (1.0 * _may_vary(posterior.features))
    return (constant + factor * distances) * (posterior.sums.counts[tasks] == 1)


def _may_vary(features: Features) -> Mask:
    """The features that would have random slopes if they had been seen to vary within tasks."""
    return features.is_task_level & ~features.is_indicator & ~features.is_random


def _log_density(values: Array, prior: Normal) -> Array:
    return -(((values - prior.mean) / prior.sd) ** 2) / 2


def _log_likelihood(counts: NegativeBinomial, mean: Array, variances: Array) -> float:
    """Of counts with independent normal scores, after a Newton step in their common intercept."""
    tilted = counts.tilted(mean, variances)
    gradient = np.sum((tilted.mean - mean) / variances)
    curvature = np.sum((1 - tilted.variance / variances) / variances)
    return float(tilted.log_mass.sum() + gradient**2 / (2 * max(curvature, 1.0)))


def _over_totals(logs: Array) -> Array:
    """The log integrals over the second axis, from the parabola through its three values."""
    below, middle, above = logs.transpose(1, 0, 2)[..., None]
    steps = np.linspace(-2, 2, 81)
    curvatures = np.minimum(above - 2 * middle + below, 0)
    parabolas = middle + (above - below) / 2 * steps + curvatures / 2 * steps**2
    return np.logaddexp.reduce(parabolas, axis=-1)
