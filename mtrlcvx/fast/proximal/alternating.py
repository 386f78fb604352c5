"""Block coordinate descent: minimise over one block of variables at a time, the others fixed.

The blocks are W and cASO's M or, in a model without M, the components of W. It stops on the same
certificate as the other engines, and an iteration is one round over all blocks.

References
----------
Tseng (2001), Convergence of a block coordinate descent method for nondifferentiable minimization.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from ...data import Array
from ...models.problem import Problem
from ...models.result import Result
from ..loss import ProfiledLoss, profile_loss
from ..loss.profiled import ShiftedLoss
from ..monitor import Monitor
from .engines import ENGINES, first_parts, quickest_engine
from .objective import CompositeObjective

BLOCK_ITERATIONS = 5000


def why_not_alternating(problem: Problem) -> str | None:
    """Why there is nothing to alternate between, or None if there is."""
    if _has_majorants(problem):
        return None
    if len(problem.components) == 1:
        hint = "" if problem.omega is None else " (the method 'paper' alternates W and Ω)"
        return f"the model has neither a shared subspace nor several components{hint}"
    if not hasattr(problem.loss, "derivatives"):
        return "one component at a time can come to a stand at a kink of the loss"
    return None


def run_alternating(problem: Problem, parts: Array, monitor: Monitor) -> None:
    loss = profile_loss(problem)
    whole = CompositeObjective(problem, loss, parts)
    steps, one_round = 1 / whole.metric, _majorized_round if _has_majorants(problem) else _round
    while not monitor.done:
        tol = np.clip(0.1 * monitor.gap, 0.1 * monitor.tol, 1e-3)
        point = one_round(problem, loss, parts, tol)
        parts = first_parts(problem, point)
        plane = loss.linearize(W := parts.sum(axis=0))
        # This prox only supplies the penalties' tangents for the bound. Its point is not taken.
        proxes = whole.prox(parts - steps * (plane.gradient + whole.smooth_gradient(parts)), steps)[
            1
        ]
        monitor.n_iter += 1
        whole.record(monitor, point, proxes, W, plane)


def solve_block(problem: Problem, loss: ProfiledLoss, start: Array, tol: float) -> Result:
    """Improve on the start, also if it is already within `tol`."""
    monitor = Monitor(problem, tol, BLOCK_ITERATIONS, min_iter=2)
    ENGINES[quickest_engine(problem)](CompositeObjective(problem, loss, start), start, monitor)
    return monitor.result()


def rescored(result: Result, old: Problem, new: Problem) -> Result:
    """The result of one problem, with the objective of another that has the same loss."""
    change = new.penalty(result.components) - old.penalty(result.components)
    return replace(result, objective=result.objective + change)


def _has_majorants(problem: Problem) -> bool:
    return any(hasattr(term, "majorant") for term in problem.terms)


def _majorized_round(problem: Problem, loss: ProfiledLoss, parts: Array, tol: float) -> Result:
    def at_best_M(term: Any, part: Array) -> Any:
        return term.majorant(part) if hasattr(term, "majorant") else term

    components = {
        name: [at_best_M(term, part) for term in terms]
        for (name, terms), part in zip(problem.components.items(), parts, strict=True)
    }
    fixed = replace(problem, components=components)
    return rescored(solve_block(fixed, loss, parts, tol), fixed, problem)


def _round(problem: Problem, loss: ProfiledLoss, parts: Array, tol: float) -> Result:
    parts, feasible = parts.copy(), True
    for at, (name, terms) in enumerate(problem.components.items()):
        shifted = ShiftedLoss(loss, np.delete(parts, at, axis=0).sum(axis=0))
        block = replace(problem, components={name: terms})
        found = solve_block(block, shifted, parts[[at]], tol)
        parts[at], feasible = found.W, feasible and np.isfinite(found.objective)
    whole = replace(found, components=dict(zip(problem.components, parts, strict=True)))
    return rescored(whole, block, problem) if feasible else replace(whole, objective=np.inf)
