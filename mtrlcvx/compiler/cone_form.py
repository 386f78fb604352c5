"""Write a `Program` as a quadratic program over linear, second-order and exponential cones.

    minimise  ⟨cost, x⟩ + ‖Rx + r‖²/2    subject to  Gx + g in the cones,  Ex + e = 0

Each function of the program is replaced by its epigraph, in further variables at the end of x. Its
rows are first written in the functions' arguments u, so that their multipliers z give the
functions' subgradients at u. The form only proposes a point and multipliers. No bound rests on it.

References
----------
Ben-Tal and Nemirovski (2001), Lectures on modern convex optimization, section 3.3.
Nesterov and Nemirovskii (1994), Interior-point polynomial algorithms in convex programming.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..data import Array, Matrix
from ..errors import NotCompiled
from .affine import Affine, picking
from .cones import Exponential, Orthant, SecondOrder
from .functions import Function, Interval, Zero
from .groups import Balls, GroupNorms, OfNorms, OfPositiveSide
from .maxima import SortedSum
from .norms import L1, Euclidean, LInf, Norm, OfGroups, SortedL1
from .separable import Absolute, HuberFunction, PositiveSide, Square, SquaredPositiveSide


class ConeForm(NamedTuple):
    """The problem above, but for its equations, which are those of the program.

    Attributes
    ----------
    rows : Affine
        Gx + g, and below it Rx + r.
    shapes : list of pairs
        The length and the number of each run of cones in G. A run holds the first entry of all its
        cones, then the second, and so on. A linear inequality is a cone of length 1.
    in_arguments : sparse matrix
        The derivative of the rows in u.
    has_exponential : bool
        The last run is of exponential cones.
    """

    cost: Array
    rows: Affine
    shapes: list[tuple[int, int]]
    in_arguments: Matrix
    has_exponential: bool


def cone_form(
    functions: Sequence[Function], spans: Sequence[slice], u: Affine, sizes: Array, cost: Array
) -> ConeForm:
    """The form of ⟨cost, x⟩ + Σ functionᵢ(u(x)[spanᵢ]), where u's entries have about these sizes.

    Raises
    ------
    NotCompiled
        If a function needs another cone.
    """
    epigraphs = _Epigraphs(sizes)
    for function, span in zip(functions, spans, strict=True):
        epigraphs.add(function, epigraphs.picked(np.arange(span.start, span.stop)))
    return epigraphs.finished(u, cost)


class _Epigraphs:
    """Collects rows over the columns (u, 1, t), where t holds the new variables.

    `sizes` has the size of each column's value. The t are measured in theirs, and each cone is
    divided by its own, so that all entries of the form are near 1.
    """

    def __init__(self, sizes: Array) -> None:
        self.one, self.end = len(sizes), len(sizes) + 1
        self.sizes = np.concatenate([sizes, np.ones(3 * len(sizes) + 1)])  # Room for every t.
        self.cost = np.zeros(len(self.sizes))
        self.cones: dict[int, list[Matrix]] = {}
        self.exponential: list[Matrix] = []
        self.squares: list[Matrix] = []

    def picked(self, columns: Array, values: Array | float = 1.0) -> Matrix:
        return picking(columns, len(self.sizes), values)

    def add(self, function: Function, u: Matrix) -> None:
        """Add function(u) to the objective."""
        match function:
            case Zero():
                pass
            case Orthant():
                self._require(u)
            case SecondOrder():
                self._require(u, function.length)
            case Exponential():
                self.exponential.append(u)
            case Interval():
                self._limit_absolute(u, self._constant(function.weights))
            case Balls():
                self._limit(function.norm, u, self._constant(function.weights))
            case GroupNorms():
                self._pay(function.weights, self._norms(function.norm, u, len(function.weights)))
            case OfNorms():
                norms = self._norms(function.norm, u, len(function.shifts))
                self.add(function.outer, norms + self._constant(function.shifts))
            case Absolute():
                self._pay(function.weights, self._absolute(u))
            case PositiveSide():
                self._pay(function.weights, self._positive(u))
            case Square():
                self.squares.append(_times(np.sqrt(2 * function.weights), u))
            case SquaredPositiveSide():
                self._require((above := self._new(u)) - u)
                self.add(Square(function.weights), above)
            case OfPositiveSide():
                self._require((above := self._new(u)) - u)
                self.add(function.inner, above)
            case HuberFunction():
                self.add(Square(function.weights), u - (outlier := self._new(u)))
                self.add(Absolute(2 * function.threshold * function.weights), outlier)
            case SortedSum():
                self._pay(function.weights, self._largest(u, function.coefficients))
            case _:
                raise NotCompiled(f"{type(function).__name__} needs another cone")

    def finished(self, u: Affine, cost: Array) -> ConeForm:
        runs, shapes = [self.picked(np.arange(0))], []
        for length, parts in [
            *self.cones.items(),
            *[(3, self.exponential)] * bool(self.exponential),
        ]:
            rows = sparse.vstack(parts, format="csr")
            rows = _times(1 / self._sizes_of(rows, length).repeat(length), rows)
            shapes.append((length, count := rows.shape[0] // length))
            runs.append(rows[np.arange(length * count).reshape(count, -1).T.ravel()])
        rows = sparse.vstack([*runs, *self.squares], format="csr")
        in_u, in_t = rows[:, : self.one], rows[:, self.one + 1 : self.end]
        constant = rows[:, : self.one + 1] @ np.append(u.constant, 1)
        matrix = sparse.hstack([in_u @ u.matrix, in_t], format="csr")
        cost = np.concatenate([cost, self.cost[self.one + 1 : self.end]])
        return ConeForm(cost, Affine(matrix, constant), shapes, in_u, bool(self.exponential))

    def _sizes_of(self, rows: Matrix, length: int = 1) -> Array:
        """The root mean square size of each group of rows, without their constants."""
        squares = self.sizes**2
        squares[self.one] = 0
        sizes = np.sqrt((rows.power(2) @ squares).reshape(-1, length).mean(axis=1))
        return np.where(sizes > 0, sizes, 1.0)

    def _new(self, like: Matrix, length: int = 1) -> Matrix:
        """A new variable for each group of rows, of the group's size."""
        start, self.end = self.end, self.end + like.shape[0] // length
        return self.picked(np.arange(start, self.end), self._sizes_of(like, length))

    def _constant(self, values: Array) -> Matrix:
        return self.picked(np.full(len(values), self.one), values)

    def _require(self, rows: Matrix, length: int = 1) -> None:
        self.cones.setdefault(length, []).append(rows)

    def _pay(self, weights: Array, rows: Matrix) -> None:
        """Add a weighted sum of rows that hold only new variables."""
        self.cost += np.broadcast_to(weights, rows.shape[0]) @ rows

    def _limit_absolute(self, u: Matrix, limits: Matrix) -> None:
        self._require(limits - u)
        self._require(limits + u)

    def _absolute(self, u: Matrix) -> Matrix:
        self._limit_absolute(u, above := self._new(u))
        return above

    def _positive(self, u: Matrix) -> Matrix:
        self._require(above := self._new(u))
        self._require(above - u)
        return above

    def _largest(self, u: Matrix, coefficients: Array) -> Matrix:
        """For each group, a bound on c times the sum of its k largest: c(kt + Σ max(u − t, 0))."""
        length, count = len(coefficients), coefficients.sum() / (coefficients[0] or 1.0)
        expected = coefficients[0] * np.clip(count - np.arange(length), 0, 1)
        if not coefficients[0] > 0 or not np.allclose(coefficients, expected, 1e-12, 0):
            raise NotCompiled("a sorted sum has unequal weights")
        level = self._new(u, length)
        if count == 1:
            self._require(_repeated(level, length) - u)
            return coefficients[0] * level
        excess = self._positive(u - _repeated(level, length))
        return coefficients[0] * (count * level + _sums(excess, length))

    def _norms(self, norm: Norm, u: Matrix, count: int) -> Matrix:
        """Rows that bound the norms of so many groups."""
        length = u.shape[0] // count
        if norm == L1():
            return _sums(self._absolute(u), length)
        if isinstance(norm, SortedL1):
            return self._largest(self._absolute(u), np.array(norm.coefficients))
        self._limit(norm, u, above := self._new(u, length))
        return above

    def _limit(self, norm: Norm, u: Matrix, limits: Matrix) -> None:
        count, length = limits.shape[0], u.shape[0] // limits.shape[0]
        if norm == LInf() or length == 1:
            self._limit_absolute(u, _repeated(limits, length))
        elif norm == Euclidean():
            tails = count + np.arange(count * length).reshape(count, -1)
            order = np.column_stack([np.arange(count), tails]).ravel()
            self._require(sparse.vstack([limits, u], format="csr")[order], length + 1)
        elif isinstance(norm, OfGroups):
            self._limit(norm.outer, self._norms(Euclidean(), u, u.shape[0] // norm.length), limits)
        elif isinstance(norm, L1 | SortedL1):
            self._require(limits - self._norms(norm, u, count))
        else:
            raise NotCompiled(f"{type(norm).__name__} needs another cone")


def _times(factors: Array, rows: Matrix) -> Matrix:
    rows = rows.copy()
    rows.data *= np.broadcast_to(factors, rows.shape[0]).repeat(np.diff(rows.indptr))
    return rows


def _repeated(rows: Matrix, length: int) -> Matrix:
    return rows[np.arange(rows.shape[0]).repeat(length)]


def _sums(rows: Matrix, length: int) -> Matrix:
    """The sum of each group of rows."""
    parts = rows.data, rows.indices, rows.indptr[::length]
    return sparse.csr_array(parts, shape=(rows.shape[0] // length, rows.shape[1]), copy=True)
