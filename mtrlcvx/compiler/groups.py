"""Functions of the 2-norms of groups of entries."""

from typing import Any

import numpy as np

from ..data import Array
from ..terms.proxes import group_soft_threshold, row_norms
from .functions import ConvexSet, Function


class GroupNorms(Function):
    """Σ weightᵢ ‖uᵢ‖, over equally long groups uᵢ that follow each other."""

    entrywise = False

    def __init__(self, weights: Array) -> None:
        self.weights = weights

    def radius(self, budget: float) -> float:
        return budget / self.weights.min()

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

    def dual_domain(self, size: int) -> tuple[ConvexSet, None]:
        return Balls(self.weights), None


class Balls(ConvexSet):
    """‖uᵢ‖ ≤ limitᵢ, for the same groups."""

    entrywise = False

    def __init__(self, limits: Array) -> None:
        self.limits = limits

    def project(self, v: Array, margin: Any) -> Array:
        groups, radii = v.reshape(len(self.limits), -1), self._inner(len(v), margin)
        return (groups * (radii / np.maximum(row_norms(groups), radii))[:, None]).ravel()

    def contains(self, u: Array, margin: Any) -> bool:
        lengths = row_norms(u.reshape(len(self.limits), -1))
        return bool((lengths <= self._inner(len(u), margin)).all())

    def pooled(self, values: Array) -> Array:
        return group_means(values, len(values) // len(self.limits))

    def _inner(self, size: int, margin: Any) -> Array:
        margins = np.broadcast_to(margin, size)[:: size // len(self.limits)]
        return np.maximum(self.limits - margins, 0.1 * self.limits)


def group_means(values: Array, length: int) -> Array:
    return values.reshape(-1, length).mean(axis=1).repeat(length)
