"""A problem with a term that is not convex, such as iASO's, by majorise–minimise.

It starts at the optimum of the convex relaxation. Each round replaces the term by a convex one
that touches it from above, and solves that problem. For iASO this is the alternation between U
and Θ. The relaxation's lower bound holds here too, so an answer that meets it is global.

References
----------
Ando and Zhang (2005), A framework for learning predictive structures from multiple tasks.
Chen, Tang, Liu and Ye (2009), A convex formulation for learning shared structures.
"""

from dataclasses import replace

from ..data import Array
from ..models.problem import Problem
from ..models.result import Result
from .dispatch import engine_for
from .general.engine import run_general
from .loss import profile_loss
from .monitor import Monitor, Progress
from .proximal.alternating import rescored, solve_block
from .proximal.engines import first_parts
from .proximal.subspace_step import subspace_system

MAX_ROUNDS = 2000
RELAXED_ITERATIONS = 20_000
NO_GAIN = 0.01
"""A round that gains less than this share of the tolerance ends the search."""


def solve_nonconvex(
    problem: Problem, relaxed: Result, tol: float, max_iter: int, progress: Progress | None
) -> Result:
    """Go on from the relaxation's answer until its bound is met, or a round gains nothing."""
    gap, bound, rounds = problem.overall_gap, relaxed.lower_bound, Rounds(problem, tol)
    point = rescored(relaxed, problem.relaxed(), problem)
    if not all(problem.relaxed().components.values()) and gap(point.objective, bound) > tol:
        # A relaxation without a penalty overfits. Begin at the majorant that touches at 0.
        point = rounds.solve(first_parts(problem, None), point)[0]
    history, stationary = [(0, point.objective, bound)], False
    before, streak = first_parts(problem, point), 0
    while gap(point.objective, bound) > tol and len(history) <= min(max_iter, MAX_ROUNDS):
        # The majorant turns slowly but steadily, so take it from a point ahead while that pays.
        parts = first_parts(problem, point)
        following, least = rounds.solve(parts + streak / (streak + 3) * (parts - before), point)
        if gap(point.objective, following.objective) > NO_GAIN * tol:
            point, before, streak = following, parts, streak + 1
        elif streak:
            streak = 0
        else:
            stationary = gap(point.objective, least) <= tol
            break
        history.append((len(history), point.objective, bound))
        if progress is not None:
            progress(len(history) - 1, gap(history[-2][1], point.objective))
    return replace(
        point,
        lower_bound=min(bound, point.objective),
        assumption=relaxed.assumption,
        stationary=stationary or gap(point.objective, bound) <= tol,
        n_iter=len(history) - 1,
        history=history,
    )


class Rounds:
    """Solves the convex problem of each round. They share the loss and its factorisation."""

    def __init__(self, problem: Problem, tol: float) -> None:
        self.problem, self.tol, self.loss = problem, tol, profile_loss(problem)
        self.system = subspace_system(problem, self.loss)

    def solve(self, touching: Array, start: Result) -> tuple[Result, float]:
        """The best point under the majorant that touches there, and a bound on that problem."""
        names = self.problem.components
        convex = self.problem.majorized(dict(zip(names, touching, strict=True)))
        if engine_for(convex) == "general":
            monitor = Monitor(convex, self.tol / 10, RELAXED_ITERATIONS)
            run_general(convex, self.loss, first_parts(convex, start), monitor)
            found = monitor.result()
        elif self.system is None:
            found = solve_block(convex, self.loss, first_parts(convex, start), self.tol / 10)
        else:
            found = self.system.solve(convex)
        return rescored(found, convex, self.problem), found.lower_bound
