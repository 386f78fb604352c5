"""Find nearly dependent linear equations, and separate them.

Each of x = 0 and x + 1e-10 y = 0 holds to any solver's tolerance at x = 0, whatever y is, and yet
together they say y = 0. With the singular value decomposition UΣVᵀ of the rows, the invertible
T = Σ⁻¹Uᵀ gives equations with the same solutions and orthonormal rows, which a tolerance does hold.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import spsolve

from ..data import Array, Indices, Mask, Matrix

DEPENDENT = 1e-12
"""A singular value below this share of the largest is rounding: that equation repeats others."""
MAX_GROUP, MAX_ENTRIES = 500, 2_000_000
"""A group of more rows, or a larger dense matrix, would cost more than the solve."""


def separations(matrix: Matrix, least: float) -> Iterator[tuple[Indices, Array]]:
    """The groups of rows that have a singular value below the share `least`, and each one's T."""
    if matrix.shape[0] < 2 or not matrix.nnz:
        return
    lengths = np.sqrt(matrix.power(2).sum(axis=1)).clip(1e-300)
    matrix = sparse.csr_array(sparse.diags_array(1 / lengths) @ matrix)
    matrix.eliminate_zeros()
    rows = np.flatnonzero(_may_be_dependent(matrix))
    for group, block in coupled_groups(matrix[rows], _suspects(matrix[rows])):
        values, T = whitening(block, DEPENDENT)
        if values.min() < least:
            # A row of pure rounding would pass for an equation, so it repeats the first instead.
            T[np.linalg.norm(T @ block, axis=1) < 0.5] += T[0]
            yield rows[group], T / lengths[rows[group]]


def coupled_groups(matrix: Matrix, chosen: Mask | None = None) -> Iterator[tuple[Indices, Array]]:
    """Each set of rows that shared columns connect, with its nonzero columns as a dense matrix.

    With `chosen`, only the sets that hold one of those rows.
    """
    labels = _labels(matrix)
    for label in np.unique(labels[_in_small_group(labels) & (True if chosen is None else chosen)]):
        block = matrix[group := np.flatnonzero(labels == label)]
        columns = np.unique(block.indices)
        if len(columns) * len(group) <= MAX_ENTRIES:
            yield group, block[:, columns].toarray()


def whitening(rows: Array, rounding: float) -> tuple[Array, Array]:
    """The singular values as shares of the largest, and the T for which ``T @ rows`` is orthogonal.

    A share below `rounding` counts as 1, so that its direction is not scaled up.
    """
    _, found, vectors = np.linalg.svd(np.linalg.qr(rows.T, mode="r"))
    shares = np.ones(len(rows))
    shares[: len(found)] = np.where(found > rounding * found[0], found / found[0], 1.0)
    return shares, vectors / (found[0] * shares[:, None])


def _may_be_dependent(matrix: Matrix) -> Mask:
    """The rows of unit length that have no sizeable entry in a column of their own."""
    is_alone = np.bincount(matrix.indices, minlength=matrix.shape[1]) == 1
    return (matrix.power(2) @ is_alone < 1e-4) & (np.diff(matrix.indptr) > 0)


def _suspects(matrix: Matrix) -> Mask:
    """Rows that take part in a small singular value, by one step of inverse iteration.

    Groups with only signs for coefficients are left out. They are often dependent, but exactly so.
    """
    suspects, labels = np.zeros(matrix.shape[0], bool), _labels(matrix)
    if not matrix.nnz:
        return suspects
    sizes, starts = np.abs(matrix.data), matrix.indptr[:-1]
    is_weighted = np.maximum.reduceat(sizes, starts) > np.minimum.reduceat(sizes, starts)
    if (chosen := np.isin(labels, labels[is_weighted]) & _in_small_group(labels)).any():
        gram = matrix[chosen] @ matrix[chosen].T + DEPENDENT * sparse.eye_array(chosen.sum())
        probe = np.random.default_rng(0).normal(size=chosen.sum())
        suspects[chosen] = np.abs(spsolve(sparse.csc_array(gram), probe)) > 1e5
    return suspects


def _labels(matrix: Matrix) -> Indices:
    """For each row, the number of its group."""
    graph = sparse.block_array([[None, matrix], [matrix.T, None]])
    return connected_components(graph != 0, directed=False)[1][: matrix.shape[0]]


def _in_small_group(labels: Indices) -> Mask:
    counts = np.bincount(labels)[labels]
    return (counts > 1) & (counts <= MAX_GROUP)
