"""Norms and proxes that act on a matrix through its singular values.

The prox of a function of the singular values keeps the singular vectors, and applies that
function's prox to the values (Parikh and Boyd, 2014, Proximal algorithms, section 6.7).
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from ..data import Array


def singular_values(W: Array) -> Array:
    """The singular values, from the largest down."""
    return np.linalg.svd(W, compute_uv=False)


def spectral_norm(W: Array) -> float:
    """The largest singular value, from the smaller of the two Gram matrices."""
    gram = W @ W.T if W.shape[0] <= W.shape[1] else W.T @ W
    return float(np.sqrt(max(np.linalg.eigvalsh(gram)[-1], 0)))


def scale_singular_values(V: Array, factors: Callable[[Array], Array]) -> Array:
    """Multiply V's singular values by ``factors(singular values)``."""
    if V.shape[0] > V.shape[1]:
        return scale_singular_values(V.T, factors).T
    squares, vectors, _ = lapack.dsyevd(V @ V.T)
    values = np.sqrt(np.maximum(squares, 0))
    scale = factors(values)
    # The eigenvalues of VVᵀ are several times quicker than an SVD, but squaring loses the digits
    # of small singular values. The SVD is needed only if the result depends on those digits.
    # A value below 1e-4 of the largest has lost at least half of them. That is harmless if all such
    # values get one factor, and it is 0 or clearly below the largest value's.
    inaccurate = np.count_nonzero(values < 1e-4 * values[-1])
    if inaccurate and (scale[inaccurate - 1] != scale[0] or 0 < scale[0] > 0.99 * scale[-1]):
        vectors, values, _ = np.linalg.svd(V, full_matrices=False)
        scale = factors(values)
    kept = vectors[:, scale > 0]
    return (kept * scale[scale > 0]) @ (kept.T @ V)


def soft_threshold_factors(values: Array, threshold: float | Array) -> Array:
    """The factors that lower each singular value by `threshold`, stopping at 0."""
    return 1 - threshold / np.maximum(values, np.maximum(threshold, 1e-300))
