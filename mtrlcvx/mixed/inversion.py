"""Inverses of dense positive definite matrices: one that is large, or a stack of small ones."""

import numpy as np
from scipy.linalg import blas, lapack

from ..data import Array

LARGEST_WHOLE = 128
"""A larger triangle is inverted by halves, since LAPACK multiplies triangles about three times as
fast as it inverts them."""


def cholesky(matrix: Array) -> tuple[Array, float]:
    """Overwrite a matrix's upper triangle with its Cholesky factor. Also, its log determinant."""
    factor, failed = lapack.dpotrf(matrix.T, lower=True, clean=False, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("The matrix is not positive definite.")
    return factor.T, 2 * float(np.log(factor.diagonal()).sum())


def inverse_from(factor: Array) -> Array:
    """Overwrite an upper Cholesky factor, in C order, with that triangle of the inverse."""
    _invert_triangle(factor.T)
    return lapack.dlauum(factor.T, lower=True, overwrite_c=True)[0].T


def symmetric(upper: Array) -> Array:
    """The symmetric matrices that have these upper triangles."""
    return np.where(np.tri(upper.shape[-1], dtype=bool), upper.mT, upper)


def inverted(matrix: Array) -> tuple[Array, float]:
    """The inverse and the log determinant of a matrix."""
    factor, log_determinant = cholesky(matrix.copy())
    return symmetric(inverse_from(factor)), log_determinant


def inverted_blocks(blocks: Array) -> tuple[Array, float]:
    """The inverses of a stack of matrices, and their total log determinant."""
    n_blocks, size, _ = blocks.shape
    if size > 16:
        factors, log_determinants = zip(*map(cholesky, blocks.copy()), strict=True)
        return symmetric(np.array(list(map(inverse_from, factors)))), sum(log_determinants)
    if size > 1 and size**2 > n_blocks / 4:
        pivots = np.einsum("kii->ki", np.linalg.cholesky(blocks))
        return np.linalg.inv(blocks), 2 * float(np.log(pivots).sum())
    # For many tiny matrices, sweeping all at once (Goodnight, 1979) beats a LAPACK call for each.
    swept, pivots = blocks.transpose(1, 2, 0).copy(), np.empty((size, n_blocks))
    for j in range(size):
        pivots[j] = swept[j, j]
        row = swept[j] / pivots[j]
        swept -= swept[:, j, None] * row
        swept[j], swept[:, j], swept[j, j] = row, row, -1 / pivots[j]
    if not pivots.min() > 0:
        raise np.linalg.LinAlgError("A block is not positive definite.")
    return np.negative(swept.transpose(2, 0, 1), order="C"), float(np.log(pivots).sum())


def inverted_triangles(lower: Array) -> Array:
    """The inverses of a stack of lower triangular matrices."""
    n_blocks, size, _ = lower.shape
    if size > 16 or size > n_blocks:
        return np.array([lapack.dtrtri(each.T)[0].T for each in lower])
    inverse = np.zeros_like(lower)
    for j in range(size):  # Forward substitution, in all at once.
        inverse[:, j, :j] = -np.einsum("ki,kij->kj", lower[:, j, :j], inverse[:, :j, :j])
        inverse[:, j, j] = 1
        inverse[:, j] /= lower[:, j, j, None]
    return inverse


def _invert_triangle(lower: Array) -> None:
    """In place: [[A, 0], [B, C]]⁻¹ = [[A⁻¹, 0], [−C⁻¹BA⁻¹, C⁻¹]]."""
    if len(lower) <= LARGEST_WHOLE:
        lower[...] = lapack.dtrtri(lower, lower=True)[0]
        return
    half = len(lower) // 2
    _invert_triangle(first := lower[:half, :half])
    _invert_triangle(last := lower[half:, half:])
    across = blas.dtrmm(1, first, lower[half:, :half], side=1, lower=True)
    lower[half:, :half] = blas.dtrmm(-1, last, across, lower=True, overwrite_b=True)
