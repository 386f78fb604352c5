"""What a compiled term is a sum of: convex functions, and convex sets, on flat vectors."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from ..data import Array

NEWTON_STEPS = 60


class Function(ABC):
    """A closed convex function with a cheap prox.

    One that has `conjugate` and `dual_domain` may also act on a term's own variables.

    Attributes
    ----------
    entrywise : bool
        It is a sum over single entries.
    domain : ConvexSet or None
        Where it is finite, unless that is everywhere.
    """

    entrywise = True
    domain: "ConvexSet | None" = None

    @abstractmethod
    def value(self, u: Array) -> float:
        """The value at a point of the domain."""

    @abstractmethod
    def prox(self, v: Array, step: Array) -> Array:
        """The u that minimises value(u) + Σ (u − v)²/(2·step), for steps that are `pooled`."""

    def multiplier(self, y: Array) -> float:
        """How fast the optimum rises as a constraint is tightened, given the last prox's y."""
        return 0.0

    def radius(self, budget: float) -> Array | float:
        """A limit on each |uᵢ| at the points where the value is at most `budget`."""
        return np.inf

    def diagonalised(self, v: Array) -> tuple["Function", Array, Callable[[Array], Array]]:
        """A cheaper function with the same prox near v: it, its argument, and the way back."""
        return self, v, lambda u: u

    def pooled(self, values: Array) -> Array:
        """The mean over each group of entries that must share one step."""
        return values if self.entrywise else np.full(len(values), values.mean())


class Zero(Function):
    """0 everywhere."""

    def value(self, u: Array) -> float:
        return 0.0

    def prox(self, v: Array, step: Array) -> Array:
        return v


class ConvexSet(Function):
    """The indicator of a convex set with an interior."""

    @property
    def domain(self) -> "ConvexSet":  # type: ignore[override]
        return self

    def value(self, u: Array) -> float:
        return 0.0

    def prox(self, v: Array, step: Array) -> Array:
        return self.project(v, 0.0)

    def multiplier(self, y: Array) -> float:
        return float(np.abs(y).sum())

    @abstractmethod
    def project(self, v: Array, margin: Any) -> Array:
        """The nearest point that lies inside by about `margin`, a number or a pooled array."""

    @abstractmethod
    def contains(self, u: Array, margin: Any) -> bool: ...


class Interval(ConvexSet):
    """|u| ≤ limit."""

    def __init__(self, limit: Array) -> None:
        self.limit = limit

    def radius(self, budget: float) -> Array:
        return self.limit

    def project(self, v: Array, margin: Any) -> Array:
        radius = self._inner(margin)
        return np.minimum(np.maximum(v, -radius), radius)

    def contains(self, u: Array, margin: Any) -> bool:
        return bool((np.abs(u) <= self._inner(margin)).all())

    def conjugate(self, y: Array) -> float:
        return float(self.limit @ np.abs(y))

    def dual_domain(self, size: int) -> None:
        return None

    def _inner(self, margin: Any) -> Array:
        return np.maximum(self.limit - margin, 0.1 * self.limit)
