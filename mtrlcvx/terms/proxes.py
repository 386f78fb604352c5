"""The elementary proximal operators, from which the terms, the compiler and the engines build.

References
----------
Parikh and Boyd (2014), Proximal algorithms, sections 6.2.5 and 6.5.
Duchi, Shalev-Shwartz, Singer and Chandra (2008), Efficient projections onto the ℓ1-ball for
learning in high dimensions.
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
