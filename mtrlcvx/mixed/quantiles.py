"""Gaussian observations of a quantile that are about unbiased, however few rows a task has.

A quantile's likelihood alone cannot give them. Each task's effects are known only with an error,
which widens the noise most where that is least, and so draws a high or a low quantile's slopes
towards the median's. Means have no such bias. So, as in Canay (2011), the tasks' effects are taken
out by a model of the mean, and the quantile is that of what is left:

1. The mixed model is fitted by least squares, beside a model of each row's noise level s, as in
   Machado and Santos Silva (2019). That gives each row a leave-one-out residual r, of the variance
   s² + v, where v is that of the error in its score.
2. e = r / √(s² + v) stands for the row's noise over s. That undoes the widening, exactly for normal
   noise, and otherwise in its variance. Step 5 restores its skewness.
3. A quantile regression of e on the features gives the q-quantile d of e in each row, and its
   density f there. So the noise's shape may change with the features too.
4. The row's noise se is replaced by s(d + (q − [e < d]) / f), the recentred influence function of
   the quantile (Firpo, Fortin and Lemieux, 2009). Its mean is the noise's quantile, and its
   variance is s²q(1 − q)/f².
5. The error in the score left e only the share a = (s² / (s² + v))^1.5 of the noise's skewness. By
   the Cornish–Fisher expansion, it left that share of d's distance from the quantile of a normal
   distribution too. The rest is added back, as an average over all rows.
"""

from dataclasses import replace

import numpy as np
from scipy.special import ndtr, ndtri

from ..data import Array, Indices, Matrix, TaskData
from ..data.arrays import dense
from .design import Design
from .hyperprior import Hyperprior, Setting, TaskSizes
from .likelihoods import LOG_ROOT_2PI, least_scale, task_medians
from .observations import Cavities, Gaussian, Sites, cavities_of
from .optimisation import Objective
from .structure import Structure
from .sums import observed_rows

ROUNDS = 2
"""The mean and the noise levels are fitted in turn this often. More cost time for little."""
FENCE = 3.0
"""Residuals are clipped this many interquartile ranges outside the quartiles (Tukey, 1977), but
never near the quantile. Wider fences let outliers into the tasks' means."""
BEND = 0.15
"""A noise level is linear in the features, but bends away from 0 below about this share of the
usual one. A sharper bend lets the quietest rows decide the fit."""
MAX_FEATURES = 30
"""The most features that s or d depends on, which bounds the work."""
LEAST_SPREAD = 1e-3
"""Tied targets have no density. So their quantiles count as at least this far apart, over s."""
LEAST_SHARE = 0.7
"""The observations' noise variance is at least this share of their influence function's. That has
about two values, so random effects could otherwise fit it exactly. A share near 1 would often bind
by chance."""
FEWEST_BEYOND = 5
"""With fewer rows past the quantile, their scatter is no guide to its error."""
LEAST_SKEWNESS = 0.3
"""The least mean share a that step 5 divides by. A lower one would mostly magnify chance."""


def quantile_rows(
    rows: TaskData, q: float, structure: Structure, intercept_sd: float, notes: list[str]
) -> tuple[TaskData, float]:
    """The scaled rows, with observations of their q-quantiles as targets, and their least noise.

    Their weights are precisions with the mean 1.
    """
    if round(rows.n_rows * min(q, 1 - q), 9) < FEWEST_BEYOND:
        notes.append(
            f"Of {rows.n_rows} rows, fewer than {FEWEST_BEYOND} are expected beyond the quantile "
            f"{q:g}. It may lie further out than estimated, and its standard errors are too small."
        )
    X, weights = observed_rows(rows), rows.weights
    # What the targets of one row share is noise to a prediction, so the quantile includes it.
    sizes = TaskSizes(rows.counts.mean(), rows.counts.mean(), np.zeros(rows.n_tasks))
    hyperprior = Hyperprior(replace(structure, row_effect=False), intercept_sd, sizes)
    mean, setting = task_medians(rows.y, rows.task), None
    by_features = sd = total = np.ones(rows.n_rows)
    least_sd = least_scale(rows)
    for _ in range(ROUNDS):
        y = mean + total * _clipped((rows.y - mean) / total, weights, q)
        (mean, variance), setting = _mean_model(_with(rows, y, sd), hyperprior, setting, least_sd)
        residuals = total * _clipped((rows.y - mean) / total, weights, q)
        by_features = _noise_by_features(X, residuals, variance, weights).clip(least_sd)
        sd = by_features * _noise_by_task(residuals, by_features, variance, rows.task)
        total = np.sqrt(sd**2 + variance)
    noise = _clipped((rows.y - mean) / total, weights, q)
    influence, kept = _influence(X, noise, weights, q), (sd / total) ** 3
    centre = np.average(noise, weights=weights)
    normal = centre + ndtri(q) * np.sqrt(np.average((noise - centre) ** 2, weights=weights))
    distance = np.average(influence - normal, weights=weights)
    influence += distance * (1 - kept) / max(np.average(kept, weights=weights), LEAST_SKEWNESS)
    # A noisy task has a more extreme quantile, so weighing it less would bias the fixed effects.
    observed = _with(rows, mean + (total - sd) * noise + sd * influence, by_features)
    scatter = sd * (influence - np.average(influence, weights=weights))
    least = LEAST_SHARE * float(np.mean(observed.weights * scatter**2))
    return observed, max(least, least_sd**2)


def _with(rows: TaskData, y: Array, sd: Array) -> TaskData:
    """The rows with these targets, weighted for noise in proportion to `sd`."""
    precisions = rows.weights / sd**2
    return replace(rows, y=y, weights=precisions / precisions.mean())


def _mean_model(
    rows: TaskData, hyperprior: Hyperprior, start: Setting | None, least_sd: float
) -> tuple[Cavities, Setting]:
    """The scores' leave-one-out posteriors under normal noise, and the estimated variances."""
    structure = hyperprior.structure
    design = Design(rows, structure.features, structure.varying, structure.interaction >= 0)
    observations = Gaussian(design, rows.n_rows, None, least_sd**2)
    setting, equations = Objective(observations, hyperprior).minimise(start)[0]
    mean, variance = cavities_of(equations, Sites(rows.y, rows.weights))[0]
    return Cavities(mean, variance * observations.noise(equations)), setting


def _quantiles(values: Array, weights: Array, shares: list[float]) -> Array:
    return np.quantile(values, shares, weights=weights, method="inverted_cdf")


def _clipped(residuals: Array, weights: Array, q: float) -> Array:
    """The residuals within the fences, which keep three quarters of the tail past the quantile."""
    shares = [q / 4, 0.25, 0.75, 1 - (1 - q) / 4]
    least, lower, upper, most = _quantiles(residuals, weights, shares)
    reach = FENCE * (upper - lower)
    return residuals.clip(min(lower - reach, least), max(upper + reach, most))


def _telling(X: Matrix, values: Array, weights: Array, robust: bool = False) -> Array:
    """The constant, and the standardised features whose score test for `values` passes Schwarz's
    log n. An effect too small for that moves the quantile's estimate only in the second order.

    If `robust`, the test must pass with White's variance too, which a few rows alone cannot do.
    """
    shares = weights / weights.sum()
    pulls, means = shares * (values - shares @ values), shares @ X
    variances, squares = (shares @ X**2 - means**2).clip(1e-12), pulls**2
    chance = variances * squares.sum()
    if robust:
        white = squares @ X**2 - 2 * means * (squares @ X) + means**2 * squares.sum()
        chance = np.maximum(chance, white)
    statistics = (pulls @ X) ** 2 / chance.clip(1e-30)
    at = np.argsort(-statistics)[:MAX_FEATURES]
    at = at[statistics[at] > np.log(len(values) + 1)]
    features = (dense(X[:, at]) - means[at]) / np.sqrt(variances[at])
    return np.column_stack([np.ones(len(values)), features])


def _scoring_step(X: Array, slopes: Array, gradients: Array, curvatures: Array) -> Array:
    """Newton's step for a log likelihood with these derivatives in X·slopes, and a standard normal
    prior on the slopes."""
    return np.linalg.solve(X.T * curvatures @ X + np.eye(len(slopes)), gradients @ X - slopes)


def _noise_by_features(X: Matrix, residuals: Array, variances: Array, weights: Array) -> Array:
    """The s of normal residuals with the variances s² + `variances`, by Fisher's scoring.

    It is linear in the features, as it must be if all quantiles are.
    """
    squares = residuals**2
    X = _telling(X, np.searchsorted(np.sort(squares), squares) / len(squares), weights)
    usual, slopes = np.sqrt(np.average(squares, weights=weights) + 1e-12), np.zeros(X.shape[1])
    for _ in range(30):
        line = 1 + X @ slopes
        root = np.hypot(line, 2 * BEND)
        sd = usual * np.maximum((line + root) / 2, BEND / 2)
        total = sd**2 + variances
        rates = sd**2 / total / root  # Of the log of the residual's standard deviation.
        gradients, curvatures = rates * (squares / total - 1), 2 * rates**2
        step = _scoring_step(X, slopes, weights * gradients, weights * curvatures)
        if (move := np.abs(X @ step / root).max()) < 0.01:
            break
        slopes += step / max(1, 2 * move)
    return sd


def _noise_by_task(residuals: Array, sd: Array, variances: Array, task: Indices) -> Array:
    """For each row, the factor on `sd` that its task's other residuals suggest, by Bühlmann's
    (1967) credibility. It is 1 if tasks differ no more than by chance."""
    sizes = np.abs(residuals) / np.sqrt(sd**2 + variances) + 1e-12
    apart, others = sizes / sizes.mean() - 1, np.bincount(task)[task] - 1.0
    # A row's noise is in the others' residuals too, through their scores. Its squared correlations
    # with them add up to at most this.
    echo = np.minimum(variances / sd**2, others)
    sums, others = np.bincount(task, apart)[task] - (1 + echo) * apart, others - echo
    between = max(apart @ sums / max(others.sum(), 1), 0)
    within = max(np.mean(apart**2) - between, 0.1)
    return np.maximum(1 + between * sums / (within + between * others), BEND)


def _influence(X: Matrix, noise: Array, weights: Array, q: float) -> Array:
    """The recentred influence function of the quantile regression of the noise on the features.

    The pinball loss is smoothed by a narrow normal kernel (Fernandes, Guerre and Horta, 2021). The
    density is a difference quotient of quantiles, with the bandwidth of Bofinger (1975).
    """
    z = ndtri(q)
    reach = (4.5 * np.exp(-2 * z**2 - 4 * LOG_ROOT_2PI) / (2 * z**2 + 1) ** 2 / len(noise)) ** 0.2
    reach = min(reach, 0.9 * q, 0.9 * (1 - q))

    def spread(values: Array) -> float:
        return max(np.ptp(_quantiles(values, weights, [q - reach, q + reach])), LEAST_SPREAD)

    pooled, width = _quantiles(noise, weights, [q]), spread(noise) / 8
    X = _telling(X, 1.0 * (noise > pooled), weights, robust=True)
    slopes, rates = np.zeros(X.shape[1]), weights * reach / (4 * width * q * (1 - q))
    for _ in range(50):
        apart = (noise - pooled - X @ slopes) / width
        gradients, density = q - ndtr(-apart), np.exp(-(apart**2) / 2 - LOG_ROOT_2PI) / width
        # Where no row is near the line, the loss has no curvature to limit the step.
        step = _scoring_step(X, slopes, rates * gradients, rates * (density + density.mean() / 5))
        if (move := np.abs(X @ step).max() / width) < 0.01:
            break
        slopes += step / max(1, move / 2)
    return noise - width * apart + gradients * spread(width * apart) / (2 * reach)
