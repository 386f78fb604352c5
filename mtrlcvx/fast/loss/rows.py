"""Any loss, from the rows. Newton's method follows the intercepts from point to point."""

import copy
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ...data import Array
from ...models import Problem
from ...tolerances import ROUNDING
from .cost_model import prefers_grams
from .curvature import Curvature, GramCurvature
from .design import make_design
from .intercepts import EasedIntercepts, Shifted
from .profiled import Linearization, ProfiledLoss
from .row_curvature import RowCurvature
from .scales import (
    FORGIVEN,
    feature_sizes,
    first_scores,
    least_values,
    score_lengths,
    usual_derivatives,
)
from .smoothing import Smoothed

ROUGH, EXACT = 1e-7, 1e-16
"""The share of a task's loss that its intercept's last step may gain: in steps, and in proofs."""
MAX_INTERCEPT_STEPS = 200
HUGE = 1e150
"""Sums that overflow are cut off here, which leaves Newton's step its sign."""


class Scores(NamedTuple):
    """The rows at the best intercepts for W. The derivatives include each row's cost."""

    W: Array
    accuracy: float  # inf if the intercepts were not found.
    b: Array
    p: Array
    first: Array
    second: Array
    step: Array | float = 0.0  # The last change in p, which `first` follows only to first order.


class RowLoss(ProfiledLoss):
    """Σ costsᵢ ℓ(xᵢ·wₖ + bₖ, yᵢ) and the intercepts' ridge, at the best b.

    Attributes
    ----------
    smoothed : Smoothed or None
        What stands for a loss that has a prox and no derivatives.
    """

    def __init__(self, problem: Problem, shifted: Shifted) -> None:
        self.shifted, self.intercepts, self.costs = shifted, shifted.intercepts, problem.costs
        self.design, self.y = make_design(rows := shifted.data.as_rows()), rows.y
        self.origin: Array | float = 0.0  # The scores at W = 0.
        self.loss: Any = problem.loss
        self.is_quadratic, self.lengths = self.loss.quadratic, score_lengths(self.loss, rows)
        self.spreads = np.maximum(problem.task_spreads, 1e-10 * problem.spread)
        self.flattest = 1e-12 * self.costs / self.design.spread(self.lengths**2)
        self.flattest *= self.design.spread(self.spreads / self.design.sums(self.costs))
        p = first_scores(self.loss, rows)
        self.smoothed: Smoothed | None = None
        if not hasattr(self.loss, "derivatives"):
            length = self.design.spread(self.lengths)
            self.smoothed = Smoothed.first(
                self.loss, length, usual_derivatives(self.loss, rows, p, length)
            )
        self.least = least_values(self.loss, self.smooth, self.y)
        self.floor = float(np.sum(self.costs * self.least))
        self._last = Scores(np.empty(0), np.inf, np.zeros(rows.n_tasks), p, p, self.costs)

    @property
    def smooth(self) -> Any:
        return self.smoothed or self.loss

    def smooth_by(self, smoothed: Smoothed | None) -> None:
        self.smoothed, self._last = smoothed, self._last._replace(accuracy=np.inf)

    def evaluate(self, W: Array) -> tuple[float, Array]:
        scores = self.scores(W)
        ridge = self.intercepts.value(scores.b, W)
        return self._total(self.smooth, scores) + ridge, self._gradient(scores)

    def linearize(self, W: Array) -> Linearization:
        scores = self.scores(W, EXACT)
        value, gradient, offset = self._total(self.loss, scores), self._gradient(scores), -np.inf
        if np.isfinite(value):
            touching = self._tangents(scores).sum() if self.smoothed else value
            offset = float(touching + self.intercepts.value(scores.b, W) - np.sum(gradient * W))
        value += self.intercepts.true_value(scores.b, W)
        return Linearization(value, offset, gradient, self.shifted.restored(scores.b, W))

    def around(self, W: Array) -> ProfiledLoss:
        if isinstance(self.intercepts, EasedIntercepts):  # An eased ridge depends on W itself.
            return super().around(W)
        local = copy.copy(self)
        local.origin = self.origin + self.design.scores(W)
        local.smooth_by(self.smoothed)
        return local

    def mended(self, W: Array) -> Array:
        return self.intercepts.mended(self.scores(W).b, W) if self.intercepts.ridge else W

    def flattened(self, W: Array, plane: Linearization, shares: Array) -> Linearization:
        if self.intercepts.ridge or not np.isfinite(plane.offset):
            return plane
        above = self.design.sums(self._tangents(self.scores(W, EXACT)) - self.costs * self.least)
        offset = self.floor + shares @ (above - np.vecdot(plane.gradient.T, W.T))
        return plane._replace(offset=float(offset), gradient=shares * plane.gradient)

    def curvature(self, W: Array, damping: float = 0.0) -> Curvature:
        scores = self.scores(W)
        if self.is_quadratic or not damping:
            return self.weighted_curvature(scores.second)
        above = self.costs * np.abs(self.smooth.value(scores.p, self.y) - self.least)
        # Close to a row's least loss, both sides of this ratio are only rounding.
        parabola = scores.first**2 / (
            2 * above + self.flattest * self.design.spread(self.lengths**2) + (self.costs == 0)
        )
        # A feature that is seen only in settled rows still needs a scale.
        usual = self.design.sums(parabola) / self.design.sums(self.costs)
        parabola += 1e-4 * self.costs * self.design.spread(usual)
        return self.weighted_curvature(np.maximum(scores.second, damping * parabola))

    def weighted_curvature(self, h: Array) -> Curvature:
        """The Hessian of a loss that has the curvature hᵢ in score i."""
        if prefers_grams(self.design.data):
            return GramCurvature.from_rows(self.design.data, h, self.intercepts)
        return RowCurvature(self.design, h, self.intercepts)

    def rounding(self, W: Array) -> Array:
        scores, sizes = self.scores(W), self._feature_sizes
        blur = np.abs(scores.p) + self.design.spread(
            np.minimum(sizes @ np.abs(W), FORGIVEN * self.lengths)
        )
        return ROUNDING * np.outer(
            sizes, self.design.sums(abs(scores.first) + scores.second * blur)
        )

    def refine(self, W: Array, gap: float) -> bool:
        scores, smoothed, intercepts = self.scores(W), self.smoothed, self.intercepts
        self.intercepts = intercepts.updated(scores.b, W)
        if smoothed is not None:
            shortfall = self.costs @ smoothed.shortfall(scores.p, self.y)
            self.smoothed = smoothed.updated(scores.p, self.y, shortfall / max(gap, 1e-300))
        if changed := self.smoothed is not smoothed or self.intercepts is not intercepts:
            self.smooth_by(self.smoothed)
        return changed

    def scores(self, W: Array, accuracy: float = ROUGH) -> Scores:
        """Minimise over the intercepts, from where they were last."""
        last = self._last
        if last.accuracy <= accuracy and np.array_equal(last.W, W):
            return last
        with np.errstate(over="ignore", invalid="ignore"):
            found = self._settled(W, last, accuracy)
        if found.accuracy < np.inf:
            self._last = found
        return found

    def _settled(self, W: Array, last: Scores, accuracy: float) -> Scores:
        design, intercepts = self.design, self.intercepts
        scores, b = self.origin + design.scores(W), np.zeros(len(last.b))
        if intercepts.fitted:
            b = design.sums(last.second * (last.p - scores)) / design.sums(last.second)
        reach, step, before = self.lengths, np.zeros(len(b)), np.zeros(len(b))
        for _ in range(MAX_INTERCEPT_STEPS):
            first, second = self.smooth.derivatives(scores + design.spread(b), self.y)
            first, second = self.costs * first, self.costs * second + self.flattest
            gradient = np.fmin(design.sums(first), HUGE).clip(-HUGE) + intercepts.gradient(b, W)
            newton = intercepts.newton_step(gradient, np.fmin(design.sums(second), HUGE))
            small = np.abs(gradient * newton) <= accuracy * self.spreads
            if self.is_quadratic or (small | (np.abs(newton) <= 4 * np.spacing(np.abs(b)))).all():
                break
            # Newton crawls down a steep loss, so double its steps. It overshoots on a flat one, so
            # bound them, and bisect.
            turn, size = newton * step, np.abs(newton)
            reach = np.where(turn < 0, np.abs(step) / 2, 1.5 * reach)
            wanted = np.where((turn > 0) & (size > before / 2), np.fmax(size, 2 * abs(step)), size)
            step, before = np.copysign(np.minimum(wanted, reach), newton), size
            b = b + step
        else:
            accuracy = np.inf
        first = first + second * (moved := design.spread(newton))
        if not np.isfinite(first).all():
            accuracy, first = np.inf, np.zeros(len(first))
        b = b + newton
        accuracy = 0.0 if self.is_quadratic else accuracy
        return Scores(W.copy(), accuracy, b, scores + design.spread(b), first, second, moved)

    def _tangents(self, scores: Scores) -> Array:
        """For each row, the height at p of the true loss's tangent whose derivative is `first`."""
        z = self.smoothed.touch(scores.p - scores.step, self.y)[0] if self.smoothed else scores.p
        return self.costs * self.loss.value(z, self.y) + scores.first * (scores.p - z)

    def _total(self, loss: Any, scores: Scores) -> float:
        found = scores.accuracy < np.inf
        return float(self.costs @ loss.value(scores.p, self.y)) if found else np.inf

    def _gradient(self, scores: Scores) -> Array:
        return self.intercepts.through_offsets(
            self.design.adjoint(scores.first), scores.b, scores.W
        )

    @cached_property
    def _feature_sizes(self) -> Array:
        return feature_sizes(self.design.data)
