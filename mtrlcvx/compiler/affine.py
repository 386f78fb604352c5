"""Affine maps as sparse matrices, each with a bound on the rounding in its coefficients.

A sum of products that takes n roundings is off by at most n ε times the same sum of the products'
absolute values (Higham, 2002, section 3.1). That second sum is carried along as the *magnitude*. A
coefficient within its error of 0 is dropped, and the dual bound pays for the error that remains
(Jansson, Chaykin and Keil, 2007). Here ε is the machine epsilon.

References
----------
Higham (2002), Accuracy and stability of numerical algorithms.
Jansson, Chaykin and Keil (2007), Rigorous error bounds for the optimal value in semidefinite
programming.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..data import Array, Indices, Matrix

EPSILON = float(np.finfo(float).eps)
DATA_ROUNDINGS = 16
"""The roundings that the user's constants are taken to have had, as the entries of QQᵀ have. More
would find more identities, and cost the bound more."""


class Affine(NamedTuple):
    """x ↦ matrix @ x + constant.

    Attributes
    ----------
    magnitude : sparse matrix or None
        What `matrix` would be if no summand had cancelled another. None stands for |matrix|.
    roundings : int
        The most roundings in any coefficient, whose error is at most roundings · ε · magnitude.
    constant_error : array or None
        The error of the constant, beyond the roundings of its own size.
    """

    matrix: Matrix
    constant: Array
    magnitude: Matrix | None = None
    roundings: int = DATA_ROUNDINGS
    constant_error: Array | None = None

    def __call__(self, x: Array) -> Array:
        return self.matrix @ x + self.constant

    def error(self, radius: Array | float) -> Array:
        """For each row, the most by which it differs from the row as written, over |x| ≤ radius."""
        radii = np.broadcast_to(radius, self.matrix.shape[1])
        return self.roundings * EPSILON * (self._magnitude() @ radii) + self._constant_error()

    def take(self, rows: Indices) -> "Affine":
        """Only these rows."""
        magnitude = None if self.magnitude is None else self.magnitude[rows]
        error = None if self.constant_error is None else self.constant_error[rows]
        return Affine(self.matrix[rows], self.constant[rows], magnitude, self.roundings, error)

    def scaled(self, factor: float) -> "Affine":
        if factor == 1:
            return self
        magnitude = None if self.magnitude is None else self.magnitude * abs(factor)
        error = None if self.constant_error is None else self.constant_error * abs(factor)
        parts = self.matrix * factor, self.constant * factor
        return Affine(*parts, magnitude, self.roundings + 1, error)

    def shifted(self, constant: Array) -> "Affine":
        """The map plus a constant."""
        error = self._error_of_sum(Affine(self.matrix, constant))
        return self._replace(constant=self.constant + constant, constant_error=error)

    def plus(self, other: "Affine") -> "Affine":
        matrix, magnitude = self.matrix + other.matrix, None
        overlap = matrix.nnz < self.matrix.nnz + other.matrix.nnz
        if overlap or self.magnitude is not None or other.magnitude is not None:
            magnitude = self._magnitude() + other._magnitude()
        roundings = max(self.roundings, other.roundings) + overlap
        error = self._error_of_sum(other)
        return Affine(matrix, self.constant + other.constant, magnitude, roundings, error)

    def then(self, linear: Matrix) -> "Affine":
        """x ↦ linear @ self(x)."""
        linear = linear.tocsr()
        matrix, magnitude, error, terms = linear @ self.matrix, None, None, 1
        # A coefficient is a sum of several terms only if the products outnumber the coefficients.
        longest = int(np.diff(linear.indptr).max(initial=0))
        if longest > 1 and matrix.nnz < np.diff(self.matrix.indptr)[linear.indices].sum():
            terms = min(longest, int(np.bincount(self.matrix.indices).max()))
        may_cancel = terms > 1 and min(linear.data.min(), self.matrix.data.min()) < 0
        if may_cancel or self.magnitude is not None:
            magnitude = _absolute(linear) @ self._magnitude()
        if self.constant_error is not None or (longest > 1 and self.constant.any()):
            error = _absolute(linear) @ self._constant_error(further=longest)
        return Affine(matrix, linear @ self.constant, magnitude, self.roundings + terms, error)

    def in_columns(self, columns: Indices, width: int) -> "Affine":
        """The same map of a longer vector, which holds x in these columns."""

        def moved(matrix: Matrix) -> Matrix:
            # SciPy sorts a matrix's entries in place, so no two may share their arrays.
            parts = matrix.data.copy(), columns[matrix.indices], matrix.indptr.copy()
            return sparse.csr_array(parts, shape=(matrix.shape[0], width))

        magnitude = None if self.magnitude is None else moved(self.magnitude)
        return self._replace(matrix=moved(self.matrix), magnitude=magnitude)

    def in_units(self, units: Array) -> "Affine":
        """x ↦ self(units · x), for positive units."""

        def scaled(matrix: Matrix) -> Matrix:
            matrix = matrix.copy()
            matrix.data *= units[matrix.indices]
            return matrix

        magnitude = None if self.magnitude is None else scaled(self.magnitude)
        return self._replace(matrix=scaled(self.matrix), magnitude=magnitude)

    def in_basis(self, basis: Matrix) -> "Affine":
        """z ↦ self(basis @ z)."""
        roundings = self.roundings + int(np.bincount(basis.indices).max())
        magnitude = self._magnitude() @ abs(basis)
        return self._replace(matrix=self.matrix @ basis, magnitude=magnitude, roundings=roundings)

    def without_rounding(self) -> "Affine":
        """The map with an exact 0 for what cannot be told from 0, for an x with entries near 1.

        That is a coefficient within its own error, and every coefficient of a row whose sum is
        within the row's error. The second finds W(QQᵀ) − W, in which the user's QQᵀ has rounding
        off its diagonal.
        """
        matrix, tolerance = self.matrix, self.roundings * EPSILON
        if self.magnitude is None and self.constant_error is None:
            matrix.eliminate_zeros()
            return self
        errors = self._constant_error()
        if self.magnitude is not None:
            ones, sizes = np.ones(matrix.shape[1]), _absolute(matrix)
            row_errors = tolerance * (self.magnitude @ ones)
            vanishes = sizes @ ones <= row_errors
            errors = errors + np.where(vanishes, row_errors, 0)
            # Most maps have no coefficient as small as the largest error, and need no comparison.
            if sizes.data.min(initial=np.inf) <= row_errors.max(initial=0) < np.inf:
                matrix = sparse.csr_array(matrix.multiply(sizes > tolerance * self.magnitude))
                matrix.data[np.repeat(vanishes, np.diff(matrix.indptr))] = 0
            matrix.eliminate_zeros()
        constant = np.where(np.abs(self.constant) < errors, 0, self.constant)
        # What is dropped adds to the error, and is at most as large again.
        error = self._constant_error() + np.abs(self.constant - constant)
        roundings = self.roundings * (1 if matrix is self.matrix else 2)
        return Affine(matrix, constant, self.magnitude, roundings, error)

    def _magnitude(self) -> Matrix:
        return _absolute(self.matrix) if self.magnitude is None else self.magnitude

    def _constant_error(self, further: int = 0) -> Array:
        """The whole error of the constant, after some further roundings."""
        own = (self.roundings + further) * EPSILON * np.abs(self.constant)
        return own if self.constant_error is None else own + self.constant_error

    def _error_of_sum(self, other: "Affine") -> Array | None:
        """The `constant_error` of the two maps' sum."""
        is_plain = self.constant_error is None and other.constant_error is None
        if is_plain and not (self.constant.any() and other.constant.any()):
            return None
        return self._constant_error() + other._constant_error()


def stacked(maps: list[Affine]) -> Affine:
    """One map with the rows of all."""
    if len(maps) == 1:
        return maps[0]
    magnitude = error = None
    if any(each.magnitude is not None for each in maps):
        magnitude = sparse.vstack([each._magnitude() for each in maps], format="csr")
    if any(each.constant_error is not None for each in maps):
        error = np.concatenate([each._constant_error() for each in maps])
    matrix = sparse.vstack([each.matrix for each in maps], format="csr")
    constant = np.concatenate([each.constant for each in maps])
    return Affine(matrix, constant, magnitude, max(each.roundings for each in maps), error)


def _absolute(matrix: Matrix) -> Matrix:
    """`abs` would first sort the entries, which takes longer."""
    parts = np.abs(matrix.data), matrix.indices.copy(), matrix.indptr
    return sparse.csr_array(parts, shape=matrix.shape)


def picking(columns: Indices, width: int, values: Array | float = 1.0) -> Matrix:
    """The matrix whose row i holds one value, in `columns[i]`. A column of −1 leaves it empty."""
    used = columns >= 0
    ends = np.zeros(len(columns) + 1, dtype=np.int32)
    np.cumsum(used, out=ends[1:])
    entries = (values * np.ones(len(columns)))[used]
    parts = entries, columns[used].astype(np.int32), ends
    return sparse.csr_array(parts, shape=(len(columns), width))
