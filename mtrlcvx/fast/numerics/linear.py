"""Dense linear algebra on stacks of matrices."""

import numpy as np
from scipy.linalg import lapack

from ...data import Array, Mask
from ...tolerances import ROUNDING


def block_times(blocks: Array, W: Array) -> Array:
    """Multiply column k of W by block k. A single block serves every column."""
    return blocks[0] @ W if len(blocks) == 1 else np.matvec(blocks, W.T).T


def nonzero_rows(W: Array) -> Mask:
    """The rows that are not all 0. On short rows, a product is quicker than `any`."""
    return np.asarray((W != 0).astype(np.float32) @ np.ones(W.shape[-1], np.float32) > 0)


def inverse(matrices: Array) -> Array:
    """Invert a stack of positive definite matrices, which it may overwrite."""
    size, diagonals = matrices.shape[-1], np.einsum("kii->ki", matrices)
    diagonals *= 1 + ROUNDING / 10 * size  # So that rounding leaves them definite.
    if size >= 8:
        # Through Cholesky factors this takes a third of the arithmetic of np.linalg.inv.
        factorise, invert = lapack.get_lapack_funcs(("potrf", "trtri"), (matrices,))
        roots = np.empty_like(matrices)
        for matrix, root in zip(matrices, roots, strict=True):
            factor, failed = factorise(matrix.T, lower=1)
            if failed:
                break
            root[...] = invert(factor, lower=1, overwrite_c=1)[0].T
        else:
            return roots @ roots.mT
    # Unlike Cholesky's method, these two are sensitive to scaling, so make the diagonal 1.
    scale = diagonals[:, :, None] ** -0.5 * diagonals[:, None, :] ** -0.5
    scaled = matrices * scale
    return scale * (np.linalg.inv(scaled) if size < 8 else np.linalg.pinv(scaled, hermitian=True))
