"""The summands of a compiled term (a `Program`): closed convex functions and sets, on vectors.

The splitting asks a function f only for its proximal operator with a step tᵢ for each entry,

    prox(v, t) = argmin f(u) + Σ (uᵢ − vᵢ)² / (2tᵢ),

which for the indicator of a set is the projection. The certificate also needs points that are
strictly inside the sets, and the conjugate f*(y) = sup yᵀu − f(u) of some functions.

References
----------
Parikh and Boyd (2014), Proximal algorithms.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from copy import copy
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from ..data import Array, Matrix

NEWTON_STEPS = 60
"""The most Newton steps for a scalar equation in a prox. So many bisections give every digit."""
LEAST_WIDTH = 0.1
"""A margin leaves an interval or a ball at least this share of its radius, so it is never empty."""

Margin: TypeAlias = float | Array
"""How far inside a set a point must be: one distance, or one for each entry, equal within a group.
A negative margin allows a point that far outside."""


class Function(ABC):
    """A closed convex function with a cheap prox.

    Attributes
    ----------
    entrywise : bool
        It is a sum over single entries, so each entry may have its own step.
    has_exact_prox : bool
        Its prox is right to rounding, so that a bound may rest on the subgradient that it gives.
    """

    entrywise = has_exact_prox = True

    @property
    def domain(self) -> "ConvexSet | None":
        """The closure of the set where it is finite, or None if that is everywhere."""
        return None

    @property
    def form(self) -> Hashable:
        """A key. Functions with equal keys and lengths can be `joined`. None joins no other."""
        return None

    def joined(self, functions: Sequence[Self]) -> Self:
        """The sum of these functions of this one's form, on their vectors one after the other."""
        return self

    @abstractmethod
    def value(self, u: Array) -> float:
        """The value at a point of the domain."""

    @abstractmethod
    def prox(self, v: Array, step: Array) -> Array:
        """The u that minimises value(u) + Σ (u − v)²/(2·step), for steps that are `pooled`."""

    def summands(self, u: Array) -> Array:
        """Numbers that sum to the value. Those of `joined` functions follow each other."""
        return np.array([self.value(u)])

    def pooled(self, values: Array) -> Array:
        """Each value replaced by the mean over the entries that must share one step with it."""
        return values if self.entrywise else np.full(len(values), values.mean())

    def multiplier(self, y: Array) -> float:
        """How fast the optimum rises as this constraint is tightened, given its dual vector y."""
        return 0.0

    def radius(self, level: float) -> Array | float:
        """A limit on each |uᵢ| over the points where the value is at most `level`."""
        return np.inf

    def diagonalised(self, v: Array) -> "Diagonalised":
        """The prox at v in a form that is cheap to repeat for other steps."""
        return Diagonalised(self, v, lambda u: u)


class Weighted(Function):
    """A sum with a weight, or a limit, for each entry or group."""

    weights: Array

    def joined(self, functions: Sequence[Self]) -> Self:
        total = copy(self)
        total.weights = np.concatenate([each.weights for each in functions])
        return total


class OverGroups(Weighted):
    """A sum over equally long groups that follow each other. Each group has one step."""

    entrywise = False

    def groups(self, u: Array) -> Array:
        """A row for each group."""
        return u.reshape(len(self.weights), -1)

    def weighted(self, step: Array) -> Array:
        """Each group's step times its weight, as a column."""
        return self.groups(step)[:, :1] * self.weights[:, None]

    def pooled(self, values: Array) -> Array:
        return group_means(values, len(values) // len(self.weights))


class Diagonalised(NamedTuple):
    """A prox at one point, as ``rebuild(function.prox(values, step))``.

    For a function of a matrix, the values are its eigenvalues or singular values.
    """

    function: Function
    values: Array
    rebuild: Callable[[Array], Array]


class DualDomain(NamedTuple):
    """The y for which ``linear @ (y − centre)`` lies in the region. None is the identity."""

    region: "ConvexSet"
    linear: Matrix | None = None
    centre: Array | float = 0.0


class Dualizable(Function):
    """A function with a known conjugate. Only such a one may act on auxiliary variables."""

    @abstractmethod
    def conjugate(self, y: Array) -> float:
        """f*(y), for a y in the `dual_domain`."""

    def dual_domain(self, size: int) -> DualDomain | None:
        """Where f* is finite among the vectors of this size, or None if that is everywhere."""
        return None


class Zero(Function):
    """0 everywhere."""

    def value(self, u: Array) -> float:
        return 0.0

    def prox(self, v: Array, step: Array) -> Array:
        return v


class ConvexSet(Function):
    """The indicator of a convex set with an interior: 0 on the set, and +∞ elsewhere."""

    @property
    def domain(self) -> "ConvexSet":
        return self

    def value(self, u: Array) -> float:
        return 0.0

    def prox(self, v: Array, step: Array) -> Array:
        return self.project(v, 0.0)

    def multiplier(self, y: Array) -> float:
        return float(np.abs(y).sum())

    @abstractmethod
    def project(self, v: Array, margin: Margin) -> Array:
        """The nearest point that lies inside by about the margin."""

    @abstractmethod
    def contains(self, u: Array, margin: Margin) -> bool:
        """Whether the point lies inside by about the margin."""


class Interval(Weighted, ConvexSet, Dualizable):
    """The box |uᵢ| ≤ weightᵢ. Its conjugate is Σ weightᵢ |yᵢ|."""

    def __init__(self, limits: Array) -> None:
        self.weights = limits

    @property
    def form(self) -> Hashable:
        return Interval

    def radius(self, level: float) -> Array:
        return self.weights

    def project(self, v: Array, margin: Margin) -> Array:
        radius = shrunk(self.weights, margin)
        return np.minimum(np.maximum(v, -radius), radius)

    def contains(self, u: Array, margin: Margin) -> bool:
        return bool((np.abs(u) <= shrunk(self.weights, margin)).all())

    def conjugate(self, y: Array) -> float:
        return float(self.weights @ np.abs(y))


def group_means(values: Array, length: int) -> Array:
    """Each value replaced by the mean of its group."""
    return values.reshape(-1, length).mean(axis=1).repeat(length)


def shrunk(radii: Array, margin: Margin) -> Array:
    """Radii less a margin, but at least `LEAST_WIDTH` of what they were."""
    return np.maximum(radii - margin, LEAST_WIDTH * radii)
