"""How each constraint on Ω stands after a fit."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import expit

from ..data import Array, Indices
from ..knowledge.compiled import Knowledge
from ..knowledge.statement import Statement, takes_margin
from ..models.problem import Problem, Result
from ..terms.constraint import SOFT_WIDTH, confidence_of
from ..terms.cvxpy_form import describe
from ..tolerances import FEASIBLE, MET

TOUCHING = 1e-4
"""The slack, in units of 1/K, past which a hard constraint's multiplier is a solver's noise."""


@dataclass(frozen=True)
class Entry:
    """One constraint's standing.

    Attributes
    ----------
    statement
        The constraint, as it was given.
    slack : float
        The least slack of its parts. For a constraint with a projection, minus Ω's distance.
    multiplier : float
        How fast the objective rises as all its parts are tightened.
    met, binding : bool
        Whether it holds, and whether it presses on the answer.
    price : float or None
        How much the objective would fall without it. `price_knowledge` computes this.
    margin : float or None
        The margin that was used, for the kinds that have one.
    """

    statement: Any
    slack: float
    multiplier: float
    met: bool
    binding: bool
    price: float | None = None
    margin: float | None = None
    row_multipliers: Array | None = field(default=None, repr=False, compare=False)

    def __str__(self) -> str:
        facts = [
            "met" if self.met else "NOT met",
            "binding" if self.binding else "not binding",
            f"slack {round(self.slack, 10) + 0:.2g}",
            f"multiplier {self.multiplier:.3g}",
        ]
        if self.price is not None:
            facts.append(f"price {self.price:.3g}")
        return f"{describe(self.statement)}: {', '.join(facts)}"


def take_account(problem: Problem, given: Sequence[Any], answer: Result) -> list[Entry]:
    """`given` are the user's own objects, and `problem` has them with their margins settled."""
    if not given or answer.factor is None:
        return []
    knowledge, n_tasks = problem.knowledge, problem.data.n_tasks
    slacks = _slacks(knowledge, answer.factor)
    totals = _total_multipliers(problem, answer)
    noise = 1e-7 * n_tasks * min(answer.objective, problem.spread)
    exact_only = set(map(id, knowledge.exact_only))
    columns = given, knowledge.constraints, slacks.tolist(), totals.tolist(), _rows_of(knowledge)
    account = []
    for statement, settled, slack, total, rows in zip(*columns, strict=True):
        soft = confidence_of(settled) > 0
        allowed = FEASIBLE if id(settled) in exact_only else MET
        if soft and getattr(settled, "equality", False):  # It never holds to the last digit.
            allowed = SOFT_WIDTH / n_tasks
        binding = bool(total > noise and (soft or slack <= TOUCHING / n_tasks))
        entry = Entry(
            *(statement, slack, total, slack >= -allowed, binding),
            margin=settled.margin if takes_margin(settled) else None,
            row_multipliers=None if answer.multipliers is None else answer.multipliers[rows],
        )
        account.append(entry)
    return account


def carried_multipliers(problem: Problem, given: Sequence[Any], account: Sequence[Entry]) -> Array:
    """Start each row's multiplier where it stood, if its statement was there before."""
    before = {_key(entry.statement): entry.row_multipliers for entry in account}
    multipliers = np.zeros(len(problem.knowledge.rows))
    for statement, rows in zip(given, _rows_of(problem.knowledge), strict=True):
        old = before.get(_key(statement))
        if old is not None and len(old) == len(rows):
            multipliers[rows] = old
    return multipliers


def _key(constraint: Any) -> Hashable:
    """A user's class may hold arrays or lists, so only built-in statements go by value."""
    return constraint if isinstance(constraint, Statement) else id(constraint)


def _rows_of(knowledge: Knowledge) -> list[Indices]:
    """The positions of each constraint's rows."""
    owner = knowledge.rows.owner
    order = np.argsort(owner, kind="stable")
    ends = np.cumsum(np.bincount(owner, minlength=len(knowledge.constraints)))
    return [order[start:end] for start, end in pairwise([0, *ends.tolist()])]


def _slacks(knowledge: Knowledge, R: Array) -> Array:
    rows, slacks = knowledge.rows, np.full(len(knowledge.constraints), np.inf)
    slack = rows.slack_at_factor(R)
    np.minimum.at(slacks, rows.owner, np.where(rows.equality, -np.abs(slack), slack))
    if knowledge.regions or knowledge.exact_only:
        omega = R @ R.T
        for region in knowledge.regions:
            slacks[region.owner] = -np.linalg.norm(region.project(omega) - omega)
        for owner in knowledge.exact_only_owners:
            from ..exact.knowledge import slack_at

            slacks[owner] = slack_at(knowledge.constraints[owner], omega, knowledge.tasks)
    return slacks


def _total_multipliers(problem: Problem, answer: Result) -> Array:
    """Each constraint's multipliers, summed. Those of a soft one are its penalty's slopes."""
    knowledge, count = problem.knowledge, len(problem.knowledge.constraints)
    rows, width = knowledge.rows, SOFT_WIDTH / problem.data.n_tasks
    totals = np.zeros(count) if answer.totals is None else answer.totals.copy()
    forces = np.zeros(len(rows)) if answer.multipliers is None else np.abs(answer.multipliers)
    if answer.factor is not None and rows.confidence.any():
        slopes = expit(-rows.slack_at_factor(answer.factor) / width) / width
        forces = np.where(rows.confidence > 0, problem.soft_unit * rows.confidence * slopes, forces)
    totals += np.bincount(rows.owner, forces, count)
    for region, normal in zip(knowledge.regions, answer.normals, strict=False):
        totals[region.owner] = np.linalg.norm(normal)
    return totals
