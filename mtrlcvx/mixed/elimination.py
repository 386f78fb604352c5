"""Block Gaussian elimination of a sparse positive definite matrix, and its selected inverse.

The levels of one grouping factor share no row, so their part of the mixed model equations is block
diagonal. Such parts are eliminated in turn, the largest first. A factor in which the earlier ones
are nested leaves a Schur complement that is still block diagonal. Once that fills in, as it does
for crossed factors, all that remains is factorised densely.

The entries of the inverse where the matrix has entries follow from the same factors (Takahashi,
Fagan and Chin, 1973). They are all that the likelihood's gradient needs.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from ..data import Array, Matrix
from ..data.arrays import dense

DENSE_SHARE = 0.1
"""A matrix with more than this share of nonzeros is quicker to work on as a dense one."""
BLOCK_ENTRIES = 4_000_000
"""A dense product of which few entries are wanted is formed this many entries at a time."""


def inverted(matrix: Array) -> tuple[Array, float]:
    """The inverse and the log determinant of a dense positive definite matrix."""
    factor, failed = lapack.dpotrf(matrix, lower=True)
    if failed:
        raise np.linalg.LinAlgError("The matrix is not positive definite.")
    lower = lapack.dpotri(factor, lower=True)[0]
    inverse = lower + lower.T
    np.fill_diagonal(inverse, lower.diagonal())
    return inverse, 2 * float(np.log(factor.diagonal()).sum())


def inverted_blocks(blocks: Array) -> tuple[Array, float]:
    """The inverses of a stack of positive definite matrices, and their total log determinant."""
    n_blocks, size, _ = blocks.shape
    if size > 16:
        inverses, log_determinants = zip(*map(inverted, blocks), strict=True)
        return np.array(inverses), sum(log_determinants)
    if size**2 > n_blocks / 4:
        pivots = np.einsum("kii->ki", np.linalg.cholesky(blocks))
        return np.linalg.inv(blocks), 2 * float(np.log(pivots).sum())
    # For many tiny matrices, sweeping all at once (Goodnight, 1979) beats a LAPACK call for each.
    swept, pivots = blocks.transpose(1, 2, 0).copy(), np.empty((size, n_blocks))
    for j in range(size):
        pivots[j] = swept[j, j]
        row = swept[j] / pivots[j]
        swept -= swept[:, j, None] * row
        swept[j], swept[:, j], swept[j, j] = row, row, -1 / pivots[j]
    if not pivots.min() > 0:
        raise np.linalg.LinAlgError("A block is not positive definite.")
    return np.negative(swept.transpose(2, 0, 1), order="C"), float(np.log(pivots).sum())


class Dense:
    """A matrix that is inverted whole."""

    def __init__(self, matrix: Matrix) -> None:
        self.inverse, self.log_determinant = inverted(dense(matrix))

    def solve(self, right: Array) -> Array:
        return self.inverse @ right

    def selected_inverse(self) -> Matrix:
        return self.inverse


class Eliminated:
    """[[A, B], [Bᵀ, D]] for a block-diagonal A: A⁻¹, F = A⁻¹B, and D − BᵀF factorised in turn."""

    def __init__(self, matrix: Matrix, blocks: Array, sizes: Sequence[int]) -> None:
        self.matrix, self.size = matrix, sizes[0]
        head, tail = slice(self.size), slice(self.size, None)
        self.first, self.log_determinant = _block_inverse(matrix[head, head], blocks)
        self.rest: Dense | Eliminated | None = None
        if len(sizes) > 1:
            coupling, corner = matrix[head, tail], matrix[tail, tail]
            if coupling.nnz > DENSE_SHARE * np.prod(coupling.shape):
                coupling, corner = coupling.toarray(), corner.toarray()
            self.multipliers = self.first @ coupling
            self.rest = factorised(corner - coupling.T @ self.multipliers, sizes[1:])
            self.log_determinant += self.rest.log_determinant

    def solve(self, right: Array) -> Array:
        head = self.first @ right[: self.size]
        if self.rest is None:
            return head
        tail = self.rest.solve(right[self.size :] - self.multipliers.T @ right[: self.size])
        return np.concatenate([head - self.multipliers @ tail, tail])

    def selected_inverse(self) -> Matrix:
        """A matrix that agrees with the inverse wherever the matrix itself has an entry."""
        if self.rest is None:
            return self.first
        F, corner = self.multipliers, self.rest.selected_inverse()
        across = -(_product_on(F, F, corner) if sparse.issparse(F) else F @ corner)
        head = self.first - _product_on(self.first, across, F.T)
        corner = _pattern(self.matrix[self.size :, self.size :]).multiply(corner)
        across = sparse.csr_array(across)
        return sparse.block_array([[head, across], [across.T, corner]], format="csr")


def factorised(matrix: Matrix, sizes: Sequence[int]) -> Dense | Eliminated:
    """Factorise a matrix whose unknowns come in consecutive parts of these sizes."""
    from scipy.sparse.csgraph import connected_components

    if not sparse.issparse(matrix):
        return Dense(matrix)
    matrix = sparse.csr_array(matrix)
    blocks = connected_components(matrix[: sizes[0], : sizes[0]], directed=False)[1]
    if np.sum(np.bincount(blocks) ** 2.0) > DENSE_SHARE * matrix.shape[0] ** 2:
        return Dense(matrix)
    return Eliminated(matrix, blocks, sizes)


def _block_inverse(matrix: Matrix, blocks: Array) -> tuple[Matrix, float]:
    """Invert a matrix whose entries join only unknowns of one block, all of one size together."""
    sizes = np.bincount(blocks)[blocks]
    order, parts, log_determinant = np.lexsort([blocks, sizes]), [], 0.0
    for size in np.unique(sizes):
        members = order[sizes[order] == size].reshape(-1, size)
        rows, columns = members.repeat(size, axis=1).ravel(), np.tile(members, size).ravel()
        inverse, share = inverted_blocks(matrix[rows, columns].reshape(-1, size, size))
        parts.append((inverse.ravel(), rows, columns))
        log_determinant += share
    values, rows, columns = map(np.concatenate, zip(*parts, strict=True))
    return sparse.csr_array((values, (rows, columns)), shape=matrix.shape), log_determinant


def _pattern(matrix: Matrix) -> Matrix:
    matrix = sparse.csr_array(matrix)
    return sparse.csr_array((np.ones(matrix.nnz), matrix.indices, matrix.indptr), matrix.shape)


def _product_on(where: Matrix, left: Matrix, right: Matrix) -> Matrix:
    """The product left · right, only at the entries of a sparse matrix."""
    where = _pattern(where)
    if sparse.issparse(right):
        return _gathered(where, sparse.csr_array(left), sparse.csr_array(right))
    step = max(BLOCK_ENTRIES // right.shape[1], 1)
    spans = [slice(start, start + step) for start in range(0, left.shape[0], step)]
    return sparse.vstack([where[span].multiply(left[span] @ right) for span in spans], "csr")


def _gathered(where: Matrix, left: Matrix, right: Matrix) -> Matrix:
    """The product of sparse matrices at the entries of `where`. The whole may be dense."""
    right.sum_duplicates()  # Sorted rows are searched by bisection.
    rows = np.arange(where.shape[0]).repeat(np.diff(where.indptr))
    step, sums = max(BLOCK_ENTRIES // np.diff(left.indptr).max(initial=1), 1), [np.zeros(0)]
    for start in range(0, where.nnz, step):
        terms, columns = left[rows[start : start + step]], where.indices[start : start + step]
        if terms.nnz:
            terms.data *= right[terms.indices, columns.repeat(np.diff(terms.indptr))]
        sums.append(terms.sum(axis=1))
    return sparse.csr_array((np.concatenate(sums), where.indices, where.indptr), where.shape)
