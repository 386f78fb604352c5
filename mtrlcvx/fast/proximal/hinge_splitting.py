"""Splitting for the hinge loss, in which the predictions are variables with a prox of their own."""

import numpy as np

from ...data import Array
from ...terms import HingeLoss
from ..loss.curvature import Curvature
from ..loss.profiled import Linearization, RowLoss
from ..monitor import Monitor
from .certificate import Composition
from .splitting import Splitting

ROUND = 12
STIFFNESS = 0.4


def run_hinge_splitting(composition: Composition, parts: Array, monitor: Monitor) -> None:
    splitting = HingeSplitting(composition, parts)
    next_refresh = 0.0
    while True:
        monitor.n_iter += splitting.iterate(
            0.0, min(ROUND + monitor.n_iter // 20, monitor.remaining)
        )
        parts = composition.feasible(splitting.parts)
        monitor.record(*composition.score(parts, splitting.linearize(parts)))
        if monitor.done:
            return
        if monitor.n_iter >= next_refresh:
            splitting.refresh(monitor.gap)
            next_refresh = 1.1 * monitor.n_iter


class HingeSplitting(Splitting):
    """Each row has its own step, as in an interior-point method.

    A row on the kink, whose multiplier lies inside (0, 1), is held stiffly in the linear system.
    A row far from the kink is nearly ignored there. That takes far fewer iterations than one step
    for all rows does.
    """

    def __init__(self, composition: Composition, parts: Array) -> None:
        super().__init__(composition, parts, np.zeros_like(parts))
        assert isinstance(composition.fit, RowLoss)
        self.fit, self.problem = composition.fit, composition.problem
        self.design, self.y, self.costs = self.fit.design, self.fit.y, self.problem.costs
        self.centre = np.zeros(self.problem.shape)
        self.margins, self.alpha = self.y * self.fit.predictions, np.full(len(self.y), 0.5)
        self.size, self.caution, self.last_gap = 1.0, 1.0, np.inf
        self.stiffness = np.full(len(self.y), STIFFNESS)
        self.factorise(self._curvature())

    def refresh(self, gap: float) -> None:
        """Set the steps from the current point.

        They differ the more, the smaller the gap. But sharp steps can hold on to a wrong guess of
        which rows are on the kink, so they are blurred, by turns, for as long as the gap stands.
        """
        if gap > 0.7 * self.last_gap:
            self.caution = 4 * self.caution if self.caution < 100 else 1.0
        else:
            self.caution = max(self.caution / 2, 1.0)
        self.last_gap = gap
        blur = min(max(0.05 * np.sqrt(gap), 0.001) * self.caution, 0.3)
        inside = np.minimum(self.alpha, 1 - self.alpha)
        # Where the classes can be separated, all multipliers are far below 1.
        size = np.sum(self.alpha**2) / self.alpha.sum() if self.alpha.any() else self.size / 10
        self.size = np.clip(size, self.size / 30, 1)
        self.stiffness = STIFFNESS * (inside + blur * self.size) / (np.abs(self.margins - 1) + blur)
        self.contrast = max(0.3 / blur, Splitting.contrast)
        self.rebalance(self._curvature())

    def linearize(self, parts: Array) -> Linearization:
        """The loss at `parts`, and the plane that the last linear system's multipliers give."""
        design, y, ridge = self.design, self.y, self.problem.intercept_ridge
        alpha = self.costs * np.clip(self.solved_alpha, 0, 1)
        # The two classes must weigh the same, in each task if its intercept is free.
        positive, negative = design.sums(alpha * (y > 0)), design.sums(alpha * (y < 0))
        if ridge:
            positive, negative = (np.full(len(part), part.sum()) for part in (positive, negative))
        own = np.where(y > 0, design.spread(positive), design.spread(negative))
        if self.problem.fit_intercept:
            alpha *= design.spread(np.minimum(positive, negative)) / own.clip(1e-300)
        offset = alpha.sum() - (np.sum(design.sums(alpha * y) ** 2) / (2 * ridge) if ridge else 0)
        # Keep the mean prediction of the stiff rows, since `parts` is not quite `solved`.
        scores = design.scores(parts.sum(axis=0))
        b = (
            design.sums(self.h * (self.predictions - scores))
            / self.mass
            * self.problem.fit_intercept
        )
        losses = HingeLoss().value(scores + design.spread(b), y)
        value = self.costs @ losses + ridge / 2 * np.sum((b - b.mean()) ** 2)
        return Linearization(float(value), float(offset), design.adjoint(-y * alpha), b)

    def _curvature(self) -> Curvature:
        self.h = self.costs * self.stiffness
        self.mass = self.design.sums(self.h)
        return self.fit.weighted_curvature(self.h)

    def _first_state(self) -> tuple[Array, Array]:
        state, weights = super()._first_state()
        rows = self.margins - self.alpha / self.stiffness
        return np.concatenate([state, rows]), np.concatenate([weights, np.sqrt(self.h)])

    def _change(self, state: Array) -> Array:
        design, y, rows = self.design, self.y, state[self.parts.size :]
        self.alpha = np.minimum(np.maximum((1 - rows) * self.stiffness, 0), 1)
        self.margins = rows + self.alpha / self.stiffness
        targets = y * (2 * self.margins - rows)
        self.gradient = design.adjoint(
            self.h * (design.spread(self._intercepts(targets)) - targets)
        )
        change = super()._change(state[: self.parts.size])
        scores = design.scores(self.solved)
        self.predictions = scores + design.spread(self._intercepts(targets - scores))
        self.solved_alpha = y * (targets - self.predictions) * self.stiffness
        return np.concatenate([change, y * self.predictions - self.margins])

    def _intercepts(self, targets: Array) -> Array:
        """The intercepts that fit the targets best, by weighted least squares."""
        sums = self.design.sums(self.h * targets)
        return self.fit.rule.newton_step(-sums, self.mass)
