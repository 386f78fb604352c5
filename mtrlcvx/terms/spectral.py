"""Functions of a matrix's singular values."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from ..data import Array


def singular_values(W: Array) -> Array:
    return np.linalg.svd(W, compute_uv=False)


def spectral_norm(W: Array) -> float:
    gram = W @ W.T if W.shape[0] <= W.shape[1] else W.T @ W
    return float(np.sqrt(max(np.linalg.eigvalsh(gram)[-1], 0)))


def scale_singular_values(V: Array, factors: Callable[[Array], Array]) -> Array:
    """Multiply V's singular values by ``factors(singular values)``."""
    if V.shape[0] > V.shape[1]:
        return scale_singular_values(V.T, factors).T
    squares, vectors, _ = lapack.dsyevd(V @ V.T)
    values = np.sqrt(np.maximum(squares, 0))
    scale = factors(values)
    # The Gram matrix is several times quicker than an SVD, but blurs small singular values.
    # That matters only if those are not all treated alike.
    blurred = np.count_nonzero(values < 1e-4 * values[-1])
    if blurred and (scale[blurred - 1] != scale[0] or 0 < scale[0] > 0.99 * scale[-1]):
        vectors, values, _ = np.linalg.svd(V, full_matrices=False)
        scale = factors(values)
    kept = vectors[:, scale > 0]
    return (kept * scale[scale > 0]) @ (kept.T @ V)


def soft_threshold_factors(values: Array, threshold: float) -> Array:
    """The factors that lower each singular value by `threshold`, stopping at 0."""
    return 1 - threshold / np.maximum(values, max(threshold, 1e-300))
