"""Run the general engine, and turn to a conic solver where it does not finish.

A splitting can creep on a small, degenerate problem that an interior-point method ends at once.
Nor can it tell a hard problem from one with no feasible point, or with no lower limit.
"""

from collections.abc import Callable

import numpy as np

from ..models.problem import Problem
from ..models.result import Result
from .preparation.limits import fits_exact_route, is_quick_to_solve, least_conic_size

PATIENCE = 1000
"""The iterations after which a small problem goes to the solver. Most take a tenth of this."""
ROUGH = 1e-3
"""The tolerance of a conic solve that only looks for a proof that there is no optimum."""


def with_conic_fallback(
    problem: Problem, tol: float, run_fast: Callable[[int | None], Result], may_switch: bool
) -> tuple[Result, str]:
    """The result, and the route that found it. `run_fast` takes a limit on the iterations."""

    def is_closed(result: Result) -> bool:
        return problem.gap(result.objective, result.lower_bound) <= tol

    is_small = is_quick_to_solve(*least_conic_size(problem))
    result = run_fast(PATIENCE if is_small else None)
    if is_closed(result):
        return result, "fast"
    is_lost = not np.isfinite(result.objective - result.lower_bound)
    if ((is_small and may_switch) or is_lost) and fits_exact_route(problem):
        from ..exact.route import solve_exact

        # This raises, by name, if the solver proves the problem infeasible or unbounded.
        exact = solve_exact(problem, tol if may_switch else ROUGH).result
        if may_switch and is_closed(exact):
            return exact, "exact"
    return run_fast(None) if is_small else result, "fast"
