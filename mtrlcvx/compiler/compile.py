"""Compile the CVXPY form of one term into a `Program`."""

from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from ..data import Array, Matrix
from ..errors import InputError
from ..terms.cvxpy_form import Form
from .affine import Affine, NotCompiled, affine_map, picking, stacked
from .atoms import Recognised
from .canonical_form import Expansion, Sum
from .cones import Exponential, Orthant, SecondOrder, Semidefinite
from .functions import Function
from .packing import packing
from .program import Block, Program
from .sublevel import Sublevel

SIGNS = {"Inequality": -1, "NonPos": -1, "NonNeg": 1, "Equality": 0, "Zero": 0}
"""The linear constraints: the sign that makes their expression ≥ 0, and 0 for an equation."""
FEW_ROWS = 200
"""Among this many rows, looking for repeats costs more than carrying them."""

Part: TypeAlias = tuple[Function | None, Affine]


def compile_form(
    form: Form, argument: Any, entries: Matrix, name: str, owner: int = -1, distinct: bool = True
) -> Program:
    """`argument` is the variable that the form was called with, and equals ``entries @ x``.

    With `distinct`, a linear constraint that always holds or repeats another is left out.

    Raises
    ------
    NotCompiled
        If the form needs a cone that has no projection here.
    """
    expansion = Expansion(form, argument)
    matrices = _columns({argument.id: entries}, expansion.variables)
    reader = _Reader(matrices, matrices[argument.id].shape[1])
    cost, constant = reader.linear(expansion.cost)
    parts = [reader.atom(*known) for known in expansion.cost.known + expansion.intervals]
    parts += [
        *map(reader.budget, expansion.budgets),
        *reader.cones(expansion.constraints, distinct),
    ]
    blocks = [Block(*part, owner) for part in parts]
    blocks += [Block(*part, owner, True) for part in reader.cones(expansion.auxiliary, distinct)]
    numbers = [
        cost,
        constant,
        *(part for b in blocks for part in (b.map.matrix.data, b.map.constant)),
    ]
    if not all(np.isfinite(part).all() for part in numbers):
        raise InputError(f"{name} holds NaN or inf.")
    blocks = [block for block in blocks if len(block.map.constant)]
    made = [variable for variable in form.variables if variable.id in matrices]

    def assign(x: Array) -> None:
        for v in [argument, *made]:
            v.save_value((matrices[v.id] @ x).reshape(v.shape, order="F"))

    def variables(x: Array) -> list[Any]:
        if named := [v for v in made if not v.name().startswith("_")]:
            assign(x)
        return named

    def evaluate(x: Array) -> float:
        assign(x)
        with np.errstate(all="ignore"):
            value = float(np.sum(form.cost.value))
        return np.inf if np.isnan(value) else value

    floor = 0.0 if all(penalty.is_nonneg() for penalty in form.penalties) else -np.inf
    exact = evaluate if expansion.cost.unknown or expansion.auxiliary else None
    return Program(entries.shape[1], cost, constant, blocks, variables, exact, floor)


class _Reader(NamedTuple):
    """Reads the parts of an expansion, given each variable's matrix."""

    matrices: dict[int, Matrix]
    width: int

    def read(self, expression: Any) -> Affine:
        return affine_map(expression, self.matrices, self.width)

    def linear(self, total: Sum) -> tuple[Array, float]:
        coefficients, constant = np.zeros(self.width), total.constant
        for expression, weights in total.linear:
            matrix, offset = self.read(expression)
            coefficients, constant = (
                coefficients + weights @ matrix,
                constant + float(weights @ offset),
            )
        return coefficients, constant

    def atom(self, known: Recognised, inner: Any) -> Part:
        affine = self.read(inner)
        return known.function, affine if known.linear is None else affine.then(known.linear)

    def budget(self, total: Sum) -> Part:
        """The linear part becomes one more row, as large as the atom's own."""
        function, affine = self.atom(*total.known[0])
        assert function is not None
        coefficients, constant = self.linear(total)
        size = np.linalg.norm(affine.matrix.data) / np.sqrt(len(affine.constant))
        slope = float(np.linalg.norm(coefficients) / size)
        last = Affine(sparse.csr_array(coefficients[None] / (slope or 1)), np.zeros(1))
        steepness = max(slope, abs(constant) / size) or 1.0
        return Sublevel(function, slope, constant, steepness), stacked([affine, last])

    def cones(self, constraints: list[Any], distinct: bool) -> Iterator[Part]:
        """All equations become one part, and so do all linear inequalities."""
        linear: dict[bool, list[Affine]] = {}
        for constraint in constraints:
            if (sign := SIGNS.get(type(constraint).__name__)) is None:
                yield self._cone(constraint)
            else:
                slack = self.read(constraint.expr)
                linear.setdefault(sign == 0, []).append(slack.negated() if sign < 0 else slack)
        for equality, slacks in linear.items():
            yield (
                None if equality else Orthant(),
                _informative(stacked(slacks), equality, distinct),
            )

    def _cone(self, constraint: Any) -> Part:
        kind, arguments = type(constraint).__name__, constraint.args
        if kind == "PSD" and arguments[0].ndim == 2:
            cone = Semidefinite(arguments[0].shape[0])
            return cone, self.read(arguments[0]).then(cone.packing.unpacking().T)
        if kind not in ("SOC", "ExpCone"):
            raise NotCompiled(f"it needs the cone {kind}")
        rows, count = stacked(list(map(self.read, arguments))), arguments[0].size
        if kind == "ExpCone":
            return Exponential(), rows.take(np.arange(3 * count).reshape(3, -1).T.ravel())
        rest = np.arange(arguments[1].size).reshape(
            count, -1, order="F" if constraint.axis else "C"
        )
        order = np.column_stack([np.arange(count), count + rest])
        return SecondOrder(order.shape[1]), rows.take(order.ravel())


def _columns(given: dict[int, Matrix], own: list[Any]) -> dict[int, Matrix]:
    """Each variable's entries as a matrix times x. A symmetric one is packed."""
    bases = dict(given)
    for variable in own:
        attributes = variable.attributes
        if variable.is_complex() or attributes["sparsity"] not in (None, False):
            raise NotCompiled("it needs a complex or sparse variable")
        if attributes["diag"]:
            diagonal = np.diag(np.arange(1, variable.shape[0] + 1)).ravel() - 1
            bases[variable.id] = picking(diagonal, variable.shape[0])
        elif attributes["symmetric"] or attributes["PSD"] or attributes["NSD"]:
            bases[variable.id] = packing(variable.shape[0]).unpacking()
        else:
            bases[variable.id] = sparse.eye_array(variable.size, format="csr")
    width, start = sum(basis.shape[1] for basis in bases.values()), 0
    for key, basis in bases.items():
        shape = basis.shape[0], width
        bases[key] = sparse.csr_array(
            (basis.data, basis.indices + start, basis.indptr), shape=shape
        )
        start += basis.shape[1]
    return bases


def _informative(rows: Affine, equality: bool, distinct: bool) -> Affine:
    """The rows without those that always hold, as Ω = Ωᵀ does."""
    if not distinct:
        return rows
    matrix, constant = rows
    matrix.eliminate_zeros()
    kept = (np.diff(matrix.indptr) > 0) | (constant != 0 if equality else ~(constant >= 0))
    kept = np.flatnonzero(kept)
    if len(kept) > FEW_ROWS:
        # Rows with one constant that agree at a random point are the same. Ω's come in pairs.
        probes = matrix @ np.random.default_rng(0).normal(size=matrix.shape[1]) + 1j * constant
        kept = kept[np.sort(np.unique(probes[kept], return_index=True)[1])]
    return rows if len(kept) == len(constant) else rows.take(kept)
