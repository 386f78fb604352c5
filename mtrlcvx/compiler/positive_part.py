"""Project a slowly changing symmetric matrix onto the semidefinite cone, again and again.

A whole eigendecomposition serves several calls, in one of two ways that need only matrix products
and a small decomposition. If few eigenvalues have one of the two signs, `Subspace` follows their
eigenvectors. Otherwise `Expansion` corrects the last projection by Newton's method. Each measures
its own error, and the matrix is decomposed again once that is more than a small share of its last
change. Such approximate projections keep a splitting convergent (Rontsis, Goulart and Nakatsukasa,
2022), and no certificate relies on them.

References
----------
Davidson (1975), The iterative calculation of a few of the lowest eigenvalues and corresponding
eigenvectors of large real-symmetric matrices.
Rontsis, Goulart and Nakatsukasa (2022), Efficient semidefinite programming with approximate ADMM.
Sun and Sun (2002), Semismooth matrix-valued functions.
"""

import numpy as np
from scipy.linalg import lapack

from ..data import Array

SMALLEST = 48
"""Below this size, the calls of one step cost more than a whole decomposition."""
LARGEST_SHARE = 0.3
"""Following more than this share of the eigenvectors costs more than an `Expansion`."""
SPARE = 4
"""Vectors that are followed beyond 0, so that an eigenvalue is seen before it changes sign."""
MIDDLE_SHARE = 0.14
"""The share of the eigenvalues that may change sign in an `Expansion`. With more it lasts longer,
and each call decomposes a larger block."""
ACCURACY = 0.03
"""The error that is accepted, as a share of the change since the last call."""
JUMP = 3.0
"""A change counts for at most this many times the one before. A larger one comes from a new metric
or a new start, and says nothing of how near the iteration is to its end."""
SINGLE_PRECISION = 5e-7
"""The relative error of a decomposition or a product in float32, which is up to twice as quick."""


class PositivePart:
    """The projection X ↦ Σ max(λᵢ, 0) vᵢvᵢᵀ. Call it with each matrix in turn.

    Attributes
    ----------
    nearby : Subspace, Expansion or None
        Projects the matrices near the one that was last decomposed.
    last, pace
        The last matrix, and its distance from the one before as a share of its norm.
    """

    def __init__(self) -> None:
        self.nearby: Subspace | Expansion | None = None
        self.last: Array | float = 0.0
        self.pace = 0.0

    def __call__(self, matrix: Array) -> Array:
        if len(matrix) < SMALLEST:
            return _projection(matrix, *lapack.dsyevd(matrix)[:2])
        size, change = float(np.linalg.norm(matrix)), float(np.linalg.norm(matrix - self.last))
        allowed = ACCURACY * min(change, JUMP * self.pace * size)
        self.last, self.pace = matrix, change / size if size else 0.0
        found = None if self.nearby is None else self.nearby.project(matrix, allowed)
        return self._decomposed(matrix, size, allowed) if found is None else found

    def _decomposed(self, matrix: Array, size: float, allowed: float) -> Array:
        error = 0.0
        if allowed > SINGLE_PRECISION * size:
            values, vectors, _ = lapack.ssyevd(matrix / size)
            values, vectors = size * values.astype(float), vectors.astype(float)
            error = SINGLE_PRECISION * size
        else:
            values, vectors, _ = lapack.dsyevd(matrix)
        projection, sign = _projection(matrix, values, vectors), _rarer_sign(values)
        count = int(np.count_nonzero(sign * values > 0))
        if not size:
            self.nearby = None
        elif (kept := count + SPARE + count // 8) <= LARGEST_SHARE * len(values):
            self.nearby = Subspace(sign, sign * values[::-sign], vectors[:, ::-sign], kept)
        else:
            self.nearby = Expansion(matrix, values, vectors, projection, error)
        return projection


class Subspace:
    """Follows the first `kept` eigenvectors of sign · X, whose eigenvalues are in falling order.

    Attributes
    ----------
    basis : array
        The eigenvectors that are followed: those of the positive eigenvalues, and a few more.
    rest, depths : arrays
        The other eigenvectors at the whole decomposition, and minus their eigenvalues.
    """

    def __init__(self, sign: int, values: Array, vectors: Array, kept: int) -> None:
        self.sign, self.basis, self.rest = sign, vectors[:, :kept].copy(), vectors[:, kept:].copy()
        self.depths = 1e-12 * np.abs(values).max() - values[kept:, None]

    def project(self, matrix: Array, allowed: float) -> Array | None:
        """The projection, by Davidson's correction of each vector and a Rayleigh–Ritz step.

        It is None if the residual is above `allowed`, or if all followed eigenvalues are positive.
        """
        basis = self.basis
        image = self.sign * (matrix @ basis)
        inner = basis.T @ image
        # The whole decomposition is the preconditioner.
        gaps = self.depths + inner.diagonal().clip(0)
        more = self.rest @ (self.rest.T @ (image - basis @ inner) / gaps)
        image = self.sign * (matrix @ (space := basis + more))
        values, vectors, failed = lapack.dsygvd(space.T @ image, space.T @ space)
        if failed or not values[0] <= 0:
            return None
        self.basis, positive = space @ vectors, values > 0
        residuals = np.linalg.norm(image @ vectors - self.basis * values, axis=0)
        # A negative eigenvalue counts only as far as its residual could hide a positive one.
        if not np.linalg.norm((residuals + values.clip(max=0)).clip(0)) <= allowed:
            return None
        root = self.basis[:, positive] * np.sqrt(values[positive])
        return root @ root.T if self.sign > 0 else matrix + root @ root.T


class Expansion:
    """The projection near X₀ = QΛQᵀ, by a Newton iteration whose derivative stays that at X₀.

    The projection is (X + |X|)/2, where |X| is the semidefinite root of X². In the basis Q, let
    X = Λ + E and |X| = |Λ| + F. Their squares are equal if

        (|λᵢ| + |λⱼ|) Fᵢⱼ = (λᵢ + λⱼ) Eᵢⱼ + (E² − F²)ᵢⱼ.

    Without the last term this is the derivative of the projection (Sun and Sun, 2002). Each call
    takes that term from the last one, and then corrects it once. The correction's size estimates
    the error. The *middle* eigenvalues, those nearest 0, would divide by too little and may change
    sign. Their block is decomposed, once the others are eliminated by a Schur complement.

    E and F are small, so float32 is enough for them. They are in units of the largest |λᵢ|.
    `error` is that of the given projection of X₀.
    """

    def __init__(
        self, matrix: Array, values: Array, vectors: Array, projection: Array, error: float
    ) -> None:
        self.matrix, self.projection, self.error = matrix, projection, error
        self.unit, self.vectors = float(np.abs(values).max()), vectors.astype(np.float32)
        values = (values / self.unit).astype(np.float32)
        nearest = np.argsort(np.abs(values))[: round(MIDDLE_SHARE * len(values))]
        self.middle = middle = slice(nearest.min(), nearest.max() + 1)
        self.values, sizes = values[middle], np.maximum(np.abs(values), SINGLE_PRECISION**2)
        self.inverse_sums, self.inverses = 1 / np.add.outer(sizes, sizes), np.sign(values) / sizes
        self.inverse_sums[middle, middle] = self.inverses[middle] = 0
        self.derivative = np.add.outer(values, values) * self.inverse_sums
        self.higher_order = np.zeros_like(self.derivative)

    def project(self, matrix: Array, allowed: float) -> Array | None:
        """The projection, or None if its error seems to be above `allowed`."""
        Q, middle, values = self.vectors, self.middle, self.values
        change = ((matrix - self.matrix) / self.unit).astype(np.float32)
        size = float(np.linalg.norm(change))
        if size > 1 or self.error + SINGLE_PRECISION * size * self.unit > allowed:
            return None
        E = Q.T @ change @ Q
        rows, inner = E[middle], E[middle, middle]
        schur = np.diag(values) + inner - (rows * self.inverses) @ rows.T
        moved, U, _ = lapack.ssyevd(schur)
        block = U * np.abs(moved) @ U.T - np.diag(np.abs(values))
        block += (rows * np.abs(self.inverses)) @ rows.T
        F = self.derivative * E + self.higher_order
        F[middle, middle] = block

        with np.errstate(over="ignore", invalid="ignore"):  # Then the error is not below `allowed`.
            squares = E @ E.T - F @ F.T
            correction = squares * self.inverse_sums - self.higher_order
            self.higher_order += correction
            # The middle block is corrected in its own eigenbasis, and damped where it is singular.
            residual = squares[middle, middle] + np.add.outer(values, values) * inner
            residual = U.T @ (residual - np.add.outer(np.abs(values), np.abs(values)) * block) @ U
            sums = np.add.outer(np.abs(moved), np.abs(moved)) + np.sqrt(np.abs(residual).max())
            correction[middle, middle] = U @ (residual / (sums + SINGLE_PRECISION**2)) @ U.T
            # What is left after a correction is about half of it or less, and |X| counts half.
            if not self.unit * float(np.linalg.norm(correction)) / 4 <= allowed:
                return None
        return self.projection + self.unit / 2 * (Q @ (E + F + correction) @ Q.T).astype(float)


def _rarer_sign(values: Array) -> int:
    """The sign that fewer of these sorted eigenvalues have."""
    return 1 if values[len(values) // 2] < 0 else -1


def _projection(matrix: Array, values: Array, vectors: Array) -> Array:
    """The projection from a whole decomposition, of which it takes the fewer eigenvectors."""
    sign = _rarer_sign(values)
    taken = sign * values > 0
    root = vectors[:, taken] * np.sqrt(sign * values[taken])
    return root @ root.T if sign > 0 else matrix + root @ root.T
