"""The primal–dual scaling of exponential cones, for an interior-point method.

The cone holds the s = (x, y, z) with y, z > 0 and a *depth* ψ = y log(z/y) − x ≥ 0. Its barrier is
f = −log ψ − log y − log z, and the central path has the multipliers at −μ∇f(s). The cone is not its
own dual, so no Nesterov–Todd scaling exists. Instead each side has a *shadow* in the other's cone:
−∇f(s), and the point at which −∇f is the multipliers. T² is the quasi-Newton update of μ∇²f(s) that
takes s to the multipliers, and their shadow to that of s.

The work is done in *local* coordinates Rs, where RᵀR = ∇²f(s). There s and its shadow are both
(1, √2, 0), and nothing is ill-conditioned near the path. Every array has a column for each cone.

References
----------
Dahl and Andersen (2022), A primal-dual interior-point algorithm for nonsymmetric exponential-cone
optimization.
"""

from collections.abc import Callable

import numpy as np

from ...data import Array, Mask

CENTRAL = np.array([[-0.827838399], [0.805102005], [1.290927713]])
"""The point that is its own shadow."""
ROOT_2 = np.sqrt(2)
LOCAL = np.array([[1], [ROOT_2], [0]])
BACKTRACKING, LONGEST, TRIALS = 0.85, 1.02, 60
"""The longest step is searched for by this factor, from this length. A factor nearer to 1 takes
longer steps, and ends nearer to the boundary, from where the next step is short."""
PIVOT_SHARE = 1e-13
"""The share of x's weight that `outer_form` adds to D, so that no unknown has a pivot of 0."""


class ExponentialScaling:
    """The scaling of s and the multipliers z, with the methods of `cone_algebra.Scaling`."""

    def __init__(self, s: Array, z: Array) -> None:
        self.s, self.z, self.depth = s, z, _depth(s)
        self.slope = np.array([-np.ones(s.shape[1]), np.log(s[2] / s[1]) - 1, s[1] / s[2]])
        self.bend = s[1] / self.depth
        self.stretch = np.sqrt(0.5 + self.bend)
        dual, shadow = self._local_dual(z), self._local(_shadow(z))
        mu = _dots(LOCAL, dual) / 3
        off_primal, off_dual = LOCAL - mu * shadow, dual - mu * LOCAL
        normal = np.cross(LOCAL, off_primal, axis=0)
        product, area = _dots(off_primal, off_dual), _dots(normal, normal)
        # On the path the two conditions are one, and any directions across s will do.
        is_off = (product > 1e-10 * mu) & (area > 1e-10)
        across = np.sqrt(mu) * np.array([[ROOT_2], [-1], [0]]) / np.sqrt(3)
        second = np.where(is_off, off_dual / np.sqrt(np.where(is_off, product, 1)), across)
        third = np.where(is_off, normal / np.sqrt(np.where(is_off, area, 1)), [[0], [0], [1]])
        local = dual / np.sqrt(3 * mu), second, np.sqrt(mu) * third
        self.roots = np.array([self._from_local_dual(each) for each in local])  # T² = Σ rrᵀ

    def squared(self, x: Array) -> Array:
        return np.einsum("kij,kj->ij", self.roots, np.einsum("kij,ij->kj", self.roots, x))

    def outer_form(self) -> Array:
        """p is the first column of T²'s Cholesky factor, and D − mmᵀ the Schur complement."""
        first = self.roots[:, 0] / np.sqrt(_dots(self.roots[:, 0], self.roots[:, 0]))
        diagonal, plus, minus = form = np.zeros((3, *self.s.shape))
        plus[:] = np.einsum("kij,kj->ij", self.roots, first)
        rest = self.roots[:, 1:] - first[:, None] * plus[1:]
        squares, cross = np.sum(rest**2, axis=0), _dots(rest[:, 0], rest[:, 1])
        minus[1:] = np.sqrt(np.abs(cross) * np.sqrt(squares / squares[::-1]))
        minus[2] *= -np.sign(cross)
        diagonal[0], diagonal[1:] = PIVOT_SHARE * plus[0] ** 2, squares + minus[1:] ** 2
        return form

    def aim(self, target: Array, ds: Array, dz: Array) -> Array:
        """The target times the shadow of s, plus ∇³f[Δs, ∇²f⁻¹Δz]/2."""
        (a, ay, az), (b, by, bz) = map(self._relative, (self._local(ds), self._local_dual(dz)))
        aq, bq, k = ay - az, by - bz, self.bend / 2
        mixed = aq * b + bq * a
        of_depth = target[0] - a * b - k * aq * bq
        of_y = target[0] - ay * by + k * (aq * bq - ay * bq - aq * by - mixed)
        of_z = target[0] - az * bz + k * (az * bq + aq * bz + mixed)
        return self._from_relative_dual(of_depth, of_y, of_z)

    def shrinkages(self, ds: Array, dz: Array) -> tuple[float, float]:
        return 1 / _longest(self.s, ds, _is_primal), 1 / _longest(self.z, dz, _is_dual)

    def _local(self, x: Array) -> Array:
        """Rx"""
        y, z = x[1:] / self.s[1:]
        return np.array(
            [_dots(self.slope, x) / self.depth, (y + z) / ROOT_2, (y - z) * self.stretch]
        )

    def _relative(self, local: Array) -> tuple[Array, Array, Array]:
        """The relative changes of ψ, y and z."""
        mean, half = local[1] / ROOT_2, local[2] / (2 * self.stretch)
        return local[0], mean + half, mean - half

    def _local_dual(self, x: Array) -> Array:
        """R⁻ᵀx"""
        y, z = (x[1:] + x[0] * self.slope[1:]) * self.s[1:]
        return np.array([-x[0] * self.depth, (y + z) / ROOT_2, (y - z) / (2 * self.stretch)])

    def _from_local_dual(self, x: Array) -> Array:
        """Rᵀx"""
        mean, half = x[1] / ROOT_2, x[2] * self.stretch
        return self._from_relative_dual(x[0], mean + half, mean - half)

    def _from_relative_dual(self, of_depth: Array, of_y: Array, of_z: Array) -> Array:
        """The gradient of a function with these slopes in the relative changes."""
        result = self.slope * (of_depth / self.depth)
        result[1:] += np.array([of_y, of_z]) / self.s[1:]
        return result


def _dots(x: Array, y: Array) -> Array:
    return (x * y).sum(axis=0)


def _depth(s: Array) -> Array:
    return s[1] * np.log(s[2] / s[1]) - s[0]


def _dual_depth(z: Array) -> Array:
    """The dual cone holds the (u, v, w) with u < 0 < w at which this is not negative."""
    return 1 - z[1] / z[0] + np.log(-z[2] / z[0])


def _is_primal(s: Array) -> Mask:
    return (s[1] > 0) & (_depth(s) > 0)


def _is_dual(z: Array) -> Mask:
    return (z[0] < 0) & (_dual_depth(z) > 0)


def _shadow(z: Array) -> Array:
    """The s with −∇f(s) = z. Its p = ψ/y solves p + log(1 + p) = the dual depth."""
    depth = _dual_depth(z)
    p = np.maximum(depth / 2, depth - np.log1p(depth))
    for _ in range(4):  # Newton's steps from this lower bound give every digit.
        p += (depth - p - np.log1p(p)) * (1 + p) / (2 + p)
    y, top = -1 / (z[0] * p), (1 + 1 / p) / z[2]
    return np.array([y * np.log(top / y) + 1 / z[0], y, top])


@np.errstate(all="ignore")
def _longest(x: Array, step: Array, is_inside: Callable[[Array], Mask]) -> float:
    length = LONGEST
    for _ in range(TRIALS):
        if (inside := is_inside(x + length * step)).all():
            break
        x, step, length = x[:, ~inside], step[:, ~inside], BACKTRACKING * length
    return length
