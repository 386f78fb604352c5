"""Read an affine CVXPY expression as a sparse map. Entries are numbered column after column.

Each linear operator in the tree has a Jacobian, and the chain rule multiplies them. A loop in a
user's function makes hundreds of like expressions, so those are read together, with one sparse
product for each level of their trees. A weighted sum of a few single entries is read without any.
"""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from ..data import Array, Indices, Matrix
from ..errors import NotCompiled
from ..terms import cvxpy_adapter as adapter
from ..terms.cvxpy_adapter import dense, kind
from ..terms.cvxpy_types import Expression
from .affine import Affine, stacked

MAX_ENTRIES = 40_000_000
"""The most coefficients of one matrix product. They take 0.5 GB."""


class Picks(NamedTuple):
    """The matrix whose row i holds one factor, in `columns[i]`. A column of −1 leaves it empty."""

    columns: Indices
    factors: Array | float = 1.0


Jacobian: TypeAlias = Matrix | Array | Picks | float
"""A number stands for a multiple of the identity. In a loop, arrays are much quicker to make than
sparse matrices."""


class Part(NamedTuple):
    """A Jacobian times the entries of some expressions, one after the other."""

    arguments: list[Expression]
    jacobian: Jacobian = 1.0

    @property
    def size(self) -> int:
        """The number of rows."""
        if isinstance(self.jacobian, float):
            return sum(each.size for each in self.arguments)
        return (self.jacobian.columns if isinstance(self.jacobian, Picks) else self.jacobian).shape[
            0
        ]

    def matrix(self) -> Matrix:
        """The Jacobian as a sparse matrix."""
        width = sum(each.size for each in self.arguments)
        data, columns, counts = _sparse_rows(self.jacobian, np.arange(width))
        ends = np.concatenate([[0], counts.cumsum()])
        return sparse.csr_array((data, columns, ends), shape=(self.size, width))

    def pulled_back(self, weights: Array) -> list[Array]:
        """For each argument, the weights on its entries that give weightsᵀ (this part)."""
        jacobian, ends = self.jacobian, np.cumsum([each.size for each in self.arguments])
        pulled: Array
        if isinstance(jacobian, Picks):
            pulled = np.bincount(jacobian.columns + 1, weights * jacobian.factors, ends[-1] + 1)[1:]
        else:
            pulled = weights * jacobian if isinstance(jacobian, float) else weights @ jacobian
        return np.split(pulled, ends[:-1]) if len(ends) > 1 else [pulled]


class Reader(NamedTuple):
    """Reads affine expressions as maps of a vector x of length `width`.

    `variables` has, by each CVXPY variable's id, the matrix that gives its entries from x.
    """

    variables: dict[int, Matrix]
    width: int

    def read(self, expressions: Sequence[Expression]) -> Affine:
        """The map with the rows of all the expressions, one after the other."""
        alike: dict[object, list[int]] = {}
        for at, each in enumerate(expressions):
            if each.is_constant():
                key: object = "constant"
            else:
                key = (kind(each), *(x.is_constant() for x in each.args)) if each.args else each.id
            alike.setdefault(key, []).append(at)
        maps = [self._read_alike([expressions[at] for at in ats]) for ats in alike.values()]
        order = [at for ats in alike.values() for at in ats]
        if order == sorted(order):
            return stacked(maps)
        owners = np.repeat(order, [expressions[at].size for at in order])
        return stacked(maps).take(np.argsort(owners, kind="stable"))

    def read_parts(self, parts: Sequence[Part]) -> Affine:
        """The map with the rows of all the parts. An argument that they share is read once."""
        distinct = {id(each): each for part in parts for each in part.arguments}
        inner, first = self.read(list(distinct.values())), parts[0].jacobian
        is_shared = len(distinct) < sum(len(part.arguments) for part in parts)
        factors = {jacobian if isinstance(jacobian, float) else None for _, jacobian in parts}
        if not is_shared and len(factors) == 1 and isinstance(first, float):
            return inner.scaled(first)
        ends = np.cumsum([0, *(each.size for each in distinct.values())])
        places = dict(zip(distinct, np.split(np.arange(ends[-1]), ends[1:-1]), strict=True))
        rows = []
        for arguments, jacobian in parts:
            own = [places[id(each)] for each in arguments]
            rows.append(_sparse_rows(jacobian, np.concatenate(own) if own[1:] else own[0]))
        data, columns, counts = map(np.concatenate, zip(*rows, strict=True))
        starts = np.concatenate([[0], counts.cumsum()]).astype(np.int32)
        matrix = data, columns.astype(np.int32), starts
        return inner.then(sparse.csr_array(matrix, shape=(len(counts), ends[-1])))

    def _read_alike(self, expressions: list[Expression]) -> Affine:
        """Constants, copies of one variable, or one kind of operator."""
        if (first := expressions[0]).is_constant():
            values = np.concatenate([flat(each.value) for each in expressions])
            return Affine(sparse.csr_array((len(values), self.width)), values)
        if not first.args:
            return stacked(
                [Affine(self.variables[first.id], np.zeros(first.size))] * len(expressions)
            )
        parts, constants = zip(*map(linear_parts, expressions), strict=True)
        total = functools.reduce(Affine.plus, map(self.read_parts, zip(*parts, strict=True)))
        constant = np.concatenate(constants)
        return total.shifted(constant) if constant.any() else total


def _sparse_rows(jacobian: Jacobian, places: Indices) -> tuple[Array, Indices, Indices]:
    """The coefficients, the places of their columns, and how many each row has."""
    if isinstance(jacobian, float):
        return np.full(len(places), jacobian), places, np.ones(len(places), dtype=np.intp)
    if isinstance(jacobian, Picks):
        used = jacobian.columns >= 0
        factors = np.full(len(used), jacobian.factors)
        return factors[used], places[jacobian.columns[used]], used.astype(np.intp)
    if isinstance(jacobian, np.ndarray):
        used = jacobian != 0
        return jacobian[used], np.broadcast_to(places, used.shape)[used], used.sum(axis=1)
    matrix = jacobian.tocsr()
    return matrix.data, places[matrix.indices], np.diff(matrix.indptr)


def linear_parts(atom: Expression) -> tuple[list[Part], Array]:
    """A linear operator as a sum of parts, in the arguments that vary, and a constant."""
    # A complex number in a varying argument is met further down, when that is read.
    if any(argument.is_constant() and argument.is_complex() for argument in atom.args):
        raise NotCompiled("it uses complex numbers")
    if (name := kind(atom)) not in adapter.LINEAR_OPERATORS:
        raise NotCompiled(f"{type(atom).__name__} is no linear operator that is known here")
    varying = [at for at, argument in enumerate(atom.args) if not argument.is_constant()]
    values = [x.value if x.is_constant() else _zeros(x.shape) for x in atom.args]
    values = values if name == "matmul" else [dense(value) for value in values]
    if name in adapter.REARRANGEMENTS:
        parts = [Part([atom.args[at] for at in varying], _moves(atom, varying))]
    else:
        parts = [Part([atom.args[at]], _jacobian(atom, at, values)) for at in varying]
    if len(varying) == len(values) or name in adapter.PRODUCTS:
        return parts, np.zeros(atom.size)
    return parts, flat(adapter.applied(atom, values))


def weighted_entries(
    expression: Expression, matrix: Expression
) -> tuple[list[tuple[int, int, float]], list[float]] | None:
    """A scalar as weights (i, j, weight) on matrix[i, j] and constants, if it is that simple."""

    def number(node: Expression) -> float | None:
        is_number = kind(node) == "constant" and node.shape == () and node.is_real()
        return float(node.value) if is_number else None

    entries, constants, pending = [], [], [(expression, 1.0)]
    while pending:
        node, weight = pending.pop()
        name, args = kind(node), node.args
        if name == "index" and args[0] is matrix and node.shape == ():
            entries.append((*adapter.entry_picked(node), weight))
        elif name == "add":
            pending += [(arg, weight) for arg in args]
        elif name == "negate":
            pending.append((args[0], -weight))
        elif name == "multiply" and (factor := number(args[0])) is not None:
            pending.append((args[1], weight * factor))
        elif name == "multiply" and (factor := number(args[1])) is not None:
            pending.append((args[0], weight * factor))
        elif name == "divide" and (divisor := number(args[1])):
            pending.append((args[0], weight / divisor))
        elif (value := number(node)) is not None:
            constants.append(weight * value)
        else:
            return None
    return entries, constants


def flat(value: Array | Matrix | float) -> Array:
    """vec: the entries, column after column."""
    return np.ravel(dense(value), order="F")


def _moves(atom: Expression, varying: list[int]) -> Picks:
    """The Jacobian of an operator that only rearranges entries, such as a transpose or a slice.

    The operator is applied to the entries' own numbers, which shows where each goes.
    """
    marked, start = [_zeros(argument.shape) for argument in atom.args], 0
    for at in varying:
        numbers = _numbered_from_1(marked[at].shape)
        marked[at], start = numbers + start if start else numbers, start + numbers.size
    return Picks(flat(adapter.applied(atom, marked)).astype(np.intp) - 1)


def _jacobian(atom: Expression, at: int, values: list[Array]) -> Jacobian:
    """The Jacobian in the argument `at`. `values` has the constant arguments, and zeros."""
    name, shape = kind(atom), atom.args[at].shape
    size = math.prod(shape)
    if name in ("add", "negate", "multiply", "divide"):
        factors = _entrywise_factors(atom, at, values)
        if shape == atom.shape and (factors.size == 1 or factors.min() == factors.max()):
            return float(factors.flat[0])
        numbers, factors = (np.broadcast_to(a, atom.shape) for a in (_numbered(shape), factors))
        return Picks(numbers.ravel("F"), factors.ravel("F"))
    if name == "sum":
        is_total = atom.size == 1
        return np.ones((1, size)) if is_total else _summing(adapter.reduced_groups(atom), size)
    if name == "trace" and len(shape) == 2:
        return _summing(_numbered(shape).diagonal()[None], size)
    if name == "matmul" and all(argument.ndim in (1, 2) for argument in atom.args):
        return _product_jacobian(values[1 - at], shape, on_left=at == 1)
    return adapter.gradient_matrix(atom, at, values)


def _entrywise_factors(atom: Expression, at: int, values: list[Array]) -> Array:
    """What a sum, a negation, a product or a quotient multiplies its argument's entries by."""
    if kind(atom) == "multiply":
        return values[1 - at]
    if kind(atom) == "divide":
        with np.errstate(divide="ignore"):
            return 1 / values[1]
    return np.array(1.0 if kind(atom) == "add" else -1.0)


def _summing(groups: Indices, width: int) -> Matrix:
    """The matrix whose row i sums the entries in `groups[i]`."""
    ends = np.arange(0, groups.size + 1, groups.shape[1], dtype=np.int32)
    parts = np.ones(groups.size), groups.ravel().astype(np.int32), ends
    return sparse.csr_array(parts, shape=(len(groups), width))


def _product_jacobian(constant: Array | Matrix, shape: tuple[int, ...], on_left: bool) -> Jacobian:
    """vec(CX) = (I ⊗ C) vec X, and vec(XC) = (Cᵀ ⊗ I) vec X."""
    factor = constant if on_left else constant.T
    factor = factor.reshape(1, -1) if factor.ndim == 1 else factor
    copies = math.prod(shape) // factor.shape[1]
    if copies == 1 and not sparse.issparse(factor) and factor.size <= MAX_ENTRIES:
        return dense(factor)
    factor = sparse.csr_array(factor, dtype=float)
    if copies * factor.nnz > MAX_ENTRIES:
        raise NotCompiled(f"a matrix product in it has over {MAX_ENTRIES:,} coefficients")
    if copies == 1:
        return factor
    # Row (copy, i) of the product is row i of the factor, in that copy's columns.
    n_rows, n_columns = factor.shape
    positions = np.arange(n_rows * copies)
    copy, row = np.divmod(positions, n_rows) if on_left else np.divmod(positions, copies)[::-1]
    rows = factor[row]
    copy = np.repeat(copy.astype(np.int32), np.diff(rows.indptr))
    columns = rows.indices + n_columns * copy if on_left else rows.indices * copies + copy
    return sparse.csr_array((rows.data, columns, rows.indptr), shape=(len(row), n_columns * copies))


@functools.lru_cache(maxsize=8)
def _numbered_from_1(shape: tuple[int, ...]) -> Array:
    """The numbers 1, 2, … down the columns. Cached, since a loop may slice one matrix often."""
    return np.asarray(_numbered(shape) + 1.0)


@functools.lru_cache(maxsize=64)
def _zeros(shape: tuple[int, ...]) -> Array:
    return np.broadcast_to(0.0, shape)


def _numbered(shape: tuple[int, ...]) -> Indices:
    return np.arange(math.prod(shape)).reshape(shape, order="F")
