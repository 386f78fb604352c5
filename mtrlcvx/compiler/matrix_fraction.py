"""The matrix-fractional function w · tr(XᵀD⁻¹X), for a wide X and a D ⪰ 0 that both vary.

Its epigraph is a semidefinite cone whose order is X's rows plus its columns. The prox needs only
matrices of D's order. With the steps t for X and s for D, the prox at (V, C) has X = D(D + τI)⁻¹V,
where τ = 2wt, and D minimises

    w · tr(Vᵀ(D + τI)⁻¹V) + ‖D − C‖²/(2s)    over D ⪰ 0.

That is smooth, also where D is singular. Its solution is the positive part of the root Z of

    Z − C − swM,    M = (Z₊ + τI)⁻¹VVᵀ(Z₊ + τI)⁻¹,

Robinson's normal map. A semismooth Newton method finds it, with conjugate gradients in Z's
eigenvectors. The conjugate is 0 on the (Y, S) with S + YYᵀ/(4w) ⪯ 0, and infinite elsewhere.

References
----------
Burke and Hoheisel (2015), Matrix support functionals for inverse problems, regularization, and
learning.
Robinson (1992), Normal maps induced by linear transformations.
Qi and Sun (2006), A quadratically convergent Newton method for computing the nearest correlation
matrix.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from ..data import Array
from .cones import Semidefinite
from .functions import NEWTON_STEPS, ConvexSet, DualDomain, Dualizable, Margin, Weighted

REDUCTION, FLOOR = 1e-3, 1e-13
"""A prox ends once its residual is this share of the first, at the last prox's root, or the second
share of its terms. So its error falls with the splitting's steps. More saves decompositions, and
misleads the extrapolation."""
CG_STEPS, CG_REDUCTION, HALVINGS = 12, 0.03, 12
"""The limits on the conjugate gradients of one Newton step, and on its line search."""


class _Trial(NamedTuple):
    """Z with its eigenvalues and vectors, and in those vectors M and the normal map's value."""

    Z: Array
    values: Array
    vectors: Array
    M: Array
    residual: Array
    size: float


class MatrixFraction(Weighted, Dualizable):
    """The function of a vector that holds X, column after column, and then the packed D."""

    entrywise = False
    has_exact_prox = False

    def __init__(self, weight: float, size: int) -> None:
        self.weights, self.size, self._cone = np.array([weight]), size, Semidefinite(size)
        self.packing, self._root = self._cone.packing, np.zeros((size, size))

    @property
    def domain(self) -> ConvexSet:
        return _OnTail(self._cone)

    def parts(self, u: Array) -> tuple[Array, Array]:
        """X and D."""
        end = len(u) - self.packing.length
        return u[:end].reshape(-1, self.size).T, self.packing.unpack(u[end:])

    def pooled(self, values: Array) -> Array:
        parts = np.split(values, [-self.packing.length])
        return np.concatenate([np.full(len(part), part.mean()) for part in parts])

    def value(self, u: Array) -> float:
        X, D = self.parts(u)
        root, failed = lapack.dpotrf(D, lower=1)
        if failed:
            return np.inf
        return float(self.weights[0] * np.sum(lapack.dtrtrs(root, X, lower=1)[0] ** 2))

    def conjugate(self, y: Array) -> float:
        return 0.0

    def dual_domain(self, size: int) -> DualDomain:
        return DualDomain(_Subgradients(MatrixFraction(self.weights[0], self.size)))

    def prox(self, v: Array, step: Array) -> Array:
        (V, C), tau = self.parts(v), 2 * self.weights[0] * step[0]
        gram = self.weights[0] * step[-1] * (V @ V.T)

        def trial(Z: Array) -> _Trial:
            values, vectors, _ = lapack.dsyevd(Z)
            scaled = vectors / (values.clip(0) + tau)
            M = scaled.T @ gram @ scaled
            residual = vectors.T @ (Z - C) @ vectors - M
            return _Trial(Z, values, vectors, M, residual, float(np.linalg.norm(residual)))

        now = trial(self._root if self._root.any() else C + np.diag(np.cbrt(gram.diagonal())))
        enough = max(REDUCTION * now.size, FLOOR * (np.linalg.norm(C) + np.linalg.norm(now.M)))
        for _ in range(NEWTON_STEPS):
            if not now.size > enough:
                break
            change = now.vectors @ _newton_step(now, tau) @ now.vectors.T
            trials = (trial(now.Z + change / 2**count) for count in range(HALVINGS))
            if (better := next((each for each in trials if each.size < now.size), None)) is None:
                break
            now = better
        self._root, values, vectors = now.Z, now.values.clip(0), now.vectors
        X = (vectors * (values / (values + tau)) @ vectors.T) @ V
        return np.concatenate([X.T.ravel(), self.packing.pack(vectors * values @ vectors.T)])


def _newton_step(at: _Trial, tau: float) -> Array:
    """The dZ with dZ + H(Γ ∘ dZ) = −residual, in Z's eigenvectors.

    Γ has the divided differences of the positive part, and H(dD) = A dD M + M dD A is the Hessian
    of the trace, with A = (D + τI)⁻¹. In the unknown √Γ ∘ dZ the system is symmetric.
    """
    positive, sizes = at.values.clip(0), np.abs(at.values) + 1e-300
    root = np.sqrt((positive[:, None] + positive) / (sizes[:, None] + sizes))
    scaled_root = root / (positive[:, None] + tau)

    def hessian(y: Array) -> Array:
        half = (scaled_root * y) @ at.M
        return half + half.T

    half = scaled_root * root * at.M.diagonal()
    diagonal, left = 1 + half + half.T, -root * at.residual
    y, direction = np.zeros_like(left), left / diagonal
    first = size = np.vdot(left, direction)
    for _ in range(CG_STEPS):
        if not size > CG_REDUCTION**2 * first:
            break
        image = direction + root * hessian(direction)
        length = size / np.vdot(direction, image)
        y, left = y + length * direction, left - length * image
        size, before = np.vdot(left, preconditioned := left / diagonal), size
        direction = preconditioned + size / before * direction
    # Where Γ is near 1, dividing by its root is safe, and leaves y's error unmagnified by H.
    return np.where(root > 0.1, y / np.maximum(root, 0.1), -at.residual - hessian(y))


class _OnTail(ConvexSet):
    """The vectors that end with a packed semidefinite matrix."""

    entrywise = False

    def __init__(self, cone: Semidefinite) -> None:
        self.cone, self.tail = cone, slice(-cone.packing.length, None)

    def pooled(self, values: Array) -> Array:
        return np.append(values[: self.tail.start], self.cone.pooled(values[self.tail]))

    def project(self, v: Array, margin: Margin) -> Array:
        return np.append(v[: self.tail.start], self.cone.project(v[self.tail], _last(margin)))

    def contains(self, u: Array, margin: Margin) -> bool:
        return self.cone.contains(u[self.tail], _last(margin))


class _Subgradients(ConvexSet):
    """The (Y, S) with S + YYᵀ/(4w) ⪯ 0, whose support function is the `MatrixFraction`."""

    entrywise = False

    def __init__(self, function: MatrixFraction) -> None:
        self.function = function

    def project(self, v: Array, margin: Margin) -> Array:
        """By Moreau's identity."""
        shifted, identity = v.copy(), self.function.packing.identity
        shifted[-len(identity) :] += _last(margin) * identity
        return v - self.function.prox(shifted, np.ones(len(v)))

    def contains(self, u: Array, margin: Margin) -> bool:
        (Y, S), weight = self.function.parts(u), self.function.weights[0]
        slack = -S - Y @ Y.T / (4 * weight) - _last(margin) * np.eye(len(S))
        return not lapack.dpotrf(slack, clean=0)[1]  # Cholesky succeeds.


def _last(margin: Margin) -> float:
    return float(np.ravel(margin)[-1])
