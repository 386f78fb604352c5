"""A nonsmooth loss ℓ as a sequence of smooth ones, by the method of multipliers.

Each row has a score p, a multiplier u and a step t. Its smooth loss is a shifted Moreau envelope:

    ℓₜ(p) = min over z of ℓ(z) + (p + tu − z)²/2t,    ℓₜ′(p) = (p + tu − z)/t.

The best z is ℓ's prox at p + tu, and ℓₜ′(p) is a subgradient of ℓ at z. An engine minimises with
ℓₜ, and then u ← ℓₜ′(p). These rounds converge to the optimum with ℓ, although t does not go to 0.

References
----------
Rockafellar (1976), Augmented Lagrangians and applications of the proximal point algorithm in convex
programming.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...data import Array
from ...terms.protocols import ProximableLoss

FIRST_WIDTH, USUAL_WIDTH, LEAST_WIDTH = 1.0, 0.05, 1e-7
"""Widths of the envelope's quadratic zone, as shares of a typical residual.

A narrow zone needs fewer updates of the multipliers, and makes each round worse conditioned.
"""
PROBE = 1e-3
"""The second derivative is a finite difference over this share of the width."""


@dataclass(frozen=True)
class Smoothed:
    """The smooth loss ℓₜ, for the `multipliers` u and the `steps` t.

    Attributes
    ----------
    length, size : arrays
        For each row, the typical size of a residual and of the loss's derivative.
    width : float
        The width of the quadratic zone over `length`: t · multiplier_scale · size / length.
    multiplier_scale : float
        The multipliers' typical size over `size`. It is small where the classes can be separated.
    """

    loss: ProximableLoss
    length: Array
    size: Array
    multipliers: Array
    steps: Array
    width: float = FIRST_WIDTH
    multiplier_scale: float = 1.0
    quadratic = False  # As on a `Loss`, for which this stands in.

    @classmethod
    def first(cls, loss: ProximableLoss, length: Array, size: Array) -> Self:
        """The first smoothing, with all multipliers 0."""
        return cls(loss, length, size, np.zeros(len(size)), FIRST_WIDTH * length / size)

    def prox_point(self, p: Array, y: Array) -> tuple[Array, Array]:
        """The prox z at p + tu, and the subgradient ℓₜ′(p) of the true loss at z."""
        shifted = p + self.steps * self.multipliers
        z = self.loss.prox(shifted, y, self.steps)
        return z, (shifted - z) / self.steps

    def value(self, p: Array, y: Array) -> Array:
        z, first = self.prox_point(p, y)
        return self.loss.value(z, y) + self.steps / 2 * first**2

    def derivatives(self, p: Array, y: Array) -> tuple[Array, Array]:
        first = self.prox_point(p, y)[1]
        probe = PROBE * self.steps * self.size * self.multiplier_scale
        return first, np.abs(self.prox_point(p + probe, y)[1] - first) / probe

    def linearization_error(self, p: Array, y: Array) -> Array:
        """ℓ(p) less the value at p of ℓ's affine minorant at z: the smoothing's part of the gap."""
        z, first = self.prox_point(p, y)
        return self.loss.value(p, y) - self.loss.value(z, y) - first * (p - z)

    def with_multipliers(self, multipliers: Array) -> Self:
        """Take new multipliers, and measure their size, which may fall 30-fold at most."""
        shares, last = np.abs(multipliers) / self.size, self.multiplier_scale
        scale = shares @ shares / shares.sum() if shares.any() else last / 10
        return replace(self, multipliers=multipliers, multiplier_scale=np.clip(scale, last / 30, 1))

    def with_width(self, width: float) -> Self:
        steps = width * self.length / (self.multiplier_scale * self.size)
        return replace(self, width=width, steps=steps)

    def updated(self, p: Array, y: Array, share: float) -> Self:
        """The next round's smoothing, given the `share` of the duality gap that this one causes.

        The width is halved down to `USUAL_WIDTH`, and further only if it causes nearly all the gap.
        """
        if share < 0.03:  # The gap is due to the engine's steps, so let those catch up.
            return self
        narrower = self.width > (LEAST_WIDTH if share > 0.9 else USUAL_WIDTH)
        moved = self.with_multipliers(self.prox_point(p, y)[1])
        return moved.with_width(self.width / 2 if narrower else self.width)
