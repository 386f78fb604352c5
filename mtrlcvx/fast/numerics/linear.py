"""Dense linear algebra on stacks of matrices."""

import numpy as np
from scipy.linalg import lapack

from ...data import Array


def block_times(blocks: Array, W: Array) -> Array:
    """Multiply column k of W by block k. A single block serves every column."""
    return blocks[0] @ W if len(blocks) == 1 else np.matvec(blocks, W.T).T


def inverse(matrices: Array) -> Array:
    """Invert a stack of positive definite matrices."""
    if matrices.shape[-1] < 8:
        return np.linalg.inv(matrices)
    # Through Cholesky factors this takes a third of the arithmetic of np.linalg.inv.
    roots = np.empty_like(matrices)
    for matrix, root in zip(matrices, roots, strict=True):
        factor, failed = lapack.dpotrf(matrix.T, lower=1)
        if failed:  # Rounding has made it indefinite.
            return np.linalg.pinv(matrices, hermitian=True)
        root[...] = lapack.dtrtri(factor, lower=1, overwrite_c=1)[0].T
    return roots @ roots.mT
