"""The value of a term at a point, by its CVXPY form as it was written.

A term acts on the coefficients W (features × tasks), or on the tasks' covariance Ω.

A term's own variables take the values that are known for them, or else their best ones. That
takes a solver, so without `solve` the value is then None.
"""

from collections.abc import Callable, Sequence

import cvxpy as cp
import numpy as np

from ..data import Array
from ..errors import InputError
from ..knowledge.statement import Statement
from ..models.problem import Problem
from ..terms import Penalty
from ..terms.constraint import OmegaTerm, confidence_of
from ..terms.cvxpy_adapter import Node, domain_of
from ..terms.cvxpy_form import Form, call_on_omega, call_on_w, form_in_units
from ..terms.cvxpy_types import CvxpyConstraint, Expression, Variable
from ..tolerances import FEASIBLE, MET
from .evaluation import Assignment, Value, evaluate
from .knowledge import KnowledgeForm
from .known_variables import KnownVariables
from .solvers import VariableSizes, run

SECONDS = 15.0
"""The limit on each solve that only measures a point."""


def loss_value(problem: Problem, scores: Array, costs: Array) -> float:
    """The loss at some scores, with these factors on the observations."""
    return float(problem.loss.cvxpy(cp.Constant(scores), problem.data.as_rows().y, costs).value)


def value_on_w(
    problem: Problem,
    term: Penalty,
    W: Array,
    units: Array,
    known: KnownVariables,
    solve: bool = True,
) -> Value | None:
    """A term's value at W. Distances are measured in the `units` of W's entries."""

    def pose(scaled: Expression, unit: float) -> Form:
        factor, form = form_in_units(term, scaled, unit)
        return form._replace(penalties=[factor * form.cost])

    point = Assignment(cp.Variable(W.shape), W, units)
    found = _at_known(call_on_w(term, point.variable).items, point, known)
    return found or (_at_best(pose, point, problem.null_loss) if solve else None)


def value_on_omega(
    problem: Problem,
    terms: list[OmegaTerm],
    omega: Array,
    known: KnownVariables,
    solve: bool = True,
) -> Value | None:
    """The value of some terms together at Ω. Distances are shares of Ω's trace."""
    tasks = problem.knowledge.tasks

    def pose(scaled: Expression, unit: float, terms: list[OmegaTerm] = terms) -> Form:
        whole = KnowledgeForm(terms, unit * scaled, tasks, problem.soft_unit)
        own = [variable for _, form in whole.forms for variable in form.variables]
        return Form([whole.cost], whole.constraints, own)

    point, items, posed = Assignment(cp.Variable(omega.shape, symmetric=True), omega, 1.0), [], []
    for term in terms:
        if isinstance(term, Statement) or confidence_of(term):
            posed.append(term)  # A soft term's penalty is not what the user wrote.
        else:
            items += call_on_omega(term, point.variable, tasks).items
    if posed:
        form = pose(point.variable, 1.0, posed)
        items += [*form.penalties, *form.constraints]
    found = _at_known(items, point, known)
    return found or (_at_best(pose, point, problem.null_loss) if solve else None)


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


def _at_known(items: list[Node], point: Assignment, known: KnownVariables) -> Value | None:
    """The value at the known values of the term's own variables, if they are known and feasible."""
    if not known.unused:
        return evaluate(items, [point])
    made = {v.id: v for item in items for v in item.variables() if v is not point.variable}
    own = [(made[key], known.take(made[key])) for key in sorted(made)]
    assignments = [point]
    for variable, value in own:
        if value is None:
            return None
        assignments.append(Assignment(variable, value, np.abs(value) + np.max(point.units)))
    found = evaluate(items, assignments)
    # Other values of its own variables might still meet the term.
    return None if found and own and found.distance > FEASIBLE else found


def _at_best(pose: Callable[[Expression, float], Form], at: Assignment, cost_unit: float) -> Value:
    """The value at the best values of the term's own variables, by two conic problems.

    The first finds the point's distance from the term's feasible set, in the max norm. The second
    finds the least cost within that distance. With the point held fixed, it would be infeasible
    wherever an equation is missed by rounding.
    """
    point = at.value
    unit, variable = float(np.abs(point).max()) or 1.0, cp.Variable(point.shape)
    form, sizes = pose(variable, unit), [(variable, 1.0)]
    own = form.variables

    def within(radius: Expression | float) -> list[CvxpyConstraint]:
        return [variable - point / unit <= radius, point / unit - variable <= radius]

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
    return Value(cost, unit * missed / float(np.max(at.units)), unit * missed)
