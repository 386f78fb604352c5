"""Each likelihood mixed over a normal score: the quantiles and means of new observations."""

import numpy as np
from scipy import special

from ..data import Array
from ..terms import Quantile
from .posterior import Noise

NODES, NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(16)
NODE_WEIGHTS = NODE_WEIGHTS / NODE_WEIGHTS.sum()
"""Gauss–Hermite quadrature for the mean of a function of a standard normal variable."""
BLOCK_ROWS = 20_000
"""Rows are integrated this many at a time, which bounds the memory."""


def student_widening(doubt: Array, share: float) -> Array:
    """The quantile of Student's t with 1 / `doubt` degrees of freedom, over the normal's."""
    if share == 0.5:
        return np.ones_like(doubt)
    return special.stdtrit(1 / np.clip(doubt, 1e-12, None), share) / special.ndtri(share)


def normal_offset(noise: Noise) -> float:
    """How many standard deviations of a normal noise the score lies above the mean."""
    return float(special.ndtri(noise.loss.q)) if isinstance(noise.loss, Quantile) else 0.0


def residual_quantile(noise: Noise, scale: Array, variances: Array, share: float) -> Array:
    """The quantile of a residual of the variance `scale`, plus a normal error of the score.

    The residual has the distribution of the leave-one-out residuals, or else a normal one.
    """
    total = np.sqrt(scale + variances)
    if (residuals := noise.residual_quantiles) is None:
        return special.ndtri(share) * total - normal_offset(noise) * np.sqrt(scale)
    from scipy.optimize.elementwise import find_root

    def excess(value: Array, angle: Array) -> Array:
        centres, sd = np.cos(angle)[..., None] * residuals, np.sin(angle)[..., None]
        return special.ndtr((value[..., None] - centres) / sd).mean(axis=-1) - share

    # In units of `total` it depends on one angle, so a table serves any number of rows.
    angles, bound = np.pi / 2 * np.linspace(0.02, 1, 50) ** 2, np.abs(residuals).max() + 10
    table = find_root(excess, (-bound, bound), args=(angles,)).x
    return total * np.interp(np.arctan2(np.sqrt(variances), np.sqrt(scale)), angles, table)


def mean_log_odds(means: Array, variances: Array) -> Array:
    """The log odds of E[expit(s)], for a normal score s.

    It is the probability that s exceeds a logistic variable. The narrower of the two is integrated
    over by the trapezoidal rule, so that the integrand is smooth.
    """
    steps, sd, found = np.linspace(-7.5, 7.5, 61), np.sqrt(variances), np.empty(len(means))
    normal = special.softmax(-(steps**2) / 2)
    logistic = special.softmax(-2 * np.logaddexp(2 * steps, -2 * steps))
    for start in range(0, len(means), BLOCK_ROWS):
        block = slice(start, start + BLOCK_ROWS)
        # The rarer outcome is the one whose probability has all its digits.
        centre, width = -np.abs(means[block, None]), sd[block, None]
        over_score = special.expit(centre + width * steps) @ normal
        over_logistic = special.ndtr((centre + 4 * steps) / width.clip(1)) @ logistic
        rarer = np.where(sd[block] < 3, over_score, over_logistic).clip(1e-300)
        found[block] = -np.sign(means[block]) * special.logit(rarer)
    return found


def count_quantile(log_means: Array, variances: Array, alpha: float, share: float) -> Array:
    """The quantile of a negative binomial count of variance μ + αμ², whose log μ is normal."""
    from scipy.optimize.elementwise import find_root

    def excess(log_count: Array, centre: Array, sd: Array) -> Array:
        """Nearly linear in log(count + 1), so the root takes few steps."""
        below = _count_distribution(np.exp(log_count), centre, sd, alpha)
        return special.ndtri(below.clip(1e-12, 1 - 1e-12)) - special.ndtri(share)

    centres, sds = (each.ravel() for each in np.broadcast_arrays(log_means, np.sqrt(variances)))
    found = np.zeros(len(centres))
    positive = np.flatnonzero(excess(found, centres, sds) < 0)
    for at in np.array_split(positive, len(positive) // BLOCK_ROWS + 1) if len(positive) else ():
        # The score exceeds its quantile, and the count Markov's bound, each with half the chance.
        tail = (1 - share) / 2
        most = np.logaddexp(0, centres[at] - special.ndtri(tail) * sds[at] - np.log(tail))
        root = find_root(
            excess, (0, most.clip(max=600)), args=(centres[at], sds[at]), tolerances={"fatol": 1e-4}
        )
        found[at] = np.ceil(np.expm1(np.where(root.success, root.x, np.inf)))
    return found.reshape(np.broadcast_shapes(log_means.shape, variances.shape))


def _count_distribution(shape: Array, centre: Array, sd: Array, alpha: float) -> Array:
    """The probability of a count below `shape`, continued between the whole numbers.

    It is that of s < log(G / H), where s is the score, G is gamma of this shape, and H is gamma of
    mean 1 and variance α. The narrower side is integrated over, so that the integrand is smooth.
    """
    size, is_poisson = 1 / max(alpha, 1e-300), alpha < 1e-13
    mean, variance = special.digamma(shape), special.polygamma(1, shape)
    if not is_poisson:
        mean = mean - special.digamma(size) + np.log(size)
        variance = variance + special.polygamma(1, size)
    found, by_score = np.empty(len(shape)), sd**2 < variance

    rates = np.exp((centre[by_score, None] + sd[by_score, None] * NODES).clip(-600, 600))
    if is_poisson:
        found[by_score] = special.gammaincc(shape[by_score, None], rates) @ NODE_WEIGHTS
    else:
        chances = size / (size + rates)
        found[by_score] = special.betainc(size, shape[by_score, None], chances) @ NODE_WEIGHTS

    shape, mean, variance, centre, sd = (
        each[~by_score, None] for each in (shape, mean, variance, centre, sd)
    )
    logs = mean + np.sqrt(variance) * np.linspace(-9, 9, 61)
    apart = (logs - np.log(shape)).clip(max=600)  # From the mode, which keeps the digits.
    if is_poisson:
        log_density = shape * (apart - np.expm1(apart))
    else:
        rise = np.log1p((np.expm1(apart) * shape / (shape + size)).clip(-1 + 1e-16))
        log_density = shape * apart - (shape + size) * rise
    weights = np.exp(log_density - log_density.max(axis=1, keepdims=True, initial=-np.inf))
    found[~by_score] = np.vecdot(weights, special.ndtr((logs - centre) / sd)) / weights.sum(axis=1)
    return found
