"""The penalty of soft linear constraints on Ω, in NumPy: Σ weightᵢ · log(1 + exp(−sᵢ / width)).

The slack sᵢ of a constraint is positive where it holds. The penalty is a softplus, or smoothed
hinge: near 0 for a large slack, and linear in a large violation. Its negative derivative plays the
part of the constraint's Lagrange multiplier, and its conjugate is a binary entropy.

Ω is the covariance matrix of the K tasks.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import entr, expit

from ..data import Array
from .constraint import SOFT_WIDTH


class SoftPenalty(NamedTuple):
    """The penalties of some linear constraints, with a weight for each. Ω is `size` × `size`."""

    weights: Array
    size: int

    @property
    def width(self) -> float:
        return SOFT_WIDTH / self.size

    @property
    def steepest(self) -> Array:
        """The supremum of each multiplier, which it nears as the violation grows."""
        return self.weights / self.width

    def values(self, slack: Array) -> Array:
        """Each constraint's penalty."""
        return self.weights * np.logaddexp(0, -slack / self.width)

    def multipliers(self, slack: Array) -> Array:
        """The negative first derivatives in the slack."""
        return self.steepest * expit(-slack / self.width)

    def curvature(self, multipliers: Array) -> Array:
        """The second derivatives in the slack, as a function of the multipliers."""
        return multipliers * (1 - multipliers / self.steepest) / self.width

    def offset(self, multipliers: Array) -> float:
        """The largest c for which c − multipliers · slack is an affine minorant of the sum."""
        share = multipliers / self.steepest
        return float(self.weights @ (entr(share) + entr((1 - share).clip(0))))
