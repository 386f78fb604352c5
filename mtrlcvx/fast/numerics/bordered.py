"""Factorise a sparse quasi-definite matrix whose few dense rows and columns form a border.

A sparse LDLᵀ works entry by entry, which on dense rows is many times slower than LAPACK. With those
rows last, the matrix is [[R, C], [Cᵀ, D]]. Only the rest R is factorised sparsely, and the Schur
complement S = D − CᵀR⁻¹C densely. The solution for a right side (r, s) is then

    z = S⁻¹(s − (R⁻¹C)ᵀr),    y = R⁻¹r − (R⁻¹C)z.

Many short equations can fill the factor just as well. The variables then form the border.

References
----------
Boyd and Vandenberghe (2004), Convex Optimization, section C.4.
George and Liu (1981), Computer Solution of Large Sparse Positive Definite Systems, chapter 4.
"""

from typing import Any, Protocol

import numpy as np
import qdldl
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse.csgraph import reverse_cuthill_mckee

from ...data import Array, Mask, Matrix

SMALLEST = 2000
"""Below this order, the further calls cost more than a border saves."""
LONG_ROW, MAX_BORDER, DENSE_SHARE = 48, 4000, 0.2
"""If R is diagonal without the rows that are longer than `LONG_ROW`, so many may form the border,
provided that this share of S is filled."""
FULL_SHARE, MAX_FULL = 1 / 32, 64
"""Otherwise R⁻¹C is dense, and only a few rows that fill this share are worth a column of it."""
FILLED = 1.0
"""LAPACK is the quicker on all n variables if the `envelope_work` is this many times n³."""


class Factors(Protocol):
    """The factors of a symmetric matrix, which is given by its upper triangle in CSC form."""

    def update(self, matrix: Any, upper: bool) -> None:
        """Factorise another matrix of the same pattern."""

    def solve(self, right: Array) -> Array: ...


def factorised(upper: Any) -> Factors:
    """The factors, with a border if the pattern has one. The whole diagonal must be stored."""
    size, counts = upper.shape[0], np.diff(upper.indptr)
    lengths = counts + np.bincount(upper.indices, minlength=size) - 1
    if size >= SMALLEST:
        if 0 < (is_long := lengths > LONG_ROW).sum() <= min(MAX_BORDER, size / 2):
            in_rest = np.repeat(~is_long, counts) & ~is_long[upper.indices]
            is_diagonal = in_rest.sum() == size - is_long.sum()
            if is_diagonal and (found := Bordered(upper, is_long)).fill >= DENSE_SHARE:
                found.update(upper, upper=True)
                return found
        if 0 < (is_full := lengths > FULL_SHARE * size).sum() <= MAX_FULL:
            (found := Bordered(upper, is_full)).update(upper, upper=True)
            return found
        n = int((is_variable := upper.diagonal() > 0).sum())
        if n <= min(MAX_BORDER, 2 * (size - n)) and envelope_work(upper + upper.T) > FILLED * n**3:
            (found := Bordered(upper, is_variable)).update(upper, upper=True)
            return found
    factors: Factors = qdldl.Solver(upper, upper=True)
    return factors


def envelope_work(pattern: Matrix) -> float:
    """A generous estimate of the operations of LDLᵀ on a symmetric pattern.

    It takes the envelope of the reverse Cuthill–McKee ordering for the factor.
    """
    # A good ordering puts the few very long rows last, where they cost little.
    lengths = np.diff((pattern := sparse.csr_array(pattern)).indptr)
    kept = np.flatnonzero(lengths <= 10 * np.sqrt(len(lengths)))
    pattern = pattern[kept][:, kept] + sparse.eye_array(len(kept))
    order = reverse_cuthill_mckee(pattern, symmetric_mode=True)
    first = np.minimum.reduceat(np.argsort(order)[pattern.indices], pattern.indptr[:-1])
    heights = np.cumsum(np.bincount(first, minlength=len(kept)) - 1.0)
    return float(heights @ heights)


class Bordered:
    """`Factors` with these rows in the border. They are computed by `update`."""

    def __init__(self, upper: Any, in_border: Mask) -> None:
        self.rest, self.border = np.flatnonzero(~in_border), np.flatnonzero(in_border)
        # Each block holds the positions of its entries in the matrix's data, counted from 1.
        places = sparse.csc_array((np.arange(1, upper.nnz + 1), upper.indices, upper.indptr))
        left, right = places[:, self.rest], places[:, self.border]
        self._R, self._D = left[self.rest], right[self.border]
        self._C = sparse.csc_array(right[self.rest] + left[self.border].T)
        self._is_dense = self._C.nnz > DENSE_SHARE * np.prod(self._C.shape)
        self._sparse: Factors | None = None

    @property
    def fill(self) -> float:
        """The share of S that is not 0, if R is diagonal. It counts as 1 if C is dense."""
        if self._is_dense:
            return 1.0
        pattern = self._C.astype(bool)
        return float((pattern.T @ pattern).nnz / len(self.border) ** 2)

    def update(self, matrix: Any, upper: bool) -> None:
        R, C, D = (
            sparse.csc_array((matrix.data[at.data - 1], at.indices, at.indptr), shape=at.shape)
            for at in (self._R, self._C, self._D)
        )
        if R.nnz == len(self.rest) and self._is_dense:
            self._inverses, transposed = 1 / R.data, C.T.toarray()
            self._solved = transposed * self._inverses
            product = self._solved @ transposed.T
        elif R.nnz == len(self.rest):
            self._inverses = 1 / R.data
            self._solved = sparse.csr_array(C.T)
            self._solved.data = C.data * self._inverses[C.indices]
            product = (self._solved @ C).toarray()
        else:
            if self._sparse is None:
                self._sparse = qdldl.Solver(R, upper=True)
            else:
                self._sparse.update(R, upper=True)
            self._solved = np.array([self._sparse.solve(column) for column in C.T.toarray()])
            product = C.T @ self._solved.T
        self._transposed, D = self._solved.T, D.toarray()
        S = D + np.triu(D, 1).T - product
        self._scales = (np.abs(S.diagonal()) + 1e-300) ** -0.5  # Pivoting depends on the scales.
        self._lu = lapack.dgetrf((S * self._scales * self._scales[:, None]).T, overwrite_a=1)[:2]

    def solve(self, right: Array) -> Array:
        r, solution = right[self.rest], np.empty(len(right))
        reduced = self._scales * (right[self.border] - self._solved @ r)
        solution[self.border] = z = self._scales * lapack.dgetrs(*self._lu, reduced)[0]
        y = self._inverses * r if self._sparse is None else self._sparse.solve(r)
        solution[self.rest] = y - self._transposed @ z
        return solution
