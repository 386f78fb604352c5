"""The largest eigenvalues of T = BᵀB + M, for a short, wide B and a sparse, symmetric M.

A large T is never formed. Rayleigh–Ritz on a block Krylov space estimates its eigenvalues from
below. An upper bound λ is proved by a Schur complement: T ≺ λI if and only if S = λI − M ≻ 0 and
BS⁻¹Bᵀ ≺ I. The signs of the pivots of LDLᵀ show whether S ≻ 0, by Sylvester's law of inertia.
"""

import numpy as np
import scipy.linalg
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse.linalg import splu

from ...data import Array, Matrix

DENSE_UP_TO = 250
"""Up to this order, a dense eigenvalue decomposition is quicker than sparse factorisations."""


class Spectrum:
    """The symmetric matrix T = BᵀB + M."""

    def __init__(self, B: Array, M: Matrix) -> None:
        self.B, self.M = B, M
        self.is_dense = B.shape[1] <= DENSE_UP_TO or not sparse.issparse(M)

    def times(self, vectors: Array) -> Array:
        return self.B.T @ (self.B @ vectors) + self.M @ vectors

    def dense(self) -> Array:
        return self.B.T @ self.B + self._dense_M()

    def outside(self, basis: Array, seeds: Array, depth: int) -> tuple[Array, Array]:
        """The largest Ritz values and vectors orthogonal to `basis`, one for each seed.

        They come from `depth` steps of block Lanczos, with full reorthogonalisation.
        """
        n_tasks, known = basis.shape
        if known + depth * seeds.shape[1] >= n_tasks:
            space = np.linalg.qr(basis, mode="complete")[0][:, known:]
        else:
            block = seeds
            for _ in range(depth):
                for _ in range(2):  # Twice, for a block that lies almost inside the basis.
                    block = _orthonormal(block - basis @ (basis.T @ block))
                basis = np.hstack([basis, block])
                block = self.times(block)
            space = basis[:, known:]
        values, vectors = np.linalg.eigh(space.T @ self.times(space))
        top = slice(None, -seeds.shape[1] - 1, -1)
        return values[top], space @ vectors[:, top]

    def estimate(self, vectors: Array) -> float:
        """A lower bound on the largest eigenvalue, close if the vectors nearly span its vector."""
        space = _orthonormal(np.hstack([vectors, self.times(vectors)]))
        return float(np.linalg.eigvalsh(space.T @ self.times(space))[-1])

    def upper_bound(self, estimate: float, slack: float) -> float:
        """An upper bound on the largest eigenvalue: estimate + slack, raised until it is proved."""
        if self.is_dense:
            return float(np.linalg.eigvalsh(self.dense())[-1])
        while not self._lies_below(estimate + slack):
            slack *= 8
        return estimate + slack

    def relative_to(self, level: float) -> Array | None:
        """B S⁻¹ Bᵀ for S = level·I − M, or None unless S ≻ 0. T ⪯ level·I exactly if it is ⪯ I."""
        if self.is_dense:
            factor, failed = lapack.dpotrf(level * np.eye(self.B.shape[1]) - self._dense_M())
            return None if failed else self.B @ lapack.dpotrs(factor, self.B.T)[0]
        S = sparse.csc_array(level * sparse.eye_array(self.B.shape[1]) - self.M)
        S.eliminate_zeros()
        try:
            # With its pivots on the diagonal this is LDLᵀ, which shows the inertia.
            factors = splu(S, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
        except RuntimeError:  # S is singular.
            return None
        if (factors.perm_r != factors.perm_c).any() or factors.U.diagonal().min() <= 0:
            return None
        return self.B @ factors.solve(self.B.T)

    def _lies_below(self, level: float) -> bool:
        relative = self.relative_to(level)
        return relative is not None and bool(np.linalg.eigvalsh(relative)[-1] < 1)

    def _dense_M(self) -> Array:
        return self.M.toarray() if sparse.issparse(self.M) else self.M


def _orthonormal(vectors: Array) -> Array:
    return scipy.linalg.qr(vectors, mode="economic", check_finite=False)[0]
