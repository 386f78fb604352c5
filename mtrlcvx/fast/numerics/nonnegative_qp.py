"""Small, dense quadratic programs whose only constraints are signs, by block principal pivoting.

    minimise yᵀQy/2 − qᵀy subject to yᵢ ≥ 0 for each i that is not free.

Each step solves Qy = q on a guess at the non-zero entries. All entries that came out negative then
leave the guess, and all whose gradient is negative join it.

References
----------
Júdice and Pires (1994), A block principal pivoting algorithm for large-scale strictly monotone
linear complementarity problems.
"""

import numpy as np
from scipy.linalg import lapack

from ...data import Array, Mask

MAX_PIVOTS = 30
"""Pivoting by blocks can cycle. The callers iterate anyway, so a rough answer then serves."""


def solve_nonnegative_qp(Q: Array, q: Array, free: Mask) -> Array:
    """The minimiser for a positive definite Q. It gives 0 if a Cholesky factorisation fails."""
    support = free | (q > 0)
    for _ in range(MAX_PIVOTS):
        y = np.zeros(len(q))
        if support.any():
            _, y[support], failed = lapack.dposv(Q[np.ix_(support, support)], q[support])
            if failed:
                return np.zeros(len(q))
        descends = Q @ y < q - 1e-10 * np.abs(q).max()
        next_support = free | np.where(support, y > 0, descends)
        if (next_support == support).all():
            break
        support = next_support
    return np.where(free, y, np.maximum(y, 0))
