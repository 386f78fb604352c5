"""Any loss, from the rows. Newton's method follows the intercepts from point to point."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ...data import Array
from ...models import Problem
from ...tolerances import ROUNDING
from .cost_model import prefers_grams
from .curvature import Curvature, GramCurvature, RowCurvature
from .design import make_design
from .intercepts import Intercepts
from .profiled import Linearization, ProfiledLoss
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

    def __init__(self, problem: Problem) -> None:
        self.intercepts, self.costs = Intercepts.of(problem), problem.costs
        data, self.x_offsets, self.y_offsets = self.intercepts.absorb_offsets(problem)
        self.design, self.y = make_design(rows := data.as_rows()), rows.y
        self.loss: Any = problem.loss
        self.is_quadratic, self.lengths = self.loss.quadratic, score_lengths(self.loss, rows)
        self.spreads = np.maximum(problem.task_spreads, 1e-10 * problem.spread)
        self.flattest = 1e-12 * self.costs / self.design.spread(self.lengths**2)
        self.flattest *= self.design.spread(self.spreads / self.design.sums(self.costs))
        p = first_scores(self.loss, rows)
        self.smoothed = None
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

    def smooth_by(self, smoothed: Smoothed) -> None:
        self.smoothed, self._last = smoothed, self._last._replace(accuracy=np.inf)

    def evaluate(self, W: Array) -> tuple[float, Array]:
        scores = self.scores(W)
        return self._total(self.smooth.value, scores), self.design.adjoint(scores.first)

    def linearize(self, W: Array) -> Linearization:
        scores = self.scores(W, EXACT)
        value, gradient = self._total(self.loss.value, scores), self.design.adjoint(scores.first)
        offset = -np.inf
        if np.isfinite(value):
            touching = (
                self._tangents(scores).sum() + self.intercepts.value(scores.b)
                if self.smoothed
                else value
            )
            offset = float(touching - np.sum(gradient * W))
        b = scores.b + self.y_offsets - np.vecdot(self.x_offsets, W.T)
        return Linearization(value, offset, gradient, b)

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
            2 * above + self.flattest * self.design.spread(self.lengths**2)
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
        if (before := self.smoothed) is None:
            return False
        p = self.scores(W).p
        shortfall = self.costs @ before.shortfall(p, self.y)
        self.smooth_by(before.updated(p, self.y, shortfall / max(gap, 1e-300)))
        return self.smoothed is not before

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
        scores, b = design.scores(W), np.zeros(len(last.b))
        if intercepts.fitted:
            b = design.sums(last.second * (last.p - scores)) / design.sums(last.second)
        reach, step, before = self.lengths, np.zeros(len(b)), np.zeros(len(b))
        for _ in range(MAX_INTERCEPT_STEPS):
            first, second = self.smooth.derivatives(scores + design.spread(b), self.y)
            first, second = self.costs * first, self.costs * second + self.flattest
            gradient = np.fmin(design.sums(first), HUGE).clip(-HUGE) + intercepts.gradient(b)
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

    def _total(self, losses: Any, scores: Scores) -> float:
        if scores.accuracy == np.inf:
            return np.inf
        return float(self.costs @ losses(scores.p, self.y)) + self.intercepts.value(scores.b)

    @cached_property
    def _feature_sizes(self) -> Array:
        return feature_sizes(self.design.data)
