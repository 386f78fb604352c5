"""Affine CVXPY expressions as sparse matrices. Entries are numbered column after column."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..data import Array, Matrix

MAX_ENTRIES = 40_000_000
REARRANGING = {
    *("index", "special_index", "transpose", "reshape", "Promote", "broadcast_to", "upper_tri"),
    *("Hstack", "Vstack", "Concatenate", "diag_vec", "diag_mat", "conj", "real"),
    *("symmetric_wrap", "psd_wrap", "nsd_wrap", "nonneg_wrap", "nonpos_wrap", "hermitian_wrap"),
}
"""Atoms that only move entries about. Applied to the entries' numbers, they show where to."""


class NotCompiled(Exception):
    """The form is convex, but only a conic solver can take it. The message says why."""


class Affine(NamedTuple):
    """x ↦ matrix @ x + constant."""

    matrix: Matrix
    constant: Array

    def __call__(self, x: Array) -> Array:
        return self.matrix @ x + self.constant

    def take(self, rows: Array) -> "Affine":
        return Affine(self.matrix[rows], self.constant[rows])

    def then(self, linear: Matrix) -> "Affine":
        return Affine(sparse.csr_array(linear @ self.matrix), linear @ self.constant)

    def negated(self) -> "Affine":
        return Affine(-self.matrix, -self.constant)


def stacked(maps: list[Affine]) -> Affine:
    if len(maps) == 1:
        return maps[0]
    matrices, constants = zip(*maps, strict=True)
    return Affine(sparse.vstack(matrices, format="csr"), np.concatenate(constants))


def affine_map(expression: Any, variables: dict[int, Matrix], width: int) -> Affine:
    """The map of an affine expression, given the matrix of each variable by its id."""
    if expression.is_constant():
        return Affine(sparse.csr_array((expression.size, width)), flat(expression.value))
    if not expression.args:
        return Affine(variables[expression.id], np.zeros(expression.size))
    parts, constant = linear_parts(expression)
    matrix = None
    for argument, jacobian in parts:
        inner = affine_map(argument, variables, width)
        if isinstance(jacobian, float):
            part, shift = inner.matrix * jacobian, jacobian * inner.constant
        else:
            part, shift = inner.then(jacobian)
        matrix, constant = part if matrix is None else matrix + part, constant + shift
    return Affine(matrix, constant)


def linear_parts(atom: Any) -> tuple[list[tuple[Any, Any]], Array]:
    """An affine atom's Jacobian in each argument that varies, and its value when those are 0.

    A Jacobian is a sparse matrix, or a number that stands for a multiple of the identity.
    """
    if atom.is_complex():
        raise NotCompiled("it uses complex numbers")
    varying = [at for at, argument in enumerate(atom.args) if not argument.is_constant()]
    values = [
        np.zeros(argument.shape) if at in varying else _dense(argument.value)
        for at, argument in enumerate(atom.args)
    ]
    parts = [(atom.args[at], _jacobian(atom, at, values)) for at in varying]
    if len(varying) == len(values) or type(atom).__name__ == "MulExpression":
        return parts, np.zeros(atom.size)
    return parts, flat(np.broadcast_to(_dense(atom.numeric(values)), atom.shape))


def flat(value: Any) -> Array:
    return np.ravel(_dense(value), order="F")


def picking(columns: Array, width: int, values: Any = 1.0) -> Matrix:
    """The matrix whose row i holds one value, in `columns[i]`. A column of −1 leaves it empty."""
    used = columns >= 0
    ends = np.concatenate([[0], np.cumsum(used)])
    entries = np.broadcast_to(values, columns.shape)[used].astype(float)
    return sparse.csr_array(
        (entries, columns[used].astype(np.int32), ends.astype(np.int32)),
        shape=(len(columns), width),
    )


def _jacobian(atom: Any, at: int, values: list[Array]) -> Any:
    kind, shape = type(atom).__name__, atom.args[at].shape
    size, factors = math.prod(shape), None
    if kind in ("AddExpression", "NegExpression"):
        factors = np.array(1.0 if kind == "AddExpression" else -1.0)
    elif kind in ("multiply", "DivExpression"):
        factors = values[1 - at] if kind == "multiply" else 1 / values[1]
    if factors is not None:
        if shape == atom.shape and factors.min() == factors.max():
            return float(factors.flat[0])
        numbers, factors = (np.broadcast_to(a, atom.shape) for a in (_numbered(shape), factors))
        return picking(numbers.ravel("F"), size, factors.ravel("F"))
    if kind in REARRANGING:
        marked = [np.zeros(value.shape) for value in values]
        marked[at] = _numbered(shape) + 1.0
        return picking(flat(atom.numeric(marked)).astype(np.intp) - 1, size)
    if kind == "Sum":
        totals = _numbered(np.sum(values[0], axis=atom.axis, keepdims=True).shape)
        return picking(np.broadcast_to(totals, shape).ravel("F"), atom.size).T
    if kind in ("Trace", "trace") and len(shape) == 2:
        return sparse.csr_array(np.eye(shape[0]).reshape(1, -1))
    if kind == "MulExpression" and max(value.ndim for value in values) <= 2:
        return _product_jacobian(values[1 - at], shape, on_left=at == 1)
    return _differentiated(atom, at, values)


def _product_jacobian(constant: Array, shape: tuple[int, ...], on_left: bool) -> Matrix:
    """vec(CX) = (I ⊗ C) vec X, and vec(XC) = (Cᵀ ⊗ I) vec X."""
    factor = sparse.csr_array(np.atleast_2d(constant if on_left else constant.T))
    copies = math.prod(shape) // factor.shape[1]
    if copies * factor.nnz > MAX_ENTRIES:
        raise NotCompiled(f"a matrix product in it has over {MAX_ENTRIES:,} coefficients")
    identity = sparse.eye_array(copies)
    return sparse.kron(*((identity, factor) if on_left else (factor, identity)), format="csr")


def _differentiated(atom: Any, at: int, values: list[Array]) -> Matrix:
    """CVXPY's own gradient serves any affine atom, but it is slower."""
    import cvxpy as cp

    arguments = [cp.Constant(value) for value in values]
    arguments[at] = cp.Variable(values[at].shape, value=values[at])
    gradient = atom.copy(arguments).grad[arguments[at]]
    return sparse.csr_array(gradient if sparse.issparse(gradient) else np.atleast_2d(gradient)).T


def _numbered(shape: tuple[int, ...]) -> Array:
    return np.arange(math.prod(shape)).reshape(shape, order="F")


def _dense(value: Any) -> Array:
    return np.asarray(value.toarray() if sparse.issparse(value) else value, dtype=float)
