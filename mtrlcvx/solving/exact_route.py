"""Run the exact route until there is evidence for its answer."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..data import Array
from ..errors import InputError
from ..exact.route import solve_exact
from ..exact.solvers import Outcome
from ..fast.constraints.feasibility_restoration import restore
from ..fast.proximal.penalties import onto_domains
from ..models.problem import Problem, Result
from ..tolerances import FEASIBLE
from .evaluate import evaluate


class Reference(NamedTuple):
    answer: Result
    outcome: Outcome


def solve_with_evidence(
    problem: Problem,
    tol: float,
    certified: Result | None,
    solver: str | None = None,
    options: dict[str, Any] | None = None,
) -> Reference:
    """Solve, repair the point, recompute its objective, and try harder while the gap is open.

    The bound is that of `certified`, the fast route's answer. Without a tight one it is the
    solver's own duality gap, widened by its residuals.
    """
    best, like, failure = None, certified, ""
    for accuracy, patience in ((tol / 10, 1000), (tol / 100, 10_000), (tol / 1000, 100_000)):
        # Where Clarabel has twice fallen short, SCS often does not.
        choice = "SCS" if solver is None and patience == 100_000 else solver
        settings = {"max_iter": patience} | (options or {})
        answer, outcome = solve_exact(problem, max(accuracy, 1e-10), choice, settings, like)
        if answer is None:
            failure = f"{outcome.solver} ended with the status {outcome.status!r}"
            continue
        answer = _repaired(problem, answer)
        objective, violation = evaluate(problem, answer)
        answer.objective = objective if violation <= FEASIBLE else np.inf
        bound = 0.0 if certified is None else certified.lower_bound
        if certified is None or _gap(problem, certified) > tol:
            bound = max(bound, answer.lower_bound)
        answer.lower_bound = min(bound, answer.objective)
        answer.history = [(answer.n_iter, answer.objective, answer.lower_bound)]
        if best is None or _gap(problem, answer) < _gap(problem, best.answer):
            best = Reference(answer, outcome)
        limited = outcome.status == "user_limit" or outcome.solver == "SCS"
        at_callers_limit = limited and outcome.status != "optimal" and outcome.n_iter != patience
        if _gap(problem, answer) <= tol or at_callers_limit:
            break
        like = like or answer
    if best is None:
        raise InputError(f"The exact route found no solution: {failure}.")
    return best


def allowed_components(problem: Problem, answer: Result) -> dict[str, Array]:
    """A solver's components, each moved onto its own constraints."""
    components = dict(answer.components)
    for name, terms in problem.components.items():
        components[name] = onto_domains(terms, components[name], problem.spread)
    return components


def _gap(problem: Problem, answer: Result) -> float:
    return problem.gap(answer.objective, answer.lower_bound)


def _repaired(problem: Problem, answer: Result) -> Result:
    """Move a solver's almost feasible point onto the constraints."""
    components, factor = allowed_components(problem, answer), answer.factor
    if factor is not None and (restored := restore(factor, problem.knowledge)) is not None:
        assert problem.omega is not None
        if problem.omega.weight > 0 and not problem.omega.has_closed_form:
            V = problem.omega.oriented(components[problem.omega.component])
            U = np.linalg.lstsq(factor, V.T)[0].T
            components[problem.omega.component] = problem.omega.oriented(U @ restored.T)
        factor = restored
    return replace(answer, components=components, factor=factor)
