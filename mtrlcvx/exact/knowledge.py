"""Pose the constraints on Ω, hard and soft, in CVXPY."""

from collections.abc import Sequence
from typing import Any

import cvxpy as cp

from ..data import TaskIndex
from ..terms.affine import affine_slack, cvxpy_constraints
from ..terms.constraint import SOFT_WIDTH


def pose_knowledge(
    constraints: Sequence[Any], omega: Any, tasks: TaskIndex, soft_unit: float = 1.0
) -> tuple[Any, list[list[Any]]]:
    """The cost of the soft constraints, and the CVXPY constraints that each constraint brings.

    A soft inequality costs log(1 + exp(−slack/width)), and an equation that much in each
    direction. Any other soft constraint costs (distance/width)²/2, for Ω's distance from it.
    """
    width = SOFT_WIDTH / len(tasks)
    costs, posed = [cp.Constant(0.0)], []
    for constraint in constraints:
        items = cvxpy_constraints(constraint, omega, tasks)
        if confidence := getattr(constraint, "confidence", None):
            slacks = [affine_slack(item) for item in items]
            if hasattr(constraint, "project") or any(slack is None for slack in slacks):
                nearest = cp.Variable(omega.shape, symmetric=True)
                items = cvxpy_constraints(constraint, nearest, tasks)
                costs.append(soft_unit * confidence / 2 * cp.sum_squares((omega - nearest) / width))
            else:
                items = []
                costs += [
                    soft_unit * confidence * cp.sum(cp.logistic(-sign * slack / width))
                    for slack, equality in filter(None, slacks)
                    for sign in ((1, -1) if equality else (1,))
                ]
        posed.append(items)
    return cp.sum(cp.hstack(costs)), posed
