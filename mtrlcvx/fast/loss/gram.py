"""The profiled squared loss from sufficient statistics, with a bound on their rounding error."""

from functools import cached_property, partial

import numpy as np

from ...data import Array, TaskStatistics
from ...data.memory import remembered
from ...models import Problem
from ...tolerances import ROUNDING
from .curvature import GramCurvature
from .intercepts import Shifted
from .profiled import Linearization, ProfiledLoss
from .rows import RowLoss
from .scales import MAX_CANCELLATION, feature_sizes


class GramLoss(ProfiledLoss):
    """The quadratic f(W) = f(0) + ⟨∇f(0), W⟩ + ⟨W, HW⟩/2, whose blocks of H are Gram matrices.

    If nearly collinear features have large coefficients that cancel, the rounding error in H can
    exceed f. `linearize` widens its bounds by that error. Once it is a notable part of the duality
    gap, the loss is computed from the rows instead, if there are any.
    """

    is_quadratic, floor = True, 0.0

    def __init__(self, problem: Problem, shifted: Shifted) -> None:
        self.problem, self.shifted, self.intercepts = problem, shifted, shifted.intercepts
        self.rows: RowLoss | None = None
        summarise = partial(TaskStatistics.from_data, shifted.data)
        self.statistics = statistics = remembered("statistics", (shifted.data,), summarise)
        scale = 2 * statistics.task_scale(problem.weighting)
        scatter = statistics.scatter * scale[: len(statistics.scatter), None, None]
        mass = scale * statistics.mass
        self.hessian = GramCurvature(mass, statistics.x_mean, scatter, self.intercepts)
        self.diagonals = np.einsum("kii->ik", self.hessian.blocks)
        deviations = self._from_common(statistics.y_mean)
        ridge_gradient = self.hessian.retained * deviations
        self.task_values = (scale * statistics.y_scatter + ridge_gradient * deviations) / 2
        self.at_zero = float(self.task_values.sum())
        self.gradient_at_zero = -(scale * statistics.cross.T + ridge_gradient * statistics.x_mean.T)

    def evaluate(self, W: Array) -> tuple[float, Array]:
        if self.rows is not None:
            return self.rows.evaluate(W)
        gradient = self.hessian.times(W) + self.gradient_at_zero
        return self.at_zero + float(np.sum(W * (gradient + self.gradient_at_zero))) / 2, gradient

    def linearize(self, W: Array) -> Linearization:
        if self.rows is not None:
            return self.rows.linearize(W)
        (value, gradient), allowance = self.evaluate(W), self._allowance(W)
        free = self.statistics.y_mean - np.vecdot(self.statistics.x_mean, W.T)
        b = free - self.hessian.retained / self.hessian.mass * self._from_common(free)
        offset = value - allowance - float(np.sum(gradient * W))
        highest, lowest = max(value + allowance, 0.0), max(value - allowance, 0.0)
        return Linearization(highest, offset, gradient, self.shifted.restored(b, W), lowest)

    def curvature(self, W: Array, damping: float = 0.0) -> GramCurvature:
        return self.hessian

    def rounding(self, W: Array) -> Array:
        # Entry (j, k) is column j's norm times a residual, whose terms are y and each xⱼwⱼ.
        target_size, terms = (
            np.sqrt(self.task_values),
            np.sum(self._column_norms * np.abs(W), axis=0),
        )
        allowed = ROUNDING * (target_size + np.minimum(terms, MAX_CANCELLATION * target_size))
        error = np.finfo(float).eps * terms
        if (unresolved := error > allowed).any():
            # The gradient can now vanish by chance. Only a definite H keeps its error harmless.
            allowed = np.where(unresolved & self._is_singular, allowed - error, allowed)
        return self._column_norms * allowed

    def around(self, W: Array) -> ProfiledLoss:
        cancels = np.sum(self.diagonals * W * W) > MAX_CANCELLATION**2 * self.at_zero
        if cancels and self.problem.data.has_rows:
            self.rows = self.rows or RowLoss(self.problem, self.shifted)
        return super().around(W) if self.rows is None else self.rows.around(W)

    def refine(self, W: Array, gap: float) -> bool:
        if (
            self.rows is not None
            or not self.problem.data.has_rows
            or self._allowance(W) < abs(gap) / 10
        ):
            return False
        self.rows = RowLoss(self.problem, self.shifted)
        return True

    @cached_property
    def _column_norms(self) -> Array:
        """The d × K norms of the weighted feature columns, capped where an offset is large."""
        return np.minimum(
            np.sqrt(self.diagonals),
            np.outer(feature_sizes(self.statistics), np.sqrt(self.hessian.mass)),
        )

    @cached_property
    def _is_singular(self) -> Array:
        """A mask of the tasks whose H, scaled to a unit diagonal, is singular up to rounding."""
        roots = np.sqrt(np.where(self.diagonals > 0, self.diagonals, 1.0)).T
        scaled = self.hessian.blocks / roots[:, :, None] / roots[:, None, :]
        np.einsum("kii->ki", scaled)[:] = 1  # A feature that the task lacks has no gradient.
        return np.linalg.eigvalsh(scaled)[:, 0] < ROUNDING

    def _allowance(self, W: Array) -> float:
        """A bound on the rounding error in f(W)."""
        return ROUNDING / 4 * (self.at_zero + float(np.sum(self.diagonals * W * W)))

    def _from_common(self, b: Array) -> Array:
        """Intercepts less the common one, which is their weighted mean under the ridge."""
        retained = self.hessian.retained
        return b - retained @ b / retained.sum() if self.intercepts.ridge else b
