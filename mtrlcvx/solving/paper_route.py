"""Run the paper's algorithm, and measure how far from the optimum it ends."""

from dataclasses import replace

from ..fast import solve_fast
from ..fast.monitor import Progress
from ..models.callback import Callback
from ..models.problem import Problem
from ..models.result import Result
from ..paper import WStep, solve_paper
from .results.scoring import score
from .results.solution import Solution


def run_paper(
    problem: Problem,
    w_step: WStep,
    tol: float,
    max_iter: int | None,
    progress: Progress | None,
    callback: Callback | None,
) -> Result:
    """The algorithm's point, with its objective recomputed and the fast route's lower bound."""
    bound = solve_fast(problem, tol / 10, max_iter=100_000).lower_bound
    answer = solve_paper(problem, w_step, bound, tol, max_iter, progress, callback)
    return replace(answer, objective=score(problem, answer).objective)


def with_paper_verdict(problem: Problem, solution: Solution, tol: float) -> Solution:
    """Call it converged only if it is feasible and optimal, however still the iterates stand.

    A point with unmet margins can score below the optimum, so the gap is taken in either direction.
    """
    low, high = sorted([solution.objective, solution.lower_bound])
    gap = problem.gap(high, low)
    met = all(entry.met for entry in solution.account)
    return replace(solution, gap=gap, converged=met and gap <= tol)


def paper_shortfall(solution: Solution) -> str:
    side = "above" if solution.objective >= solution.lower_bound else "below"
    unmet = sum(not entry.met for entry in solution.account)
    missed = f", with {unmet} of {len(solution.account)} constraints unmet" if unmet else ""
    return (
        f"The paper's algorithm ended after {solution.n_iter} iterations {100 * solution.gap:.2g}% "
        f"{side} the optimum{missed}. The method 'fast' reaches the optimum."
    )
