"""Judge the tasks that are too small to show in the objective, each on its own scale."""

from collections.abc import Hashable, Sequence

import numpy as np

from ..data import Array
from ..models.problem import Problem
from ..models.result import Result
from ..solving.scoring import loss_at
from ..tolerances import UNRESOLVED
from .report import Check

AGREEMENT = 100
"""A point may be this many times further from the optimum than another route's answer is."""
LOOSEST = 1e-3
"""A limit above this would let a task pass with the wrong signs."""


def small_tasks(problem: Problem, point: Result, optimum: Result, tol: float) -> list[Check]:
    """As far as the optimum's bound covers them."""
    scales = problem.task_scales + _floor(problem, optimum, tol)
    small = scales < abs(optimum.objective)
    if not small.any() or problem.gap(optimum.objective, optimum.lower_bound) > tol:
        return []
    return [
        Check("excess on a task's own scale", _sag(problem, point, optimum, small / scales), tol)
    ]


def smallest_tasks(
    problem: Problem, point: Result, optimum: Result, others: Sequence[Result], tol: float
) -> tuple[list[Check], list[Hashable]]:
    """The check of those below the objective's rounding, and the names of any that it leaves out.

    No bound covers them, so they are judged as far as one of the `others` agrees with the optimum.
    Tasks of like size go together, so that the very smallest do not spoil that for the rest.
    """
    scales, checks, unjudged = problem.task_scales, [], []
    tiny = scales < min(_floor(problem, optimum, tol), abs(optimum.objective))
    decades = np.floor(np.log10(scales, where=tiny, out=np.full(len(scales), np.inf)))
    for decade in np.unique(decades[tiny]):
        factors = (decades == decade) / scales
        apart = min((_sag(problem, other, optimum, factors) for other in others), default=np.inf)
        if (limit := tol + AGREEMENT * apart) < LOOSEST:
            excess = _sag(problem, point, optimum, factors)
            checks.append(Check("excess in the smallest tasks", excess, limit))
        else:
            unjudged += [problem.data.names[at] for at in np.flatnonzero(factors)]
    return sorted(checks, key=lambda check: check.value / check.limit)[-1:], unjudged


def _floor(problem: Problem, optimum: Result, tol: float) -> float:
    """The scale on which `tol` is the objective's rounding."""
    return UNRESOLVED * max(abs(optimum.objective), problem.null_loss) / tol


def _sag(problem: Problem, first: Result, second: Result, factors: Array) -> float:
    """How far the tasks' losses, with these factors, sag between two points.

    Between two optima each task's loss is linear. Its sag between a point and the optimum is at
    most the excess of the objective, so it is that task's part in the excess.
    """
    problem = problem.as_rows()
    rows = problem.data.as_rows()
    ends, costs = (
        [rows.scores(x.W, x.b) for x in (first, second)],
        problem.costs * factors[rows.task],
    )
    start, end, middle = (loss_at(problem, p, costs) for p in (*ends, np.mean(ends, axis=0)))
    return max(start + end - 2 * middle, 0.0)
