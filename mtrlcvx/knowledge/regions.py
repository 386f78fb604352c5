"""A constraint on Ω with a projection of its own, as a function of a program's x."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from ..compiler.functions import ConvexSet, Function
from ..compiler.packing import packing
from ..data import Array
from ..tolerances import RESTORED_DISTANCE

PROBES = 3
"""The pairs of far points whose projections are averaged to find a point inside the set."""


class Projected(ConvexSet):
    """The set is known only by its projection. It is shrunk towards a point inside it."""

    entrywise = False

    def __init__(self, project: Callable[[Array], Array], size: int) -> None:
        self._project, self.packing, self.size = project, packing(size), size

    def nearest(self, x: Array) -> Array:
        omega = self._project(self.packing.unpack(x) / self.size)
        return self.size * self.packing.pack((omega + omega.T) / 2)

    def project(self, v: Array, margin: Any) -> Array:
        if (share := float(np.max(margin))) <= 0:
            return self.nearest(v)
        return share * self._centre + (1 - share) * self.nearest(
            (v - share * self._centre) / (1 - share)
        )

    def contains(self, u: Array, margin: Any) -> bool:
        allowed = max(RESTORED_DISTANCE, -float(np.max(margin)))
        return bool(np.linalg.norm(self.project(u, margin) - u) <= self.size * allowed)

    def multiplier(self, y: Array) -> float:
        return self.size * float(np.linalg.norm(y))

    @cached_property
    def _centre(self) -> Array:
        """The mean of the projections from opposite sides, which is inside if anything is."""
        noise = np.random.default_rng(0).normal(size=(PROBES, self.packing.length))
        probes = self.packing.identity + self.size * np.vstack([noise, -noise])
        return np.mean([self.nearest(probe) for probe in probes], axis=0)


class SquaredDistance(Function):
    """weight/2 times the squared distance from a set: the cost of a soft constraint."""

    entrywise = False

    def __init__(self, region: Projected, weight: float) -> None:
        self.region, self.weight = region, weight

    def value(self, u: Array) -> float:
        return self.weight / 2 * float(np.sum((u - self.region.nearest(u)) ** 2))

    def prox(self, v: Array, step: Array) -> Array:
        return v + (self.region.nearest(v) - v) / (1 + 1 / (self.weight * step[0]))

    def multiplier(self, y: Array) -> float:
        return self.region.multiplier(y)
