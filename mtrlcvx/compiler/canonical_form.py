"""Take a CVXPY form apart: into affine expressions, recognised atoms, and constraints in cones."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from ..data import Array
from ..terms import cvxpy_adapter as adapter
from ..terms.cvxpy_adapter import kind
from ..terms.cvxpy_form import Form
from .affine import picking
from .atoms import Recognised, recognise
from .functions import Interval
from .reading import flat, linear_parts
from .totals import with_totals_named


@dataclass
class Sum:
    """A convex scalar as a constant, weighted affine expressions, and weighted atoms.

    `domain` holds the constraints of the atoms, or entries of atoms, whose weight is 0.
    """

    constant: float = 0.0
    linear: list[tuple[Any, Array]] = field(default_factory=list)
    known: list[tuple[Recognised, Any]] = field(default_factory=list)
    unknown: list[tuple[Any, Array]] = field(default_factory=list)
    domain: list[Any] = field(default_factory=list)

    @classmethod
    def of(cls, scalars: list[Any], argument: Any) -> Self:
        total = cls()
        for scalar in scalars:
            total.add(scalar, np.ones(1), argument)
        return total

    def add(self, expression: Any, weights: Array, argument: Any) -> None:
        """Add Σ weights · expression, by handing the weights down through the affine atoms."""
        if not weights.any():
            self.domain += adapter.domain_of(expression)
        elif expression.is_affine():
            self.linear.append((expression, weights))
        elif kind(expression) in adapter.LINEAR_OPERATORS:
            parts, constant = linear_parts(expression)
            self.constant += float(weights @ constant)
            for inner, jacobian in parts:
                self.add(
                    inner,
                    weights * jacobian if np.isscalar(jacobian) else weights @ jacobian,
                    argument,
                )
        # The bound needs a function's conjugate if it acts on variables of the term's own.
        elif (known := recognise(expression, weights)) and (
            hasattr(known[0].function, "conjugate") or _depends_only_on(expression, argument)
        ):
            self.known.append(known)
            self.domain += [] if weights.all() else adapter.domain_of(expression)
        else:
            self.unknown.append((expression, weights))


class Expansion:
    """The parts of a form that was called with the variable `argument`.

    Attributes
    ----------
    cost : Sum
        The penalties. Their unknown atoms have joined the linear part, as variables that the
        `auxiliary` constraints hold above them. Those also define the variables for long sums.
    constraints : list
        CVXPY constraints on affine expressions.
    intervals, budgets : lists
        The constraints |affine| ≤ constant, and those that a `Sum` with one known atom is ≤ 0.
    """

    def __init__(self, form: Form, argument: Any) -> None:
        self.argument, self.cost = argument, Sum.of(form.penalties, argument)
        self.constraints: list[Any] = []
        self.auxiliary: list[Any] = []
        self.intervals: list[tuple[Recognised, Any]] = []
        self.budgets: list[Sum] = []
        penalties, equations = with_totals_named(form.penalties)
        # Only if no atom loses its prox by it.
        if equations and len((cost := Sum.of(penalties, argument)).known) == len(self.cost.known):
            self.cost, self.auxiliary = cost, equations
        limits = [*form.constraints, *self.cost.domain]
        for atom, weights in self.cost.unknown:
            bound, cones = adapter.in_cones(atom)
            self.cost.linear.append((bound, weights))
            self.auxiliary += cones
            limits += adapter.domain_of(atom)
        for constraint in limits:
            self._add_constraint(constraint)
        required = {v.id for v in _variables([*form.variables, *self.constraints])}
        self.variables = [v for v in _variables(self._items()) if v is not argument]
        for variable in self.variables:
            (self.constraints if variable.id in required else self.auxiliary).extend(
                variable.domain
            )

    def _add_constraint(self, constraint: Any) -> None:
        if all(argument.is_affine() for argument in constraint.args):
            self.constraints.append(constraint)
        elif (interval := _as_interval(constraint)) is not None:
            self.intervals.append(interval)
        elif (budget := self._as_budget(constraint)) is not None:
            self.budgets.append(budget)
            for limit in budget.domain:
                self._add_constraint(limit)
        else:
            affine, cones = adapter.in_cones(constraint)
            self.constraints += [*cones, affine]

    def _as_budget(self, constraint: Any) -> Sum | None:
        is_scalar = kind(constraint) == "<=" and constraint.size == 1
        if not is_scalar or not _depends_only_on(constraint, self.argument):
            return None
        budget = Sum.of([constraint.expr], self.argument)
        return budget if len(budget.known) == 1 and not budget.unknown else None

    def _items(self) -> list[Any]:
        inner = [expression for _, expression in self.cost.known + self.intervals]
        return [*inner, *(e for e, _ in self.cost.linear), *self.constraints, *self.auxiliary]


def _as_interval(constraint: Any) -> tuple[Recognised, Any] | None:
    if kind(constraint) != "<=":
        return None
    lower, upper = constraint.args
    is_interval = kind(lower) == "abs" and lower.args[0].is_affine() and upper.is_constant()
    if not is_interval or lower.shape != constraint.shape:
        return None
    radius = flat(np.broadcast_to(flat(upper.value).reshape(upper.shape, order="F"), lower.shape))
    if not (radius > 0).all():
        return None
    finite = np.flatnonzero(radius < np.inf)
    return Recognised(Interval(radius[finite]), picking(finite, lower.size)), lower.args[0]


def _variables(items: list[Any]) -> list[Any]:
    found = {variable.id: variable for item in items for variable in item.variables()}
    return [found[key] for key in sorted(found)]


def _depends_only_on(item: Any, argument: Any) -> bool:
    return all(variable is argument for variable in item.variables())
