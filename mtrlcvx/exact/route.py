"""The exact route: pose, solve, repair and score a problem, by its terms' CVXPY forms alone."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from ..data.compression import compress
from ..errors import InfeasibleError, InputError
from ..models.problem import Problem
from ..models.result import Result
from ..terms.cvxpy_adapter import value_or_inf
from ..terms.cvxpy_form import values_by_name
from ..tolerances import FEASIBLE
from .covariance import read_factor
from .formulation import Formulation
from .solvers import MEASURED, SolverRun, default_solver, run
from .units import Units

PATIENCE = 2001, 10_001, 100_001
"""Each attempt's limit of iterations. An early stop lets better units speed up the next.

SCS looks for Ctrl-C in its first iteration and in every 25th, so the last must be one of those.
"""
ROUGH_ACCURACY, ROUGH_PATIENCE = 1e-3, 101
"""For the solve that only finds the units, on which a first-order method's pace depends."""
FINEST = 1e-13


class ExactResult(NamedTuple):
    """The best point that was found, the run that found it, and the form that holds its values."""

    result: Result
    run: SolverRun
    form: Formulation


def solve_exact(
    problem: Problem,
    tol: float,
    solver: str | None = None,
    options: dict[str, Any] | None = None,
    pose: Callable[[Formulation], Any] = lambda form: form.problem,
    confirm: Callable[[Result], Result] = lambda result: result,
) -> ExactResult:
    """Solve again, more tightly and in the units of the last point, while the gap is above `tol`.

    The gap is the solver's own, measured from its iterates. `pose` may alter the CVXPY problem,
    and `confirm` may correct what is claimed of each attempt's point.
    """
    short = (
        replace(problem, data=compress(problem.data.as_rows()))
        if problem.loss.quadratic
        else problem
    )
    form, options = Formulation(short, Units.guess(short)), options or {}
    chosen = (solver or default_solver(form.problem)).upper()
    if chosen in ("SCS", "OSQP"):
        rough = _attempt(problem, form, pose, chosen, ROUGH_ACCURACY, {"max_iter": ROUGH_PATIENCE})
        form = _in_units_of(rough, short)
    attempts: list[ExactResult] = []
    accuracy = tol / 10
    for patience in PATIENCE:
        if solver is None and patience == PATIENCE[-1]:
            if chosen == "CLARABEL":
                # The sizes of an atom's epigraph variables are guessed, and the guess can be poor.
                plain = Formulation(short, Units.guess(short))
                found = _attempt(problem, plain, pose, chosen, tol / 10, options, rescale=False)
                attempts.append(found := found._replace(result=confirm(found.result)))
                if _gaps(problem, found)[0] <= tol:
                    break
            chosen = "SCS"  # Where Clarabel has twice fallen short, SCS often does not.
        limits = ({"max_iter": patience} if chosen in MEASURED else {}) | options
        found = _attempt(problem, form, pose, chosen, max(accuracy, FINEST), limits)
        attempts.append(found := found._replace(result=confirm(found.result)))
        gap = _gaps(problem, found)[0]
        if gap <= tol or _at_callers_limit(found.run, patience, options):
            break
        accuracy *= _tightening(found.run, gap / tol)
        form = _in_units_of(found, short)
    best = min(
        attempts, key=lambda x: (*_gaps(problem, x), x.result.objective, not x.run.has_point)
    )
    if not best.run.has_point:
        raise _failure(form, [found.run for found in attempts])
    return best


def _attempt(
    problem: Problem,
    form: Formulation,
    pose: Callable[[Formulation], Any],
    solver: str,
    accuracy: float,
    options: dict[str, Any],
    rescale: bool = True,
) -> ExactResult:
    assert form.units is not None
    conic = pose(form)
    with np.errstate(all="ignore"):  # A point may lie a rounding error outside an atom's domain.
        ended = run(conic, solver, accuracy, options, form.sizes, form.variables, rescale)
    unit = form.units.objective
    if not ended.has_point:
        return ExactResult(Result({}, np.empty(0)), ended, form)
    # The atoms' own values are exact, but NaN or wild where such an error matters to them.
    room = abs(ended.objective - ended.lower_bound) + FEASIBLE * abs(ended.objective)
    value = value_or_inf(conic.objective.expr)
    sound = ended.lower_bound - room <= value <= ended.objective + room
    ended = ended._replace(objective=value if sound else ended.objective)
    # Falling below the bound shows by how much the point gains from what it misses.
    bound = ended.objective - abs(ended.objective - ended.lower_bound)
    result = Result(
        {name: np.array(part.value) for name, part in form.components.items()},
        np.array(form.b.value),
        unit * float(ended.objective) if ended.violation <= FEASIBLE else np.inf,
        unit * float(bound),
        variables=values_by_name(form.variables),
        n_iter=ended.n_iter,
        assumption=(
            f"The bound is {solver}'s dual objective, less what its residuals could hide if the "
            "optimum is no larger than its answer."
        ),
    )
    result.history = [(result.n_iter, result.objective, result.lower_bound)]
    if problem.omega is not None:
        result.factor = read_factor(form.covariance)
        result.totals = unit * np.array([np.abs(x).sum() for x in form.knowledge.multipliers()])
    return ExactResult(result, ended, form)


def _in_units_of(found: ExactResult, problem: Problem) -> Formulation:
    if not found.run.has_point:
        return found.form
    assert found.form.units is not None
    like = replace(found.result, objective=found.form.units.objective * found.run.objective)
    return Formulation(problem, Units.guess(problem, like))


def _tightening(ended: SolverRun, excess: float) -> float:
    """A solver that met its own tolerance shows by how much that was too loose.

    The part of that which comes from an objective far below 1 is mended by the next units.
    """
    if ended.status != cp.OPTIMAL or excess == np.inf:
        return 0.1
    return 0.1 / max(excess * min(abs(ended.objective), 1.0), 1.0)


def _gaps(problem: Problem, found: ExactResult) -> tuple[float, float]:
    ends = found.result.objective, found.result.lower_bound
    return problem.gap(*ends), problem.overall_gap(*ends)


def _at_callers_limit(ended: SolverRun, patience: int, options: dict[str, Any]) -> bool:
    at_limit = cp.OPTIMAL_INACCURATE if ended.solver == "SCS" else cp.USER_LIMIT
    return bool(options) and ended.status == at_limit and ended.n_iter != patience


def _failure(form: Formulation, runs: list[SolverRun]) -> InputError:
    """Name the cause only if a solver has a full certificate of it, and no other contradicts it."""
    statuses = {ended.status for ended in runs} & {cp.UNBOUNDED, cp.INFEASIBLE}
    falling = [name for name, term in form.forms if not term.cost.is_nonneg()]
    falling = [name for name in falling if name != "the covariance"]
    if statuses == {cp.UNBOUNDED} and falling:
        falling = [name for name in falling if name != form.forms[0][0]] or falling
        return InputError(
            f"The objective has no lower limit: {' or '.join(falling)} falls without end. "
            "Add a penalty or a constraint that holds it."
        )
    if statuses == {cp.INFEASIBLE}:
        names = dict.fromkeys(name for name, term in form.forms if term.constraints)
        names.pop("the covariance", None)
        return InfeasibleError(f"No point meets all of these: {', '.join(names)}.")
    return InputError(
        f"The exact route found no solution: {runs[-1].solver} ended with {runs[-1].status!r}."
    )
