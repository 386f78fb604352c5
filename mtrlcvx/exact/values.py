"""The value of a term at a point, by its CVXPY form as it was written.

A term acts on the coefficients W (features × tasks), on the tasks' covariance Ω, or on these and
the intercepts b together. The loss acts on the observations' scores.

A term's *own* variables are those that its function creates. They take the values that are known
for them, or else their best ones. That takes a solver, so without `solve` the value is then None.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import cvxpy as cp
import numpy as np

from ..data import Array
from ..errors import InputError
from ..knowledge.statement import Statement
from ..models.problem import Problem
from ..models.result import Result
from ..terms import Penalty
from ..terms.constraint import OmegaTerm, confidence_of
from ..terms.cvxpy_adapter import Node, assign, domain_of
from ..terms.cvxpy_form import (
    Form,
    call_jointly,
    call_loss,
    call_on_omega,
    call_on_w,
    form_in_units,
)
from ..terms.cvxpy_types import CvxpyConstraint, Expression, Variable
from ..terms.joint import JointTerm, Variables
from ..tolerances import FEASIBLE, MET
from .evaluation import Assignment, Value, evaluate
from .knowledge import KnowledgeForm, least_slack
from .known_variables import KnownVariables
from .solvers import VariableSizes, run
from .units import Units

SECONDS = 15.0
"""The limit on each solve that only measures a point."""
LEAST_UNIT = 1e-4
"""A variable's unit is its largest entry, but at least this share of its expected size."""


class _Scaled(NamedTuple):
    """A solver's variable, whose entries are near 1, and its unit."""

    variable: Variable
    unit: float


def loss_value(problem: Problem, scores: Array, costs: Array) -> float:
    """The loss at some scores, with these factors on the observations."""
    found = value_of_loss(problem, scores, costs, KnownVariables({}))
    assert found is not None
    return found.cost


def value_of_loss(
    problem: Problem, scores: Array, costs: Array, known: KnownVariables, solve: bool = True
) -> Value | None:
    """The loss's value at some scores. Distances from its domain are in the scores' own size."""
    loss, rows = problem.loss, problem.data.as_rows()
    if problem.has_numpy_loss:  # It is finite everywhere.
        items = call_loss(loss, cp.Constant(scores), rows.y, costs, rows).items
        if all(item.is_constant() for item in items if isinstance(item, cp.Expression)):
            return Value(float(Form.of(items, []).cost.value))

    def pose(p: _Scaled) -> Form:
        return call_loss(loss, p.unit * p.variable, rows.y, costs, rows).checked()

    point = [Assignment(cp.Variable(len(scores)), scores, Units.guess(problem).scores)]
    found = _at_known(call_loss(loss, point[0].variable, rows.y, costs, rows).items, point, known)
    return found or (_at_best(pose, point, problem.null_loss) if solve else None)


def value_jointly(
    problem: Problem,
    term: JointTerm,
    at: Result,
    units: Array,
    known: KnownVariables,
    solve: bool = True,
) -> Value | None:
    """The value of a term of several variables. `units` are those of W's entries."""

    def pose(*scaled: _Scaled) -> Form:
        expressions = [unit * variable for variable, unit in scaled]
        return call_jointly(term, _as_variables(problem, expressions)).for_solver()

    point = _assignments(problem, term, at, units)
    variables = _as_variables(problem, [part.variable for part in point])
    found = _at_known(call_jointly(term, variables).items, point, known)
    return found or (_at_best(pose, point, problem.null_loss) if solve else None)


def joint_slack(problem: Problem, term: JointTerm, at: Result) -> tuple[float, bool]:
    """The `least_slack` of a joint term's constraints, and whether it has a penalty too."""
    point = _assignments(problem, term, at, 1.0)
    for part in point:
        assign(part.variable, part.value)
    variables = [part.variable for part in point]
    form = call_jointly(term, _as_variables(problem, variables)).checked()
    return least_slack(form.constraints, variables), bool(form.penalties)


def _assignments(
    problem: Problem, term: JointTerm, at: Result, units: Array | float
) -> list[Assignment]:
    """The components, b and, if the term sees it, Ω."""
    parts = [at.components[name] for name in problem.components]
    point = [Assignment(cp.Variable(V.shape), V, units) for V in parts]
    point.append(Assignment(cp.Variable(len(at.b)), at.b, Units.guess(problem).scores))
    if term.sees("omega") and at.factor is not None:
        omega = at.factor @ at.factor.T
        point.append(Assignment(cp.Variable(omega.shape, symmetric=True), omega, 1.0))
    return point


def _as_variables(problem: Problem, parts: Sequence[Expression]) -> Variables:
    """Expressions in the order of `_assignments`, by name."""
    components = dict(zip(problem.components, parts, strict=False))
    return Variables(components, *parts[len(components) :])


def value_on_w(
    problem: Problem,
    term: Penalty,
    W: Array,
    units: Array,
    known: KnownVariables,
    solve: bool = True,
) -> Value | None:
    """A term's value at W. Distances are measured in the `units` of W's entries."""

    def pose(scaled: _Scaled) -> Form:
        factor, form = form_in_units(term, *scaled)
        return form._replace(penalties=[factor * form.cost])

    point = Assignment(cp.Variable(W.shape), W, units)
    found = _at_known(call_on_w(term, point.variable).items, [point], known)
    return found or (_at_best(pose, [point], problem.null_loss) if solve else None)


def value_on_omega(
    problem: Problem,
    terms: list[OmegaTerm],
    omega: Array,
    known: KnownVariables,
    solve: bool = True,
) -> Value | None:
    """The value of some terms together at Ω. Distances are shares of Ω's trace."""
    tasks = problem.knowledge.tasks

    def pose(scaled: _Scaled, terms: list[OmegaTerm] = terms) -> Form:
        whole = KnowledgeForm(terms, scaled.unit * scaled.variable, tasks, problem.soft_unit)
        own = [variable for _, form in whole.forms for variable in form.variables]
        return Form([whole.cost], whole.constraints, own)

    point, items, posed = Assignment(cp.Variable(omega.shape, symmetric=True), omega, 1.0), [], []
    for term in terms:
        if isinstance(term, Statement) or confidence_of(term):
            posed.append(term)  # A soft term's penalty is not what the user wrote.
        else:
            items += call_on_omega(term, point.variable, tasks).items
    if posed:
        form = pose(_Scaled(point.variable, 1.0), posed)
        items += [*form.penalties, *form.constraints]
    found = _at_known(items, [point], known)
    return found or (_at_best(pose, [point], problem.null_loss) if solve else None)


def least_distance(
    constraints: list[CvxpyConstraint],
    within: Callable[[Expression], list[CvxpyConstraint]],
    sizes: VariableSizes,
    own_variables: Sequence[Variable],
) -> float:
    """The least r ≥ 0 for which `within(r)` and the other constraints can all be met, or inf."""
    radius = cp.Variable()
    conic = cp.Problem(cp.Minimize(radius), [*constraints, *within(radius), radius >= 0])
    ended = run(conic, None, MET, {"time_limit": SECONDS}, sizes, own_variables)
    if not ended.has_point and ended.status != cp.INFEASIBLE:
        raise InputError(
            f"{ended.solver} could not measure a point: it ended with {ended.status!r}."
        )
    if ended.status == cp.INFEASIBLE:
        return np.inf
    # An unfinished run has shown only that the distance is at least its bound.
    return max(ended.objective if ended.status == cp.OPTIMAL else ended.lower_bound, 0.0)


def _at_known(items: list[Node], point: list[Assignment], known: KnownVariables) -> Value | None:
    """The value at the known values of the term's own variables, if they are known and feasible."""
    if not known.unused:
        return evaluate(items, point)
    given = {part.variable.id for part in point}
    made = {v.id: v for item in items for v in item.variables() if v.id not in given}
    own = [(made[key], known.take(made[key])) for key in sorted(made)]
    assignments = list(point)
    for variable, value in own:
        if value is None:
            return None
        assignments.append(Assignment(variable, value, np.abs(value) + np.max(point[0].units)))
    found = evaluate(items, assignments)
    # Other values of its own variables might still meet the term.
    return None if found and own and found.distance > FEASIBLE else found


def _at_best(pose: Callable[..., Form], at: list[Assignment], cost_unit: float) -> Value:
    """The value at the best values of the term's own variables, by two conic problems.

    The first finds the point's distance from the term's feasible set, in the max norm. The second
    finds the least cost within that distance. With the point held fixed, it would be infeasible
    wherever an equation is missed by rounding.
    """
    spans = [float(np.max(part.units)) for part in at]
    scaled = [
        _Scaled(cp.Variable(x.value.shape), max(float(np.abs(x.value).max()), LEAST_UNIT * span))
        for x, span in zip(at, spans, strict=True)
    ]
    form, sizes = pose(*scaled), [(part.variable, 1.0) for part in scaled]
    own, unit = form.variables, scaled[0].unit

    def within(radius: Expression | float) -> list[CvxpyConstraint]:
        """The radius is in the first variable's unit, and the same share of each expected size."""
        return [
            sign * (variable - x.value / size) <= radius * (unit / spans[0] * span / size)
            for (variable, size), x, span in zip(scaled, at, spans, strict=True)
            for sign in (1, -1)
        ]

    with np.errstate(all="ignore"):
        missed = least_distance([*form.constraints, *domain_of(form.cost)], within, sizes, own)
        cost = np.inf
        for _ in range(2 * np.isfinite(missed)):  # The second time in the cost's own units.
            near = [*form.constraints, *within(1.001 * missed + MET)]
            ended = run(
                cp.Problem(cp.Minimize(form.cost / cost_unit), near),
                None,
                MET,
                {"time_limit": SECONDS},
                sizes,
                own,
            )
            cost = cost_unit * ended.objective if ended.has_point else cost
            if not ended.has_point or not 1e-12 < abs(ended.objective) < 1e-3:
                break
            cost_unit = abs(cost)
    return Value(cost, unit * missed / spans[0], unit * missed)
