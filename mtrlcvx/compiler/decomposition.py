"""Take a term's CVXPY form apart: into affine expressions, atoms with a prox, and cones.

A convex penalty is a tree of linear operators above its nonlinear atoms. Multiplying a row of
weights through those operators, from the root down, writes it as

    constant + Σ wⱼᵀ affineⱼ + Σ wᵢᵀ atomᵢ.

An atom that `recognise` knows keeps its prox. Any other is replaced by a variable t, with cone
constraints that say t ≥ atom: its epigraph (Grant and Boyd, 2008).

Ω is the covariance matrix of the K tasks.

References
----------
Grant and Boyd (2008), Graph implementations for nonsmooth convex programs.
"""

from collections import Counter
from collections.abc import Hashable, Set
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import cvxpy as cp
import numpy as np
from scipy import sparse

from ..data import Array, Matrix
from ..terms import cvxpy_adapter as adapter
from ..terms.cvxpy_adapter import Node, kind
from ..terms.cvxpy_form import Form
from ..terms.cvxpy_types import CvxpyConstraint, Expression, Variable
from .atoms import Recognised, in_known_atoms, recognise, recognise_fractions, recognise_limit
from .batching import in_cones
from .functions import Dualizable
from .reading import Part, linear_parts
from .squares import with_sums_of_squares

LONG_SUM = 20
"""A sum of at least this many entries that is used at least this often gets a variable. With fewer,
the dense rows cost less than the variable and its equation."""
EXPONENTIAL = frozenset({"exp", "log", "entr", "logistic", "log_sum_exp", "kl_div", "log1p"})
"""The kinds that need exponential cones. A vector of limits on any other atom is left to its cones,
which the interior-point method can take."""
_PLAIN = adapter.LINEAR_OPERATORS | adapter.LINEAR_CONSTRAINTS | {"SOC", "ExpCone"}
"""Kinds whose variables are those of their arguments."""


@dataclass
class WeightedSum:
    """A convex scalar as a constant, weighted affine expressions, and weighted atoms.

    Attributes
    ----------
    linear, unknown : lists
        The affine expressions, and the atoms without a known prox, each with its entries' weights.
    known : list
        The atoms with a prox. Their weights are part of their functions.
    domain : list
        The domains of the atoms that have a weight of 0 on some entry. They must still hold.
    semidefinite : list
        The matrices that a known atom's own domain keeps semidefinite.
    """

    constant: float = 0.0
    linear: list[tuple[Expression, Array]] = field(default_factory=list)
    known: list[Recognised] = field(default_factory=list)
    unknown: list[tuple[Expression, Array]] = field(default_factory=list)
    domain: list[CvxpyConstraint] = field(default_factory=list)
    semidefinite: list[Expression] = field(default_factory=list)

    @classmethod
    def of(cls, scalars: list[Expression], arguments: Set[int]) -> Self:
        """The sum of these scalars, from a term whose arguments are the variables of these ids."""
        total = cls()
        for scalar in scalars:
            total._add(scalar, np.ones(1), arguments)
        total._gather_fractions(arguments)
        return total

    def _add(self, expression: Expression, weights: Array, arguments: Set[int]) -> None:
        """Add weightsᵀ vec(expression)."""
        expression = in_known_atoms(expression)
        if not weights.any():
            self.domain += adapter.domain_of(expression)
        elif expression.is_affine():
            self.linear.append((expression, weights))
        elif kind(expression) in adapter.LINEAR_OPERATORS:
            parts, constant = linear_parts(expression)
            self.constant += float(weights @ constant)
            for part in parts:
                for inner, pulled in zip(part.arguments, part.pulled_back(weights), strict=True):
                    self._add(inner, pulled, arguments)
        # The dual bound needs a function's conjugate if it acts on variables of the term's own.
        elif (known := recognise(expression, weights)) and (
            isinstance(known.function, Dualizable) or _depends_only_on(expression, arguments)
        ):
            self.known.append(known)
            # The function of `lambda_max` sees the symmetric part, and the atom allows no other.
            is_implied = weights.all() and kind(expression) != "lambda_max"
            self.domain += [] if is_implied else adapter.domain_of(expression)
        else:
            self.unknown.append((expression, weights))

    def _gather_fractions(self, arguments: Set[int]) -> None:
        """Make one known atom of each loop of `matrix_frac(Xᵢ, D)` with own variables in D."""
        alike: dict[int, list[tuple[Expression, float]]] = {}
        for atom, weights in self.unknown:
            if kind(atom) == "matrix_frac" and all(part.is_affine() for part in atom.args):
                alike.setdefault(id(atom.args[1]), []).append((atom, weights[0]))
        for pairs in alike.values():
            atoms, D = [atom for atom, _ in pairs], pairs[0][0].args[1]
            known = recognise_fractions(atoms, [weight for _, weight in pairs])
            if known is None or _depends_only_on(D, arguments):
                continue
            self.known.append(known)
            self.semidefinite.append(D)
            self.domain += [item for item in adapter.domain_of(atoms[0]) if kind(item) != "PSD"]
            gathered = set(map(id, atoms))
            self.unknown = [pair for pair in self.unknown if id(pair[0]) not in gathered]


class Excess(NamedTuple):
    """The inequalities fᵢ + linearᵢ + constantsᵢ ≤ 0, where the fᵢ in turn make up a known atom."""

    known: Recognised
    linear: Part
    constants: Array

    @classmethod
    def of_sum(cls, total: WeightedSum) -> Self:
        expressions, weights = zip(*total.linear or [(cp.Constant(0.0), np.ones(1))], strict=True)
        linear = Part(list(expressions), sparse.csr_array(np.concatenate(weights)[None]))
        return cls(total.known[0], linear, np.array([total.constant]))

    @classmethod
    def of_vector(cls, vector: Expression) -> Self | None:
        """For one `EXPONENTIAL` atom, if each inequality has equally many entries of its own."""
        if not any(kind(node) in EXPONENTIAL for node in adapter.nodes(vector)):
            return None
        found, constants = _summands(vector, sparse.eye_array(vector.size, format="csr"))
        (atom, weights), *others = (pair for pair in found if not pair[0].is_affine())
        weights.eliminate_zeros()
        weights.sort_indices()
        order, counts = weights.indices, np.diff(weights.indptr)
        is_partition = np.array_equal(np.sort(order), np.arange(atom.size)) and not np.ptp(counts)
        if others or kind(atom) not in EXPONENTIAL or not is_partition:
            return None
        if atom.args[0].size == vector.size:  # Each inequality is one cone, which is quicker.
            return None
        if adapter.is_entrywise(atom):
            atom = atom.copy([cp.vec(atom.args[0], order="F")[order]])
        elif (np.diff(order) < 0).any():
            return None
        if not atom.args[0].is_affine() or (known := recognise(atom, weights.data)) is None:
            return None
        linear = [(cp.Constant(0.0), sparse.csr_array((vector.size, 1)))]
        expressions, matrices = zip(*linear, *(p for p in found if p[0].is_affine()), strict=True)
        return cls(known, Part(list(expressions), sparse.hstack(matrices, "csr")), constants)


def _summands(
    expression: Expression, weights: Matrix
) -> tuple[list[tuple[Expression, Matrix]], Array]:
    """weights @ vec(expression) as weighted atoms and affine expressions, and a constant."""
    expression = in_known_atoms(expression)
    if expression.is_affine() or kind(expression) not in adapter.LINEAR_OPERATORS:
        return [(expression, weights)], np.zeros(weights.shape[0])
    parts, constant = linear_parts(expression)
    found: list[tuple[Expression, Matrix]] = []
    total = weights @ constant
    for part in parts:
        pulled, start = sparse.csr_array(weights @ part.matrix()), 0
        for inner in part.arguments:
            own, constant = _summands(inner, pulled[:, start : (start := start + inner.size)])
            found, total = found + own, total + constant
    return found, total


class Definition(NamedTuple):
    """variable − long sum = 0. It is `auxiliary` if no constraint uses the variable."""

    slack: Expression
    auxiliary: bool


class Decomposition:
    """The parts of a form. `arguments` has the ids of the variables that stand for Ω or W.

    Attributes
    ----------
    cost : WeightedSum
        The penalties. The epigraph variables of their unknown atoms have joined the linear part.
    auxiliary : list
        The constraints that only bound variables of the cost, as epigraphs do.
    definitions : list
        The equations of the variables that name long sums of the arguments.
    constraints : list
        The term's equations, inequalities and cone constraints, all on affine expressions.
    limits : list
        Its constraints that norms are at most constants.
    sublevel_sets : list
        Its constraints that sums with one known atom are at most 0.
    variables : list
        All variables but the arguments, in the order in which they were made.
    """

    def __init__(self, form: Form, arguments: Set[int]) -> None:
        self.form = form
        self.constraints: list[CvxpyConstraint] = []
        self.auxiliary: list[CvxpyConstraint] = []
        self.definitions: list[Definition] = []
        self.limits: list[Recognised] = []
        self.sublevel_sets: list[Excess] = []

        # A variable that names a sum of the arguments is as good as an argument.
        self._determined = set(arguments)
        items = [adapter.replaced(item, _as_sum) for item in [*form.penalties, *form.constraints]]
        items, sums = _with_variables_for_long_sums(items)
        penalties, constraints = items[: len(form.penalties)], items[len(form.penalties) :]
        constrained = {variable.id for variable in _variables(constraints if sums else [])}
        for variable, total in sums:
            auxiliary = variable.id not in constrained
            if _depends_only_on(total, arguments):
                self._determined.add(variable.id)
                self.definitions.append(Definition(variable - total, auxiliary))
            else:
                (self.auxiliary if auxiliary else self.constraints).append(variable == total)

        self.cost = WeightedSum.of(penalties, self._determined)
        constraints += self.cost.domain
        unknown = [with_sums_of_squares(atom) for atom, _ in self.cost.unknown]
        bounds, cones = in_cones(unknown)
        self.auxiliary += cones
        for (atom, weights), bound in zip(self.cost.unknown, bounds, strict=True):
            self.cost.linear.append((bound, weights))
            constraints += adapter.domain_of(atom)
        self._nonlinear: list[CvxpyConstraint] = []
        for constraint in constraints:
            self._add_constraint(constraint)
        on_epigraph_variables, cones = in_cones(self._nonlinear)
        self.constraints += [*cones, *on_epigraph_variables]

        expressions = [atom.argument for atom in self.cost.known + self.limits]
        expressions += [definition.slack for definition in self.definitions]
        expressions += [expression for expression, _ in self.cost.linear]
        used = _variables([*expressions, *self.constraints, *self.auxiliary])
        self.variables = [variable for variable in used if variable.id not in arguments]
        # A variable's attributes, such as nonneg=True, are constraints too.
        required = {variable.id for variable in _variables([*form.variables, *self.constraints])}
        for variable in self.variables:
            among = self.constraints if variable.id in required else self.auxiliary
            is_implied = any(variable is matrix for matrix in self.cost.semidefinite)
            is_implied = is_implied and variable.is_psd()
            among.extend(c for c in variable.domain if not (is_implied and kind(c) == "PSD"))

    def _add_constraint(self, constraint: CvxpyConstraint) -> None:
        if all(side.is_affine() for side in constraint.args):
            self.constraints.append(constraint)
        elif kind(constraint) == "<=" and (limit := recognise_limit(*constraint.args)):
            self.limits.append(limit)
        elif (plainer := _without_maximum(constraint)) is not None:
            for each in plainer:
                self._add_constraint(each)
        elif not self._add_sublevel_sets(constraint):
            self._nonlinear.append(with_sums_of_squares(constraint))

    def _add_sublevel_sets(self, constraint: CvxpyConstraint) -> bool:
        """Take an inequality on the arguments that has one atom, if that is known. Tell if so."""
        if kind(constraint) != "<=" or not _depends_only_on(constraint, self._determined):
            return False
        if constraint.size > 1:
            excess = Excess.of_vector(constraint.expr)
            self.sublevel_sets += [excess] if excess else []
            return excess is not None
        total = WeightedSum.of([constraint.expr], self._determined)
        if len(total.known) != 1 or total.unknown:
            return False
        self.sublevel_sets.append(Excess.of_sum(total))
        for implied in total.domain:
            self._add_constraint(implied)
        return True


def _without_maximum(constraint: CvxpyConstraint) -> list[CvxpyConstraint] | None:
    """max(e) ≤ t as e ≤ t, and likewise a least entry, or None for any other constraint."""
    if kind(constraint) != "<=" or constraint.size > 1:
        return None
    lower, upper = constraint.args
    if kind(lower) == "max" and upper.is_affine():
        return [lower.args[0] <= cp.reshape(upper, (), order="F")]
    if kind(upper) == "min" and lower.is_affine():
        return [cp.reshape(lower, (), order="F") <= upper.args[0]]
    return None


def _as_sum(node: Node) -> Expression | None:
    """A product of a matrix with aI + c11ᵀ, such as a centring, as a multiple of it and its sum."""
    if kind(node) != "matmul" or not node.is_affine() or node.is_constant() or node.is_complex():
        return None
    axis = int(node.args[1].is_constant())
    x, H = node.args[1 - axis], node.args[axis].value
    if sparse.issparse(H) or x.ndim != 2 or H.shape != (x.shape[axis],) * 2 or len(H) < LONG_SUM:
        return None
    if not (c := H[0, 1]) or (np.where(np.eye(len(H)), H[0, 0], c) != H).any():
        return None
    return (float(H[0, 0]) - c) * x + cp.sum(c * x, axis=axis, keepdims=True)


def _with_variables_for_long_sums(
    items: list[Node],
) -> tuple[list[Node], list[tuple[Variable, Expression]]]:
    """The items with a variable for each long sum that is used often, and each with its sum.

    Written out, each of the K entries in a row of W − mean(W) has K coefficients. With a variable
    for the sum, each has two. A product with a thin constant matrix is such a sum too.
    """
    sums: dict[Hashable, Expression] = {}
    keys: dict[int, Hashable] = {}
    uses: Counter[Hashable] = Counter()

    def visit(node: Node, copies: int) -> None:
        if _is_long_sum(node):
            # A loop may make the same sum anew in each pass.
            is_sum = kind(node) == "sum"
            key = (id(node.args[0]), node.axis, node.shape) if is_sum else id(node)
            sums[key], keys[id(node)] = node, key
            uses[key] += copies
            return
        for child in node.args:
            if child.args:
                visit(child, copies * max(node.size // max(child.size, 1), 1))

    for item in items:
        visit(item, 1)
    variables = {key: cp.Variable(sums[key].shape) for key in sums if uses[key] >= LONG_SUM}
    if not variables:
        return items, []
    items = [adapter.replaced(item, lambda n: variables.get(keys.get(id(n)))) for item in items]
    return items, [(variable, sums[key]) for key, variable in variables.items()]


def _is_long_sum(node: Node) -> bool:
    if kind(node) not in ("sum", "matmul") or node.is_constant() or not node.is_affine():
        return False
    return any(x.size >= LONG_SUM * node.size and not x.is_constant() for x in node.args)


def _variables(items: list[Node]) -> list[Variable]:
    """In the order in which they were made. A subtree that the items share is searched once."""
    found: dict[int, Variable] = {}
    seen, pending = set[int](), list(items)
    while pending:
        if id(node := pending.pop()) not in seen:
            seen.add(id(node))
            is_plain = node.args and kind(node) in _PLAIN
            pending += node.args if is_plain else ()
            found |= {} if is_plain else {variable.id: variable for variable in node.variables()}
    return [found[key] for key in sorted(found)]


def _depends_only_on(item: Node, arguments: Set[int]) -> bool:
    return all(variable.id in arguments for variable in item.variables())
