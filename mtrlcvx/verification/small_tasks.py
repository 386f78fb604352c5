"""Check the tasks whose targets are too small to show in the objective, each on its own scale.

A task's part in a point's suboptimality is measured by the Jensen gap of its loss between the point
and the optimum, relative to the task's entry in `Problem.task_scales`.
"""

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
"""The loosest limit that is still checked. A looser one would pass a task with wrong signs."""


def small_tasks(problem: Problem, point: Result, optimum: Result, tol: float) -> list[Check]:
    """Check the tasks whose scale is below the objective.

    There is no check unless the optimum's own duality gap is within `tol` on those scales.
    """
    scales = problem.task_scales + _least_resolved_scale(problem, optimum, tol)
    small = scales < abs(optimum.objective)
    if not small.any() or problem.gap(optimum.objective, optimum.lower_bound) > tol:
        return []
    return [
        Check(
            "excess on a task's own scale",
            _jensen_gap(problem, point, optimum, small / scales),
            tol,
        )
    ]


def smallest_tasks(
    problem: Problem, point: Result, optimum: Result, others: Sequence[Result], tol: float
) -> tuple[list[Check], list[Hashable]]:
    """Check the tasks that are lost in the objective's rounding, and name those left unchecked.

    The duality gap says nothing of them, so the limit comes from how closely one of the `others`,
    which are other solvers' answers, agrees with the optimum. Tasks are grouped by the power of ten
    of their scale, so that the very smallest do not loosen the limit for the rest.
    """
    scales, checks, unjudged = problem.task_scales, [], []
    tiny = scales < min(_least_resolved_scale(problem, optimum, tol), abs(optimum.objective))
    decades = np.floor(np.log10(scales, where=tiny, out=np.full(len(scales), np.inf)))
    for decade in np.unique(decades[tiny]):
        factors = (decades == decade) / scales
        apart = min(
            (_jensen_gap(problem, other, optimum, factors) for other in others), default=np.inf
        )
        if (limit := tol + AGREEMENT * apart) < LOOSEST:
            excess = _jensen_gap(problem, point, optimum, factors)
            checks.append(Check("excess in the smallest tasks", excess, limit))
        else:
            unjudged += [problem.data.names[at] for at in np.flatnonzero(factors)]
    return sorted(checks, key=lambda check: check.value / check.limit)[-1:], unjudged


def _least_resolved_scale(problem: Problem, optimum: Result, tol: float) -> float:
    """The scale s at which tol · s equals the rounding error of the objective."""
    return UNRESOLVED * max(abs(optimum.objective), problem.null_loss) / tol


def _jensen_gap(problem: Problem, first: Result, second: Result, factors: Array) -> float:
    """f(first) + f(second) − 2 f(midpoint), for the sum f of the tasks' losses times `factors`.

    It is 0 between two optima. If `second` is optimal, then by convexity the gap of any one task's
    loss is at most the excess of the objective at `first`.
    """
    problem = problem.as_rows()
    rows = problem.data.as_rows()
    ends, costs = (
        [rows.scores(x.W, x.b) for x in (first, second)],
        problem.costs * factors[rows.task],
    )
    start, end, middle = (loss_at(problem, p, costs) for p in (*ends, np.mean(ends, axis=0)))
    return max(start + end - 2 * middle, 0.0)
