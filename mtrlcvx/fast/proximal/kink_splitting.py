"""Splitting for a loss with kinks, in which the scores are variables with a prox of their own.

It minimises Σ costsᵢ ℓ(zᵢ, yᵢ) + penalties(parts) subject to z = X·Σ parts + b. Douglas–Rachford
alternates both proxes with a weighted projection onto that equation, which is a linear system for
each task.

References
----------
Parikh and Boyd (2014), Block splitting for distributed optimization: graph projection splitting.
"""

from dataclasses import replace

import numpy as np

from ...data import Array
from ..loss import RowLoss
from ..loss.curvature import Curvature
from ..loss.smoothing import FIRST_WIDTH
from ..monitor import Monitor
from .objective import CompositeObjective
from .splitting import Splitting

ROUND = 12
FIRST_WEIGHT = 0.4
"""A row's weight in the linear system, in units of the loss's derivative over a residual."""
SHARPEST, BLUNTEST = 0.001, 0.3
"""The range of the blur that keeps the rows' weights from following their guesses too closely."""


def run_kink_splitting(objective: CompositeObjective, parts: Array, monitor: Monitor) -> None:
    splitting = KinkSplitting(objective, parts)
    next_update, caution, last_gap = 0.0, 1.0, np.inf
    while True:
        length = min(ROUND + monitor.n_iter // 20, monitor.remaining)
        monitor.n_iter += splitting.iterate(0.0, length)
        splitting.check(monitor)
        if monitor.done:
            # Whoever goes on with this loss gains from the multipliers, but not from the weights.
            splitting.loss.smooth_by(
                splitting.smoothed.with_multipliers(splitting.u).with_width(FIRST_WIDTH)
            )
            return
        if monitor.n_iter >= next_update:
            # The weights differ the more, the smaller the gap. But sharp ones can hold on to a
            # wrong guess of which rows are on a kink, so blur them, by turns, while the gap stands.
            gap = monitor.overall_gap
            if gap > 0.7 * last_gap:
                caution = 4 * caution if caution < 100 else 1.0
            else:
                caution = max(caution / 2, 1.0)
            splitting.reweigh(min(max(0.05 * np.sqrt(gap), SHARPEST) * caution, BLUNTEST))
            next_update, last_gap = 1.1 * monitor.n_iter, gap


class KinkSplitting(Splitting):
    """Each row has its own weight, as in an interior-point method.

    A row on a kink, whose multiplier has room to move both ways, is held stiffly in the linear
    system. A row far from any kink is nearly ignored there. That takes far fewer iterations than
    one weight for all rows does.

    Attributes
    ----------
    z, u : arrays
        The result of the loss's last prox, and its subgradient there: the rows' multipliers.
    """

    def __init__(self, objective: CompositeObjective, parts: Array) -> None:
        super().__init__(objective, parts, np.zeros_like(parts))
        assert isinstance(objective.loss, RowLoss)
        assert objective.loss.smoothed is not None
        self.loss, self.smoothed = objective.loss, objective.loss.smoothed
        self.centre = np.zeros(parts.shape[1:])
        self.z, self.u = self.smoothed.touch(self.loss.scores(parts.sum(axis=0)).p, self.loss.y)
        self.factorise(self._weighted(np.full(len(self.z), FIRST_WEIGHT)))

    def check(self, monitor: Monitor) -> None:
        """The loss's plane and the best intercepts are those of its envelope at the multipliers."""
        self.loss.smooth_by(replace(self.smoothed, multipliers=self.u, steps=self.row_steps))
        self.objective.check(monitor, self.proxes, self.solved)

    def reweigh(self, blur: float) -> None:
        """Weigh each row by its multiplier's room over its distance from a kink."""
        self.smoothed = self.smoothed.with_multipliers(self.u)
        length, size = self.smoothed.length, self.smoothed.size
        # Push each row both ways. A short step shows how much of the push a kink takes up, and a
        # long one how far the row slides before it meets a kink.
        short, long = 1e-6 * length / size, 1e10 * length / (size * self.smoothed.usual)
        room = 1 - self._slides(short, short * size).max(axis=0) / (short * size)
        distance = self._slides(long, 100 * length).min(axis=0) / length
        self.contrast = max(BLUNTEST / blur, Splitting.contrast)
        weights = FIRST_WEIGHT * (room.clip(0) + blur * self.smoothed.usual) / (distance + blur)
        self.rebalance(self._weighted(weights))

    def _slides(self, steps: Array, push: Array) -> Array:
        resting, prox = self.z + steps * self.u, self.loss.loss.prox
        return np.abs([prox(resting + way, self.loss.y, steps) - self.z for way in (push, -push)])

    def _weighted(self, weights: Array) -> Curvature:
        self.row_steps = self.smoothed.length / (self.smoothed.size * weights)
        self.h = self.loss.costs / self.row_steps
        self.mass = self.loss.design.sums(self.h)
        return self.loss.weighted_curvature(self.h)

    def _first_state(self) -> tuple[Array, Array]:
        state, weights = super()._first_state()
        rows = self.z + self.row_steps * self.u
        return np.concatenate([state, rows]), np.concatenate([weights, np.sqrt(self.h)])

    def _change(self, state: Array) -> Array:
        design, rows = self.loss.design, state[self.parts.size :]
        self.z = self.loss.loss.prox(rows, self.loss.y, self.row_steps)
        beyond = rows - self.z
        self.u, targets = beyond / self.row_steps, self.z - beyond
        self.gradient = design.adjoint(self.h * (self._intercepts(targets) - targets))
        change = super()._change(state[: self.parts.size])
        scores = design.scores(self.solved)
        return np.concatenate([change, scores + self._intercepts(targets - scores) - self.z])

    def _intercepts(self, targets: Array) -> Array:
        """Each row's intercept, of those that fit the targets best by weighted least squares."""
        design = self.loss.design
        b = self.loss.intercepts.newton_step(-design.sums(self.h * targets), self.mass)
        return design.spread(b)
