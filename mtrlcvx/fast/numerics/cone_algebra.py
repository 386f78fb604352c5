"""The algebra of linear inequalities and second-order cones, for an interior-point method.

A second-order cone holds the x = (x₀, x₁) with ‖x₁‖ ≤ x₀. With J = diag(1, −I), its *determinant*
is xᵀJx, its *Jordan product* is x ∘ y = (xᵀy, x₀y₁ + y₀x₁), and its identity is e = (1, 0). A
linear inequality is a cone without x₁. For a v of determinant 1, the hyperbolic rotation

    B(v) = [[v₀, v₁ᵀ], [v₁, I + v₁v₁ᵀ/(1 + v₀)]]

maps the cone onto itself and e to v. Its square is 2vvᵀ − J, and its inverse is B(Jv).

The *Nesterov–Todd scaling* of two interior points s and z is the T = θB(v) with Ts = T⁻¹z. That
common point is called λ. Every array here has a column for each cone.

Exponential cones have no such algebra, and `exponential_scaling` stands in for it.

References
----------
Nesterov and Todd (1997), Self-scaled barriers and interior-point methods for convex programming.
Vandenberghe (2010), The CVXOPT linear and quadratic cone program solvers.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ...data import Array
from .exponential_scaling import CENTRAL, ExponentialScaling


class Cones:
    """A product of cones, given as the (length, count) of each run of equally long ones.

    A problem whose cones differ in scale gives each run two rows, with an entry for each cone: its
    `weights` in the duality gap, and its `sizes`, the multiples of μe that s ∘ z should be there.
    If it `has_exponential` cones, they are the last run, and each counts as three inequalities.

    Attributes
    ----------
    centre : array
        e times the sizes.
    degree : float
        The gap where s ∘ z is `centre`.
    """

    def __init__(
        self,
        shapes: Sequence[tuple[int, int]],
        weights: Sequence[Array] | None = None,
        sizes: Sequence[Array] | None = None,
        *,
        has_exponential: bool = False,
    ) -> None:
        self.shapes, self.has_exponential = shapes, has_exponential
        self.ends = np.cumsum([0, *(length * count for length, count in shapes)]).tolist()
        self.size = self.ends[-1]
        self._weights, self.centre = np.ones(self.size), np.zeros(self.size)
        for at, run in enumerate(self.split(self.centre)):
            run[0] = 1 if sizes is None else sizes[at]
        if has_exponential:
            self.split(self.centre)[-1][:] = 1
        for run, own in zip(self.split(self._weights), weights or (), strict=False):
            run[:] = own
        self.degree = float(self._weights @ self.centre)

    def split(self, x: Array) -> list[Array]:
        """Each run's entries."""
        spans = zip(self.ends, self.ends[1:], self.shapes, strict=False)
        return [x[start:stop].reshape(shape) for start, stop, shape in spans]

    def lifted(self, x: Array) -> Array:
        """x, with the first entry of each cone raised until x − e is in it.

        An exponential cone gets a central point of about its size, which is also in its dual.
        """
        runs = self.split(x := x.copy())
        if self.has_exponential:
            run = runs.pop()
            run[:] = CENTRAL * np.maximum(np.abs(run).max(axis=0), 1)
        for run in runs:
            run[0] = np.maximum(run[0], _tail_norms(run) + 1)
        return x

    def gap(self, s: Array, z: Array) -> float:
        """Σ weight · ⟨s, z⟩"""
        return float((self._weights * s) @ z)


class Scaling:
    """The Nesterov–Todd scaling T of s and z. `runs` has that of each run of symmetric cones."""

    def __init__(self, cones: Cones, s: Array, z: Array) -> None:
        self._split = cones.split
        pairs = list(zip(cones.split(s), cones.split(z), strict=True))
        self._last = [ExponentialScaling(*pairs.pop())] if cones.has_exponential else []
        self.runs = [(_Linear if len(s) == 1 else _SecondOrder)(s, z) for s, z in pairs]

    def squared(self, x: Array) -> Array:
        """T²x"""
        return joined([run.squared(own) for run, own in self._by_run(x)])

    def outer_form(self) -> Array:
        """The rows D, p and m, for which T² is diag(D) + ppᵀ − mmᵀ in each cone.

        The sum is positive definite also without p.
        """
        return np.hstack([run.outer_form().reshape(3, -1) for run, *_ in self._by_run()])

    def aim(self, target: Array, ds: Array, dz: Array) -> Array:
        """Ty, for the y with λ ∘ y = target − TΔs ∘ T⁻¹Δz."""
        return joined([run.aim(*own) for run, *own in self._by_run(target, ds, dz)])

    def shrinkages(self, ds: Array, dz: Array) -> Array:
        """One over the largest t with s + tΔs in the cones, or ≤ 0 if all are. The same for z."""
        return np.max([run.shrinkages(*own) for run, *own in self._by_run(ds, dz)], axis=0)

    def _by_run(self, *vectors: Array) -> Iterator[tuple[Any, ...]]:
        return zip([*self.runs, *self._last], *map(self._split, vectors), strict=True)


class _Linear:
    """The scaling of linear inequalities, for which T² is z/s and ∘ is the plain product."""

    def __init__(self, s: Array, z: Array) -> None:
        self.s, self.z, self.diagonal = s, z, z / s

    def squared(self, x: Array) -> Array:
        return self.diagonal * x

    def outer_form(self) -> Array:
        return np.vstack([self.diagonal, np.zeros((2, self.s.size))])

    def aim(self, target: Array, ds: Array, dz: Array) -> Array:
        return (target - ds * dz) / self.s

    def shrinkages(self, ds: Array, dz: Array) -> tuple[float, float]:
        return -(ds / self.s).min(initial=0), -(dz / self.z).min(initial=0)


class _SecondOrder:
    """The scaling T = θB(v) of second-order cones. `diagonal` is θ²."""

    def __init__(self, s: Array, z: Array) -> None:
        self.of_s, self.of_z = _root_determinants(s), _root_determinants(z)
        self.s, self.z = s / self.of_s, z / self.of_z
        self.diagonal = self.of_z / self.of_s
        self.v = (_reflected(self.s) + self.z) / np.sqrt(2 + 2 * _dots(self.s, self.z))

    def squared(self, x: Array) -> Array:
        return self.diagonal * _rotated(self.v, _rotated(self.v, x))

    def outer_form(self) -> Array:
        diagonal, plus, minus = form = np.empty((3, *self.v.shape))
        tail = _tail_norms(self.v) + 1e-150
        stretch = self.v[0] + tail  # B(v) has this eigenvalue, its reciprocal, and 1.
        diagonal[:], plus[0] = self.diagonal, np.sqrt(self.diagonal * tail * stretch)
        plus[1:] = self.v[1:] * (plus[0] / tail)
        minus[:] = _reflected(plus) / stretch
        return form

    def aim(self, target: Array, ds: Array, dz: Array) -> Array:
        x = target - _product(_rotated(self.v, ds), _rotated(_reflected(self.v), dz))
        inverse = _reflected(_rotated(self.v, self.s))  # That of λ, scaled to the determinant 1.
        head = _dots(inverse, x)
        quotient = (x + head * inverse) / inverse[0]
        quotient[0] = head
        return _rotated(self.v, quotient) / self.of_s

    def shrinkages(self, ds: Array, dz: Array) -> tuple[float, float]:
        return _shrinkage(self.s, ds / self.of_s), _shrinkage(self.z, dz / self.of_z)


RunScaling = _Linear | _SecondOrder


def joined(runs: Sequence[Array]) -> Array:
    return np.concatenate(runs, axis=None)


def _dots(x: Array, y: Array) -> Array:
    return np.einsum("ij,ij->j", x, y)


def _product(x: Array, y: Array) -> Array:
    """x ∘ y"""
    result = x[0] * y + y[0] * x
    result[0] = _dots(x, y)
    return result


def _shrinkage(x: Array, step: Array) -> float:
    """One over the longest step from an x of determinant 1, found by rotating x to e."""
    step = _rotated(_reflected(x), step)
    return float(np.max(_tail_norms(step) - step[0]))


def _tail_norms(x: Array) -> Array:
    return np.sqrt(_dots(x[1:], x[1:]))


def _root_determinants(x: Array) -> Array:
    tails = _tail_norms(x)
    return np.sqrt((x[0] - tails) * (x[0] + tails))


def _reflected(x: Array) -> Array:
    """Jx"""
    result = -x
    result[0] = x[0]
    return result


def _rotated(v: Array, x: Array) -> Array:
    """B(v)x"""
    head = _dots(v, x)
    result = x + v * ((x[0] + head) / (1 + v[0]))
    result[0] = head
    return result
