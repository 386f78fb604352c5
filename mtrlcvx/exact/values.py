"""The value of a term at a point, by its CVXPY form.

A term's own variables take the values that are `known` by name, or else their best ones. That
takes a solver, so without `solve` the value is then None.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import cvxpy as cp
import numpy as np

from ..data import Array
from ..errors import InputError
from ..models.problem import Problem
from ..terms import Penalty
from ..terms.cvxpy_form import Form, form_in_units
from ..tolerances import FEASIBLE, MET
from .knowledge import KnowledgeForm
from .solvers import run

SECONDS = 15.0
"""The limit on each solve that only measures a point."""
Value = tuple[float, float]
"""A term's cost, and the most by which the point misses its constraints."""


def loss_value(problem: Problem, scores: Array, costs: Array) -> float:
    """The loss at some scores, with these factors on the observations."""
    return float(problem.loss.cvxpy(cp.Constant(scores), problem.data.as_rows().y, costs).value)


def value_on_w(
    problem: Problem, term: Penalty, W: Array, known: Mapping[str, Array], solve: bool = True
) -> Value | None:
    def pose(scaled: Any, unit: float) -> Form:
        factor, form = form_in_units(term, scaled, unit)
        return form._replace(penalties=[factor * form.cost])

    return _at_known(pose, W, known) or (_at_best(pose, W, problem.null_loss) if solve else None)


def value_on_omega(
    problem: Problem, terms: list[Any], omega: Array, known: Mapping[str, Array], solve: bool = True
) -> Value | None:
    """The costs of the terms are summed."""

    def pose(scaled: Any, unit: float) -> Form:
        whole = KnowledgeForm(terms, unit * scaled, problem.knowledge.tasks, problem.soft_unit)
        return Form([whole.cost], whole.constraints, [])

    found = _at_known(pose, omega, known)
    return found or (_at_best(pose, omega, problem.null_loss) if solve else None)


def least_room(
    constraints: list[Any], within: Callable[[Any], list[Any]], sizes: Sequence[tuple[Any, Any]]
) -> float:
    """The least room for which the constraints `within(room)` agree with the others, or inf."""
    room = cp.Variable()
    conic = cp.Problem(cp.Minimize(room), [*constraints, *within(room), room >= 0])
    ended = run(conic, None, MET, {"time_limit": SECONDS}, sizes)
    if not ended.has_point and ended.status != cp.INFEASIBLE:
        raise InputError(
            f"{ended.solver} could not measure a point: it ended with {ended.status!r}."
        )
    if ended.status == cp.INFEASIBLE:
        return np.inf
    # An unfinished run must not accuse the point of more than it has shown.
    return max(ended.objective if ended.status == cp.OPTIMAL else ended.lower_bound, 0.0)


def _at_known(
    pose: Callable[[Any, float], Form], point: Array, known: Mapping[str, Array]
) -> Value | None:
    variable = cp.Variable(point.shape, value=point)
    form = pose(variable, 1.0)
    items = [*form.penalties, *form.constraints]
    own = {other.id: other for item in items for other in item.variables() if other is not variable}
    for other in own.values():
        if other.name() not in known or np.shape(known[other.name()]) != other.shape:
            return None
        other.save_value(np.asarray(known[other.name()]))
    limits = [*form.constraints, *(item for other in own.values() for item in other.domain)]
    with np.errstate(all="ignore"):
        cost = float(np.sum(form.cost.value))
        missed = float(np.max([np.max(item.violation(), initial=0) for item in limits], initial=0))
    return (
        (cost, missed) if np.isfinite(cost + missed) and (not own or missed <= FEASIBLE) else None
    )


def _at_best(pose: Callable[[Any, float], Form], point: Array, cost_unit: float) -> Value:
    """Find how far the point is from the term's domain, and then the least cost that near to it.

    To hold the point fixed would be infeasible wherever it misses an equation by rounding.
    """
    unit, variable = float(np.abs(point).max()) or 1.0, cp.Variable(point.shape)
    form, sizes = pose(variable, unit), [(variable, 1.0)]

    def within(room: Any) -> list[Any]:
        return [variable - point / unit <= room, point / unit - variable <= room]

    with np.errstate(all="ignore"):
        missed = least_room([*form.constraints, *form.cost.domain], within, sizes)
        cost = np.inf
        for _ in range(2 * np.isfinite(missed)):  # The second time in the cost's own units.
            near = [*form.constraints, *within(1.001 * missed + MET)]
            ended = run(
                cp.Problem(cp.Minimize(form.cost / cost_unit), near),
                None,
                MET,
                {"time_limit": SECONDS},
                sizes,
            )
            cost = cost_unit * ended.objective if ended.has_point else cost
            if not ended.has_point or not 1e-12 < abs(ended.objective) < 1e-3:
                break
            cost_unit = abs(cost)
    return cost, unit * missed
