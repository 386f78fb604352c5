"""The loss as a smooth function of W alone: the intercepts are minimised out."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from ...data import Array, TaskData, TaskStatistics
from ...models.problem import Problem, Result
from ...terms import HingeLoss, SquaredLoss
from .cost_model import prefers_grams, prefers_statistics
from .curvature import Curvature, GramCurvature, RowCurvature
from .design import make_design
from .hinge import SmoothedHinge
from .intercepts import Intercepts


class Linearization(NamedTuple):
    """The loss at a point, and a plane below it everywhere: offset + ⟨slope, W⟩."""

    value: float
    offset: float
    slope: Array
    intercepts: Array


class ProfiledLoss(ABC):
    """What the engines know of the data."""

    is_quadratic: bool

    @abstractmethod
    def evaluate(self, W: Array) -> tuple[float, Array]:
        """The value and the gradient of the loss or, if it has a kink, of its smoothing."""

    @abstractmethod
    def linearize(self, W: Array) -> Linearization:
        """Evaluate to full accuracy, for a certificate."""

    @abstractmethod
    def curvature(self, damping: float = 0.0) -> Curvature:
        """The Hessian at the point that was evaluated last.

        With a damping of 1, no row is flatter than a parabola that falls to 0 from its loss.
        """

    def refine(self, gap: float) -> bool:
        """Improve the smoothing if it causes much of this absolute gap. Tell if it changed."""
        return False


def profile_loss(problem: Problem) -> ProfiledLoss:
    data = problem.data
    if isinstance(data, TaskStatistics):
        return GramLoss(problem, data)
    if isinstance(problem.loss, SquaredLoss) and prefers_statistics(data):
        return GramLoss(problem, TaskStatistics.from_data(data))
    return RowLoss(problem)


class GramLoss(ProfiledLoss):
    """The squared loss, from sufficient statistics."""

    is_quadratic = True

    def __init__(self, problem: Problem, statistics: TaskStatistics) -> None:
        scale = 2 * statistics.task_scale(problem.weighting)
        scatter = statistics.scatter * scale[: len(statistics.scatter), None, None]
        intercepts = Intercepts(problem.intercept_ridge, problem.fit_intercept)
        self.hessian = GramCurvature(
            scale * statistics.mass, statistics.x_mean, scatter, intercepts
        )
        self.statistics = statistics
        offsets = self._from_common(statistics.y_mean)
        held = self.hessian.held * offsets
        self.at_zero = float(scale @ statistics.y_scatter + held @ offsets) / 2
        self.slope_at_zero = -(scale * statistics.cross.T + held * statistics.x_mean.T)

    def evaluate(self, W: Array) -> tuple[float, Array]:
        gradient = self.hessian.times(W) + self.slope_at_zero
        return self.at_zero + float(np.sum(W * (gradient + self.slope_at_zero))) / 2, gradient

    def linearize(self, W: Array) -> Linearization:
        value, gradient = self.evaluate(W)
        free = self.statistics.y_mean - np.vecdot(self.statistics.x_mean, W.T)
        intercepts = free - self.hessian.held / self.hessian.mass * self._from_common(free)
        return Linearization(
            max(value, 0.0), value - float(np.sum(gradient * W)), gradient, intercepts
        )

    def curvature(self, damping: float = 0.0) -> GramCurvature:
        return self.hessian

    def _from_common(self, intercepts: Array) -> Array:
        held = self.hessian.held
        return (
            intercepts - held @ intercepts / held.sum()
            if self.hessian.intercepts.ridge
            else intercepts
        )


class ConstantLoss(ProfiledLoss):
    """Stands for a W that is already found: a constant, on one feature that has no effect."""

    is_quadratic = True

    def __init__(self, answer: Result) -> None:
        self.answer = answer

    def evaluate(self, W: Array) -> tuple[float, Array]:
        return self.answer.objective, np.zeros_like(W)

    def linearize(self, W: Array) -> Linearization:
        answer = self.answer
        return Linearization(answer.objective, answer.lower_bound, np.zeros_like(W), answer.b)

    def curvature(self, damping: float = 0.0) -> GramCurvature:
        return GramCurvature(np.ones(1), np.zeros((1, 1)), np.zeros((1, 1, 1)), Intercepts())


class RowLoss(ProfiledLoss):
    """Any loss, from the rows. Newton's method follows the intercepts from point to point."""

    def __init__(self, problem: Problem) -> None:
        assert isinstance(problem.data, TaskData)
        self.problem, self.design, self.y = problem, make_design(problem.data), problem.data.y
        self.is_quadratic = isinstance(problem.loss, SquaredLoss)
        self.loss: Any = problem.loss
        if isinstance(problem.loss, HingeLoss):
            self.loss = SmoothedHinge(problem.costs)
        self.h = problem.costs
        self.rule = Intercepts(problem.intercept_ridge, problem.fit_intercept)
        self.predictions = np.zeros(len(self.y))

    def evaluate(self, W: Array) -> tuple[float, Array]:
        slopes = self._settle_intercepts(W, accuracy=1e-7)
        return self._total(self.loss.value(self.predictions, self.y)), self.design.adjoint(slopes)

    def linearize(self, W: Array) -> Linearization:
        slope = self.design.adjoint(self._settle_intercepts(W, accuracy=1e-16))
        true_loss: Any = self.problem.loss
        value = touching = self._total(true_loss.value(self.predictions, self.y))
        if isinstance(self.loss, SmoothedHinge):
            touching -= self.loss.shortfall(self.predictions, self.y)
        return Linearization(value, touching - float(np.sum(slope * W)), slope, self.intercepts)

    def curvature(self, damping: float = 0.0) -> Curvature:
        if self.is_quadratic or not damping:
            return self.weighted_curvature(self.h)
        slopes = self.loss.derivatives(self.predictions, self.y)[0]
        least = slopes**2 / (2 * self.loss.value(self.predictions, self.y) + 1e-100)
        least += 1e-4 * least.mean()  # A feature seen only in settled rows still needs a scale.
        return self.weighted_curvature(np.maximum(self.h, damping * self.problem.costs * least))

    def weighted_curvature(self, h: Array) -> Curvature:
        """The Hessian of a loss that has the curvature hᵢ in prediction i."""
        data, ridge = self.design.data, self.rule
        if prefers_grams(data):
            return GramCurvature.from_rows(data, h, ridge)
        return RowCurvature(self.design, h, ridge)

    def refine(self, gap: float) -> bool:
        return isinstance(self.loss, SmoothedHinge) and self.loss.refine(
            self.predictions, self.y, gap
        )

    def _total(self, losses: Array) -> float:
        apart = self.intercepts - self.intercepts.mean()
        return float(self.problem.costs @ losses + self.problem.intercept_ridge / 2 * apart @ apart)

    def _settle_intercepts(self, W: Array, accuracy: float) -> Array:
        """Minimise over the intercepts, and return the loss's slope in each prediction."""
        design, costs, ridge = self.design, self.problem.costs, self.problem.intercept_ridge
        scores = design.scores(W)
        b = (
            design.sums(self.h * (self.predictions - scores))
            / design.sums(self.h)
            * self.rule.fitted
        )
        reach = np.full(len(b), getattr(self.loss, "width", np.inf))
        step = np.zeros(len(b))
        for _ in range(200):
            first, second = self.loss.derivatives(scores + design.spread(b), self.y)
            slopes, self.h = costs * first, costs * (second + 1e-12)
            gradient = design.sums(slopes) + ridge * (b - b.mean())
            newton = self.rule.newton_step(gradient, design.sums(self.h))
            if self.is_quadratic or -gradient @ newton <= accuracy * self.problem.spread:
                break
            # Far from the minimum a flat loss sends Newton astray: bound and bisect its steps.
            reach = np.where(newton * step < 0, np.abs(step) / 2, 1.5 * reach)
            step = np.clip(newton, -reach, reach)
            b += step
        if not self.is_quadratic:
            newton = np.clip(newton, -reach, reach)
        self.intercepts = b + newton
        self.predictions = scores + design.spread(self.intercepts)
        return slopes + self.h * design.spread(newton)
