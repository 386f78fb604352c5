"""Norms of each row of an array, with their duals, proxes and projections.

A few norms of a vector give many others. If g is a norm that ignores the signs and the order of its
entries, then g of the 2-norms of groups is a norm, and so is g of a matrix's singular values. Their
duals, proxes and projections are those of g on these *magnitudes*, with the directions kept.

Moreau's identity ties a norm to its dual: prox(v, t) is v less its projection onto the dual's ball
of radius t.

Steps and radii are columns, with one number for each row. Norms are equal if their fields are.

References
----------
Beck (2017), First-order methods in optimization, sections 6.4 to 6.6 and 7.3.
Bogdan, van den Berg, Sabatti, Su and Candès (2015), SLOPE: adaptive variable selection via convex
optimization.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..data import Array
from ..terms.proxes import (
    group_soft_threshold,
    l1_ball_threshold,
    row_norms,
    soft_threshold,
    sorted_prox,
)
from ..terms.spectral import scale_singular_values, soft_threshold_factors
from .functions import NEWTON_STEPS
from .roots import FallingRoots

TINY = 1e-300


class Norm(ABC):
    """A norm with ‖u‖ ≥ max |uᵢ|, so that a bound on the norm bounds every entry."""

    @abstractmethod
    def each(self, U: Array) -> Array:
        """The norm of each row."""

    @abstractmethod
    def dual(self, Y: Array) -> Array:
        """The dual norm of each row."""

    @abstractmethod
    def prox(self, V: Array, step: Array) -> Array:
        """For each row v, the u that minimises step · ‖u‖ + |u − v|²/2."""

    @abstractmethod
    def project(self, V: Array, radius: Array) -> Array:
        """For each row, the nearest u with ‖u‖ ≤ radius."""

    def reduced(self, V: Array) -> "Reduced":
        """The prox at V in a form that is cheap to repeat for other steps."""
        return Reduced(self, V, lambda U: U)


class Reduced(NamedTuple):
    """A prox at one point, as ``rebuild(norm.prox(values, step))``, and likewise a projection."""

    norm: Norm
    values: Array
    rebuild: Callable[[Array], Array]


@dataclass(frozen=True)
class Euclidean(Norm):
    """√Σ uᵢ²"""

    def each(self, U: Array) -> Array:
        return row_norms(U)

    def dual(self, Y: Array) -> Array:
        return row_norms(Y)

    def prox(self, V: Array, step: Array) -> Array:
        return group_soft_threshold(V, np.maximum(step, TINY))

    def project(self, V: Array, radius: Array) -> Array:
        return V * (radius / np.maximum(row_norms(V)[:, None], radius))


@dataclass(frozen=True)
class L1(Norm):
    """Σ |uᵢ|"""

    def each(self, U: Array) -> Array:
        return np.abs(U).sum(axis=1)

    def dual(self, Y: Array) -> Array:
        return np.abs(Y).max(axis=1)

    def prox(self, V: Array, step: Array) -> Array:
        return soft_threshold(V, step)

    def project(self, V: Array, radius: Array) -> Array:
        return soft_threshold(V, l1_ball_threshold(V, radius))


@dataclass(frozen=True)
class LInf(Norm):
    """max |uᵢ|"""

    def each(self, U: Array) -> Array:
        return L1().dual(U)

    def dual(self, Y: Array) -> Array:
        return L1().each(Y)

    def prox(self, V: Array, step: Array) -> Array:
        return self.project(V, l1_ball_threshold(V, step))

    def project(self, V: Array, radius: Array) -> Array:
        return np.minimum(np.maximum(V, -radius), radius)


@dataclass(frozen=True)
class SortedL1(Norm):
    """Σ cᵢ|u|₍ᵢ₎, with the entries sorted from the largest down, and 1 = c₁ ≥ c₂ ≥ … ≥ 0."""

    coefficients: tuple[float, ...]
    _roots: FallingRoots = field(default_factory=FallingRoots, compare=False)

    @cached_property
    def _c(self) -> Array:
        return np.array(self.coefficients)

    def each(self, U: Array) -> Array:
        return np.sort(np.abs(U))[:, ::-1] @ self._c

    def dual(self, Y: Array) -> Array:
        return (np.sort(np.abs(Y))[:, ::-1].cumsum(axis=1) / self._c.cumsum()).max(axis=1)

    def prox(self, V: Array, step: Array) -> Array:
        return np.copysign(np.maximum(sorted_prox(np.abs(V), step * self._c), 0), V)

    def project(self, V: Array, radius: Array) -> Array:
        def excess(step: Array) -> Array:
            return self.each(self.prox(V, step[:, None])) - radius[:, 0]

        high = np.where(self.each(V) > radius[:, 0], self.dual(V), 0)
        return self.prox(V, self._roots(excess, high)[:, None])


@dataclass(frozen=True)
class PNorm(Norm):
    """(Σ |uᵢ|ᵖ)^(1/p), for 1 < p < ∞. Its dual has the exponent q = p/(p − 1)."""

    p: float
    _roots: FallingRoots = field(default_factory=FallingRoots, compare=False)

    def each(self, U: Array) -> Array:
        return _p_norms(np.abs(U), self.p)

    def dual(self, Y: Array) -> Array:
        return _p_norms(np.abs(Y), self.p / (self.p - 1))

    def prox(self, V: Array, step: Array) -> Array:
        return self._split(V, np.maximum(step, TINY), self.p)[0]

    def project(self, V: Array, radius: Array) -> Array:
        return self._split(V, radius, self.p / (self.p - 1))[1]

    def _split(self, V: Array, t: Array, p: float) -> tuple[Array, Array]:
        """V = U + Y, where U is the prox of t‖·‖ₚ, and Y the projection onto the dual ball.

        Let r = ‖u‖ₚ and e = max(p, q) − 1. For some x ≥ 0 with Σ xᵢ^(e+1) = 1, the pair
        (|u|, |y|) is (rx, txᵉ) if p is the larger, and else (rxᵉ, tx). Their sum is |v|, which
        gives x for any r, and r is then the root of Σ xᵢ^(e+1) = 1.
        """
        q, sizes = p / (p - 1), np.abs(V)
        e, outside = max(p, q) - 1, _p_norms(sizes, q) > t[:, 0]
        x = np.ones_like(V)

        def factors(r: Array) -> tuple[Array, Array]:
            column = np.where(outside, r, t[:, 0])[:, None]
            return (column, t) if p > q else (t, column)

        def excess(r: Array) -> Array:
            x[:] = _power_equation_root(*factors(r), e, sizes, x)
            return 1 - _p_norms(x, e + 1) ** -1  # This is nearly linear in r.

        r = self._roots(excess, np.where(outside, _p_norms(sizes, p), 0))
        a, b = factors(r)
        x = _power_equation_root(a, b, e, sizes, x)
        u, y = (a * x, b * x**e) if p > q else (b * x**e, a * x)
        moved = outside[:, None]
        return np.where(moved, np.copysign(u, V), 0), np.where(moved, np.copysign(y, V), V)


def _p_norms(sizes: Array, p: float) -> Array:
    largest = np.maximum(sizes.max(axis=1), TINY)  # Powers of the entries could overflow.
    return largest * ((sizes / largest[:, None]) ** p).sum(axis=1) ** (1 / p)


def _power_equation_root(a: Array, b: Array, e: float, v: Array, start: Array) -> Array:
    """The x ≥ 0 with ax + bxᵉ = v. The left side is convex, so Newton's method converges."""
    if e == 2:
        return 2 * v / (a + np.sqrt(a * a + 4 * b * v))
    upper = np.minimum(v / a, (v / b) ** (1 / e))
    x = np.minimum(start, upper)
    for _ in range(NEWTON_STEPS):
        slope = b * x ** (e - 1)
        x, before = np.minimum((v + (e - 1) * slope * x) / (a + e * slope), upper), x
        if (np.abs(x - before) <= 1e-7 / e * x).all():
            break
    return x


@dataclass(frozen=True)
class OfMagnitudes(Norm):
    """The norm `outer` of some magnitudes of a row."""

    outer: Norm

    @abstractmethod
    def magnitudes(self, U: Array) -> Array:
        """Each row's magnitudes: the 2-norms of its groups, or its singular values."""

    @abstractmethod
    def reduced(self, V: Array) -> Reduced:
        """The outer norm, V's magnitudes, and the map from new ones to V with those magnitudes."""

    def each(self, U: Array) -> Array:
        return self.outer.each(self.magnitudes(U))

    def dual(self, Y: Array) -> Array:
        return self.outer.dual(self.magnitudes(Y))

    def prox(self, V: Array, step: Array) -> Array:
        norm, values, rebuild = self.reduced(V)
        return rebuild(norm.prox(values, step))

    def project(self, V: Array, radius: Array) -> Array:
        norm, values, rebuild = self.reduced(V)
        return rebuild(norm.project(values, radius))


@dataclass(frozen=True)
class OfGroups(OfMagnitudes):
    """A norm of the 2-norms of groups of this length, which follow each other in the row."""

    length: int

    def magnitudes(self, U: Array) -> Array:
        return row_norms(U.reshape(-1, self.length)).reshape(len(U), -1)

    def reduced(self, V: Array) -> Reduced:
        values = self.magnitudes(V)

        def rebuild(new: Array) -> Array:
            shares = (new / np.maximum(values, TINY)).reshape(-1, 1)
            return (V.reshape(-1, self.length) * shares).reshape(V.shape)

        return Reduced(self.outer, values, rebuild)


@dataclass(frozen=True)
class OfSingularValues(OfMagnitudes):
    """A norm of the singular values. Each row holds a matrix, column after column."""

    n_columns: int

    def magnitudes(self, U: Array) -> Array:
        return np.linalg.svdvals(U.reshape(len(U), self.n_columns, -1))

    def reduced(self, V: Array) -> Reduced:
        matrices = V.reshape(len(V), self.n_columns, -1)
        left, values, right = np.linalg.svd(matrices, full_matrices=False)
        return Reduced(
            self.outer, values, lambda new: (left * new[:, None] @ right).reshape(V.shape)
        )

    def prox(self, V: Array, step: Array) -> Array:
        if self.outer != L1() or len(V) > 1:
            return super().prox(V, step)
        # Soft thresholding needs no whole decomposition.
        threshold, matrix = step.item(), V.reshape(self.n_columns, -1)
        shrunk = scale_singular_values(matrix, lambda s: soft_threshold_factors(s, threshold))
        return shrunk.reshape(V.shape)


@dataclass(frozen=True)
class Dual(Norm):
    """The dual of a norm, by Moreau's identity. It may be below the largest entry's size."""

    primal: Norm

    def each(self, U: Array) -> Array:
        return self.primal.dual(U)

    def dual(self, Y: Array) -> Array:
        return self.primal.each(Y)

    def prox(self, V: Array, step: Array) -> Array:
        return V - self.primal.project(V, step)

    def project(self, V: Array, radius: Array) -> Array:
        return V - self.primal.prox(V, radius)
