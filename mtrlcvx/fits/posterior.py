"""The fit of the mixed model. Everything that is asked of its posterior goes through this file.

Ω is the covariance matrix of the K tasks.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from ..data import Array, Indices, Matrix, TaskData
from ..errors import InputError
from ..hierarchy import effects, new_tasks
from ..hierarchy.convex import omega_factor
from ..hierarchy.intervals import Predictive, predictive
from ..hierarchy.posterior import Posterior
from ..hierarchy.records import posterior_record
from ..hierarchy.relatedness import relatedness
from ..records.schema import LinearFitRecord
from ..solving import Solution
from ..solving.threads import one_blas_thread
from .base import NO_POSTERIOR, Fit, LinearFit

__all__ = ["Estimates", "Posterior", "PosteriorFit", "Predictive", "require_posterior"]


class Estimates(NamedTuple):
    """Estimates whose errors follow Student's t. The last axis is the intercept and d slopes."""

    value: Array
    std_error: Array
    degrees_of_freedom: Array


@dataclass(eq=False)
class PosteriorFit(LinearFit):
    """A linear fit that also has the distribution of its coefficients given the data.

    Its `model` is the convex problem `Hierarchical`, whose optimum is the posterior mode. A new
    task is scored by averaging over the random effects that a task with its attributes may have.
    """

    posterior: Posterior = field(repr=False)

    @property
    def attribute_columns(self) -> Indices:
        """The positions of the table's columns that were taken for attributes of the tasks."""
        roles = self.posterior.roles
        return np.unique(roles.source[roles.attribute >= 0])

    @property
    def log_marginal_likelihood(self) -> float:
        """At the estimated variances, with their log prior added, and up to a constant."""
        return -self.posterior.deviance / 2

    def new_task_scores(self, X: Matrix) -> Array:
        return new_tasks.new_scores(self.posterior, X)

    def fixed_effects(self) -> tuple[Estimates, Array]:
        """The average task's coefficients, and the standard deviations of the random effects."""
        found, scales = effects.common_effects(self.posterior), self.scaling.target_scale
        # If the tasks' targets have different scales, no one unit suits the fixed effects. They
        # then stay in standard deviations of each task's target.
        unit = scales[0] if (scales == scales[0]).all() else 1.0
        estimates = Estimates(unit * found.estimate, unit * found.std_error, found.freedom)
        return estimates, unit * found.spread

    def task_effects(self) -> Estimates:
        """Each task's coefficients, the fixed and the random effects together, in K rows."""
        posterior, solution = self.posterior, self.solution
        fixed = effects.common_effects(posterior)
        errors = effects.task_errors(posterior, fixed) * self.scaling.target_scale[:, None]
        values = effects.centred(posterior, np.column_stack([solution.b, solution.W.T]))
        return Estimates(values, errors, np.broadcast_to(fixed.freedom, errors.shape))

    def predictive(
        self, X: Matrix, tasks: Indices | None, weights: Array | None, extra_variance: Array
    ) -> Predictive:
        """The distribution of new observations of these weights, in every task if `tasks` is None.

        `extra_variance` is uncertainty about the scores that the posterior does not know of.
        """
        if self.posterior.loss.residual and self.posterior.n_rows < 2:
            raise InputError("One training row says nothing of the noise, so there is no interval.")
        scores = self.solution.predict(X) if tasks is None else self.scores(X, tasks)
        found = predictive(self.posterior, X, tasks, scores, weights)
        return found._replace(variances=found.variances + extra_variance)

    def relatedness(self, tasks: Indices) -> Array:
        return relatedness(self.posterior, tasks)

    def with_tasks(self, data: TaskData) -> Self:
        with one_blas_thread():
            posterior, solution = new_tasks.with_tasks(self.posterior, self.solution, data)
        return replace(
            self,
            posterior=posterior,
            scaling=posterior.scaling,
            solution=solution,
            scaled_solution=None,
        )

    def to_state(self) -> LinearFitRecord:
        return {**super().to_state(), "posterior": posterior_record(self.posterior)}

    def with_omega(self, scaled: Solution) -> Solution:
        """Complete a solution of `model` that `solve` found, on the scaled data.

        It gets this fit's Ω and, if it has the same tasks, this fit's report on the statements of
        knowledge (`account`). The convex problem alone determines neither.
        """
        factor = self.posterior.prior.factor[self.positions(scaled.names)]
        account = self.solution.account if scaled.names == self.solution.names else []
        return replace(scaled, omega_factor=omega_factor(factor, scaled), account=account)


def require_posterior(fit: Fit) -> PosteriorFit:
    """The fit, if it has a posterior. Otherwise an `InputError` says which models have one."""
    if not isinstance(fit, PosteriorFit):
        raise InputError(NO_POSTERIOR)
    return fit
