"""Read an affine CVXPY expression as a sparse map. Entries are numbered column after column.

Each linear operator in the tree has a Jacobian, and the chain rule multiplies them. A weighted sum
of a few single entries, of which users write hundreds, is read without any sparse matrix.
"""

import math

import numpy as np
from scipy import sparse

from ..data import Array, Indices, Matrix
from ..errors import NotCompiled
from ..terms import cvxpy_adapter as adapter
from ..terms.cvxpy_adapter import dense, kind
from ..terms.cvxpy_types import Expression
from .affine import Affine, picking

MAX_ENTRIES = 40_000_000
"""The most coefficients of one matrix product. They take 0.5 GB."""


def affine_map(expression: Expression, variables: dict[int, Matrix], width: int) -> Affine:
    """The map of an affine expression, given the matrix of each variable by its id."""
    if expression.is_constant():
        return Affine(sparse.csr_array((expression.size, width)), flat(expression.value))
    if not expression.args:
        return Affine(variables[expression.id], np.zeros(expression.size))
    parts, constant = linear_parts(expression)
    total = None
    for argument, jacobian in parts:
        inner = affine_map(argument, variables, width)
        part = inner.scaled(jacobian) if isinstance(jacobian, float) else inner.then(jacobian)
        total = part if total is None else total.plus(part)
    assert total is not None
    return total.shifted(constant) if constant.any() else total


def linear_parts(atom: Expression) -> tuple[list[tuple[Expression, Matrix | float]], Array]:
    """A linear operator's Jacobian in each argument that varies, and its value when those are 0.

    A Jacobian is a sparse matrix, or a number that stands for a multiple of the identity.
    """
    if atom.is_complex() or any(argument.is_complex() for argument in atom.args):
        raise NotCompiled("it uses complex numbers")
    if (name := kind(atom)) not in adapter.LINEAR_OPERATORS:
        raise NotCompiled(f"{type(atom).__name__} is no linear operator that is known here")
    varying = [at for at, argument in enumerate(atom.args) if not argument.is_constant()]
    values = [
        np.zeros(argument.shape) if at in varying else argument.value
        for at, argument in enumerate(atom.args)
    ]
    values = values if name == "matmul" else [dense(value) for value in values]
    parts = [(atom.args[at], _jacobian(atom, at, values)) for at in varying]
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


def _jacobian(atom: Expression, at: int, values: list[Array]) -> Matrix | float:
    """The Jacobian in the argument `at`. `values` has the constant arguments, and zeros."""
    name, shape = kind(atom), atom.args[at].shape
    size = math.prod(shape)
    if name in ("add", "negate", "multiply", "divide"):
        factors = _entrywise_factors(atom, at, values)
        if shape == atom.shape and factors.min() == factors.max():
            return float(factors.flat[0])
        numbers, factors = (np.broadcast_to(a, atom.shape) for a in (_numbered(shape), factors))
        return picking(numbers.ravel("F"), size, factors.ravel("F"))
    if name in adapter.REARRANGEMENTS:
        # Applied to the entries' numbers, the atom shows where it moves them.
        marked: list[Array] = [np.zeros(value.shape) for value in values]
        marked[at] = _numbered(shape) + 1.0
        return picking(flat(adapter.applied(atom, marked)).astype(np.intp) - 1, size)
    if name == "sum":
        return _summing(adapter.reduced_groups(atom), size)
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


def _product_jacobian(constant: Array | Matrix, shape: tuple[int, ...], on_left: bool) -> Matrix:
    """vec(CX) = (I ⊗ C) vec X, and vec(XC) = (Cᵀ ⊗ I) vec X."""
    factor = constant if on_left else constant.T
    factor = sparse.csr_array(factor.reshape(1, -1) if factor.ndim == 1 else factor, dtype=float)
    copies = math.prod(shape) // factor.shape[1]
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


def _numbered(shape: tuple[int, ...]) -> Indices:
    return np.arange(math.prod(shape)).reshape(shape, order="F")
