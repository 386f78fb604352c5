"""The algebra of linear inequalities and second-order cones, for an interior-point method.

A second-order cone holds the x = (x₀, x₁) with ‖x₁‖ ≤ x₀. With J = diag(1, −I), its *determinant*
is xᵀJx, its *Jordan product* is x ∘ y = (xᵀy, x₀y₁ + y₀x₁), and its identity is e = (1, 0). A
linear inequality is a cone without x₁. For a v of determinant 1, the hyperbolic rotation

    B(v) = [[v₀, v₁ᵀ], [v₁, I + v₁v₁ᵀ/(1 + v₀)]]

maps the cone onto itself and e to v. Its square is 2vvᵀ − J, and its inverse is B(Jv).

The *Nesterov–Todd scaling* of two interior points s and z is the T = θB(v) with Ts = T⁻¹z. That
common point is called λ. Every array here has a column for each cone.

References
----------
Nesterov and Todd (1997), Self-scaled barriers and interior-point methods for convex programming.
Vandenberghe (2010), The CVXOPT linear and quadratic cone program solvers.
"""

from collections.abc import Sequence

import numpy as np

from ...data import Array


class Cones:
    """A product of cones, given as the (length, count) of each run of equally long ones."""

    def __init__(self, shapes: Sequence[tuple[int, int]]) -> None:
        self.shapes, self.count = shapes, sum(count for _, count in shapes)
        self.ends = np.cumsum([0, *(length * count for length, count in shapes)]).tolist()
        self.size = self.ends[-1]
        self.identity = joined([np.eye(length, 1).repeat(count, 1) for length, count in shapes])

    def split(self, x: Array) -> list[Array]:
        """Each run's entries."""
        spans = zip(self.ends, self.ends[1:], self.shapes, strict=False)
        return [x[start:stop].reshape(shape) for start, stop, shape in spans]

    def lifted(self, x: Array) -> Array:
        """x, with the first entry of each cone raised until x − e is in it."""
        for run in self.split(x := x.copy()):
            run[0] = np.maximum(run[0], _tail_norms(run) + 1)
        return x

    def product(self, x: Array, y: Array) -> Array:
        """x ∘ y"""
        result = x * y
        for a, b, out in zip(*map(self.split, (x, y, result)), strict=True):
            if len(out) > 1:
                out[0] = out.sum(axis=0)
                out[1:] = a[0] * b[1:] + b[0] * a[1:]
        return result


class Scaling:
    """The Nesterov–Todd scaling T = θB(v) of s and z.

    Attributes
    ----------
    diagonal, plus, minus : arrays
        In each cone, T² is diag(`diagonal`) + ppᵀ − mmᵀ for these p and m, which are eigenvectors.
        It is positive definite also without p.
    point : array
        λ.
    """

    def __init__(self, cones: Cones, s: Array, z: Array) -> None:
        self.cones = cones
        self._thetas, self._rotations, self._roots, self._inverses = [], [], [], []
        self.point, self.diagonal, self.plus, self.minus = np.zeros((4, len(s)))
        runs = map(cones.split, (s, z, self.point, self.diagonal, self.plus, self.minus))
        for primal, dual, point, diagonal, plus, minus in zip(*runs, strict=True):
            of_primal, of_dual = _root_determinants(primal), _root_determinants(dual)
            theta, root = np.sqrt(of_dual / of_primal), np.sqrt(of_dual * of_primal)
            if len(primal) == 1:
                v = inverse = np.ones((1, 1))
                point[0], diagonal[0] = root, theta**2
            else:
                primal, dual = primal / of_primal, dual / of_dual
                v = (_reflected(primal) + dual) / np.sqrt(2 + 2 * _dots(primal, dual))
                inverse = _reflected(unit := _rotated(v, primal))
                tail = _tail_norms(v) + 1e-150
                stretch = v[0] + tail  # B(v) has this eigenvalue, its reciprocal, and 1.
                point[:], diagonal[:] = root * unit, theta**2
                plus[0] = theta * np.sqrt(tail * stretch)
                plus[1:] = v[1:] * (plus[0] / tail)
                minus[:] = _reflected(plus) / stretch
            self._thetas.append(theta)
            self._rotations.append(v)
            self._roots.append(root)
            self._inverses.append(inverse)

    def __call__(self, x: Array) -> Array:
        """Tx"""
        runs = zip(self._thetas, self._rotations, self.cones.split(x), strict=True)
        return joined([theta * _rotated(v, run) for theta, v, run in runs])

    def quotient(self, x: Array) -> Array:
        """The y with λ ∘ y = x."""
        parts = []
        for root, inverse, run in zip(
            self._roots, self._inverses, self.cones.split(x), strict=True
        ):
            if len(run) > 1:
                head = _dots(inverse, run)
                run = (run + head * inverse) / inverse[0]
                run[0] = head
            parts.append(run / root)
        return joined(parts)

    def shrinkage(self, step: Array) -> float:
        """One over the largest t for which λ + t · step is in the cones, or ≤ 0 if all are."""
        largest = []
        for root, inverse, run in zip(
            self._roots, self._inverses, self.cones.split(step), strict=True
        ):
            run = _rotated(inverse, run)
            largest.append(np.max((_tail_norms(run) - run[0]) / root))
        return float(np.max(largest))


def joined(runs: Sequence[Array]) -> Array:
    return np.concatenate(runs, axis=None)


def _dots(x: Array, y: Array) -> Array:
    return np.einsum("ij,ij->j", x, y)


def _tail_norms(x: Array) -> Array | float:
    return np.sqrt(_dots(x[1:], x[1:])) if len(x) > 1 else 0.0


def _root_determinants(x: Array) -> Array:
    tails = _tail_norms(x)
    return np.sqrt((x[0] - tails) * (x[0] + tails)) if len(x) > 1 else x[0]


def _reflected(x: Array) -> Array:
    """Jx"""
    result = -x
    result[0] = x[0]
    return result


def _rotated(v: Array, x: Array) -> Array:
    """B(v)x"""
    if len(x) == 1:
        return x
    head = _dots(v, x)
    result = x + v * ((x[0] + head) / (1 + v[0]))
    result[0] = head
    return result
