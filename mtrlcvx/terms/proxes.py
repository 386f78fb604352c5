"""The elementary proximal operators, from which the terms, the compiler and the engines build.

References
----------
Parikh and Boyd (2014), Proximal algorithms, sections 6.2.5 and 6.5.
Duchi, Shalev-Shwartz, Singer and Chandra (2008), Efficient projections onto the ℓ1-ball for
learning in high dimensions.
Kowalski (2009), Sparse regression using mixed norms.
Negrinho and Martins (2014), Orbit regularization.
"""

import numpy as np

from ..data import Array


def soft_threshold(v: Array, threshold: float | Array) -> Array:
    """sign(v) max(|v| − threshold, 0) for each entry: the prox of threshold · ‖v‖₁."""
    return v - np.minimum(np.maximum(v, -threshold), threshold)


def row_norms(V: Array) -> Array:
    """The 2-norm of each row."""
    return np.sqrt(np.einsum("ij,ij->i", V, V))


def group_soft_threshold(V: Array, threshold: float | Array) -> Array:
    """v max(1 − threshold/‖v‖, 0) for each row v: the prox of the group lasso's Σ threshold · ‖v‖.

    The threshold is above 0. It is a number, or a column with one for each row.
    """
    return V * (1 - threshold / np.maximum(row_norms(V)[:, None], threshold))


def simplex_threshold(v: Array, total: float | Array, weights: Array | None = None) -> Array:
    """The θ with Σ weightᵢ max(vᵢ − θ, 0) = total, along the last axis, which stays with length 1.

    Without weights, max(v − θ, 0) is the projection of v onto the simplex {u ≥ 0, Σ u = total}.
    If the m largest entries are those above θ, then θ = (Σ weightᵢ vᵢ − total) / Σ weightᵢ over
    them. Any other m gives a smaller quotient, so θ is the largest.

    Examples
    --------
    >>> simplex_threshold(np.array([3.0, 0.0, 2.0]), 2.0)
    array([1.5])
    """
    if weights is None:
        sums, masses = np.sort(v)[..., ::-1].cumsum(-1), np.arange(1, v.shape[-1] + 1)
    else:
        order = np.argsort(-v)
        v, weights = (np.take_along_axis(part, order, -1) for part in (v, weights))
        sums, masses = (weights * v).cumsum(-1), weights.cumsum(-1)
    return ((sums - total) / masses).max(axis=-1, keepdims=True)


def l1_ball_threshold(v: Array, radius: float | Array, weights: Array | None = None) -> Array:
    """The least θ ≥ 0 with Σ weightᵢ max(|vᵢ| − θ, 0) ≤ radius, along the last axis.

    Without weights, soft thresholding by θ projects v onto the ℓ1 ball of that radius. By Moreau's
    decomposition, clipping v to ±θ is then the prox of radius · ‖v‖_∞.
    """
    return np.maximum(simplex_threshold(np.abs(v), radius, weights), 0)


def squared_l1_threshold(v: Array, step: float | Array) -> Array:
    """The θ = 2 · step · Σ max(|vᵢ| − θ, 0), along the last axis, which stays with length 1.

    Soft thresholding by θ is the prox of step · ‖v‖₁², the exclusive lasso's penalty. As in
    `simplex_threshold`, θ is the largest of the quotients for each number of entries above it.
    """
    sums, counts = np.sort(np.abs(v))[..., ::-1].cumsum(-1), np.arange(1, v.shape[-1] + 1)
    return (sums / (counts + 0.5 / step)).max(axis=-1, keepdims=True)


def sorted_prox(V: Array, coefficients: Array) -> Array:
    """For each row v, the prox of Σ cⱼ v₍ⱼ₎, with v and c both sorted from the largest down.

    The result keeps the order of v. In that order it is the falling sequence nearest to v − c.

    Examples
    --------
    >>> sorted_prox(np.array([[3.0, 0.0, 2.0]]), np.array([2.0, 0.0, 0.0]))
    array([[1.5, 0. , 1.5]])
    """
    from scipy.optimize import isotonic_regression

    rows = np.arange(len(V))[:, None]
    order = (np.argsort(-V) + V.shape[1] * rows).ravel()
    moved = V.take(order).reshape(V.shape) - coefficients
    # One regression serves all rows, once each is scaled into a range of its own below the last.
    centred = moved - moved[:, :1]
    ranges = np.maximum(np.abs(centred).max(axis=1, keepdims=True), 1e-300)
    ends = isotonic_regression((3 * rows - centred / ranges).ravel()).blocks
    lengths, result = np.diff(ends), np.empty(V.size)
    result[order] = (np.add.reduceat(moved.ravel(), ends[:-1]) / lengths).repeat(lengths)
    return result.reshape(V.shape)
