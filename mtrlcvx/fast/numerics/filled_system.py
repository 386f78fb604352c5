"""A sparse KKT system whose factor would fill in, solved by conjugate gradients.

The system is that of `saddle_point`, with its rows B split into F, which have δ > 0, and the rest:

    [[K, Fᵀ], [F, −diag(δ)]] (x, y) = (r, s).

Products such as LΩ, for the Laplacian L of a well-connected graph, make an F that is sparse but
whose factor is dense. So only K is factorised, and conjugate gradients solve

    (F K⁻¹ Fᵀ + diag(δ)) y = F K⁻¹ r − s,

from the last y. Then x = K⁻¹(r − Fᵀy) meets the equations in K however rough y is. A splitting
converges with such steps, since their error is a small share of their change.

References
----------
O'Donoghue, Chu, Parikh and Boyd (2016), Conic optimization via operator splitting and homogeneous
self-dual embedding, section 4.1.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from ...data import Array, Mask, Matrix
from .bordered import MAX_BORDER, envelope_work
from .saddle_point import SaddlePointSystem

MAX_WORK = 1e4
"""A factorisation is avoided if its estimate, which errs upwards, is so many operations for each
entry of the matrix. A fit's conjugate gradients pass over the entries some thousand times."""
REDUCTION, MAX_STEPS = 0.03, 200
"""The factor by which each refinement reduces the residual, and the limit on a solve's steps."""


def rows_to_iterate(rows: Matrix, is_long: Mask) -> Mask | None:
    """The rows that should form F, or None if the whole system is better factorised.

    The long rows would border the normal equations of the others. If even those fill in, F takes
    every row of several entries. Each variable must be in a row outside F, or K is nearly singular.
    """
    is_coupling = np.diff(rows.indptr) > 1

    def may_leave(chosen: Mask) -> bool:
        return bool(np.bincount(rows[~chosen].indices, minlength=rows.shape[1]).all())

    if (is_coupling & ~is_long).sum() > MAX_BORDER and may_leave(is_coupling):
        short = rows[is_coupling & ~is_long].astype(bool)
        if _fills_in(short.T @ short):
            return is_coupling
    if is_long.sum() > MAX_BORDER and may_leave(is_long):
        long = rows[is_long].astype(bool)
        if _fills_in(sparse.block_array([[None, long.T], [long, None]])):
            return is_long
    return None


def _fills_in(pattern: Matrix) -> bool:
    return envelope_work(pattern) > MAX_WORK * pattern.nnz


class FilledSystem:
    """Like a `SaddlePointSystem` of A and of the rows F followed by the equations E."""

    def __init__(self, A: Matrix, F: Matrix, E: Matrix) -> None:
        self._inner, self._squares = SaddlePointSystem(A, E), (A.power(2), F.power(2))
        self._F = sparse.hstack([F, sparse.csr_array((F.shape[0], E.shape[0]))], format="csr")
        self._transposed, self._y = sparse.csr_array(self._F.T), np.zeros(F.shape[0])

    def factorise(self, rho: Array, delta: Array, typical: Array) -> None:
        """Factorise K, and take the diagonal of the system in y as its preconditioner."""
        self._delta, of_equations = np.split(delta, [len(self._y)])
        self._inner.factorise(rho, of_equations, typical)
        diagonal = self._delta + self._squares[1] @ (1 / (rho @ self._squares[0]))
        self._preconditioner = sparse.diags_array(1 / diagonal)
        self._is_new = True

    def solve(self, right: Array, refinements: int) -> Array:
        """Improve the last solution. Both vectors hold x, then y, then the rest."""
        inner, F, transposed, size = self._inner, self._F, self._transposed, len(self._y)
        at = slice(inner.width, inner.width + size)
        r, s = np.delete(right, at), right[at]
        # After a new ρ the last y is far off, and a share of that error would still be large.
        reduction, self._is_new = REDUCTION ** (refinements + 2 * self._is_new), False

        def product(y: Array) -> Array:
            return F @ inner.shifted_solution(transposed @ y) + self._delta * y

        residual = F @ inner.solve(r - transposed @ self._y, 2) - self._delta * self._y - s
        schur = LinearOperator((size, size), product, dtype=float)
        self._y += cg(schur, residual, rtol=reduction, maxiter=MAX_STEPS, M=self._preconditioner)[0]
        solution = inner.solve(r - transposed @ self._y, refinements)
        return np.concatenate([solution[: inner.width], self._y, solution[inner.width :]])
