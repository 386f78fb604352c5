"""Sums and products over the rows of a matrix, dense or sparse alike.

W holds the coefficients, with a row for each of d features and a column for each of K tasks.
"""

import numpy as np
from scipy import sparse

from .arrays import Array, Indices, Matrix


def scores_by_task(X: Matrix, W: Array, task: Indices) -> Array:
    """Each row of X times its own task's column of W."""
    if not sparse.issparse(X):
        return np.vecdot(X, W.T[task])
    entries = X.tocoo()
    return np.bincount(entries.row, entries.data * W[entries.col, task[entries.row]], len(task))


def column_moments(X: Matrix, share: Array) -> tuple[Array, Array, Array]:
    """Each column's mean, variance and share of non-zero entries. The rows' shares sum to 1."""
    mean, density = share @ X, share @ (X != 0)
    if not sparse.issparse(X):
        return mean, share @ (X - mean) ** 2, density
    stored = X.tocoo()
    stored_share = np.bincount(stored.col, share[stored.row], len(mean))
    squares = share[stored.row] * (stored.data - mean[stored.col]) ** 2
    # The share of implicit zeros. Rounding must give a full column none: its mean may be huge.
    zeros = np.where(stored_share < 1 - 1e-9, 1 - stored_share, 0)
    return mean, np.bincount(stored.col, squares, len(mean)) + zeros * mean**2, density


def moments(X: Matrix, weights: Array, residuals: Array) -> tuple[Array, Array, Array]:
    """Σwx/Σw, the scatter matrix Σw(x − x̄)(x − x̄)ᵀ, and Σ r x for residuals r that sum to 0.

    `residuals` is one vector, or has a row for each task. It already includes the weights w.
    """
    mean = weights @ X / weights.sum()
    if sparse.issparse(X):
        return mean, *_sparse_products(X, mean, weights, residuals)
    return mean, *_products(X - mean, weights, residuals)


def _sparse_products(
    X: Matrix, mean: Array, weights: Array, residuals: Array
) -> tuple[Array, Array]:
    # A sparse product costs the square of the density, so it is quicker only at a few per cent.
    if X.nnz < 0.03 * X.shape[0] * X.shape[1]:
        X_root = X.multiply(np.sqrt(weights)[:, None]).tocsr()
        return (X_root.T @ X_root).toarray() - weights.sum() * np.outer(mean, mean), residuals @ X
    # At a higher density BLAS on a few rows at a time is quicker, and centring avoids cancellation.
    scatter, cross = np.zeros((len(mean), len(mean))), np.zeros(len(mean))
    for rows in (slice(start, start + 512) for start in range(0, X.shape[0], 512)):
        more = _products(X[rows].toarray() - mean, weights[rows], residuals[..., rows])
        scatter, cross = scatter + more[0], cross + more[1]
    return scatter, cross


def _products(centred: Array, weights: Array, residuals: Array) -> tuple[Array, Array]:
    """The scatter and the products with the residuals. It overwrites `centred`."""
    cross = residuals @ centred
    centred *= np.sqrt(weights)[:, None]
    return centred.T @ centred, cross
