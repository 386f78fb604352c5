"""A loss with kinks as a sequence of smooth ones, from its prox: the method of multipliers.

The smooth loss is the Moreau envelope, shifted by a multiplier for each row. Moving the multipliers
to its derivatives, round by round, converges to the true optimum while the steps stay above 0.

References
----------
Rockafellar (1976), Augmented Lagrangians and applications of the proximal point algorithm.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ...data import Array

FIRST_WIDTH, COMFORTABLE, NARROWEST = 1.0, 0.05, 1e-7
"""Widths of the rounded kink, in units of the scores. A narrow one is accurate, but hard."""
PROBE = 1e-3
"""The second derivative is a difference over this share of the width."""


@dataclass(frozen=True)
class Smoothed:
    """min over z of ℓ(z, y) + u(p − z) + (p − z)²/2t, plus tu²/2, for multipliers u and steps t.

    Attributes
    ----------
    length, size : arrays
        For each row, the usual size of a residual and of the loss's derivative.
    usual : float
        The multipliers' size as a share of `size`. It is small where the classes can be separated.
    """

    loss: Any
    length: Array
    size: Array
    multipliers: Array
    steps: Array
    width: float = FIRST_WIDTH
    usual: float = 1.0
    quadratic = False

    @classmethod
    def first(cls, loss: Any, length: Array, size: Array) -> Self:
        return cls(loss, length, size, np.zeros(len(size)), FIRST_WIDTH * length / size)

    def touch(self, p: Array, y: Array) -> tuple[Array, Array]:
        """A point z near p, and a subgradient of the true loss there."""
        shifted = p + self.steps * self.multipliers
        z = self.loss.prox(shifted, y, self.steps)
        return z, (shifted - z) / self.steps

    def value(self, p: Array, y: Array) -> Array:
        z, first = self.touch(p, y)
        return self.loss.value(z, y) + self.steps / 2 * first**2

    def derivatives(self, p: Array, y: Array) -> tuple[Array, Array]:
        first, probe = self.touch(p, y)[1], PROBE * self.steps * self.size * self.usual
        return first, np.abs(self.touch(p + probe, y)[1] - first) / probe

    def shortfall(self, p: Array, y: Array) -> Array:
        """How far the true loss at p lies above its tangent that has this one's derivative."""
        z, first = self.touch(p, y)
        return self.loss.value(p, y) - self.loss.value(z, y) - first * (p - z)

    def with_multipliers(self, multipliers: Array) -> Self:
        shares = np.abs(multipliers) / self.size
        usual = shares @ shares / shares.sum() if shares.any() else self.usual / 10
        return replace(self, multipliers=multipliers, usual=np.clip(usual, self.usual / 30, 1))

    def with_width(self, width: float) -> Self:
        return replace(self, width=width, steps=width * self.length / (self.usual * self.size))

    def updated(self, p: Array, y: Array, share: float) -> Self:
        """Suit the multipliers and the width to the share of the gap that the smoothing causes."""
        if share < 0.03:  # The engine lags, and not the smoothing.
            return self
        narrower = self.width > (NARROWEST if share > 0.9 else COMFORTABLE)
        return self.with_multipliers(self.touch(p, y)[1]).with_width(self.width / (1 + narrower))
