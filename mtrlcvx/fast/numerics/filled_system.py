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
George and Liu (1981), Computer Solution of Large Sparse Positive Definite Systems, chapter 4.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee
from scipy.sparse.linalg import LinearOperator, cg

from ...data import Array, Matrix
from .bordered import MAX_BORDER
from .saddle_point import SaddlePointSystem

MAX_FLOPS = 1e11
"""The estimate of a factorisation's work past which it is avoided. The estimate errs upwards."""
REDUCTION, MAX_STEPS = 0.03, 200
"""The factor by which each refinement reduces the residual, and the limit on a solve's steps."""


def would_fill(A: Matrix, F: Matrix) -> bool:
    """Whether `FilledSystem` is the better, by the envelope of a reverse Cuthill–McKee ordering.

    It also needs every variable to be in A, without which K is nearly singular.
    """
    if F.shape[0] <= MAX_BORDER or not np.bincount(A.indices, minlength=A.shape[1]).all():
        return False
    # A good ordering puts the few very long rows and columns last, where they cost little.
    pattern = sparse.block_array([[None, F.T], [F, None]], format="csr")
    lengths = np.diff(pattern.indptr)
    kept = np.flatnonzero(lengths <= 10 * np.sqrt(len(lengths)))
    pattern = pattern[kept][:, kept] + sparse.eye_array(len(kept))
    order = reverse_cuthill_mckee(pattern, symmetric_mode=True)
    first = np.minimum.reduceat(np.argsort(order)[pattern.indices], pattern.indptr[:-1])
    heights = np.cumsum(np.bincount(first, minlength=len(kept)) - 1.0)
    return bool(heights @ heights > MAX_FLOPS)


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
