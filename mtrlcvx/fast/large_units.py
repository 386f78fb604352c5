"""Features in units far larger than the others', such as a timestamp beside a proportion.

The loss's curvature hⱼ in row j of W grows as the square of feature j's unit, so it can span
twenty orders of magnitude. The features cannot be rescaled, because that would change the penalty.
This harms an engine in three ways, and the remedies are all here.

1. A step size that suits the huge row stalls all others. `FeatureScales` keeps such rows from
   setting the others' steps.
2. A prox or a factorisation that mixes rows leaves an error of the same size in each, and in a huge
   row that error dominates the loss. `inexact_rows` finds the rows that should be taken from a
   minimiser of the loss instead.
3. A gradient method cannot follow a valley as narrow as a huge row makes it. `overwhelming_rows`
   tells when to minimise the loss's Moreau envelope, whose curvature is bounded.

None of this affects what is proved: a certificate evaluates the true objective at its point.

W holds the coefficients, with a row for each of d features and a column for each of K tasks.
"""

import numpy as np

from ..data import Array, Mask
from .loss.curvature import positive_diagonal

OUTLYING = 1e3
"""A feature whose curvature is this many times the median sets no other feature's step."""
OVERWHELMING = 1e6
"""Beyond this ratio of the loss's curvature to the penalty's, gradient steps barely move."""


class FeatureScales:
    """The loss's curvature in each feature, and what the step sizes should make of it.

    Attributes
    ----------
    diagonal : array of d
        As it was given.
    curvature : array of d × 1
        It is positive: a feature without any gets the median.
    typical : float
        The mean curvature of the features that are not outlying.
    is_ill_scaled : bool
        The curvatures differ so much that rounding matters from the first certificate on.
    """

    def __init__(self, diagonal: Array) -> None:
        self.diagonal, self.curvature = diagonal, positive_diagonal(diagonal[:, None])
        self._largest_usual = OUTLYING * np.median(self.curvature)
        self.typical = float(np.mean(diagonal[diagonal <= self._largest_usual])) or 1.0
        self.is_ill_scaled = bool(diagonal.max() > OUTLYING**2 * self.curvature.min())

    def for_splitting(self, curvature: Array) -> Array:
        """The curvature that ρ should follow.

        The best ρ is the geometric mean of the two terms' curvatures (Giselsson and Boyd, 2017).
        So for an outlying feature it grows only as the square root of the loss's.
        """
        return np.minimum(curvature, np.sqrt(curvature * self._largest_usual))


def inexact_rows(curvature: Array, error: Array, penalty_slope: float) -> Mask:
    """The rows of W in which an error costs the loss more than removing it can cost the penalty.

    An error e in row j changes the loss's gradient by hⱼe, which is compared with
    `penalty_slope`, the largest entry of the penalty's subgradient.
    """
    return curvature.ravel() * np.abs(error).max(axis=1) > penalty_slope


def overwhelming_rows(curvature: Array, penalty_curvature: float) -> Mask:
    """The rows of W in which the loss is too curved, beside the penalty, for gradient steps."""
    return curvature > OVERWHELMING * penalty_curvature
