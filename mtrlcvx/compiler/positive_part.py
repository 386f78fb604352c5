"""Project a slowly changing symmetric matrix onto the semidefinite cone, again and again.

Near an optimum, few eigenvalues have one of the two signs. Their subspace is then followed from
call to call by one step of Davidson's method, which costs a fraction of an eigendecomposition.
Approximate projections keep a splitting convergent (Rontsis, Goulart and Nakatsukasa, 2022).

References
----------
Davidson (1975), The iterative calculation of a few of the lowest eigenvalues and corresponding
eigenvectors of large real-symmetric matrices.
Rontsis, Goulart and Nakatsukasa (2022), Efficient semidefinite programming with approximate ADMM.
"""

import numpy as np
from scipy.linalg import lapack

from ..data import Array

SMALLEST = 48
"""Below this size, the calls of one step cost more than a whole decomposition."""
LARGEST_SHARE = 0.3
"""Following more than this share of the eigenvectors costs more than a whole decomposition."""
SPARE = 4
"""Vectors that are followed beyond 0, so that an eigenvalue is seen before it changes sign."""
ACCURACY = 0.03
"""The residual that is accepted, as a share of the change since the last call."""
SINGLE_PRECISION = 5e-7
"""The relative error of a decomposition in float32, which is up to twice as quick."""


class PositivePart:
    """The projection X ↦ Σ max(λᵢ, 0) vᵢvᵢᵀ. Call it with each matrix in turn.

    Attributes
    ----------
    sign : int
        The sign that fewer eigenvalues have. The attributes below are those of sign · X.
    basis : array or None
        The eigenvectors that are followed: those of its positive eigenvalues, and a few more.
    rest, depths : arrays
        The other eigenvectors at the last whole decomposition, and minus their eigenvalues.
    """

    def __init__(self) -> None:
        self.basis: Array | None = None
        self.last: Array | float = 0.0

    def __call__(self, matrix: Array) -> Array:
        allowed, self.last = ACCURACY * float(np.linalg.norm(matrix - self.last)), matrix
        root = None if self.basis is None else self._followed(matrix, self.basis, allowed)
        if root is None:
            root = self._decomposed(matrix, allowed)
        return root @ root.T if self.sign > 0 else matrix + root @ root.T

    def _decomposed(self, matrix: Array, allowed: float) -> Array:
        """An R with RRᵀ the positive part of sign · matrix, by a whole decomposition."""
        size = float(np.linalg.norm(matrix))
        if len(matrix) >= SMALLEST and allowed > SINGLE_PRECISION * size:
            values, vectors, _ = lapack.ssyevd(matrix / size)
            values, vectors = size * values.astype(float), vectors.astype(float)
        else:
            values, vectors, _ = lapack.dsyevd(matrix)
        self.sign = 1 if values[len(values) // 2] < 0 else -1
        values, vectors = self.sign * values[:: -self.sign], vectors[:, :: -self.sign]
        count = int(np.count_nonzero(values > 0))
        kept, self.basis = count + SPARE + count // 8, None
        # The preconditioner divides by the other eigenvalues, so they must not all be 0.
        if len(values) >= SMALLEST and kept <= LARGEST_SHARE * len(values) and values[-1] < 0:
            self.basis, self.rest = vectors[:, :kept].copy(), vectors[:, kept:].copy()
            self.depths = -values[kept:, None]
        return vectors[:, :count] * np.sqrt(values[:count])

    def _followed(self, matrix: Array, basis: Array, allowed: float) -> Array | None:
        """An R with RRᵀ the positive part of sign · matrix, by one Rayleigh–Ritz step.

        It is None if the residual is above `allowed`, or if all followed eigenvalues are positive.
        """
        image = self.sign * (matrix @ basis)
        inner = basis.T @ image
        # Davidson's correction, with the last whole decomposition as the preconditioner.
        gaps = self.depths + inner.diagonal().clip(0) + 1e-12 * self.depths[-1]
        more = self.rest @ (self.rest.T @ (image - basis @ inner) / gaps)
        space = lapack.dorgqr(*lapack.dgeqrf(np.hstack([basis, more]))[:2])[0]
        image = self.sign * (matrix @ space)
        values, vectors, _ = lapack.dsyevd(space.T @ image)
        values, vectors = values[-basis.shape[1] :], vectors[:, -basis.shape[1] :]
        self.basis, positive = space @ vectors, values > 0
        residual = (image @ vectors - self.basis * values)[:, positive]
        if not (values[0] <= 0 and np.linalg.norm(residual) <= allowed):
            return None
        return self.basis[:, positive] * np.sqrt(values[positive])
