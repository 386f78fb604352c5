"""The NumPy form of a soft linear statement's penalty: weight · log(1 + exp(−slack / width))."""

from typing import NamedTuple

import numpy as np
from scipy.special import entr, expit

from ..data import Array
from .constraint import SOFT_WIDTH


class SoftPenalty(NamedTuple):
    """The penalties of some rows, each as a function of its slack. `size` is that of Ω."""

    weights: Array
    size: int

    @property
    def width(self) -> float:
        return SOFT_WIDTH / self.size

    @property
    def steepest(self) -> Array:
        """The limit of each row's multiplier, far on the wrong side."""
        return self.weights / self.width

    def values(self, slack: Array) -> Array:
        return self.weights * np.logaddexp(0, -slack / self.width)

    def multipliers(self, slack: Array) -> Array:
        """Minus the first derivatives."""
        return self.steepest * expit(-slack / self.width)

    def curvature(self, multipliers: Array) -> Array:
        """The second derivatives, where the multipliers are these."""
        return multipliers * (1 - multipliers / self.steepest) / self.width

    def offset(self, multipliers: Array) -> float:
        """The largest c for which the penalties' sum is at least c − multipliers · slack."""
        share = multipliers / self.steepest
        return float(self.weights @ (entr(share) + entr((1 - share).clip(0))))
