"""A nonsmooth loss inside a splitting: the scores become variables with a prox of their own.

The loss Σ costsᵢ ℓ(zᵢ, yᵢ) is subject to z = XW + b. One half of a Douglas–Rachford iteration takes
the prox of ℓ in each score. The other projects onto the equation, which is the weighted
least-squares problem

    minimise over W and b   Σ ρᵢ (xᵢ·w + b − targetᵢ)²/2.

Each row has its own ρᵢ, as in an interior-point method. A score at a nonsmooth point of ℓ, with a
multiplier inside the subdifferential there, acts as an equality constraint and gets a large ρᵢ. A
score far from any such point gets a small one. That takes far fewer iterations than one ρ for all.

W holds the coefficients, with a row for each of d features and a column for each of K tasks.

References
----------
Parikh and Boyd (2014), Block splitting for distributed optimization: graph projection splitting.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..data import Array
from ..terms.protocols import ProximableLoss
from .loss import RowLoss
from .loss.smoothing import FIRST_WIDTH

FIRST_WEIGHT = 0.4
"""A row's first ρ, in units of the loss's derivative over a residual."""
MIN_DAMPING, MAX_DAMPING = 0.001, 0.3
"""Less damping lets the rows' ρ differ more, which is quicker if the active rows are guessed right,
and holds on to a wrong guess for longer."""


class ScoreProx(NamedTuple):
    """The result z of the loss's prox at v, the subgradient of ℓ there, and 2z − v."""

    z: Array
    subgradient: Array
    reflected: Array


class ScoreSplitting:
    """Both halves of the iteration in the scores.

    Attributes
    ----------
    start : array
        The first v.
    rho, curvature
        The rows' weights, and the Hessian in W of the least-squares problem.
    """

    def __init__(self, loss: RowLoss, W: Array) -> None:
        assert loss.smoothed is not None
        self.loss, self.smoothed = loss, loss.smoothed
        self.term: ProximableLoss = loss.smoothed.loss
        z, subgradient = self.smoothed.prox_point(loss.scores(W).p, loss.y)
        self._extra_damping, self._last_gap = 1.0, np.inf
        self._set_weights(np.full(len(z), FIRST_WEIGHT))
        self.start = self.v(z, subgradient)

    def v(self, z: Array, subgradient: Array) -> Array:
        """The point whose prox is z, with this subgradient, under the current ρ."""
        return z + self.steps * subgradient

    def prox(self, v: Array) -> ScoreProx:
        z = self.term.prox(v, self.loss.y, self.steps)
        difference = v - z
        return ScoreProx(z, difference / self.steps, z - difference)

    def gradient(self, targets: Array) -> Array:
        """The gradient of the least-squares problem with these targets, at W = 0."""
        design = self.loss.design
        zero = np.zeros((design.data.n_features, design.data.n_tasks))
        b = self._intercepts(targets, zero)
        gradient = design.adjoint(self.rho * (design.broadcast(b) - targets))
        return self.loss.intercepts.through_offsets(gradient, b, zero)

    def scores(self, W: Array, targets: Array) -> Array:
        """XW + b, with the intercepts that fit the targets best."""
        scores = self.loss.design.scores(W)
        return scores + self.loss.design.broadcast(self._intercepts(targets - scores, W))

    def reweigh(self, last: ScoreProx, gap: float) -> float:
        """Set ρᵢ ∝ (depthᵢ + δ) / (distanceᵢ + δ), and return the damping δ.

        The depth is that of the multiplier inside the subdifferential, and the distance that of the
        score from the nearest nonsmooth point. δ falls with the gap. While the gap stands, the
        guess of the active rows may be wrong, so δ is raised and lowered by turns.
        """
        if gap > 0.7 * self._last_gap:
            self._extra_damping = 4 * self._extra_damping if self._extra_damping < 100 else 1.0
        else:
            self._extra_damping = max(self._extra_damping / 2, 1.0)
        self._last_gap = gap
        damping = min(max(0.05 * np.sqrt(gap), MIN_DAMPING) * self._extra_damping, MAX_DAMPING)
        self.smoothed = self.smoothed.with_multipliers(last.subgradient)
        length, size, usual = (
            self.smoothed.length,
            self.smoothed.size,
            self.smoothed.multiplier_scale,
        )
        # Only the prox is known, so perturb its argument. With a short step, the part that z does
        # not follow stays in the subdifferential. With a long one, z runs to a nonsmooth point.
        short, long = 1e-6 * length / size, 1e10 * length / (size * usual)
        depth = 1 - self._responses(last, short, short * size).max(axis=0) / (short * size)
        distance = self._responses(last, long, 100 * length).min(axis=0) / length
        self._set_weights(FIRST_WEIGHT * (depth.clip(0) + damping * usual) / (distance + damping))
        return damping

    def prepare_certificate(self, last: ScoreProx) -> None:
        """Make the loss's affine minorants those of its Moreau envelope at these multipliers."""
        self.loss.smooth_by(replace(self.smoothed, multipliers=last.subgradient, steps=self.steps))

    def hand_over(self, last: ScoreProx) -> None:
        """Leave the loss for a later engine, which gains from the multipliers but not from ρ."""
        smoothed = self.smoothed.with_multipliers(last.subgradient)
        self.loss.smooth_by(smoothed.with_width(FIRST_WIDTH))

    def _responses(self, last: ScoreProx, steps: Array, shift: Array) -> Array:
        """How far z moves when the argument of the prox with these steps moves by ± `shift`."""
        v, y = last.z + steps * last.subgradient, self.loss.y
        return np.abs([self.term.prox(v + way, y, steps) - last.z for way in (shift, -shift)])

    def _set_weights(self, weights: Array) -> None:
        self.steps = self.smoothed.length / (self.smoothed.size * weights)
        self.rho = self.loss.costs / self.steps
        self._task_totals = self.loss.design.sums(self.rho)
        self.curvature = self.loss.weighted_curvature(self.rho)

    def _intercepts(self, targets: Array, W: Array) -> Array:
        """Those that fit the targets best, by weighted least squares."""
        intercepts, sums = self.loss.intercepts, self.loss.design.sums(self.rho * targets)
        return intercepts.newton_step(
            intercepts.gradient(np.zeros(len(sums)), W) - sums, self._task_totals
        )
