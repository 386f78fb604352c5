"""The profiled loss f(W) from the observations, for any loss ℓ.

    f(W) = min over b of Σᵢ costᵢ ℓ(pᵢ, yᵢ) + the ridge on b,  with the scores pᵢ = xᵢ·wₖ + bₖ.

A safeguarded Newton's method finds b, starting from the last W's. By Danskin's theorem, column k of
∇f(W) is then Σ costᵢ ℓ′(pᵢ, yᵢ) xᵢ over task k, as if b were fixed.

W holds the coefficients, with a row for each of d features and a column for each of K tasks.
"""

import copy
from abc import abstractmethod
from functools import cached_property
from typing import Generic, NamedTuple, Protocol, TypeVar, cast

import numpy as np

from ...data import Array
from ...models import Problem
from ...terms import Huber, LogisticLoss, SquaredLoss
from ...terms.protocols import EvaluableLoss, ProximableLoss, SmoothLoss
from ...tolerances import ROUNDING
from .cost_model import prefers_grams
from .curvature import Curvature, GramCurvature, RowCurvature
from .design import make_design
from .intercepts import AugmentedIntercepts, Shifted
from .profiled import Linearization, ProfiledLoss
from .scales import (
    MAX_CANCELLATION,
    feature_sizes,
    first_scores,
    least_values,
    score_lengths,
    usual_derivatives,
)
from .smoothing import Smoothed

STEP_ACCURACY, BOUND_ACCURACY = 1e-7, 1e-16
"""Bounds on an intercept's squared Newton decrement over its task's null loss.

The first is for an engine's steps, and the second for dual bounds.
"""
MAX_INTERCEPT_STEPS = 200
"""A limit on Newton's method for b, which ends sooner once it has the accuracy above."""
HUGE = 1e150
"""Sums that overflow are cut off here, which leaves Newton's step its sign."""
LARGEST_CURVATURE: dict[type, float] = {SquaredLoss: 2.0, Huber: 2.0, LogisticLoss: 0.25}
"""The largest ℓ″ of the losses that have one. A subclass may be any function, and has none."""


class _Found(Protocol):
    """What a search for the best intercepts at W found, and to which accuracy: inf if it failed."""

    @property
    def W(self) -> Array: ...
    @property
    def accuracy(self) -> float: ...


Found = TypeVar("Found", bound=_Found)


class IteratedIntercepts(ProfiledLoss, Generic[Found]):
    """A loss that finds its best intercepts by Newton's method, each time from the last ones."""

    _last: Found
    _before: Found | None = None

    def scores(self, W: Array, accuracy: float = STEP_ACCURACY) -> Found:
        """What the loss makes of the scores at W and its best intercepts.

        The last two are kept, since a certificate looks at both of a splitting's copies of W.
        """
        for known in (last := self._last), self._before:
            if known is not None and known.accuracy <= accuracy and np.array_equal(known.W, W):
                return known
        with np.errstate(over="ignore", invalid="ignore"):
            found = self._best_intercepts(W, last, accuracy)
        if found.accuracy < np.inf:
            self._last, self._before = found, last
        return found

    @abstractmethod
    def _best_intercepts(self, W: Array, last: Found, accuracy: float) -> Found: ...


class Scores(NamedTuple):
    """The scores p at the best intercepts b for W, and there each row's cost times ℓ′ and ℓ″."""

    W: Array
    accuracy: float  # inf if the intercepts were not found.
    b: Array
    p: Array
    first: Array
    second: Array
    step: Array | float = 0.0  # The last change in p, which `first` follows only to first order.


class RowLoss(IteratedIntercepts[Scores]):
    """The profiled loss, computed by passes over the rows.

    Attributes
    ----------
    smoothed : Smoothed or None
        The smooth approximation of a loss that has a prox and no derivatives.
    lengths : array of K
        Each task's typical change in a score.
    least : array or float
        The infimum of each row's loss.
    """

    def __init__(self, problem: Problem, shifted: Shifted) -> None:
        self.shifted, self.intercepts, self.costs = shifted, shifted.intercepts, problem.costs
        self.design, self.y = make_design(rows := shifted.data.as_rows()), rows.y
        self.origin: Array | float = 0.0  # The scores at W = 0.
        assert isinstance(problem.loss, SmoothLoss | ProximableLoss)
        self.loss: SmoothLoss | ProximableLoss = problem.loss
        self.is_quadratic, self.lengths = self.loss.quadratic, score_lengths(self.loss, rows)
        self.null_losses = np.maximum(problem.task_null_losses, 1e-10 * problem.null_loss)
        # A little curvature in every row keeps Newton's steps finite where the loss is linear.
        self.least_curvature = 1e-12 * self.costs / self.design.broadcast(self.lengths**2)
        self.least_curvature *= self.design.broadcast(
            self.null_losses / self.design.sums(self.costs)
        )
        p = first_scores(self.loss, rows)
        self.smoothed: Smoothed | None = None
        if not isinstance(self.loss, SmoothLoss):
            length = self.design.broadcast(self.lengths)
            self.smoothed = Smoothed.first(
                self.loss, length, usual_derivatives(self.loss, rows, p, length)
            )
        self.least = least_values(self.loss, self.smooth, self.y)
        self.floor = float(np.sum(self.costs * self.least))
        self._last = Scores(np.empty(0), np.inf, np.zeros(rows.n_tasks), p, p, self.costs)
        self._model: Scores | None = None  # Its `second` is that of the last damped curvature.

    @property
    def smooth(self) -> SmoothLoss | Smoothed:
        """What the steps use: the loss itself, or its smoothing if it has no derivatives."""
        return self.smoothed or cast(SmoothLoss, self.loss)

    def smooth_by(self, smoothed: Smoothed | None) -> None:
        """Use another smoothing, and mark the cached scores as out of date."""
        self.smoothed, self._last = smoothed, self._last._replace(accuracy=np.inf)
        self._before = None

    def evaluate(self, W: Array) -> tuple[float, Array]:
        scores = self.scores(W)
        ridge = self.intercepts.value(scores.b, W)
        return self._total(self.smooth, scores) + ridge, self._gradient(scores)

    def linearize(self, W: Array) -> Linearization:
        scores = self.scores(W, BOUND_ACCURACY)
        value, gradient, offset = self._total(self.loss, scores), self._gradient(scores), -np.inf
        if np.isfinite(value):
            at_scores = self._minorant_values(scores).sum() if self.smoothed else value
            offset = float(at_scores + self.intercepts.value(scores.b, W) - np.vdot(gradient, W))
        value += self.intercepts.true_value(scores.b, W)
        b, bulge = self.shifted.restored(scores.b, W), float(self._bulges(scores).sum())
        return Linearization(value, offset, gradient, b, bulge)

    def around(self, W: Array) -> ProfiledLoss:
        if isinstance(self.intercepts, AugmentedIntercepts):  # That ridge depends on W itself.
            return super().around(W)
        local = copy.copy(self)
        local.origin = self.origin + self.design.scores(W)
        local.smooth_by(self.smoothed)
        return local

    def primal_point(self, W: Array) -> Array:
        return self.intercepts.primal_point(self.scores(W).b, W) if self.intercepts.ridge else W

    def scaled_minorant(self, W: Array, minorant: Linearization, shares: Array) -> Linearization:
        if self.intercepts.ridge or not np.isfinite(minorant.offset):
            return minorant
        scores = self.scores(W, BOUND_ACCURACY)
        bulges = self._bulges(scores)
        above = self.design.sums(self._minorant_values(scores) - self.costs * self.least)
        above += (1 - shares) * bulges
        offset = self.floor + shares @ (above - np.vecdot(minorant.gradient.T, W.T))
        return minorant._replace(
            offset=float(offset),
            gradient=shares * minorant.gradient,
            bulge=float(shares**2 @ bulges),
        )

    def curvature(self, W: Array, damping: float = 0.0) -> Curvature:
        scores = self.scores(W)
        if self.is_quadratic or not damping:
            return self.weighted_curvature(scores.second)
        return self._damped(scores, damping)

    def next_curvature(self, W: Array, damping: float) -> Curvature:
        """Each row is damped by at least the relative error in the slope that its model foretold.

        Where Huber's loss is linear, a row that was moving fast thus keeps some curvature, and
        one at rest has none. The primal–dual Newton method of Chan, Golub and Mulet (1999) uses
        the foretold slope in much the same way.
        """
        if self.is_quadratic or (model := self._model) is None:
            return self.curvature(W, damping)
        scores = self.scores(W)
        error = np.abs(model.first + model.second * (scores.p - model.p) - scores.first)
        relative = error / np.maximum(np.abs(scores.first), error).clip(1e-300)
        return self._damped(scores, np.maximum(damping, relative))

    def _damped(self, scores: Scores, damping: Array | float) -> Curvature:
        above = self.costs * np.abs(self.smooth.value(scores.p, self.y) - self.least)
        # Close to a row's least loss, both sides of this ratio are only rounding.
        parabola = scores.first**2 / (
            2 * above
            + self.least_curvature * self.design.broadcast(self.lengths**2)
            + (self.costs == 0)
        )
        # A feature that is seen only in rows at their least loss still needs a scale.
        typical = self.design.sums(parabola) / self.design.sums(self.costs)
        parabola += 1e-4 * self.costs * self.design.broadcast(typical)
        self._model = scores._replace(second=np.maximum(scores.second, damping * parabola))
        return self.weighted_curvature(self._model.second)

    def weighted_curvature(self, h: Array) -> Curvature:
        """The Hessian of a loss that has the curvature hᵢ in score i."""
        if prefers_grams(self.design.data):
            return GramCurvature.from_rows(self.design.data, h, self.intercepts)
        return RowCurvature(self.design, h, self.intercepts)

    def rounding(self, W: Array) -> Array:
        scores, sizes = self.scores(W), self._feature_sizes
        score_size = np.abs(scores.p) + self.design.broadcast(
            np.minimum(sizes @ np.abs(W), MAX_CANCELLATION * self.lengths)
        )
        return ROUNDING * np.outer(
            sizes, self.design.sums(abs(scores.first) + scores.second * score_size)
        )

    def refine(self, W: Array, gap: float) -> bool:
        scores, smoothed, intercepts = self.scores(W), self.smoothed, self.intercepts
        self.intercepts = intercepts.updated(scores.b, W)
        if smoothed is not None:
            shortfall = self.costs @ smoothed.linearization_error(scores.p, self.y)
            self.smoothed = smoothed.updated(scores.p, self.y, shortfall / max(gap, 1e-300))
        if changed := self.smoothed is not smoothed or self.intercepts is not intercepts:
            self.smooth_by(self.smoothed)
        return changed

    def _best_intercepts(self, W: Array, last: Scores, accuracy: float) -> Scores:
        """Newton's method in b, from the intercepts that keep the scores nearest to the last."""
        design, intercepts = self.design, self.intercepts
        scores, b = self.origin + design.scores(W), np.zeros(len(last.b))
        if intercepts.fitted:
            b = design.sums(last.second * (last.p - scores)) / design.sums(last.second)
        radius, step, before = self.lengths, np.zeros(len(b)), np.zeros(len(b))
        for _ in range(MAX_INTERCEPT_STEPS):
            first, second = self.smooth.derivatives(scores + design.broadcast(b), self.y)
            first, second = self.costs * first, self.costs * second + self.least_curvature
            gradient = np.fmin(design.sums(first), HUGE).clip(-HUGE) + intercepts.gradient(b, W)
            newton = intercepts.newton_step(gradient, np.fmin(design.sums(second), HUGE))
            small = np.abs(gradient * newton) <= accuracy * self.null_losses
            if self.is_quadratic or (small | (np.abs(newton) <= 4 * np.spacing(np.abs(b)))).all():
                break
            # On an exponential, Newton's steps are too short, so those that do not shrink are
            # doubled. On a nearly linear loss they are too long, so a trust region bounds them,
            # which bisects the last step whenever the direction reverses.
            turn, size = newton * step, np.abs(newton)
            radius = np.where(turn < 0, np.abs(step) / 2, 1.5 * radius)
            wanted = np.where((turn > 0) & (size > before / 2), np.fmax(size, 2 * abs(step)), size)
            step, before = np.copysign(np.minimum(wanted, radius), newton), size
            b = b + step
        else:
            accuracy = np.inf
        first = first + second * (moved := design.broadcast(newton))
        if not np.isfinite(first).all():
            accuracy, first = np.inf, np.zeros(len(first))
        b = b + newton
        accuracy = 0.0 if self.is_quadratic else accuracy
        return Scores(W.copy(), accuracy, b, scores + design.broadcast(b), first, second, moved)

    def _minorant_values(self, scores: Scores) -> Array:
        """For each row, the value at p of the true loss's affine minorant of slope `first`."""
        z = (
            self.smoothed.prox_point(scores.p - scores.step, self.y)[0]
            if self.smoothed
            else scores.p
        )
        return self.costs * self.loss.value(z, self.y) + scores.first * (scores.p - z)

    def _bulges(self, scores: Scores) -> Array:
        """Each task's part of `Linearization.bulge`."""
        if (largest := LARGEST_CURVATURE.get(type(self.loss))) is None:
            return np.zeros(len(scores.b))
        return self.design.sums(scores.first**2 / self.costs.clip(1e-300)) / (2 * largest)

    def _total(self, loss: EvaluableLoss | Smoothed, scores: Scores) -> float:
        found = scores.accuracy < np.inf
        return float(self.costs @ loss.value(scores.p, self.y)) if found else np.inf

    def _gradient(self, scores: Scores) -> Array:
        return self.intercepts.through_offsets(
            self.design.adjoint(scores.first), scores.b, scores.W
        )

    @cached_property
    def _feature_sizes(self) -> Array:
        return feature_sizes(self.design.data)
