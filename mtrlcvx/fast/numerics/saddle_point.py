"""The sparse KKT system [[Aᵀ diag(ρ) A, Bᵀ], [B, −diag(δ)]], for changing ρ and δ ≥ 0.

Slightly shifted, it is quasi-definite, so that LDLᵀ needs no pivoting (Vanderbei, 1995). Iterative
refinement against the unshifted matrix then removes the shift's error.
"""

import numpy as np
from scipy import sparse

from ...data import Array, Indices, Matrix
from .bordered import Factors, factorised

REGULARISATION = 1e-7
"""The relative shift. A larger one is safer for redundant equations, and slows the refinement."""
UPDATES = 9
"""So many single steps in a row update the residual and do not compute it. That saves two products
each, and leaves the factors' rounding errors uncorrected meanwhile."""


class SaddlePointSystem:
    """The system for given A and B. Its sparsity pattern and ordering are found once.

    A must have few entries in each row, since every pair of them is stored.
    """

    def __init__(self, A: Matrix, B: Matrix) -> None:
        width, size = A.shape[1], A.shape[1] + B.shape[0]
        # Each pair of entries in a row of A adds ρ times their product to one entry.
        counts = np.diff(A.indptr)
        row = np.repeat(np.arange(len(counts)), counts**2)
        place = np.arange(len(row)) - np.repeat(np.cumsum(counts**2) - counts**2, counts**2)
        one, other = (A.indptr[row] + part for part in np.divmod(place, counts[row]))
        upper = A.indices[one] <= A.indices[other]
        row, one, other, border = row[upper], one[upper], other[upper], sparse.coo_array(B)
        i = np.concatenate([A.indices[one], border.col, np.arange(size)])
        j = np.concatenate([A.indices[other], width + border.row, np.arange(size)])
        keys, slots = _ranked(j * size + i)
        self._slots, self._row, self._products = (
            slots[: len(row)].copy(),
            row,
            A.data[one] * A.data[other],
        )
        self._fixed = np.bincount(slots[len(row) : -size], border.data, len(keys))
        self._diagonal, self._squares, self.width = slots[-size:].copy(), B.power(2), width
        ends = np.searchsorted(keys, np.arange(size + 1) * size)
        self._upper = sparse.csc_array(
            (self._fixed, (keys % size).astype(np.int32), ends.astype(np.int32)), shape=(size, size)
        )
        self._solver: Factors | None = None
        self._solution = np.zeros(size)
        self._product, self._updates_left = np.zeros(size), 0  # The matrix times the solution.
        self._is_new = True

    def factorise(self, rho: Array, delta: Array, typical: Array) -> None:
        """Factorise for ρ and δ. `typical` scales the shift of a variable that A does not touch."""
        data = self._fixed + np.bincount(
            self._slots, rho[self._row] * self._products, len(self._fixed)
        )
        diagonal = data[self._diagonal[: self.width]]
        diagonal = np.where(diagonal > 0, diagonal, typical)
        self._shifts = REGULARISATION * np.concatenate(
            [diagonal, -(self._squares @ (1 / diagonal)) - 1e-100]
        )
        data[self._diagonal] += self._shifts - np.concatenate([0 * diagonal, delta])
        self._upper.data, self._updates_left, self._is_new = data, 0, True
        # The two triangles count the shifted diagonal twice, and the true matrix has it unshifted.
        self._lower, self._excess_diagonal = self._upper.T, data[self._diagonal] + self._shifts
        if self._solver is None:
            self._solver = factorised(self._upper)
        else:
            self._solver.update(self._upper, upper=True)

    def shifted_solution(self, right: Array) -> Array:
        """Solve with the shifted matrix, which unlike `solve` is linear in the right side."""
        assert self._solver is not None
        return self._solver.solve(right)

    def solve(self, right: Array, refinements: int) -> Array:
        """Solve by steps of iterative refinement, starting from the last solution."""
        if self._is_new:  # The last solution is that of another matrix, and may be far off.
            refinements, self._is_new = max(refinements, 2), False
        for _ in range(refinements):
            last, self._updates_left = self._solution, self._updates_left - 1
            if refinements > 1 or self._updates_left < 0:
                self._product = self._upper @ last + self._lower @ last
                self._product -= self._excess_diagonal * last
                self._updates_left = UPDATES
            step = self.shifted_solution(right - self._product)
            self._solution, self._product = last + step, right - self._shifts * step
        return self._solution


def _ranked(keys: Indices) -> tuple[Indices, Indices]:
    """The distinct keys in order, and each key's place among them.

    Unlike `np.unique`, a stable sort only merges the few runs that these keys come in.
    """
    order, places = np.argsort(keys, kind="stable"), np.empty_like(keys)
    is_first = np.diff(keys := keys[order], prepend=-1) > 0
    places[order] = np.cumsum(is_first) - 1
    return keys[is_first], places
