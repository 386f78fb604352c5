"""A solution's `account`: the slack and the multiplier of each constraint on the covariance Ω.

Ω is K × K for K tasks and has trace 1, so its entries are of the order 1/K. A hard constraint must
hold. A soft one, which has a confidence, is a penalty on its slack.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data import Array
from ..knowledge.compiled import Knowledge
from ..knowledge.statement import Statement, takes_margin
from ..models.problem import Problem
from ..models.result import Result
from ..terms.constraint import SOFT_WIDTH, OmegaTerm, confidence_of
from ..terms.cvxpy_form import describe
from ..terms.soft import SoftPenalty
from ..tolerances import FEASIBLE, MET

TOUCHING = 1e-4
"""The slack, in units of 1/K, past which a hard constraint's multiplier is a solver's noise."""


@dataclass(frozen=True)
class Entry:
    """How one constraint on Ω stands at a solution.

    Attributes
    ----------
    statement
        The constraint, as it was given.
    slack : float
        The least slack of its inequalities, which is negative if one is violated. For a
        constraint that is given by a projection, minus the distance from Ω to its set.
    multiplier : float
        How fast the objective rises as all its inequalities are tightened.
    met, binding : bool
        Whether it holds, and whether it is active with a positive multiplier. A penalty always is.
    price : float or None
        How much the objective would fall without it. `price_knowledge` computes this.
    margin : float or None
        The least difference that was required, for the kinds of constraint that take one.
    """

    statement: Any
    slack: float
    multiplier: float
    met: bool
    binding: bool
    price: float | None = None
    margin: float | None = None

    def __str__(self) -> str:
        facts = [
            "met" if self.met else "NOT met",
            "binding" if self.binding else "not binding",
            f"slack {round(self.slack, 10) + 0:.2g}",
            f"multiplier {self.multiplier:.3g}",
        ]
        if self.slack == np.inf:
            facts = ["a penalty" if self.binding else "always met"]
        if self.price is not None:
            facts.append(f"price {self.price:.3g}")
        return f"{describe(self.statement)}: {', '.join(facts)}"


def report_constraints(problem: Problem, given: Sequence[OmegaTerm], answer: Result) -> list[Entry]:
    """An entry for each of the constraints `given`, as they were before margins were filled in."""
    if not given or answer.factor is None:
        return []
    knowledge, size = problem.knowledge, len(answer.factor)
    slacks = _slacks(knowledge, answer.factor).tolist()
    totals = _total_multipliers(problem, answer).tolist()
    noise = 1e-7 * size * min(abs(answer.objective), problem.null_loss)
    account, joint = [], {term.owner: term for term in problem.joint}
    for owner, (statement, settled) in enumerate(zip(given, knowledge.constraints, strict=True)):
        slack, total, soft = slacks[owner], totals[owner], confidence_of(settled) > 0
        allowed, binding = MET, total > noise and (soft or slack <= TOUCHING / size)
        if owner in knowledge.programs:  # Its slack is in units of its own.
            program = knowledge.programs[owner]
            is_penalty = not soft and bool(program and program.has_cost)
            allowed, binding = FEASIBLE, total > noise or is_penalty
        if owner in joint:
            from ..exact.values import joint_slack

            slack, is_penalty = joint_slack(problem.as_rows(), joint[owner], answer)
            allowed, binding = (
                FEASIBLE * max(np.abs(answer.W).max(), 1),
                total > noise or is_penalty,
            )
        if soft and isinstance(settled, Statement) and settled.equality:
            # A penalty never makes an equation hold exactly.
            allowed = SOFT_WIDTH / size
        margin = settled.margin if takes_margin(settled) else None
        account.append(
            Entry(statement, slack, total, slack >= -allowed, bool(binding), margin=margin)
        )
    return account


def _slacks(knowledge: Knowledge, R: Array) -> Array:
    """Each constraint's least slack at Ω = RRᵀ."""
    rows, slacks = knowledge.rows, np.full(len(knowledge.constraints), np.inf)
    slack = rows.slack_at_factor(R)
    np.minimum.at(slacks, rows.owner, np.where(rows.equality, -np.abs(slack), slack))
    if knowledge.regions or knowledge.programs:
        omega = R @ R.T
        for region in knowledge.regions:
            slacks[region.owner] = -np.linalg.norm(region.project(omega) - omega)
        for owner in knowledge.programs:
            from ..exact.knowledge import slack_at

            slacks[owner] = slack_at(knowledge.constraints[owner], omega, knowledge.tasks)
    return slacks


def _total_multipliers(problem: Problem, answer: Result) -> Array:
    """Each constraint's multipliers, summed. Those of a soft one are its penalty's derivatives."""
    knowledge, count = problem.knowledge, len(problem.knowledge.constraints)
    rows, soft = knowledge.rows, knowledge.rows.confidence > 0
    totals = np.zeros(count) if answer.totals is None else answer.totals.copy()
    by_row = np.zeros(len(rows)) if answer.multipliers is None else np.abs(answer.multipliers)
    if answer.factor is not None and soft.any():
        penalty = SoftPenalty(problem.soft_unit * rows.confidence, rows.n_tasks)
        by_row = np.where(soft, penalty.multipliers(rows.slack_at_factor(answer.factor)), by_row)
    totals += np.bincount(rows.owner, by_row, count)
    return totals
