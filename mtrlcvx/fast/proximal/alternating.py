"""Block coordinate descent: minimise over one block of variables at a time, the others fixed.

The blocks are the components of W or, in cASO, W and the matrix M of its shared subspace. The best
M for a given W has a closed form, and the penalty at that M is a quadratic majorant of cASO's. The
block W is solved by a proximal engine. An iteration is one round over all blocks.

W holds the coefficients, with a row for each of d features and a column for each of K tasks.

References
----------
Tseng (2001), Convergence of a block coordinate descent method for nondifferentiable minimization.
Chen, Tang, Liu and Ye (2009), A convex formulation for learning shared structures.
"""

from dataclasses import replace

import numpy as np

from ...data import Array
from ...models.problem import Problem
from ...models.result import Result
from ...terms import Penalty
from ...terms.protocols import Majorizable, SmoothLoss
from ..driver import Engine
from ..loss import ProfiledLoss, profile_loss
from ..loss.profiled import ShiftedLoss
from ..monitor import Certificate, Monitor, Status
from .engines import first_parts, quickest_algorithm, run_engine
from .objective import CompositeObjective

BLOCK_ITERATIONS = 5000
"""The most iterations for one block. Fewer leave more of its work to later rounds."""


def why_not_alternating(problem: Problem) -> str | None:
    """Why there is nothing to alternate between, or None if there is."""
    if _has_majorants(problem):
        return None
    if len(problem.components) == 1:
        hint = "" if problem.omega is None else " (the method 'paper' alternates W and Ω)"
        return f"the model has neither a shared subspace nor several components{hint}"
    if not isinstance(problem.loss, SmoothLoss):
        return "with a nonsmooth loss, one component at a time can stop short of the optimum"
    return None


class Alternating(Engine[Array, Result]):
    """The state is the stacked components. Each block is solved to a tenth of the current gap."""

    def __init__(self, problem: Problem, parts: Array) -> None:
        self.problem, self.start, self.loss = problem, parts, profile_loss(problem)
        self.whole = CompositeObjective(problem, self.loss, parts)

    def init(self) -> Array:
        return self.start

    def step(self, state: Array, status: Status) -> tuple[Result, int]:
        one_round = _majorized_round if _has_majorants(self.problem) else _round
        tol = np.clip(0.1 * status.gap, 0.1 * status.tol, 1e-3)
        return one_round(self.problem, self.loss, state, tol), 1

    def certify(self, iterate: Result, status: Status) -> Certificate:
        whole, parts = self.whole, first_parts(self.problem, iterate)
        minorant, steps = self.loss.linearize(W := parts.sum(axis=0)), 1 / whole.metric
        # This prox only supplies the penalties' subgradients for the bound. Its point is not taken.
        gradient = minorant.gradient + whole.smooth_gradient(parts)
        proxes = whole.prox(parts - steps * gradient, steps)[1]
        return whole.with_bound(iterate, proxes, W, minorant, status)

    def adapt(self, iterate: Result, status: Status) -> Array:
        return first_parts(self.problem, iterate)


def solve_block(problem: Problem, loss: ProfiledLoss, start: Array, tol: float) -> Result:
    """Improve on the start, also if it is already within `tol`."""
    monitor = Monitor(problem, tol, BLOCK_ITERATIONS, min_iter=2)
    run_engine(problem, loss, start, monitor, quickest_algorithm(problem))
    return monitor.result()


def rescored(result: Result, old: Problem, new: Problem) -> Result:
    """The result of one problem, with the objective of another that has the same loss."""
    change = new.penalty(result.components) - old.penalty(result.components)
    return replace(result, objective=result.objective + change)


def _has_majorants(problem: Problem) -> bool:
    return any(isinstance(term, Majorizable) for term in problem.terms)


def _majorized_round(problem: Problem, loss: ProfiledLoss, parts: Array, tol: float) -> Result:
    """Replace each term that has a majorant by the one that touches it here, and minimise."""
    components = {
        name: [_majorant(term, part) for term in terms]
        for (name, terms), part in zip(problem.components.items(), parts, strict=True)
    }
    fixed = replace(problem, components=components)
    return rescored(solve_block(fixed, loss, parts, tol), fixed, problem)


def _majorant(term: Penalty, W: Array) -> Penalty:
    majorant = term.majorant(W) if isinstance(term, Majorizable) else term
    assert isinstance(majorant, Penalty)
    return majorant


def _round(problem: Problem, loss: ProfiledLoss, parts: Array, tol: float) -> Result:
    """Minimise over each component in turn."""
    parts, feasible = parts.copy(), True
    for at, (name, terms) in enumerate(problem.components.items()):
        shifted = ShiftedLoss(loss, np.delete(parts, at, axis=0).sum(axis=0))
        block = replace(problem, components={name: terms})
        found = solve_block(block, shifted, parts[[at]], tol)
        parts[at], feasible = found.W, feasible and np.isfinite(found.objective)
    whole = replace(found, components=dict(zip(problem.components, parts, strict=True)))
    return rescored(whole, block, problem) if feasible else replace(whole, objective=np.inf)
