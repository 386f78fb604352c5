"""Dense linear algebra on stacks of matrices."""

from collections.abc import Callable
from functools import partial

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
    if size < 8:
        return _at_unit_diagonal(np.linalg.inv, matrices)
    # Through Cholesky factors this takes a third of the arithmetic of np.linalg.inv.
    factorise, invert = lapack.get_lapack_funcs(("potrf", "trtri"), (matrices,))
    for matrix in matrices:
        factor, failed = factorise(matrix.T, 1)
        if failed:
            matrix[...] = _at_unit_diagonal(partial(np.linalg.pinv, hermitian=True), matrix)
        else:
            root = invert(factor, 1, 0, 1)[0]  # Lower, without a unit diagonal, in place.
            np.matmul(root.T, root, out=matrix)
    return matrices


def _at_unit_diagonal(invert: Callable[[Array], Array], matrices: Array) -> Array:
    """Apply a method of inversion that, unlike Cholesky's, is sensitive to scaling."""
    roots = np.einsum("...ii->...i", matrices) ** -0.5
    scale = roots[..., :, None] * roots[..., None, :]
    return scale * invert(matrices * scale)
