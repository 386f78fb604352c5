"""From data to the fitted hierarchy."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..data import Array, Indices, TaskData
from ..data.arrays import varies
from ..knowledge import embedding
from ..mixed.scaling import MixedScaling
from ..models import Hierarchical, Problem
from ..models.mixed import Attributes, ColumnFeatures
from ..solving.scaling import Scaling
from ..terms import Huber, Quantile
from ..terms.protocols import SmoothLoss
from . import quantile, statements
from .convex import model_of
from .evidence import MarginalLikelihood, Trial
from .gaussian import Gaussian, Unknowns
from .hyperprior import MAX_SHARED_UNKNOWNS, Hyperprior, Setting
from .likelihood import Likelihood, count_weights, gross_outliers, pseudo_observations
from .mode import find_mode, is_close
from .moments import ScaledRows
from .new_tasks import fit_drift
from .posterior import Posterior
from .relatedness import chance_that_tasks_differ
from .roles import MAX_VARYING, FeatureRoles
from .task_noise import TaskNoise

MAX_FEATURES = 3000
"""The work grows with its cube. Wider data is left to a search on held-out rows."""
SAMPLED_TASKS, SAMPLED_WORK = (200, 3000), 5e8
"""A sample of the tasks says enough about the hyperparameters: between these many, and as many as
take about this many multiplications."""


class OutOfScopeError(Exception):
    """The mixed model cannot take this loss or this much data. The text is a clause on why."""


@dataclass
class FittedHierarchy:
    """The posterior, its mode, and the scaled rows that they come from."""

    posterior: Posterior
    design: ScaledRows
    point: Unknowns

    @property
    def model(self) -> Hierarchical:
        posterior = self.posterior
        return model_of(posterior.prior, posterior.loss, posterior.unit, self.design.data)

    @classmethod
    def at_mode(cls, draft: Posterior, design: ScaledRows, start: Unknowns | None = None) -> Self:
        """Give the draft the moments and the drift that go with its prior and these rows."""
        data, loss, unit = design.data, draft.loss, draft.unit
        if loss.quadratic:
            observed = data.y, data.weights
            posterior = replace(draft, moments=design.moments(*observed))
            point = posterior.gaussian.mean
        else:
            mode = find_mode(loss, design, data.weights / unit, draft.prior, start, is_close)
            observed = pseudo_observations(loss, unit, data, mode.scores, mode.gradient)
            posterior, point = replace(draft, moments=design.moments(*observed)), mode.point
        posterior.drift = fit_drift(posterior, design, point)
        if loss.quadratic or draft.overdispersion:
            posterior.scaling.offset = _mean_offset(posterior, design, point)
        # Rows that only stand in for statistics cannot be compared with each other.
        if posterior.n_rows == data.n_rows:
            posterior.tasks_differ = chance_that_tasks_differ(posterior, design, point, *observed)
        return cls(posterior, design, point)


def fit_hierarchy(
    problem: Problem,
    counts: Array,
    kind: type[Likelihood],
    units: Scaling,
    sources: Sequence[ColumnFeatures] | None,
    attributes: Attributes,
) -> FittedHierarchy:
    """Estimate the variances for the problem's data, loss and knowledge.

    `counts` is the number of rows of each task that have any weight.
    """
    loss, rows = problem.loss, problem.data.as_rows()
    rows = rows if rows.weights.all() else rows.take(rows.weights > 0)
    if (found := FeatureRoles.find(rows, sources, attributes)) is None:
        raise OutOfScopeError(
            f"too many features vary within tasks (at most {MAX_VARYING}, and fewer in many tasks)"
        )
    roles, scaling = found
    n_rows = float(counts.sum())
    if loss.residual:
        scaling = _with_targets(scaling, rows, units, n_rows, robust=not loss.quadratic)
    design = ScaledRows(scaling.apply(rows), roles.varying)
    firsts = design.data.X[rows.origin[rows.starts] if rows.shared_design else rows.starts]
    if (roles.attribute >= 0).any() and (values := roles.values(firsts)).nnz:
        scaling.attributes = values
    hyperprior = Hyperprior(
        roles, [*roles.coordinates(firsts), *embedding.coordinates(problem.knowledge)], rows.n_tasks
    )

    tasks = _sampled_tasks(design.data, hyperprior)
    sample = design if len(tasks) == rows.n_tasks else design.for_tasks(tasks)
    likelihood = kind(_smooth(loss, scaling), sample, counts[tasks].sum())
    trial, setting = _likeliest(problem, likelihood, hyperprior, tasks)
    if setting.prior.factor.shape[1] * hyperprior.width > 2 * MAX_FEATURES:
        raise OutOfScopeError("the hard knowledge gives Ω too high a rank for this many features")
    prior, task_noise = setting.prior, TaskNoise.equal(rows.n_tasks, n_rows)
    gaussian = trial.gaussian if prior is trial.gaussian.prior else None
    data, factors = design.data, count_weights(loss, design, prior, likelihood.overdispersion)
    if loss.quadratic and rows.n_tasks > 1:
        gaussian = gaussian or Gaussian(design.moments(data.y, data.weights), prior)
        errors = data.squared_errors(gaussian.mean.coefficients(prior).T, np.zeros(data.n_tasks))
        task_noise = TaskNoise.estimate(errors / trial.noise, counts, gaussian)
        factors = task_noise.weights(data)
    scaling.task_weights = scaling.task_weights * factors
    design = design.reweighted(data.weights * factors[data.task])
    if isinstance(loss, Huber) and (gross := gross_outliers(likelihood.loss, design, prior)).any():
        scaling.outliers = np.column_stack([rows.task, rows.y])[gross]
        design = design.reweighted(scaling.apply(rows).weights)

    draft = Posterior(
        *(scaling, roles, prior, setting.kernel, trial.gaussian.moments),
        loss=loss if isinstance(loss, Quantile) else likelihood.loss,
        unit=quantile.unit(loss, trial.noise) if isinstance(loss, Quantile) else likelihood.unit,
        noise=trial.noise,
        overdispersion=likelihood.overdispersion,
        task_noise=task_noise,
        n_rows=n_rows,
        mean_weight=float(rows.mass.sum() / n_rows),
        deviance=float(trial.deviance),
        tasks_differ=1.0,
        drift=np.zeros(len(roles.varying)),
    )
    return FittedHierarchy.at_mode(draft, design, gaussian.mean if gaussian else None)


def _mean_offset(posterior: Posterior, design: ScaledRows, point: Unknowns) -> float:
    """What makes the mean prediction the mean target, which the tasks' weights have undone."""
    data, loss = design.data, posterior.loss
    weights = data.weights / posterior.scaling.task_weights[data.task]
    predicted = loss.inverse_link(design.scores(point.coefficients(posterior.prior)))
    wanted, found = (np.average(each, weights=weights) for each in (data.y, predicted))
    return float(loss.link(wanted) - loss.link(found)) if wanted or loss.residual else 0.0


def _likeliest(
    problem: Problem, likelihood: Likelihood, hyperprior: Hyperprior, tasks: Indices
) -> tuple[Trial, Setting]:
    """The best trial on the sampled tasks, and its setting for all, with the knowledge obeyed."""
    whole = len(tasks) == hyperprior.n_tasks
    trial = MarginalLikelihood(likelihood, hyperprior.for_tasks(tasks)).maximise()
    setting = trial.setting if whole else hyperprior.setting(*trial.setting.free)
    if (kernel := setting.kernel) is None:
        return trial, setting
    if (factor := statements.obeying(problem, setting.prior.factor)) is None:
        return trial, setting
    hyperprior.fixed_factor = factor
    if factor.shape[1] * hyperprior.width <= 2 * MAX_SHARED_UNKNOWNS:
        trial = MarginalLikelihood(likelihood, hyperprior.for_tasks(tasks)).maximise(setting)
    # New tasks go by the linear map that best takes the kernel's Φ to this one.
    onto = np.linalg.lstsq(setting.prior.factor, factor, rcond=1e-3)[0]
    kernel = replace(kernel, whitener=kernel.whitener @ onto)
    return trial, hyperprior.setting(*trial.setting.free)._replace(kernel=kernel)


def _smooth(loss: Any, scaling: Scaling) -> Any:
    """The loss whose evidence is maximised, on the scaled targets."""
    if isinstance(loss, Huber):
        return replace(loss, threshold=float(loss.threshold / scaling.target_scale.mean()))
    return loss if isinstance(loss, SmoothLoss) else Huber()


def _with_targets(
    scaling: MixedScaling, data: TaskData, units: Scaling, n_rows: float, robust: bool
) -> MixedScaling:
    """Standardise the targets, and give the weights a mean of 1."""
    y = data.y / units.target_scale[data.task]
    level = np.median(y) if robust else np.average(y, weights=data.weights)
    spread = np.sqrt(np.average((y - level) ** 2, weights=data.weights))
    if robust:
        spread = np.quantile(np.abs(y - level), 0.8) or spread
    if not varies(spread, level):
        spread = abs(level) or 1.0
    return replace(
        scaling,
        task_weights=np.full(data.n_tasks, n_rows / data.mass.sum()),
        target_scale=spread * units.target_scale,
        level=float(level / spread),
    )


def _sampled_tasks(data: TaskData, hyperprior: Hyperprior) -> Indices:
    """Tasks spread evenly over their mean targets, so that the order of rows does not matter."""
    size = int(np.clip(SAMPLED_WORK / hyperprior.work_per_task, *SAMPLED_TASKS))
    if size >= data.n_tasks:
        return np.arange(data.n_tasks)
    keys = *data.target_moments(), data.mass
    order = np.lexsort([(key / (np.abs(key).max() or 1)).round(8) for key in reversed(keys)])
    return np.sort(order[(2 * np.arange(size) + 1) * data.n_tasks // (2 * size)])
