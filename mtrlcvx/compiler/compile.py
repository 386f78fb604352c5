"""Compile the CVXPY form of one term into a `Program`, cᵀx + Σ fᵢ(Aᵢx + bᵢ).

The form is decomposed, each of its variables gets columns of x, and each affine expression is read
as a sparse map of x. Like atoms, such as a loop's one norm for each row, become one block.
Coefficients that cancel to rounding are dropped as each map is finished.

W holds the coefficients, of d features by K tasks, and Ω is the K × K covariance of the tasks.
"""

from collections.abc import Hashable, Iterator, Sequence, Set
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..data import Array, Matrix
from ..errors import InputError, NotCompiled
from ..terms import cvxpy_adapter as adapter
from ..terms.cvxpy_adapter import kind
from ..terms.cvxpy_form import Form
from ..terms.cvxpy_rewriting import rewritten, with_parameter_values
from ..terms.cvxpy_types import CvxpyConstraint, Variable
from .affine import Affine, picking
from .atoms import Recognised
from .cones import Cone, Exponential, Orthant, SecondOrder, Semidefinite
from .decomposition import Decomposition, Definition, Excess, WeightedSum
from .functions import ConvexSet, Function
from .packing import packing
from .program import Block, Program
from .reading import Part, Picks, Reader
from .sublevel import Sublevel

FEW_ROWS = 200
"""Up to this many linear constraints, looking for repeats costs more than carrying them."""


class Given(NamedTuple):
    """A variable that a term was called with, such as Ω or W.

    Attributes
    ----------
    entries : sparse matrix
        The variable, column after column, is this times its entries of x.
    is_free : bool
        It occurs only in compiled terms, as the intercepts may. The dual bound then needs the
        conjugates of the functions on it, as it does for a term's own variables.
    """

    variable: Variable
    entries: Matrix
    is_free: bool = False


def decomposed(form: Form, arguments: Set[int]) -> Decomposition:
    """The form as atoms and affine parts, given the ids of the variables that are not free."""
    return Decomposition(_with_parameter_values(form), arguments)


def compile_parts(
    parts: Decomposition,
    given: Sequence[Given],
    name: str,
    owner: int = -1,
    drop_redundant: bool = True,
) -> Program:
    """The program of a checked form that has been `decomposed`.

    Parameters
    ----------
    given : list of Given
        The variables that the term was called with, in the order of their entries in x.
    name : str
        The term's name, for errors.
    owner : int
        The term's position among the constraints on Ω, which its blocks are labelled with.
    drop_redundant : bool
        Leave out a constraint that always holds or repeats another. A soft term keeps those, since
        each has a cost.

    Raises
    ------
    NotCompiled
        If the form is valid, but needs a cone, an operator or a variable that is not known here.
    InputError
        If it holds NaN or inf.
    """
    form = parts.form
    bases = {each.variable.id: each.entries for each in given}
    matrices = _variable_matrices(bases, [v for v in parts.variables if v.id not in bases])
    reader = _Blocks(Reader(matrices, matrices[given[0].variable.id].shape[1]), drop_redundant)
    linear = reader.linear_part(parts.cost)
    blocks = [
        *reader.atoms(parts.cost.known + parts.limits),
        *reader.sublevel_sets(parts.sublevel_sets),
        *reader.constraints(parts.constraints),
        *(block._replace(auxiliary=True) for block in reader.constraints(parts.auxiliary)),
        *reader.definitions(parts.definitions),
    ]
    for each in [linear, *(block.map for block in blocks)]:
        if not (np.isfinite(each.matrix.data).all() and np.isfinite(each.constant).all()):
            raise InputError(f"{name} holds NaN or inf.")
    blocks = [
        block._replace(owner=owner)
        for block in blocks
        if len(block.map.constant) and not (drop_redundant and _always_holds(block))
    ]
    own = [variable for variable in form.variables if variable.id in matrices]

    def variables(x: Array) -> list[Variable]:
        for v in [*(each.variable for each in given), *own]:
            adapter.assign(v, (matrices[v.id] @ x).reshape(v.shape, order="F"))
        return own

    def evaluate(x: Array) -> float:
        variables(x)
        return adapter.value_or_inf(form.cost)

    return Program(
        n_given=sum(basis.shape[1] for basis in bases.values()),
        cost=linear.matrix.toarray()[0],
        constant=float(linear.constant[0]),
        blocks=blocks,
        variables=variables,
        evaluate=evaluate
        if any(block.auxiliary for block in blocks) or parts.cost.unknown
        else None,
        floor=0.0 if all(penalty.is_nonneg() for penalty in form.penalties) else -np.inf,
        cost_rows=(linear,) if parts.cost.linear else (),
    )


class _Blocks(NamedTuple):
    """Turns the parts of a decomposition into blocks."""

    reader: Reader
    drop_redundant: bool

    def linear_part(self, total: WeightedSum) -> Affine:
        """The constant and the affine expressions of a sum, as one row."""
        if not total.linear:
            return Affine(sparse.csr_array((1, self.reader.width)), np.array([total.constant]))
        expressions, weights = zip(*total.linear, strict=True)
        row = self.reader.read(expressions).then(sparse.csr_array(np.concatenate(weights)[None]))
        return row.shifted(np.array([total.constant])).without_rounding()

    def atoms(self, atoms: list[Recognised]) -> Iterator[Block]:
        return self._joined([(f, Part([argument], linear)) for f, argument, linear in atoms])

    def definitions(self, definitions: list[Definition]) -> Iterator[Block]:
        """The equations that give a long sum a variable of its own, as blocks."""
        for auxiliary in {each.auxiliary for each in definitions}:
            slacks = [each.slack for each in definitions if each.auxiliary == auxiliary]
            rows = self.reader.read(slacks).without_rounding()
            yield Block(None, rows, auxiliary=auxiliary, defines=True)

    def sublevel_sets(self, excesses: list[Excess]) -> Iterator[Block]:
        """A block for the inequalities of each form and size, and one for each of the others."""
        alike: dict[Hashable, list[Excess]] = {}
        for at, excess in enumerate(excesses):
            function, argument, linear = excess.known
            key = function.form, Part([argument], linear).size, len(excess.constants)
            alike.setdefault(key if function.form else at, []).append(excess)
        for found in alike.values():
            atoms, parts, constants = zip(*found, strict=True)
            (block,) = self.atoms(list(atoms))
            assert block.function is not None
            rest = self.reader.read_parts(parts).shifted(np.concatenate(constants))
            yield Block(*Sublevel.of(block.function, block.map, rest.without_rounding()))

    def constraints(self, constraints: list[CvxpyConstraint]) -> Iterator[Block]:
        """A block for each form of cone, one for all equations, and one for all inequalities."""
        slacks: dict[bool, list[Part]] = {}
        cones = []
        for constraint in constraints:
            if (relation := kind(constraint)) in adapter.LINEAR_CONSTRAINTS:
                slack = Part([constraint.expr], -1.0 if relation == "<=" else 1.0)
                slacks.setdefault(relation == "==", []).append(slack)
            else:
                cones.append(_cone(constraint))
        yield from self._joined(cones)
        for equality, parts in slacks.items():
            rows = self.reader.read_parts(parts).without_rounding()
            rows = _without_redundant_rows(rows, equality) if self.drop_redundant else rows
            yield Block(None if equality else Orthant(), rows)

    def _joined(self, pairs: Sequence[tuple[Function, Part]]) -> Iterator[Block]:
        """A block for all the functions of one form and size, and one for each of the others."""
        alike: dict[Hashable, list[tuple[Function, Part]]] = {}
        for at, (function, part) in enumerate(pairs):
            form = function.form
            alike.setdefault((form, part.size) if form else at, []).append((function, part))
        for found in alike.values():
            functions, parts = zip(*found, strict=True)
            function = functions[0].joined(functions) if functions[1:] else functions[0]
            rows = self.reader.read_parts(parts).without_rounding()
            if isinstance(function, SecondOrder):
                rows = _difference_first(rows, function.length)
            yield Block(function, rows)


def _cone(constraint: CvxpyConstraint) -> tuple[Cone, Part]:
    """The cone, and its rows in the order that it expects."""
    name, arguments = kind(constraint), constraint.args
    if name == "PSD" and arguments[0].ndim == 2:
        cone = Semidefinite(arguments[0].shape[0])
        return cone, Part(arguments, cone.packing.unpacking().T)
    if name not in ("SOC", "ExpCone") or arguments[1].ndim > 2:
        raise NotCompiled(f"it needs the cone {type(constraint).__name__}")
    count = arguments[0].size
    if name == "ExpCone":
        return Exponential(), Part(arguments, Picks(np.arange(3 * count).reshape(3, -1).T.ravel()))
    order = np.column_stack([np.arange(count), count + adapter.cone_entries(constraint)])
    return SecondOrder(order.shape[1]), Part(arguments, Picks(order.ravel()))


def _difference_first(rows: Affine, length: int) -> Affine:
    """Second-order cones (t, x), each with that entry of x first which is most like t.

    ‖x‖² ≤ yz is written as ‖(y − z, 2x)‖ ≤ y + z, and `equilibration` can balance y against z only
    if y − z comes first. CVXPY puts it there, but a user may put it last.
    """
    pattern = sparse.csr_array(rows.matrix != 0, dtype=float)
    order = np.arange(len(rows.constant)).reshape(-1, length)
    shared = pattern.multiply(pattern[order[:, 0].repeat(length)]).sum(axis=1)
    likest, cones = 1 + shared.reshape(order.shape)[:, 1:].argmax(axis=1), np.arange(len(order))
    if (likest == 1).all():
        return rows
    order[cones, 1], order[cones, likest] = order[cones, likest], order[cones, 1]
    return rows.take(order.ravel())


def _with_parameter_values(form: Form) -> Form:
    """The form with constants for its Parameters.

    CVXPY would give √p, for a Parameter p, an epigraph variable, and then √p · W is not affine.
    """
    given = [*form.penalties, *form.constraints]
    if not any(item.parameters() for item in given):
        return form
    items = [part for item in given for part in rewritten(with_parameter_values(item))]
    return Form.of(items, form.variables)


def _variable_matrices(given: dict[int, Matrix], own: list[Variable]) -> dict[int, Matrix]:
    """For each variable's id, the matrix that gives its entries from x.

    Each variable has its own columns of x, one for each of its free entries.
    """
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
        parts = basis.data, basis.indices + start, basis.indptr
        bases[key] = sparse.csr_array(parts, shape=(basis.shape[0], width))
        start += basis.shape[1]
    return bases


def _always_holds(block: Block) -> bool:
    """Whether a block only says that a constant lies in a set, and it does."""
    function, rows = block.function, block.map
    if rows.matrix.nnz or not isinstance(function, ConvexSet):
        return False
    return function.contains(rows.constant, 0.0)


def _without_redundant_rows(slacks: Affine, equality: bool) -> Affine:
    """Linear constraints without those that always hold, as Ω = Ωᵀ does, and without repeats."""
    matrix, constant = slacks.matrix, slacks.constant
    holds = constant == 0 if equality else constant >= 0
    kept = np.flatnonzero((np.diff(matrix.indptr) > 0) | ~holds)
    if len(kept) > FEW_ROWS:
        # A constraint on all of a symmetric matrix has each row twice. Equal values at a random
        # point only suggest a repeat, since the user's numbers may come from the same stream.
        keys = matrix @ np.random.default_rng(0).normal(size=matrix.shape[1]) + 1j * constant
        _, first, place = np.unique(keys[kept], return_index=True, return_inverse=True)
        if len(later := np.flatnonzero(first[place] != np.arange(len(kept)))):
            differs = matrix[kept[later]] != matrix[kept[first[place[later]]]]
            kept = np.delete(kept, later[np.diff(differs.indptr) == 0])
    return slacks if len(kept) == len(constant) else slacks.take(kept)
