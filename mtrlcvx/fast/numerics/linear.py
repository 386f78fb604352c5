"""Dense linear algebra on stacks of matrices."""

import numpy as np
from scipy.linalg import lapack

from ...data import Array
from ...tolerances import ROUNDING


def block_times(blocks: Array, W: Array) -> Array:
    """Multiply column k of W by block k. A single block serves every column."""
    return blocks[0] @ W if len(blocks) == 1 else np.matvec(blocks, W.T).T


def inverse(matrices: Array) -> Array:
    """Invert a stack of positive definite matrices."""
    # With a unit diagonal, features in any units keep their digits.
    scale = np.einsum("kii->ki", matrices) ** -0.5
    scale = scale[:, :, None] * scale[:, None, :]
    matrices = matrices * scale
    np.einsum("kii->ki", matrices)[...] += ROUNDING / 10 * scale.shape[-1]  # It stays definite.
    if matrices.shape[-1] < 8:
        return np.linalg.inv(matrices) * scale
    # Through Cholesky factors this takes a third of the arithmetic of np.linalg.inv.
    factorise, invert = lapack.get_lapack_funcs(("potrf", "trtri"), (matrices,))
    roots = np.empty_like(matrices)
    for matrix, root in zip(matrices, roots, strict=True):
        factor, failed = factorise(matrix.T, lower=1)
        if failed:  # Rounding has made it indefinite.
            return np.linalg.pinv(matrices, hermitian=True) * scale
        root[...] = invert(factor, lower=1, overwrite_c=1)[0].T
    return roots @ roots.mT * scale
