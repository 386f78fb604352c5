"""Run the fast route (NumPy), and turn to a conic solver (CVXPY) where it does not converge.

Operator splitting can converge slowly on a small, degenerate problem that an interior-point method
solves at once. Nor can it tell a hard problem from an infeasible or unbounded one. The solver also
takes over if the user's own CVXPY expressions, evaluated at the fast answer, contradict its
objective or feasibility.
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
DETECTION_TOL = 1e-3
"""The tolerance of a conic solve that only looks for a proof that there is no optimum."""


def with_conic_fallback(
    problem: Problem, tol: float, run_fast: Callable[[int | None], Result], may_switch: bool
) -> tuple[Result, str]:
    """The result, and the name of the route that found it.

    `run_fast` takes a limit on the iterations. Without `may_switch`, the conic solver's answer is
    never returned, and serves only to detect an infeasible or unbounded problem.
    """

    def gap(result: Result) -> float:
        return problem.gap(result.objective, result.lower_bound)

    is_general = engine_for(problem) == "general"
    is_small = is_general and is_quick_to_solve(*least_conic_size(problem))
    fast, exact = run_fast(PATIENCE if is_small else None), None
    if gap(fast) <= tol or not (is_general or is_disputed(fast)):
        return fast, "fast"
    has_infinite_gap = not np.isfinite(fast.objective - fast.lower_bound)
    if ((is_small and may_switch) or has_infinite_gap) and fits_exact_route(problem):
        # This raises, by name, if the solver proves the problem infeasible or unbounded.
        found = solve_confirmed(problem, tol if may_switch else DETECTION_TOL)
        exact = found if may_switch else None
    if exact is not None and gap(exact) <= tol:
        return exact, "exact"
    if is_small and not is_disputed(fast):
        fast = run_fast(None)
    if exact is not None and gap(fast) > tol and exact.objective < fast.objective:
        return exact, "exact"
    return fast, "fast"


def solve_confirmed(
    problem: Problem, tol: float, solver: str | None = None, options: dict[str, Any] | None = None
) -> Result:
    """Solve by CVXPY, and check each attempt's point against the user's own expressions."""
    from ..exact.route import solve_exact

    confirm = partial(confirmed, problem, tol=tol)
    return solve_exact(problem, tol, solver, options, confirm=confirm).result
