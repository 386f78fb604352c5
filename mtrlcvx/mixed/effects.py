"""What is reported of a fit: the fixed effects, each task's coefficients, and the variances.

The symbols are those of `mtrlcvx.mixed.posterior`. Results are in the units of the scaled targets,
and per unit of the user's features. A *contrast* is a scaled row that picks out one reported
coefficient (see `contrasts`).
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..data import Array, Indices
from ..data.arrays import dense
from .covariance import Covariance, loadings
from .posterior import FixedEffects, Posterior
from .predictive import known_task_variances, row_effect_variances

COLLINEAR = 1e-11
"""Features whose normalised sums of products have an eigenvalue below this share of the largest
are collinear. It lies a little above the rounding of those sums."""


def fixed_effects(posterior: Posterior) -> FixedEffects:
    """Generalised least squares at the estimated variances, which does not shrink the estimates.

    That is the posterior with a flat prior on the fixed effects. Where a kernel gives Ω, its smooth
    trend cannot be told from a constant or from a line in the attributes. So, as in an additive
    model, the trend's mean and its linear part over the tasks are counted among the fixed effects.
    """
    if posterior.fixed_effects is not None:
        return posterior.fixed_effects
    is_fixed, rows = ~posterior.features.is_random, contrasts(posterior)
    fixed = np.flatnonzero(is_fixed)
    gram = dense(posterior.sums.total[fixed][:, fixed])
    scales = posterior.prior.shared_sd.copy()
    scales[fixed] = np.where(gram.diagonal() > 0, gram.diagonal(), 1) ** -0.5
    values, vectors = np.linalg.eigh(gram * scales[fixed] * scales[fixed, None])
    null = np.zeros((len(scales), np.sum(values < COLLINEAR * values[-1])))
    null[fixed] = vectors[:, : null.shape[1]]

    prior = replace(posterior.prior, shared_sd=scales)
    factor, shifts = np.zeros((2, len(rows), prior.factor.shape[1]))
    if prior.kernel is not None:
        centre, slopes = posterior.omega_trend()
        factor += prior.factor[posterior.sums.counts > 0].mean(axis=0)
        shifts = (rows - rows[:, :1] * centre) @ slopes
    functions = loadings(prior, rows, factor, shifts)
    # A prior on the directions that no row sees moves no effect that is identified.
    n_related = functions.shape[1] - len(scales)
    unseen = sparse.csr_array(np.pad(null, [(0, n_related), (0, 0)]))
    random = sparse.diags_array(np.append(~is_fixed, np.ones(n_related)))
    covariance = Covariance(prior, posterior.sums, posterior.features, random + unseen @ unseen.T)

    weights = covariance.solve(functions.T).T
    estimate, variance = functions @ covariance.mean, np.vecdot(weights, functions)
    variance += row_effect_variances(posterior, rows)
    estimate[0] += posterior.scaling.level + posterior.scaling.offset
    lengths = np.linalg.norm(rows * scales, axis=1)
    identified = np.linalg.norm(rows * scales @ null, axis=1) < 1e-5 * lengths
    rank = len(fixed) - null.shape[1]
    found = np.full((3, len(rows)), np.nan)
    found[:, identified] = (
        estimate[identified],
        np.sqrt(variance[identified]),
        _satterthwaite(posterior, covariance, weights[identified], variance[identified], rank),
    )
    return FixedEffects(*found)


def _satterthwaite(
    posterior: Posterior, covariance: Covariance, weights: Array, variances: Array, rank: int
) -> Array:
    """The degrees of freedom of estimates that are `weights` times UᵀV⁻¹y (Satterthwaite, 1946).

    An estimate's variance v is split into parts vₛ that are each known with νₛ degrees of freedom,
    and ν = v² / Σ vₛ²/νₛ. The parts are due to each grouping factor and to Ω, to the differences
    between tasks, and to the rows within tasks. Levels that are nested in tasks add to the
    differences between them. In a balanced design this is the ν of the analysis of variance.
    """
    features, size = posterior.features, len(posterior.shared_mean)
    n_tasks = np.count_nonzero(posterior.sums.counts)
    # What an estimate takes from each task's own least squares fit, and the variance of that fit.
    products = np.array([covariance.task_products(each) for each in weights])
    products = products.reshape(len(weights), *covariance.information.shape[:2]) * (n_tasks > 1)
    of_fits = _inverses(covariance.information)
    of_tasks = np.vecdot(products, np.matvec(of_fits, products))
    doubt, left = np.zeros(len(variances)), variances - of_tasks.sum(axis=1)
    n_between = 1.0  # The degrees of freedom that the tasks' means lose to other effects.
    n_within = posterior.noise.n_rows - rank - (n_tasks - 1)
    groups = np.unique(features.column[features.is_random])
    terms = [np.flatnonzero(features.column == group) for group in groups]
    for at in filter(len, [*terms, np.arange(size, len(covariance.mean))]):
        part = np.sum(weights[:, at] ** 2, axis=1)
        left -= part
        # Twice the Fisher information of the term's log variance. The prior gives it at least 1.
        used, information = covariance.degrees_of_freedom(at)
        if at[0] < size and features.is_task_level[at].all():
            n_between += used
        elif at[0] < size and n_tasks > 1:
            rise = _of_nested_levels(posterior, at)
            between = np.vecdot(products, np.matvec(rise, products))
            of_tasks, part = of_tasks + between, (part - between.sum(axis=1)).clip(0)
            shares = np.linalg.solve(of_fits + rise, rise)
            information -= np.vdot(shares, shares.mT)  # That cannot be told from the tasks' own.
            n_within -= used
        doubt += part**2 / max(information, 1)

    values = posterior.task_values[:, np.flatnonzero(features.is_task_level & ~features.is_random)]
    n_between += np.linalg.matrix_rank(values.toarray()) if values.shape[1] else 0
    doubt += np.vecdot(of_tasks, of_tasks) * n_tasks / max(n_tasks - n_between, 1)
    if posterior.noise.loss.residual:
        doubt += left.clip(0) ** 2 / max(n_within, 1)
    return (variances**2 / np.maximum(doubt, 1e-9 * variances**2)).clip(1)


def _of_nested_levels(posterior: Posterior, levels: Indices) -> Array:
    """What those of these levels that lie within one task add to the covariance of its own least
    squares fit, as K × q × q."""
    prior, sums = posterior.prior, posterior.sums
    q, precisions = len(prior.varying), sums.total.diagonal()[levels]
    crossed = sparse.csr_array(sums.tasks[:, levels])
    is_nested = sums.has_levels(levels).sum(axis=0) == 1
    variances = prior.shared_sd[levels] ** 2
    shrunk = crossed * (is_nested * variances / (1 + variances * precisions))
    grams, of_task = sums.grams(prior.varying), np.arange(crossed.shape[0]) // q * q
    explained = np.column_stack([(shrunk * crossed[of_task + j]).sum(axis=1) for j in range(q)])
    return _inverses(grams - explained.reshape(grams.shape), grams) - _inverses(grams)


def _inverses(grams: Array, like: Array | None = None) -> Array:
    """Their inverses, with a ridge of the size of `like` for what a task's rows do not show."""
    size = (grams if like is None else like).trace(axis1=1, axis2=2).clip(1e-200)
    return np.linalg.inv(grams + 1e-9 * size[:, None, None] * np.eye(grams.shape[1]))


def task_errors(posterior: Posterior, covariance: Covariance) -> Array:
    """The posterior standard deviation of each task's coefficients, with a column per contrast."""
    rows, prior, n_tasks = contrasts(posterior), posterior.prior, posterior.n_tasks
    differs = rows[:, prior.varying].any(axis=1) | rows[:, prior.interaction_sd > 0].any(axis=1)
    variances = np.empty((n_tasks, len(rows)))
    variances[:] = known_task_variances(posterior, covariance, rows, np.zeros(len(rows), np.intp))
    for at in np.flatnonzero(differs):
        repeated = sparse.csr_array(rows[[at]])[np.zeros(n_tasks, np.intp)]
        variances[:, at] = known_task_variances(posterior, covariance, repeated, np.arange(n_tasks))
    variances[:, ~rows.any(axis=1)] = np.nan  # The feature never varied.
    return np.sqrt(variances)


def level_effects(posterior: Posterior, covariance: Covariance) -> tuple[Array, Array]:
    """The posterior means and standard deviations of the grouping factors' random effects."""
    at = np.flatnonzero(posterior.features.is_random)
    per_level, sd = posterior.scaling.transform[at - 1], posterior.prior.shared_sd[at]
    variances = covariance.variances(sparse.eye_array(len(covariance.mean), format="csr")[at])
    if posterior.calibration is not None:
        variances *= posterior.calibration.level_ratios
    return posterior.shared_mean[at] * per_level, np.sqrt(variances) * sd * per_level


class TaskSd(NamedTuple):
    """For each contrast, its standard deviation across tasks, Ω's share of that variance, and its
    correlation with the first, the intercept."""

    sd: Array
    through_omega: Array
    correlation: Array


def task_sd(posterior: Posterior) -> TaskSd:
    """The standard deviations of the tasks' random intercepts and slopes."""
    prior, Z = posterior.prior, contrasts(posterior)[:, posterior.prior.varying]
    related = np.sqrt(omega_variance(posterior)) * Z @ prior.related
    factor = np.hstack([Z @ prior.new_own, related])
    sd = np.linalg.norm(factor, axis=1)
    shares = np.vecdot(related, related) / (sd**2).clip(1e-300)
    return TaskSd(sd, shares, factor @ factor[0] / (sd * sd[0]).clip(1e-300))


def omega_variance(posterior: Posterior) -> float:
    """The variance of a unit effect through Ω, over the tasks that were fitted.

    A kernel's trend counts as much as it differs between the tasks, and a known Ω in full.
    """
    prior = posterior.prior
    if prior.first_omega_variance is not None:
        return prior.first_omega_variance
    unexplained = 0 if posterior.format_2 else prior.unexplained
    return float(np.mean(np.sum(omega_rows(posterior) ** 2, axis=1) + unexplained))


def omega_rows(posterior: Posterior) -> Array:
    """Φ, less the mean over the tasks if it is a kernel's, which belongs to the fixed effects."""
    prior = posterior.prior
    return prior.factor if prior.kernel is None else prior.factor - prior.factor.mean(axis=0)


def factor_sds(posterior: Posterior) -> dict[int, tuple[float, float]]:
    """By column, the standard deviations of its levels' effects and of their interactions with the
    task. Either is 0 where the model has no such term."""
    features, prior, found = posterior.features, posterior.prior, {}
    per_level = np.append(1, posterior.scaling.transform)
    interactions = prior.interaction_sd**2
    levels = prior.shared_sd**2 * features.is_random
    for column in np.unique(features.column[(levels > 0) | (interactions > 0)]):
        at = features.column == column
        # With two levels, one indicator stands for the difference of their effects.
        units = per_level[at] ** 2 / (2 if at.sum() == 1 else 1)
        main, crossed = (np.mean(each[at] * units) for each in (levels, interactions))
        found[int(column)] = float(np.sqrt(main)), float(np.sqrt(crossed))
    return found


def reported(posterior: Posterior) -> Indices:
    """The scaled features that have a fixed effect. The first is the constant."""
    return np.flatnonzero(~posterior.features.is_random)


def contrasts(posterior: Posterior) -> Array:
    """The scaled row at which all features are 0, and then one unit of each that is not random."""
    scaling, fixed = posterior.scaling, reported(posterior)
    rows = np.zeros((len(fixed), len(posterior.shared_mean)))
    rows[np.arange(len(fixed)), fixed] = np.append(1, scaling.transform)[fixed]
    rows[0, 1:] = -scaling.centre * scaling.transform
    return centred(posterior, rows.T).T


def centred(posterior: Posterior, coefficients: Array) -> Array:
    """Rows of the reported coefficients, with each category's levels made to sum to 0.

    The levels' indicators sum to the constant, so only their differences are known.
    """
    features, fixed, coefficients = posterior.features, reported(posterior), coefficients.copy()
    columns = features.column[fixed]
    for column in np.unique(columns[features.is_indicator[fixed]]):
        mean = coefficients[:, columns == column].mean(axis=1)
        coefficients[:, columns == column] -= mean[:, None]
        coefficients[:, 0] += mean
    return coefficients
