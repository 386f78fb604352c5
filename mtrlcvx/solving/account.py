"""How each constraint on Ω stands after a fit."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..data import Array
from ..models.problem import Answer, Problem

MET = 1e-9


@dataclass(frozen=True)
class Entry:
    """One constraint's standing.

    Attributes
    ----------
    statement
        The constraint, as it was given.
    slack : float
        The least slack of its rows, or minus Ω's distance from it.
    multiplier : float
        How fast the objective rises as it is tightened.
    met, binding : bool
        Whether it holds, and whether it presses on the answer.
    price : float or None
        How much the objective would fall without it, once that has been computed.
    """

    statement: Any
    slack: float
    multiplier: float
    met: bool
    binding: bool
    price: float | None = None
    row_multipliers: Array | None = field(default=None, repr=False, compare=False)


def take_account(problem: Problem, given: Sequence[Any], answer: Answer) -> list[Entry]:
    knowledge = problem.knowledge
    if not given or answer.factor is None:
        return []
    rows, count = knowledge.rows, len(given)
    slacks, totals = np.full(count, np.inf), np.zeros(count)
    slack = rows.slack_at_factor(answer.factor)
    np.minimum.at(slacks, rows.owner, np.where(rows.equality, -np.abs(slack), slack))
    own: Sequence[Any] = [None] * count
    if answer.multipliers is not None:
        totals += np.bincount(rows.owner, np.abs(answer.multipliers), count)
        ends = np.cumsum(np.bincount(rows.owner, minlength=count))
        ordered = answer.multipliers[np.argsort(rows.owner, kind="stable")]
        own = [ordered[start:end] for start, end in zip([0, *ends], ends, strict=False)]
    for region, normal in zip(knowledge.regions, answer.normals, strict=False):
        totals[region.owner] = np.linalg.norm(normal)
    for region in knowledge.regions:
        omega = answer.factor @ answer.factor.T
        slacks[region.owner] = -np.linalg.norm(region.project(omega) - omega)
    totals = totals if answer.totals is None else answer.totals
    binding = totals / rows.n_tasks > 1e-7 * min(answer.objective, problem.spread)
    columns = slacks.tolist(), totals.tolist(), (slacks >= -MET).tolist(), binding.tolist()
    return [
        Entry(statement, *values, row_multipliers=multipliers)
        for statement, multipliers, *values in zip(given, own, *columns, strict=True)
    ]


def carried_multipliers(problem: Problem, given: Sequence[Any], account: Sequence[Entry]) -> Array:
    """Start each row's multiplier where it stood, if its statement was there before."""

    def key(statement: Any) -> Hashable:
        return statement if isinstance(statement, Hashable) else id(statement)

    before = {key(entry.statement): entry.row_multipliers for entry in account}
    rows = problem.knowledge.rows
    order = np.argsort(rows.owner, kind="stable")
    ends = np.cumsum(np.bincount(rows.owner, minlength=len(given)))
    multipliers = np.zeros(len(rows))
    for statement, start, end in zip(given, [0, *ends], ends, strict=False):
        old = before.get(key(statement))
        if old is not None and len(old) == end - start:
            multipliers[order[start:end]] = old
    return multipliers
