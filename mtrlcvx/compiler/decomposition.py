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
from collections.abc import Set
from dataclasses import dataclass, field
from typing import Self

import cvxpy as cp
import numpy as np

from ..data import Array
from ..terms import cvxpy_adapter as adapter
from ..terms.cvxpy_adapter import Node, kind
from ..terms.cvxpy_form import Form
from ..terms.cvxpy_types import CvxpyConstraint, Expression, Variable
from .atoms import Recognised, recognise
from .functions import Dualizable, Interval
from .reading import flat, linear_parts

LONG_SUM = 20
"""A sum with this many summands and uses gets a variable. With fewer, the dense rows cost less than
the variable and its equation."""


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
    """

    constant: float = 0.0
    linear: list[tuple[Expression, Array]] = field(default_factory=list)
    known: list[Recognised] = field(default_factory=list)
    unknown: list[tuple[Expression, Array]] = field(default_factory=list)
    domain: list[CvxpyConstraint] = field(default_factory=list)

    @classmethod
    def of(cls, scalars: list[Expression], arguments: Set[int]) -> Self:
        """The sum of these scalars, from a term whose arguments are the variables of these ids."""
        total = cls()
        for scalar in scalars:
            total._add(scalar, np.ones(1), arguments)
        return total

    def _add(self, expression: Expression, weights: Array, arguments: Set[int]) -> None:
        """Add weightsᵀ vec(expression)."""
        if not weights.any():
            self.domain += adapter.domain_of(expression)
        elif expression.is_affine():
            self.linear.append((expression, weights))
        elif kind(expression) in adapter.LINEAR_OPERATORS:
            parts, constant = linear_parts(expression)
            self.constant += float(weights @ constant)
            for inner, jacobian in parts:
                pulled = weights * jacobian if isinstance(jacobian, float) else weights @ jacobian
                self._add(inner, pulled, arguments)
        # The dual bound needs a function's conjugate if it acts on variables of the term's own.
        elif (known := recognise(expression, weights)) and (
            isinstance(known.function, Dualizable) or _depends_only_on(expression, arguments)
        ):
            self.known.append(known)
            self.domain += [] if weights.all() else adapter.domain_of(expression)
        else:
            self.unknown.append((expression, weights))


class Decomposition:
    """The parts of a form. `arguments` has the ids of the variables that stand for Ω or W.

    Attributes
    ----------
    cost : WeightedSum
        The penalties. The epigraph variables of their unknown atoms have joined the linear part.
    auxiliary : list
        The constraints that only define variables of the cost: epigraphs, and long sums.
    constraints : list
        The term's equations, inequalities and cone constraints, all on affine expressions.
    intervals : list
        Its constraints |affine| ≤ constant.
    sublevel_sets : list
        Its constraints that a sum with one known atom is at most 0.
    variables : list
        All variables but the arguments, in the order in which they were made.
    """

    def __init__(self, form: Form, arguments: Set[int]) -> None:
        self.arguments, self.cost = arguments, WeightedSum.of(form.penalties, arguments)
        self.constraints: list[CvxpyConstraint] = []
        self.auxiliary: list[CvxpyConstraint] = []
        self.intervals: list[Recognised] = []
        self.sublevel_sets: list[WeightedSum] = []

        penalties, definitions = _with_variables_for_long_sums(form.penalties)
        if definitions:
            cost = WeightedSum.of(penalties, arguments)
            # An atom without a conjugate would lose its prox, which matters more than sparsity.
            if len(cost.known) == len(self.cost.known):
                self.cost, self.auxiliary = cost, definitions

        constraints = [*form.constraints, *self.cost.domain]
        for atom, weights in self.cost.unknown:
            epigraph_variable, cones = adapter.in_cones(atom)
            self.cost.linear.append((epigraph_variable, weights))
            self.auxiliary += cones
            constraints += adapter.domain_of(atom)
        for constraint in constraints:
            self._add_constraint(constraint)

        expressions = [atom.argument for atom in self.cost.known + self.intervals]
        expressions += [expression for expression, _ in self.cost.linear]
        used = _variables([*expressions, *self.constraints, *self.auxiliary])
        self.variables = [variable for variable in used if variable.id not in arguments]
        # A variable's attributes, such as nonneg=True, are constraints too.
        required = {variable.id for variable in _variables([*form.variables, *self.constraints])}
        for variable in self.variables:
            among = self.constraints if variable.id in required else self.auxiliary
            among.extend(variable.domain)

    def _add_constraint(self, constraint: CvxpyConstraint) -> None:
        if all(side.is_affine() for side in constraint.args):
            self.constraints.append(constraint)
        elif (interval := _as_interval(constraint)) is not None:
            self.intervals.append(interval)
        elif (excess := self._as_sublevel_set(constraint)) is not None:
            self.sublevel_sets.append(excess)
            for implied in excess.domain:
                self._add_constraint(implied)
        else:
            on_epigraph_variables, cones = adapter.in_cones(constraint)
            self.constraints += [*cones, on_epigraph_variables]

    def _as_sublevel_set(self, constraint: CvxpyConstraint) -> WeightedSum | None:
        """The left side less the right, of a scalar inequality with one atom, which is known."""
        is_scalar = kind(constraint) == "<=" and constraint.size == 1
        if not is_scalar or not _depends_only_on(constraint, self.arguments):
            return None
        excess = WeightedSum.of([constraint.expr], self.arguments)
        return excess if len(excess.known) == 1 and not excess.unknown else None


def _as_interval(constraint: CvxpyConstraint) -> Recognised | None:
    """A constraint |affine| ≤ c with finite constants c > 0, as an `Interval`."""
    if kind(constraint) != "<=":
        return None
    lower, upper = constraint.args
    is_interval = kind(lower) == "abs" and lower.args[0].is_affine() and upper.is_constant()
    if not is_interval or lower.shape != constraint.shape:
        return None
    radius = flat(np.broadcast_to(flat(upper.value).reshape(upper.shape, order="F"), lower.shape))
    is_proper = ((radius > 0) & (radius < np.inf)).all()
    return Recognised(Interval(radius), lower.args[0]) if is_proper else None


def _with_variables_for_long_sums(
    penalties: list[Expression],
) -> tuple[list[Expression], list[CvxpyConstraint]]:
    """The penalties with a variable for each long sum that is used often, and their equations.

    Written out, each of the K entries in a row of W − mean(W) has K coefficients. With a variable
    for the sum, each has two.
    """
    sums: dict[int, Expression] = {}
    uses: Counter[int] = Counter()

    def visit(node: Expression, copies: int) -> None:
        is_long = kind(node) == "sum" and node.args[0].size >= LONG_SUM * node.size
        if is_long and node.is_affine() and not node.is_constant():
            sums[id(node)] = node
            uses[id(node)] += copies
            return
        for child in node.args:
            visit(child, copies * max(node.size // max(child.size, 1), 1))

    for penalty in penalties:
        visit(penalty, 1)
    variables = {key: cp.Variable(sums[key].shape) for key in sums if uses[key] >= LONG_SUM}
    if not variables:
        return penalties, []
    shortened = [adapter.replaced(p, lambda node: variables.get(id(node))) for p in penalties]
    return shortened, [variable == sums[key] for key, variable in variables.items()]


def _variables(items: list[Node]) -> list[Variable]:
    found = {variable.id: variable for item in items for variable in item.variables()}
    return [found[key] for key in sorted(found)]


def _depends_only_on(item: Node, arguments: Set[int]) -> bool:
    return all(variable.id in arguments for variable in item.variables())
