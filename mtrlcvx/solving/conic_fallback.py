"""Run the fast route, and turn to a conic solver where it does not finish.

A splitting can creep on a small, degenerate problem that an interior-point method ends at once.
Nor can it tell a hard problem from one with no feasible point, or with no lower limit. The
solver also takes over if the terms as written dispute the fast answer.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..fast.dispatch import engine_for
from ..models.problem import Problem
from ..models.result import Result
from .confirmation import confirmed, is_disputed
from .limits import fits_exact_route, is_quick_to_solve, least_conic_size

PATIENCE = 1000
"""The iterations after which a small problem goes to the solver. Most take a tenth of this."""
ROUGH = 1e-3
"""The tolerance of a conic solve that only looks for a proof that there is no optimum."""


def with_conic_fallback(
    problem: Problem, tol: float, run_fast: Callable[[int | None], Result], may_switch: bool
) -> tuple[Result, str]:
    """The result, and the route that found it. `run_fast` takes a limit on the iterations."""

    def gap(result: Result) -> float:
        return problem.gap(result.objective, result.lower_bound)

    is_general = engine_for(problem) == "general"
    is_hurried = is_general and is_quick_to_solve(*least_conic_size(problem))
    fast, exact = run_fast(PATIENCE if is_hurried else None), None
    if gap(fast) <= tol or not (is_general or is_disputed(fast)):
        return fast, "fast"
    is_lost = not np.isfinite(fast.objective - fast.lower_bound)
    if ((is_hurried and may_switch) or is_lost) and fits_exact_route(problem):
        # This raises, by name, if the solver proves the problem infeasible or unbounded.
        found = solve_confirmed(problem, tol if may_switch else ROUGH)
        exact = found if may_switch else None
    if exact is not None and gap(exact) <= tol:
        return exact, "exact"
    if is_hurried and not is_disputed(fast):
        fast = run_fast(None)
    if exact is not None and gap(fast) > tol and exact.objective < fast.objective:
        return exact, "exact"
    return fast, "fast"


def solve_confirmed(
    problem: Problem, tol: float, solver: str | None = None, options: dict[str, Any] | None = None
) -> Result:
    """The exact route, with each of its attempts judged by the terms as written."""
    from ..exact.route import solve_exact

    confirm = partial(confirmed, problem, tol=tol)
    return solve_exact(problem, tol, solver, options, confirm=confirm).result
