"""The Lagrange multiplier of each constraint that a user's function returns.

The routes solve rewritten and rescaled forms of those constraints, whose multipliers mean little
to their author. So the problem is solved once more with the constraints exactly as written. Each
multiplier then has its constraint's shape, and the sign that CVXPY gives it.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import TypeAlias

import cvxpy as cp
import numpy as np

from ..data import Array
from ..errors import InputError
from ..knowledge.statement import Statement
from ..models.problem import Problem
from ..terms.constraint import OmegaTerm, confidence_of
from ..terms.cvxpy_form import call_jointly, call_on_omega, call_on_w, distinct_names
from ..terms.cvxpy_rewriting import rewritten
from ..terms.joint import Placeholder, Variables
from ..terms.penalty import Penalty, has_numpy_form
from .duals import ACCURACY
from .formulation import Formulation
from .solvers import run
from .units import Units

Multipliers: TypeAlias = dict[str, list[Array]]
"""For each function by name, one array for each of its constraints, in their order."""


def multipliers_as_written(problem: Problem) -> Multipliers:
    """The multipliers at the optimum, of every hard term that is known only by its CVXPY form."""
    on_omega = () if problem.omega is None else problem.omega.terms
    written = [
        term
        for term in on_omega
        if not (isinstance(term, Statement | Placeholder) or confidence_of(term))
    ]
    form = Formulation(_without_written_terms(problem, written), units := Units.guess(problem))
    places = [(form.components[name], terms) for name, terms in problem.components.items()]
    calls = [
        call_on_w(term, variable)
        for variable, terms in [*places, (form.W, problem.on_sum)]
        for term in terms
        if not has_numpy_form(term)
    ]
    calls += [call_on_omega(term, form.omega, problem.knowledge.tasks) for term in written]
    given = Variables(form.components, form.b, form.omega)
    calls += [call_jointly(term, given) for term in problem.joint]
    limits = [[x for x in call.items if isinstance(x, cp.Constraint)] for call in calls]
    if not any(limits):
        return {}

    penalties = [x for call in calls for x in call.items if isinstance(x, cp.Expression)]
    items = [part for penalty in penalties for part in rewritten(penalty)]
    cost = sum(x for x in items if isinstance(x, cp.Expression)) / units.objective
    constraints = [x for own in [items, *limits] for x in own if isinstance(x, cp.Constraint)]
    whole = form.problem + cp.Problem(cp.Minimize(cost), constraints)
    if (status := run(whole, None, ACCURACY, sizes=form.sizes).status) not in (
        cp.OPTIMAL,
        cp.OPTIMAL_INACCURATE,
    ):
        raise InputError(f"No multipliers were found: as written, the problem ended {status!r}.")
    return {
        name: [units.objective * _dual_value(limit) for limit in own]
        for name, own in zip(distinct_names(call.name for call in calls), limits, strict=True)
        if own
    }


def _dual_value(limit: cp.Constraint) -> Array:
    """A constraint's multiplier. Of a cone with several arguments, such as `SOC`, the first's."""
    value = limit.dual_value
    return np.asarray(value[0] if isinstance(value, list) else value)


def _without_written_terms(problem: Problem, on_omega: list[OmegaTerm]) -> Problem:
    def others(terms: Sequence[Penalty]) -> list[Penalty]:
        return list(compress(terms, map(has_numpy_form, terms)))

    omega = problem.omega
    if omega is not None:
        kept = tuple(term for term in omega.terms if not any(term is x for x in on_omega))
        omega = replace(omega, knowledge=replace(omega.knowledge, constraints=kept))
    return replace(
        problem,
        components={name: others(terms) for name, terms in problem.components.items()},
        on_sum=others(problem.on_sum),
        omega=omega,
        joint=(),
    )
