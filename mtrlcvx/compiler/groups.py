"""Functions of the norms of groups: their weighted sum, limits on them, and increasing functions.

The groups are equally long and follow each other in the vector. With the 2-norm, the sum is the
group lasso's penalty. Its conjugate is 0 on the balls of the dual norm with the weights as radii.

For a rising convex h, the prox of h(‖u‖) is the prox of λ‖u‖, where λ is the step times h′ at the
result. So with r the norm of that result, λ is the root of r − prox_h(r + λ). For the 2-norm
r + λ = ‖v‖, and no search is needed.

References
----------
Yuan and Lin (2006), Model selection and estimation in regression with grouped variables.
Beck (2017), First-order methods in optimization, theorem 6.18 and lemma 6.70.
"""

from collections.abc import Hashable, Sequence
from typing import Self

import numpy as np

from ..data import Array
from ..terms.proxes import row_norms, squared_l1_threshold
from .functions import (
    ConvexSet,
    Diagonalised,
    DualDomain,
    Dualizable,
    Function,
    Margin,
    OverGroups,
    group_means,
    shrunk,
)
from .norms import L1, TINY, Dual, Euclidean, Norm
from .roots import FallingRoots
from .separable import Square


class GroupNorms(OverGroups, Dualizable):
    """Σ weightᵢ ‖uᵢ‖"""

    def __init__(self, norm: Norm, weights: Array) -> None:
        self.norm, self.weights = norm, weights

    @property
    def form(self) -> Hashable:
        return GroupNorms, self.norm, len(self.weights)

    def radius(self, level: float) -> float:
        return level / self.weights.min()

    def value(self, u: Array) -> float:
        return float(self.summands(u).sum())

    def summands(self, u: Array) -> Array:
        return self.weights * self.norm.each(self.groups(u))

    def prox(self, v: Array, step: Array) -> Array:
        return self.norm.prox(self.groups(v), self.weighted(step)).ravel()

    def diagonalised(self, v: Array) -> Diagonalised:
        norm, values, rebuild = self.norm.reduced(self.groups(v))
        return Diagonalised(
            GroupNorms(norm, self.weights),
            values.ravel(),
            lambda u: rebuild(self.groups(u)).ravel(),
        )

    def dual_norm(self, y: Array) -> float:
        return float(np.max(self.norm.dual(self.groups(y)) / self.weights))

    def conjugate(self, y: Array) -> float:
        return 0.0

    def dual_domain(self, size: int) -> DualDomain:
        return DualDomain(Balls(Dual(self.norm), self.weights))


class Balls(OverGroups, ConvexSet, Dualizable):
    """‖uᵢ‖ ≤ weightᵢ. Its conjugate is the weighted sum of the dual norms."""

    def __init__(self, norm: Norm, limits: Array) -> None:
        self.norm, self.weights = norm, limits

    @property
    def form(self) -> Hashable:
        return Balls, self.norm, len(self.weights)

    def radius(self, level: float) -> float:
        return np.inf if isinstance(self.norm, Dual) else self.weights.max()

    def project(self, v: Array, margin: Margin) -> Array:
        return self.norm.project(self.groups(v), self._radii(len(v), margin)[:, None]).ravel()

    def contains(self, u: Array, margin: Margin) -> bool:
        return bool((self.norm.each(self.groups(u)) <= self._radii(len(u), margin)).all())

    def multiplier(self, y: Array) -> float:
        return float(self.norm.dual(self.groups(y)).sum())

    def conjugate(self, y: Array) -> float:
        return float(self.weights @ self.norm.dual(self.groups(y)))

    def _radii(self, size: int, margin: Margin) -> Array:
        margins = margin[:: size // len(self.weights)] if isinstance(margin, np.ndarray) else margin
        return shrunk(self.weights, margins)


class OfNorms(Function):
    """outer(‖u₁‖ + shift₁, ‖u₂‖ + shift₂, …), for an `outer` that rises with each norm.

    It must be separable, unless the norm is the 2-norm and its own prox keeps to u ≥ 0.
    """

    entrywise = False

    def __init__(self, outer: Function, norm: Norm, shifts: Array) -> None:
        self.outer, self.norm, self.shifts, self._roots = outer, norm, shifts, FallingRoots()

    @property
    def form(self) -> Hashable:
        return self.outer.form and (type(self), self.outer.form, self.norm, len(self.shifts))

    def joined(self, functions: Sequence[Self]) -> Self:
        outer = self.outer.joined([each.outer for each in functions])
        return type(self)(outer, self.norm, np.concatenate([each.shifts for each in functions]))

    def pooled(self, values: Array) -> Array:
        length = len(values) // len(self.shifts)
        return self.outer.pooled(group_means(values, length)[::length]).repeat(length)

    def radius(self, level: float) -> float:
        return float(np.max(self.outer.radius(level) - self.shifts))

    def value(self, u: Array) -> float:
        return float(self.summands(u).sum())

    def summands(self, u: Array) -> Array:
        return self.outer.summands(self.norm.each(u.reshape(len(self.shifts), -1)) + self.shifts)

    def prox(self, v: Array, step: Array) -> Array:
        groups = v.reshape(len(self.shifts), -1)
        step = step[:: groups.shape[1]]

        def outer_prox(r: Array) -> Array:
            return self.outer.prox(r + self.shifts, step) - self.shifts

        if self.norm == Euclidean():
            lengths = row_norms(groups)
            shares = np.maximum(outer_prox(lengths), 0) / np.maximum(lengths, TINY)
            return (groups * shares[:, None]).ravel()
        norm, values, rebuild = self.norm.reduced(groups)
        if norm == L1() and isinstance(self.outer, Square) and not self.shifts.any():
            threshold = squared_l1_threshold(values, (step * self.outer.weights)[:, None])
            return rebuild(norm.prox(values, threshold)).ravel()

        def excess(threshold: Array) -> Array:
            r = norm.each(norm.prox(values, threshold[:, None]))
            return r - outer_prox(r + threshold)

        # A root at either end is set here. The search would only creep up to it.
        high = norm.dual(values)
        at_zero, is_zero = outer_prox(r := norm.each(values)) >= r, outer_prox(high) <= 0
        threshold = self._roots(excess, np.where(at_zero | is_zero, 0, high))
        moved = norm.prox(values, threshold[:, None])
        return rebuild(np.where(is_zero[:, None], 0, moved)).ravel()


class PowerOfNorms(OfNorms, Dualizable):
    """Σ weightᵢ h(‖uᵢ‖) for an even h whose conjugate is finite. Its conjugate is Σ h*(‖yᵢ‖_*)."""

    def conjugate(self, y: Array) -> float:
        assert isinstance(self.outer, Dualizable)
        return self.outer.conjugate(self.norm.dual(y.reshape(len(self.shifts), -1)))


class OfPositiveSide(Function):
    """inner(max(u, 0)), for an `inner` that ignores signs, as in the cooperative lasso.

    A negative entry costs nothing and stays. The prox of `inner` keeps a 0 at 0, and every sign.
    """

    def __init__(self, inner: Function) -> None:
        self.inner, self.entrywise = inner, inner.entrywise

    @property
    def form(self) -> Hashable:
        return self.inner.form and (OfPositiveSide, self.inner.form)

    def joined(self, functions: Sequence[Self]) -> Self:
        return type(self)(self.inner.joined([each.inner for each in functions]))

    def pooled(self, values: Array) -> Array:
        return self.inner.pooled(values)

    def value(self, u: Array) -> float:
        return float(self.summands(u).sum())

    def summands(self, u: Array) -> Array:
        return self.inner.summands(np.maximum(u, 0))

    def prox(self, v: Array, step: Array) -> Array:
        return np.minimum(v, self.inner.prox(np.maximum(v, 0), step))
