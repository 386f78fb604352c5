"""The fit of the mixed model. Everything that is asked of its posterior goes through this file.

Ω is the covariance matrix of the K tasks.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from ..data import Array, Indices, Matrix, TaskData
from ..data.arrays import dense
from ..errors import InputError
from ..mixed import effects, new_tasks, predictive, relatedness
from ..mixed.covariance import Covariance
from ..mixed.format_2 import ReleasedPredictive, directions
from ..mixed.posterior import FixedEffects, Posterior
from ..mixed.predictive import Normal, Predictive
from ..mixed.records import posterior_record
from ..mixed.single_rows import unsettled_variances
from ..mixed.working import WorkingScaling
from ..records.schema import LinearFitRecord
from ..solving import Solution
from ..solving.threads import one_blas_thread
from ..terms import Huber, Loss
from ..terms.covariance import closed_form_factor
from .base import NEW_TASK, NO_POSTERIOR, Fit, LinearFit

__all__ = [
    "Estimates",
    "Posterior",
    "PosteriorFit",
    "Predictive",
    "ReleasedPredictive",
    "require_posterior",
]


class Estimates(NamedTuple):
    """Estimates whose errors follow Student's t. The last axis is that of `fixed_features`."""

    value: Array
    std_error: Array
    degrees_of_freedom: Array


class Variances(NamedTuple):
    """The standard deviations of the random effects and of the noise.

    Attributes
    ----------
    tasks, through_omega, correlation : arrays
        For each of `fixed_features`, that of its coefficient across tasks, the share of its
        variance that goes through Ω, and its correlation with the intercept.
    factors : dict
        By a column's position, that of its levels' effects and that of their interactions with the
        task. Either is 0 where the model has no such term.
    residual : dict
        That of the "noise" at weight 1, or for counts the root of the "overdispersion" α.
    """

    tasks: Array
    through_omega: Array
    correlation: Array
    factors: dict[int, tuple[float, float]]
    residual: dict[str, float]


@dataclass(eq=False)
class PosteriorFit(LinearFit):
    """A linear fit that also has the distribution of its coefficients given the data.

    Its `model` is the convex problem `Hierarchical`. A new task is scored by averaging over the
    random effects that a task with its attributes may have, and so is a new level of a factor.
    """

    posterior: Posterior = field(repr=False)

    def __post_init__(self) -> None:
        if self.posterior.format_2 is None:
            if self.posterior.score_variances is None and not self.posterior.noise.loss.residual:
                self.posterior.score_variances = predictive.typical_variances(self.posterior)
            self.scaling = WorkingScaling.of(self.posterior)

    @property
    def loss(self) -> Loss:
        """The likelihood's loss. The convex problem may have the squared one in its place."""
        loss = self.posterior.noise.loss
        if isinstance(loss, Huber):
            return replace(loss, threshold=float(loss.threshold * self._scales.mean()))
        return loss

    @property
    def attribute_columns(self) -> Indices:
        """The positions of the table's columns that were taken for attributes of the tasks."""
        features = self.posterior.features
        return np.unique(features.column[features.attribute >= 0])

    @property
    def fixed_features(self) -> Indices:
        """The features that have a fixed effect, counted from 1. The first, 0, is the intercept."""
        return effects.reported(self.posterior)

    @property
    def log_marginal_likelihood(self) -> float:
        """At the estimated variances, with their log prior added, and up to a constant."""
        return self.posterior.log_marginal_likelihood

    @property
    def names_with_rows(self) -> list[Hashable]:
        return list(compress(self.names, self.posterior.sums.counts))

    def scores(self, X: Matrix, tasks: Indices) -> Array:
        """Those whose predictions are averaged over what is not known of the random effects."""
        X, variances = self._unseen_in_tasks(X, tasks)
        posterior, is_new, scores = self.posterior, tasks == NEW_TASK, np.empty(len(tasks))
        if is_new.any():
            rows = self._rows(X[is_new])
            found = predictive.averaged_scores(self._for_new_tasks, rows, variances[is_new])
            scores[is_new] = (found + self._level) * self._scales[0]
            X, tasks, variances = X[~is_new], tasks[~is_new], variances[~is_new]
        scores[~is_new] = super().scores(X, tasks)
        if posterior.noise.loss.quadratic:
            return scores
        if (is_rowless := posterior.sums.counts[tasks] == 0).any():
            rows, unexplained = self._rows(X[is_rowless]), posterior.prior.unexplained
            variances[is_rowless] += predictive.own_variances(
                posterior, rows, unexplained[tasks[is_rowless]]
            )
        if posterior.score_variances is not None:
            variances += posterior.score_variances[tasks]
        if variances.any():
            scales = self._scales[tasks]
            found = predictive.averaged(posterior, Normal(scores[~is_new] / scales, variances))
            scores[~is_new] = found * scales
        return scores

    def scores_in_every_task(self, X: Matrix) -> Array:
        tasks = range(len(self.names))
        if self.posterior.noise.loss.quadratic:
            return super().scores_in_every_task(self._without_unseen_levels(X)[0])
        return np.column_stack([self.scores(X, np.full(X.shape[0], k)) for k in tasks])

    def new_task_scores(self, X: Matrix) -> Array:
        return self.scores(X, np.full(X.shape[0], NEW_TASK))

    def fixed_effects(self) -> Estimates:
        """The unshrunk estimates. They are NaN where the data cannot identify them."""
        estimate, std_error, degrees_of_freedom = self._fixed_effects
        return Estimates(self._unit * estimate, self._unit * std_error, degrees_of_freedom)

    def variances(self) -> Variances:
        """The estimated standard deviations, in the same units as `fixed_effects`."""
        posterior, noise, unit = self.posterior, self.posterior.noise, self._unit
        residual = {}
        if noise.loss.residual:
            residual["noise"] = unit * np.sqrt(noise.variances[-1] * noise.mean_weight)
        elif not noise.loss.binary:
            residual["overdispersion"] = np.sqrt(noise.overdispersion)
        factors = {at: (unit * a, unit * b) for at, (a, b) in effects.factor_sds(posterior).items()}
        sd, through_omega, correlation = effects.task_sd(posterior)
        return Variances(unit * sd, through_omega, correlation, factors, residual)

    def level_effects(self) -> Estimates:
        """The random effects of the grouping factors' levels, which are not `fixed_features`."""
        mean, sd = effects.level_effects(self.posterior, self._covariance)
        return Estimates(self._unit * mean, self._unit * sd, np.full(len(sd), np.inf))

    def task_effects(self) -> Estimates:
        """Each task's coefficients, the fixed and the random effects together, in K rows."""
        posterior, solution = self.posterior, self.solution
        errors = effects.task_errors(posterior, self._covariance) * self._scales[:, None]
        values = np.column_stack(
            [solution.b, solution.coefficients_of(self.fixed_features[1:] - 1).T]
        )
        freedom = np.nan_to_num(self._fixed_effects.degrees_of_freedom, nan=np.inf)
        return Estimates(
            effects.centred(posterior, values), errors, np.broadcast_to(freedom, errors.shape)
        )

    def predictive(
        self, X: Matrix, tasks: Indices | None, weights: Array | None, extra_variance: Array
    ) -> Predictive | ReleasedPredictive:
        """The distribution of new observations of these weights, in every task if `tasks` is None.

        `extra_variance` is uncertainty about the scores that the posterior does not know of.
        """
        noise = self.posterior.noise
        if noise.loss.residual and noise.n_rows < 2:
            raise InputError("One training row says nothing of the noise, so there is no interval.")
        weights = np.full(X.shape[0], noise.mean_weight) if weights is None else weights
        if tasks is None:
            tasks, weights = np.arange(len(self.names)), weights[:, None]
            each = [self._score_distribution(X, np.full(X.shape[0], k)) for k in tasks]
            scores, variances = np.transpose(each, (1, 2, 0))
        else:
            scores, variances = self._score_distribution(X, tasks)
        about_score = (
            noise.variances[tasks] * noise.mean_weight / weights * self._scales[tasks] ** 2
        )
        variances = variances + extra_variance
        found = Predictive(self.posterior, scores, variances, about_score, weights, tasks)
        if self.posterior.format_2 is None:
            return found
        predicted = self.scores(X, tasks) if scores.ndim == 1 else self.scores_in_every_task(X)
        return ReleasedPredictive(found, predicted)

    def relatedness(self, tasks: Indices) -> Array:
        relatedness.check_size(len(tasks))
        parts = self.posterior, self._covariance, self._own_effects
        if (old := self.posterior.format_2) is None:
            return relatedness.relatedness(*parts, tasks)
        points = (directions(*parts) if old.directions is None else old.directions)[tasks]
        found = old.tasks_differ * points @ points.T
        np.fill_diagonal(found, 1)
        return found

    def with_tasks(self, data: TaskData) -> Self:
        X, _, nesting = self._without_unseen_levels(data.X)
        added = replace(data, X=X), self.positions(data.names), nesting
        with one_blas_thread():
            return self._grown(*new_tasks.with_tasks(self._completed, self.solution, *added))

    def with_rowless_tasks(
        self, names: Sequence[Hashable], factor: Array, unexplained: Array
    ) -> Self:
        """The fit that also has the tasks that only Ω = ΦΦᵀ + diag(unexplained) tells of.

        `factor` holds their rows of Φ.
        """
        if not names:
            return self
        parts = new_tasks.with_rowless_tasks(
            self.posterior, self.solution, names, factor, unexplained
        )
        return replace(self._grown(*parts), scaled_solution=self.scaled_solution)

    def to_state(self) -> LinearFitRecord:
        with one_blas_thread():
            posterior = posterior_record(self._completed, self._covariance)
        return {**super().to_state(), "posterior": posterior}

    def with_omega(self, scaled: Solution) -> Solution:
        """Complete a solution of `model` that `solve` found, on the scaled data.

        It gets this fit's Ω and, if it has the same tasks, this fit's report on the statements of
        knowledge (`account`). The convex problem alone determines neither.
        """
        factor = self.posterior.prior.factor[self.positions(scaled.names)]
        factor = factor if factor.size else closed_form_factor(scaled.components["own"])
        account = self.solution.account if scaled.names == self.solution.names else []
        return replace(scaled, omega_factor=factor / np.linalg.norm(factor), account=account)

    @cached_property
    def _own_effects(self) -> Array:
        """The K × q estimates of each task's own random effects, as the model saw them."""
        posterior, solution, scaling = self.posterior, self.solution, self.posterior.scaling
        prior, values = posterior.prior, posterior.task_values[:, 1:]
        per_unit, at = np.where(scaling.transform, scaling.transform, np.inf), prior.varying[1:] - 1
        # A task's intercept is taken at its own attributes, and at the centre of other features.
        intercepts = solution.scores_at(scaling.centre[None], None)[0] - solution.b
        intercepts += solution.scores_at(
            sparse.csr_array(values / per_unit), np.arange(len(solution.b))
        )
        slopes = solution.coefficients_of(at).T / per_unit[at]
        own = np.column_stack([intercepts, slopes]) / self._scales[:, None]
        own[:, 0] -= values @ posterior.shared_mean[1:] + self._level
        related = prior.factor @ posterior.related_mean @ prior.related.T
        return own - related - posterior.shared_mean[prior.varying]

    @cached_property
    def _for_new_tasks(self) -> Posterior:
        """The posterior, with its shift for new tasks."""
        if self.posterior.new_task_shift is not None:
            return self.posterior
        shift = predictive.new_task_shift(self.posterior, self._own_effects)
        return replace(self.posterior, new_task_shift=shift)

    @property
    def _completed(self) -> Posterior:
        """The posterior, with all that rests on the training rows' exact sums."""
        return replace(self._for_new_tasks, fixed_effects=self._fixed_effects)

    @cached_property
    def _covariance(self) -> Covariance:
        return Covariance(self.posterior.prior, self.posterior.sums, self.posterior.features)

    @cached_property
    def _fixed_effects(self) -> FixedEffects:
        return effects.fixed_effects(self.posterior)

    @property
    def _scales(self) -> Array:
        return self.scaling.target_scale

    @property
    def _level(self) -> float:
        return self.posterior.scaling.level + self.posterior.offset

    @property
    def _unit(self) -> float:
        """Of the fixed effects. If the tasks' targets have different scales, no one unit suits
        them, and they stay in standard deviations of each task's target."""
        return float(self._scales[0]) if (self._scales == self._scales[0]).all() else 1.0

    def _rows(self, X: Matrix) -> Matrix:
        return self.posterior.scaling.rows(X)

    def _grown(self, posterior: Posterior, solution: Solution) -> Self:
        scaling = posterior.scaling
        return replace(
            self, posterior=posterior, scaling=scaling, solution=solution, scaled_solution=None
        )

    def _score_distribution(self, X: Matrix, tasks: Indices) -> Normal:
        """The posterior of each row's score, in the user's units."""
        X, variances = self._unseen_in_tasks(X, tasks)
        posterior, covariance, rows = self.posterior, self._covariance, self._rows(X)
        scores, known = np.empty(len(tasks)), tasks != NEW_TASK
        scores[known] = super().scores(X[known], tasks[known])
        variances[known] += predictive.known_task_variances(
            posterior, covariance, rows[known], tasks[known]
        )
        variances[known] += unsettled_variances(posterior, rows[known], tasks[known])
        if not known.all():
            new = predictive.new_task_scores(
                self._for_new_tasks, rows[~known], covariance.variances
            )
            scores[~known] = (new.mean + self._level) * self._scales[0]
            variances[~known] += new.variance
            if posterior.calibration is not None:
                variances[~known] = posterior.calibration.corrected(
                    variances[~known], rows[~known], tasks[~known]
                )
        return Normal(scores, variances * self._scales[tasks] ** 2)

    def _unseen_in_tasks(self, X: Matrix, tasks: Indices) -> tuple[Matrix, Array]:
        """The rows without their new levels, and the variance that those add in these tasks.

        A task that has rows has shown the effect of the level that holds it.
        """
        X, crossed, nesting = self._without_unseen_levels(X)
        has_rows = (tasks != NEW_TASK) & (self.posterior.sums.counts[tasks] > 0)
        return X, crossed + nesting * ~has_rows

    def _without_unseen_levels(self, X: Matrix) -> tuple[Matrix, Array, Array]:
        """The rows with no effect for a grouping factor's new levels, and the variance they lack:
        from the factors that are crossed with the tasks, and from those that hold them.

        A table encodes such a level as a mixture of the known ones, with shares below 1.
        """
        features, variances = self.posterior.features, np.zeros((2, X.shape[0]))
        for column, sds in effects.factor_sds(self.posterior).items():
            is_level = ((features.column == column) & features.is_random)[1:]
            shares = X[:, np.flatnonzero(is_level)]
            if (unseen := dense((shares - shares**2).sum(axis=1)) > 1e-12).any():
                rows, columns = (sparse.diags_array(at.astype(float)) for at in (unseen, is_level))
                X = X - rows @ X @ columns
                is_nesting = features.is_task_level[1:][is_level].any()
                variances[int(is_nesting), unseen] += np.sum(np.square(sds))
        return X, variances[0], variances[1]


def require_posterior(fit: Fit) -> PosteriorFit:
    """The fit, if it has a posterior. Otherwise an `InputError` says which models have one."""
    if not isinstance(fit, PosteriorFit):
        raise InputError(NO_POSTERIOR)
    return fit
