"""The group lasso's penalty Σ wᵢ‖uᵢ‖, and the balls ‖yᵢ‖ ≤ wᵢ on which its conjugate is 0.

The groups are equally long and follow each other in the vector. The prox shrinks each group towards
0 by its weight times the step.

References
----------
Yuan and Lin (2006), Model selection and estimation in regression with grouped variables.
"""

import numpy as np

from ..data import Array
from ..terms.proxes import group_soft_threshold, row_norms
from .functions import ConvexSet, DualDomain, Dualizable, Margin, shrunk


class GroupNorms(Dualizable):
    """Σ weightᵢ ‖uᵢ‖, over equally long groups uᵢ that follow each other."""

    entrywise = False

    def __init__(self, weights: Array) -> None:
        self.weights = weights

    def radius(self, level: float) -> float:
        return level / self.weights.min()

    def value(self, u: Array) -> float:
        return float(self.weights @ row_norms(u.reshape(len(self.weights), -1)))

    def prox(self, v: Array, step: Array) -> Array:
        groups = v.reshape(len(self.weights), -1)
        threshold = self.weights * step[:: groups.shape[1]]
        return group_soft_threshold(groups, threshold[:, None]).ravel()

    def pooled(self, values: Array) -> Array:
        return group_means(values, len(values) // len(self.weights))

    def conjugate(self, y: Array) -> float:
        return 0.0

    def dual_domain(self, size: int) -> DualDomain:
        return DualDomain(Balls(self.weights))


class Balls(ConvexSet):
    """‖uᵢ‖ ≤ limitᵢ, for the same groups."""

    entrywise = False

    def __init__(self, limits: Array) -> None:
        self.limits = limits

    def project(self, v: Array, margin: Margin) -> Array:
        groups, radii = v.reshape(len(self.limits), -1), self._radii(len(v), margin)
        return (groups * (radii / np.maximum(row_norms(groups), radii))[:, None]).ravel()

    def contains(self, u: Array, margin: Margin) -> bool:
        lengths = row_norms(u.reshape(len(self.limits), -1))
        return bool((lengths <= self._radii(len(u), margin)).all())

    def pooled(self, values: Array) -> Array:
        return group_means(values, len(values) // len(self.limits))

    def _radii(self, size: int, margin: Margin) -> Array:
        margins = np.broadcast_to(margin, size)[:: size // len(self.limits)]
        return shrunk(self.limits, margins)


def group_means(values: Array, length: int) -> Array:
    """Each value replaced by the mean of its group."""
    return values.reshape(-1, length).mean(axis=1).repeat(length)
