"""From data to the fitted mixed model, by empirical Bayes.

The variances maximise the marginal likelihood times their prior (`optimisation`), and the effects
then have a Gaussian posterior. The symbols are those of `posterior`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..data import Array, TaskData
from ..data.arrays import varies
from ..errors import InputError
from ..knowledge import embedding
from ..models import MixedModel, Problem
from ..models.mixed import Attributes, ColumnFeatures
from ..solving.scaling import Scaling
from ..terms import Huber, Loss, PoissonLoss, Quantile
from . import omega, statements
from .design import MAX_DENSE_LEVELS, Design
from .effects import fixed_effects
from .equations import Effects, Equations
from .hyperprior import Hyperprior, Setting, TaskSizes
from .likelihoods import (
    LEAST_SCALE,
    AsymmetricLaplace,
    HuberDensity,
    Linked,
    NegativeBinomial,
    Residual,
    first_likelihood,
    least_scale,
    task_medians,
)
from .observations import Gaussian, Propagated, Sites
from .optimisation import Objective, Trial
from .posterior import RESIDUAL_SHARES, FixedEffects, Noise, Posterior, Prior
from .predictive import new_task_shift, quantile_shift
from .quantiles import quantile_rows
from .scaling import MixedScaling
from .single_rows import single_row_notes, unsettled
from .structure import OutOfScopeError, Structure, find_structure
from .sums import sums_of
from .task_noise import TaskNoise
from .working import distinct, working_rows

FLAT, WIDE, LINKED_INTERCEPT = 1e6, 100.0, 4.0
"""The constant's prior standard deviation: relative to the noise while that is estimated, for a
standardised target, and on the scale of a link, about the link of the mean target. The last keeps
the fit finite if no event was seen."""
TOLERANCE = 1e-4
"""The last run of expectation propagation stops at changes of this many posterior standard
deviations."""
MAX_ENTRIES = 2e8
"""Observations × dense features, which bounds the memory."""
MAX_ROOT = 12_000
"""The most unknowns that crossed factors may leave coupled to each other. The memory grows with
its square, to about 5 GB."""
MAX_ROW_EFFECT_WORK = 4e8
"""About the multiplications in each step for the random effects of a shared design's rows."""
MAX_OBEYING_UNKNOWNS = 6000
"""The most random effects through an Ω that meets hard statements, which bounds the work."""
NOTICEABLE = 0.1
"""The mean share of a task's variance through Ω that a limited rank may miss without a note."""


@dataclass
class Estimate:
    """The posterior, with the working rows and the solved equations that it comes from."""

    posterior: Posterior
    rows: TaskData
    equations: Equations
    effects: Effects
    converged: bool
    notes: list[str]
    rowless: omega.Rowless | None


def estimate(
    model: MixedModel,
    problem: Problem,
    counts: Array,
    units: Scaling,
    sources: Sequence[ColumnFeatures] | None,
    attributes: Attributes,
) -> Estimate:
    """Estimate the variances and the effects for the problem's data, loss and knowledge.

    `counts` is the number of rows of each task that have any weight. `units` has the scale of each
    task's targets.
    """
    loss, given = problem.loss, problem.data.as_rows()
    given = given if given.weights.all() else given.take(given.weights > 0)
    notes: list[str] = []
    if model.task_noise is True and not loss.quadratic:
        raise InputError("Only the squared loss gives each task a noise level of its own.")
    attributes = attributes if model.omega is None else None
    structure, scaling = find_structure(given, counts.sum(), model, sources, attributes, notes)
    if loss.residual:
        scaling = _with_targets(scaling, given, units, counts.sum(), robust=not loss.quadratic)
    rows = distinct(scaling.apply(given), loss)
    structure.task_noise = bool(model.task_noise and loss.quadratic and rows.n_tasks > 1)
    # Targets that are measured on one subject often share some of their noise.
    may_share_noise = rows.shared_design and loss.residual and rows.n_tasks > 1
    structure.row_effect = may_share_noise and _affords_row_effect(rows, structure)
    design = _design(rows, structure, summarise=loss.quadratic)
    rowless = _add_omega(structure, model, problem, rows, design.y.size)
    if isinstance(loss, Quantile):
        observed, least_noise = quantile_rows(rows, loss.q, structure, FLAT, notes)
        design = _design(observed, structure, summarise=True)

    observations: Gaussian | Propagated
    if loss.quadratic:
        task_noise = TaskNoise.equal(counts) if structure.task_noise else None
        observations, intercept_sd = Gaussian(design, counts.sum(), task_noise), FLAT
        sizes = TaskSizes(counts.mean(), counts.mean(), design.log_extents())
    elif isinstance(loss, Quantile):
        observations, intercept_sd = Gaussian(design, counts.sum(), None, least_noise), FLAT
        sizes = TaskSizes(counts.mean(), counts.mean(), np.zeros(rows.n_tasks))
    else:
        observations = _propagated(model, loss, rows, design, scaling)
        scaling.offset = observations.offset
        precision = observations.sites.precisions.sum() / rows.n_tasks
        sizes = TaskSizes(rows.counts.mean(), precision, np.zeros(rows.n_tasks))
        intercept_sd = (
            WIDE * max(1, np.median(np.abs(rows.y))) if loss.residual else LINKED_INTERCEPT
        )
    objective = Objective(observations, Hyperprior(structure, intercept_sd, sizes))
    trial, converged = objective.minimise()
    if model.constraints:
        objective, trial, converged = _obeying(problem, objective, trial, converged)
    prior = trial.setting.prior
    if prior.unexplained.mean() > NOTICEABLE:
        notes.append(
            f"To bound the time, Ω has the rank {prior.factor.shape[1]}. That leaves "
            f"{prior.unexplained.mean():.0%} of the variance through Ω independent between tasks."
        )

    noise = Noise(loss, np.ones(0), np.ones(0), given.mass.sum() / counts.sum(), counts.sum())
    unbiased = None
    if isinstance(observations, Gaussian) and isinstance(loss, Quantile):
        # Those observations give the variances and the fixed effects, and the rows the predictions.
        fitted, prior = _in_absolute_units(noise, objective, trial)
        unbiased = _fixed_effects(observed, trial, fitted, prior, scaling, structure)
        laplace = AsymmetricLaplace(rows.y, rows.weights, q=loss.q)
        design = _design(rows, replace(structure, row_effect=False), summarise=False)
        observations = Propagated(design, laplace.with_variance(fitted.variances[-1]), 0.0)
        prior, objective = replace(prior, row_sd=0.0), Objective(observations, objective.hyperprior)
        trial = Trial(trial.setting, observations.equations(prior))
    if isinstance(observations, Gaussian):
        deviance = objective.value(trial)
        noise, prior = _in_absolute_units(noise, objective, trial)
        assert noise.precisions is not None
        precisions = design.weights * noise.precisions[design.task, None]
        like = trial.equations if design.strata[0].levels else None
        del trial  # Only sparse factors are worth their memory.
        equations = Equations(design, prior, design.y, precisions, like=like)
        sites = Sites(rows.y, rows.weights * noise.precisions[rows.task])
    else:
        observations.likelihood = replace(likelihood := observations.likelihood, prior=None)
        equations = observations.settle(prior, TOLERANCE, trial.equations)
        converged = converged and observations.error < 100 * TOLERANCE
        deviance = objective.value(Trial(trial.setting, equations)) + likelihood.deviance()
        noise = _with_likelihood(noise, observations, equations)
        sites = Sites(observations.sites.y - observations.offset, observations.sites.precisions)
    effects = equations.effects()
    working = working_rows(rows, sites, effects.rows)
    if may_share_noise and not structure.row_effect and _shares_noise(working, effects, prior):
        notes.append(
            "The targets of one row share some of their noise. To bound the time, it is taken to "
            "be independent, so the fixed effects' standard errors are too small."
        )
    if structure.task_noise:
        scaling.task_offsets = _benchmarked(rows, equations, noise)
    posterior = Posterior(
        scaling=scaling,
        features=structure.features,
        prior=prior,
        noise=noise,
        sums=replace(sums_of(working, prior), counts=counts.round().astype(int)),
        shared_mean=effects.shared,
        related_mean=effects.related,
        log_marginal_likelihood=-deviance / 2,
        fixed_effects=unbiased,
    )
    if not loss.quadratic:
        # The sites weigh a task's rows by its own effects, which new rows will not be weighed by.
        plain = sums_of(rows, replace(prior, interaction_sd=0 * prior.interaction_sd))
        own = effects.own + effects.unexplained
        posterior.new_task_shift = new_task_shift(replace(posterior, sums=plain), own)
        if isinstance(loss, Quantile):
            posterior.new_task_shift[0] += quantile_shift(posterior, rows, loss.q)
    if isinstance(loss, Huber | Quantile) and least_scale(rows) > LEAST_SCALE:
        notes.append(
            "Most targets are tied, so the noise has no density. Its scale is kept from "
            "falling to 0, and the standard errors and variances are only a rough guide."
        )
    if not converged:
        notes.append("The estimation of the variances stopped before it had converged.")
    if counts.max() == 1 and rows.n_tasks > 1:
        notes += single_row_notes(loss, rows, structure.features)
        if isinstance(loss, PoissonLoss) and isinstance(observations, Propagated):
            cavities = observations.cavities(equations)[0]
            noise.unsettled = unsettled(posterior, rows, cavities, model.random_slopes == "auto")
    return Estimate(posterior, working, equations, effects, converged, notes, rowless)


def _with_targets(
    scaling: MixedScaling, data: TaskData, units: Scaling, n_rows: float, robust: bool
) -> MixedScaling:
    """Standardise the targets, and give the weights a mean of 1.

    A robust loss takes its scale from within the tasks, which is about that of the noise.
    """
    y = data.y / units.target_scale[data.task]
    level = np.median(y) if robust else np.average(y, weights=data.weights)
    sd = np.sqrt(np.average((y - level) ** 2, weights=data.weights))
    if robust:
        sizes = np.abs(y - task_medians(y, data.task))
        sd = np.quantile(sizes[sizes > 0], 0.68) if sizes.any() else sd
    if not varies(sd, level):
        sd = abs(level) or 1.0
    return replace(
        scaling,
        task_weights=np.full(data.n_tasks, n_rows / data.mass.sum()),
        target_scale=sd * units.target_scale,
        level=float(level / sd),
    )


def _affords_row_effect(rows: TaskData, structure: Structure) -> bool:
    """Whether an effect for each row of a shared design is within `MAX_ROW_EFFECT_WORK`.

    Those rows are crossed with every task, which fills in the equations.
    """
    fewer, more = sorted([rows.X.shape[0], rows.n_tasks * len(structure.varying)])
    return fewer * more * (fewer + 400) <= MAX_ROW_EFFECT_WORK


def _shares_noise(rows: TaskData, effects: Effects, prior: Prior) -> bool:
    """Whether the residuals of one row are correlated by a tenth, and by far more than chance."""
    W = np.tile(effects.shared, (rows.n_tasks, 1))
    W[:, prior.varying] += effects.own + prior.factor @ effects.related @ prior.related.T
    residuals = np.sqrt(rows.weights) * (rows.y - rows.scores(W.T, np.zeros(rows.n_tasks)))
    sums, counts = np.bincount(rows.origin, residuals), np.bincount(rows.origin)
    products, n_pairs = sums @ sums - residuals @ residuals, counts @ (counts - 1)
    return products > max(0.1 * n_pairs, 4 * np.sqrt(2 * n_pairs)) * np.mean(residuals**2)


def _design(rows: TaskData, structure: Structure, summarise: bool) -> Design:
    features = structure.features
    is_sparse = np.bincount(features.column + 1)[features.column + 1] > MAX_DENSE_LEVELS
    if rows.n_rows * np.sum(~(is_sparse & features.is_indicator)) > MAX_ENTRIES:
        raise OutOfScopeError(f"the targets times the features are more than {MAX_ENTRIES:,.0f}")
    terms = structure.varying, structure.interaction >= 0, structure.row_effect
    design = Design(rows, features, *terms, summarise)
    n_levels = sum(term.size for term in design.strata[0].levels)
    if n_levels > MAX_ROOT and len(design.strata[0].layout.pattern.root) > MAX_ROOT:
        raise InputError(
            f"The crossed factors tie more than {MAX_ROOT:,} random effects together, which is the "
            "limit. Leave out the column with the most levels, or merge some of its levels."
        )
    return design


def _add_omega(
    structure: Structure, model: MixedModel, problem: Problem, rows: TaskData, n_rows: int
) -> omega.Rowless | None:
    """Give the structure the Ω that the user knows, or that of the attributes and statements."""
    q, features = len(structure.varying), structure.features
    if model.omega is not None:
        if model.constraints:
            raise InputError("Give either a known omega or statements about it, not both.")
        structure.through_omega = np.arange(q)
        structure.omega, rowless = omega.from_matrix(
            model.omega, rows.names, omega.KNOWN.rank(n_rows, q)
        )
        return rowless
    firsts = rows.X[rows.origin[rows.starts] if rows.shared_design else rows.starts]
    known, stated = features.coordinates(firsts), embedding.coordinates(problem.knowledge)
    # An intercept for each value of an attribute is already in θ if that is a category, or has two
    # values. Another through Ω could not be told from it.
    is_curved = any(each.shape[1] == 1 and len(np.unique(each.round(9))) > 2 for each in known)
    first = 0 if is_curved or model.constraints else 1
    if model.constraints and not stated:
        stated = [np.eye(rows.n_tasks)]
    if (known or stated) and first < q:
        structure.through_omega = np.arange(first, q)
        structure.omega = omega.FromAttributes([*known, *stated], omega.SMOOTH.rank(n_rows, q))
    return None


def _propagated(
    model: MixedModel, loss: Loss, rows: TaskData, design: Design, scaling: MixedScaling
) -> Propagated:
    stated = model.loss if isinstance(model.loss, Huber) else None
    threshold = float(stated.threshold / scaling.target_scale.mean()) if stated else None
    likelihood = first_likelihood(loss, rows, threshold)
    if isinstance(likelihood, NegativeBinomial) and rows.n_rows == rows.n_tasks:
        # With one count for each task, overdispersion cannot be told from the tasks' intercepts.
        likelihood = Linked(rows.y, rows.weights, loss=loss)
    offset = loss.link(np.array(likelihood.pooled_mean())) if isinstance(likelihood, Linked) else 0
    return Propagated(design, likelihood, float(offset))


def _obeying(
    problem: Problem, objective: Objective, trial: Trial, converged: bool
) -> tuple[Objective, Trial, bool]:
    """Estimate again with the nearest Ω that meets the hard knowledge, unless this one does."""
    old, (vector, shape, prior) = objective.hyperprior, trial.setting
    if (known := statements.obeying(problem, prior)) is None:
        return objective, trial, converged
    if known.factor.shape[1] * len(prior.varying) > MAX_OBEYING_UNKNOWNS:
        raise OutOfScopeError("the hard knowledge gives Ω too high a rank for this many features")
    # New tasks go by the linear map that best takes the kernel's Φ to this one.
    assert prior.kernel is not None
    onto = np.linalg.lstsq(prior.factor, known.factor, rcond=1e-3)[0]
    kernel = replace(prior.kernel, whitener=prior.kernel.whitener @ onto)
    structure = replace(old.structure, omega=replace(known, kernel=kernel))
    objective = Objective(
        objective.observations, Hyperprior(structure, old.intercept_sd, old.tasks)
    )
    return objective, *objective.minimise(Setting(np.delete(vector, old.rates), shape, prior))


def _in_absolute_units(noise: Noise, objective: Objective, trial: Trial) -> tuple[Noise, Prior]:
    """The noise and the prior for the squared loss, whose estimates were relative to σ."""
    observations, ((_, _, prior), equations) = objective.observations, trial
    assert isinstance(observations, Gaussian)
    sd, size = float(np.sqrt(observations.noise(equations))), len(prior.factor) + 1
    precisions, ratios, freedom = np.ones(size - 1), np.ones(size), np.full(size, np.inf)
    if levels := observations.task_noise:
        precisions, ratios = levels.precisions, np.append(levels.variances, 1)
        freedom = levels.nu + np.append(levels.degrees_of_freedom, 0)
    variances = sd**2 * ratios / (1 - 2 / freedom) + (sd * prior.row_sd) ** 2
    variances[-1] = variances[:-1].mean()  # A new task is like one of the known ones.
    left = max(noise.n_rows - objective.fitted_freedom, 3)
    prior = replace(
        prior,
        shared_sd=np.append(WIDE, sd * prior.shared_sd[1:]),
        own=sd * prior.own,
        related=sd * prior.related,
        interaction_sd=sd * prior.interaction_sd,
        row_sd=sd * prior.row_sd,
        new_own_scale=np.sqrt(np.mean(prior.own_scales**2, axis=0)),
    )
    return replace(
        noise,
        variances=variances,
        degrees_of_freedom=np.minimum(freedom, left),
        precisions=precisions / sd**2,
        scale=sd,
    ), prior


def _fixed_effects(
    rows: TaskData,
    trial: Trial,
    noise: Noise,
    prior: Prior,
    scaling: MixedScaling,
    structure: Structure,
) -> FixedEffects:
    """Those of Gaussian rows with one noise level, whose fit is `trial`."""
    effects = trial.equations.effects()
    sums = sums_of(
        working_rows(rows, Sites(rows.y, rows.weights / noise.scale**2), effects.rows), prior
    )
    means = effects.shared, effects.related / noise.scale
    return fixed_effects(Posterior(scaling, structure.features, prior, noise, sums, *means, 0.0))


def _with_likelihood(noise: Noise, observations: Propagated, equations: Equations) -> Noise:
    """The noise for a loss other than the squared one."""
    likelihood, size = observations.likelihood, observations.design.n_tasks + 1
    noise = replace(noise, variances=np.ones(size), degrees_of_freedom=np.full(size, np.inf))
    if isinstance(likelihood, NegativeBinomial):
        noise.overdispersion = float(np.exp(likelihood.parameter))
    if isinstance(likelihood, HuberDensity):
        noise.loss = Huber(likelihood.width)
    if isinstance(likelihood, Residual):
        mean, variance = observations.cavities(equations)[0]
        noise.scale = likelihood.sd
        noise.variances *= likelihood.sd**2 + equations.prior.row_sd**2
        residuals = (likelihood.y - mean) / np.sqrt(noise.scale**2 / likelihood.weights + variance)
        noise.residual_quantiles = np.quantile(residuals, RESIDUAL_SHARES)
    return noise


def _benchmarked(rows: TaskData, equations: Equations, noise: Noise) -> Array:
    """The shifts of the tasks' intercepts that make the mean prediction the mean target.

    Least squares has that property, and weighing the tasks by their noise loses it if the noisy
    tasks are also the high ones. This is the least change that restores it, with each task's change
    measured against its noise: benchmarking, in small area estimation (Datta and others, 2011).
    """
    assert noise.precisions is not None
    variances = 1 / noise.precisions
    total_residual = equations.multipliers[:, 0] @ variances
    return variances * total_residual / (rows.mass @ variances)
