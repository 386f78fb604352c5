"""A loss with kinks inside a splitting: the scores z = XW + b are variables with their own prox.

The loss's side of the splitting is then a weighted least-squares problem. This is the graph
projection of Parikh and Boyd (2014), Block splitting for distributed optimization.
"""

from dataclasses import replace

import numpy as np

from ...data import Array
from .curvature import Curvature
from .rows import RowLoss
from .smoothing import FIRST_WIDTH

FIRST_WEIGHT = 0.4
"""A row's weight in the linear system, in units of the loss's derivative over a residual."""
SHARPEST, BLUNTEST = 0.001, 0.3
"""The range of the blur that keeps the rows' weights from following their guesses too closely."""


class KinkedRows:
    """Each row has its own weight, as in an interior-point method.

    A row on a kink, whose multiplier has room to move both ways, is held stiffly in the linear
    system. A row far from any kink is nearly ignored there. That takes far fewer iterations than
    one weight for all rows does.

    Attributes
    ----------
    z, u : arrays
        The result of the loss's last prox, and its subgradient there: the rows' multipliers.
    h, curvature
        The rows' weights, and the Hessian of the least-squares problem.
    """

    curvature: Curvature

    def __init__(self, loss: RowLoss, W: Array) -> None:
        assert loss.smoothed is not None
        self.loss, self.smoothed = loss, loss.smoothed
        self.z, self.u = self.smoothed.touch(loss.scores(W).p, loss.y)
        self._caution, self._last_gap = 1.0, np.inf
        self._weigh(np.full(len(self.z), FIRST_WEIGHT))

    @property
    def state(self) -> Array:
        """The point whose prox is z, with the subgradient u."""
        return self.z + self.steps * self.u

    def prox(self, state: Array) -> Array:
        """Take the loss's prox, and return the reflection of the state in it."""
        self.z = self.loss.loss.prox(state, self.loss.y, self.steps)
        beyond = state - self.z
        self.u = beyond / self.steps
        return self.z - beyond

    def gradient(self, targets: Array) -> Array:
        """That of the least-squares problem with these targets, at W = 0."""
        design, zero = (
            self.loss.design,
            np.zeros((self.loss.design.data.n_features, len(self._mass))),
        )
        b = self._intercepts(targets, zero)
        gradient = design.adjoint(self.h * (design.spread(b) - targets))
        return self.loss.intercepts.through_offsets(gradient, b, zero)

    def scores(self, W: Array, targets: Array) -> Array:
        scores = self.loss.design.scores(W)
        return scores + self.loss.design.spread(self._intercepts(targets - scores, W))

    def reweigh(self, gap: float) -> float:
        """Weigh each row by its multiplier's room over its distance from a kink. Return the blur.

        The weights differ the more, the smaller the gap. But sharp ones can hold on to a wrong
        guess of which rows are on a kink, so they are blurred, by turns, while the gap stands.
        """
        if gap > 0.7 * self._last_gap:
            self._caution = 4 * self._caution if self._caution < 100 else 1.0
        else:
            self._caution = max(self._caution / 2, 1.0)
        self._last_gap = gap
        blur = min(max(0.05 * np.sqrt(gap), SHARPEST) * self._caution, BLUNTEST)
        self.smoothed = self.smoothed.with_multipliers(self.u)
        length, size = self.smoothed.length, self.smoothed.size
        # Push each row both ways. A short step shows how much of the push a kink takes up, and a
        # long one how far the row slides before it meets a kink.
        short, long = 1e-6 * length / size, 1e10 * length / (size * self.smoothed.usual)
        room = 1 - self._slides(short, short * size).max(axis=0) / (short * size)
        distance = self._slides(long, 100 * length).min(axis=0) / length
        self._weigh(FIRST_WEIGHT * (room.clip(0) + blur * self.smoothed.usual) / (distance + blur))
        return blur

    def prepare_certificate(self) -> None:
        """The loss's plane and the best intercepts are those of its envelope at the multipliers."""
        self.loss.smooth_by(replace(self.smoothed, multipliers=self.u, steps=self.steps))

    def hand_over(self) -> None:
        """Whoever goes on with this loss gains from the multipliers, but not from the weights."""
        self.loss.smooth_by(self.smoothed.with_multipliers(self.u).with_width(FIRST_WIDTH))

    def _slides(self, steps: Array, push: Array) -> Array:
        resting, prox = self.z + steps * self.u, self.loss.loss.prox
        return np.abs([prox(resting + way, self.loss.y, steps) - self.z for way in (push, -push)])

    def _weigh(self, weights: Array) -> None:
        self.steps = self.smoothed.length / (self.smoothed.size * weights)
        self.h = self.loss.costs / self.steps
        self._mass = self.loss.design.sums(self.h)
        self.curvature = self.loss.weighted_curvature(self.h)

    def _intercepts(self, targets: Array, W: Array) -> Array:
        """Those that fit the targets best, by weighted least squares."""
        intercepts, sums = self.loss.intercepts, self.loss.design.sums(self.h * targets)
        return intercepts.newton_step(intercepts.gradient(0 * sums, W) - sums, self._mass)
