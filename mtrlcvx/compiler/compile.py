"""Compile the CVXPY form of one term into a `Program`."""

from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from ..data import Array, Matrix
from ..errors import InputError, NotCompiled
from ..terms import cvxpy_adapter as adapter
from ..terms.cvxpy_adapter import kind
from ..terms.cvxpy_form import Form
from ..terms.cvxpy_rewriting import rewritten, with_parameter_values
from .affine import Affine, picking, stacked
from .atoms import Recognised
from .canonical_form import Expansion, Sum
from .cones import Exponential, Orthant, SecondOrder, Semidefinite
from .functions import ConvexSet, Function
from .packing import packing
from .program import Block, Program
from .reading import affine_map
from .sublevel import Sublevel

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
    expansion = Expansion(_with_parameter_values(form), argument)
    matrices = _columns({argument.id: entries}, expansion.variables)
    reader = _Reader(matrices, matrices[argument.id].shape[1])
    linear = reader.linear(expansion.cost)
    parts = [reader.atom(*known) for known in expansion.cost.known + expansion.intervals]
    parts += [
        *map(reader.budget, expansion.budgets),
        *reader.cones(expansion.constraints, distinct),
    ]
    blocks = [Block(*part, owner) for part in parts]
    blocks += [Block(*part, owner, True) for part in reader.cones(expansion.auxiliary, distinct)]
    for each in [linear, *(block.map for block in blocks)]:
        if not (np.isfinite(each.matrix.data).all() and np.isfinite(each.constant).all()):
            raise InputError(f"{name} holds NaN or inf.")
    blocks = [block for block in blocks if len(block.map.constant)]
    blocks = [block for block in blocks if not (distinct and _always_holds(block))]
    made = [variable for variable in form.variables if variable.id in matrices]

    def assign(x: Array) -> None:
        for v in [argument, *made]:
            adapter.assign(v, (matrices[v.id] @ x).reshape(v.shape, order="F"))

    def variables(x: Array) -> list[Any]:
        assign(x)
        return made

    def evaluate(x: Array) -> float:
        assign(x)
        return adapter.value_or_inf(form.cost)

    floor = 0.0 if all(penalty.is_nonneg() for penalty in form.penalties) else -np.inf
    exact = evaluate if expansion.cost.unknown or expansion.auxiliary else None
    cost, constant = linear.matrix.toarray()[0], float(linear.constant[0])
    rows = (linear,) if expansion.cost.linear else ()
    return Program(entries.shape[1], cost, constant, blocks, variables, exact, floor, rows)


def _with_parameter_values(form: Form) -> Form:
    """CVXPY's cone forms would take a function of a Parameter for a function of a variable."""
    given = [*form.penalties, *form.constraints]
    if not any(item.parameters() for item in given):
        return form
    items = [part for item in given for part in rewritten(with_parameter_values(item))]
    return Form.of(items, form.variables)


def _always_holds(block: Block) -> bool:
    """Whether a block is a set that holds a constant."""
    function, rows = block.function, block.map
    if rows.matrix.nnz or not isinstance(function, ConvexSet):
        return False
    return function.contains(rows.constant, 0.0)


class _Reader(NamedTuple):
    """Reads the parts of an expansion, given each variable's matrix."""

    matrices: dict[int, Matrix]
    width: int

    def read(self, expression: Any) -> Affine:
        return affine_map(expression, self.matrices, self.width)

    def linear(self, total: Sum) -> Affine:
        """The constant and the affine expressions of a sum, as one row."""
        rows = [self.read(e).then(sparse.csr_array(weights[None])) for e, weights in total.linear]
        if not rows:
            return Affine(sparse.csr_array((1, self.width)), np.array([total.constant]))
        row = stacked(rows).then(sparse.csr_array(np.ones((1, len(rows))))) if rows[1:] else rows[0]
        return row.shifted(np.array([total.constant])).without_rounding()

    def atom(self, known: Recognised, inner: Any) -> Part:
        affine = self.read(inner)
        affine = affine if known.linear is None else affine.then(known.linear)
        return known.function, affine.without_rounding()

    def budget(self, total: Sum) -> Part:
        """The linear part becomes one more row, as large as the atom's own."""
        function, affine = self.atom(*total.known[0])
        assert function is not None
        linear = self.linear(total)
        size = np.linalg.norm(affine.matrix.data) / np.sqrt(len(affine.constant)) or 1.0
        slope, constant = (
            float(np.linalg.norm(linear.matrix.data) / size),
            float(linear.constant[0]),
        )
        last = linear._replace(constant=np.zeros(1)).scaled(1 / (slope or 1.0))
        steepness = max(slope, abs(constant) / size) or 1.0
        rows = stacked([affine, last])
        return Sublevel(function, slope, constant, steepness), rows

    def cones(self, constraints: list[Any], distinct: bool) -> Iterator[Part]:
        """All equations become one part, and so do all linear inequalities."""
        linear: dict[bool, list[Affine]] = {}
        for constraint in constraints:
            if (name := kind(constraint)) in ("<=", ">= 0", "=="):
                slack = self.read(constraint.expr).scaled(-1.0 if name == "<=" else 1.0)
                linear.setdefault(name == "==", []).append(slack)
            else:
                cone, rows = self._cone(constraint)
                yield cone, rows.without_rounding()
        for equality, slacks in linear.items():
            rows = stacked(slacks).without_rounding()
            yield (
                None if equality else Orthant(),
                _informative(rows, equality) if distinct else rows,
            )

    def _cone(self, constraint: Any) -> Part:
        name, arguments = kind(constraint), constraint.args
        if name == "PSD" and arguments[0].ndim == 2:
            cone = Semidefinite(arguments[0].shape[0])
            return cone, self.read(arguments[0]).then(cone.packing.unpacking().T)
        if name not in ("SOC", "ExpCone") or arguments[1].ndim > 2:
            raise NotCompiled(f"it needs the cone {type(constraint).__name__}")
        rows, count = stacked(list(map(self.read, arguments))), arguments[0].size
        if name == "ExpCone":
            return Exponential(), rows.take(np.arange(3 * count).reshape(3, -1).T.ravel())
        order = np.column_stack([np.arange(count), count + adapter.cone_entries(constraint)])
        return SecondOrder(order.shape[1]), rows.take(order.ravel())


def _columns(given: dict[int, Matrix], own: list[Any]) -> dict[int, Matrix]:
    """Each variable's entries as a matrix times x. A symmetric one is packed."""
    bases = dict(given)
    for variable in own:
        if (structure := adapter.structure(variable)) == "other":
            raise NotCompiled("it needs a complex or sparse variable, or a stack of symmetric ones")
        if structure == "diagonal":
            diagonal = np.diag(np.arange(1, variable.shape[0] + 1)).ravel() - 1
            bases[variable.id] = picking(diagonal, variable.shape[0])
        elif structure == "symmetric":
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


def _informative(rows: Affine, equality: bool) -> Affine:
    """The rows without those that always hold, as Ω = Ωᵀ does."""
    matrix, constant = rows.matrix, rows.constant
    kept = (np.diff(matrix.indptr) > 0) | (constant != 0 if equality else ~(constant >= 0))
    kept = np.flatnonzero(kept)
    if len(kept) > FEW_ROWS:
        # Rows with one constant that agree at a random point are the same. Ω's come in pairs.
        probes = matrix @ np.random.default_rng(0).normal(size=matrix.shape[1]) + 1j * constant
        kept = kept[np.sort(np.unique(probes[kept], return_index=True)[1])]
    return rows if len(kept) == len(constant) else rows.take(kept)
