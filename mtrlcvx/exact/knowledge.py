"""Pose the constraints on Ω, hard and soft, in CVXPY."""

from collections.abc import Sequence
from typing import Any

import cvxpy as cp
import numpy as np

from ..data import Array, TaskIndex
from ..terms.affine import affine_slack, cvxpy_constraints
from ..terms.compiled import has_projection
from ..terms.constraint import SOFT_WIDTH, confidence_of


def pose_knowledge(
    constraints: Sequence[Any], omega: Any, tasks: TaskIndex, soft_unit: float = 1.0
) -> tuple[Any, list[list[Any]]]:
    """The cost of the soft constraints, and the CVXPY constraints that each constraint brings."""
    costs, posed = [cp.Constant(0.0)], []
    for constraint in constraints:
        items = cvxpy_constraints(constraint, omega, tasks)
        if confidence := confidence_of(constraint):
            cost, items = _softened(constraint, items, omega, tasks)
            costs.append(soft_unit * confidence * cost)
        posed.append(items)
    return cp.sum(cp.hstack(costs)), posed


def slack_at(constraint: Any, omega: Array, tasks: TaskIndex) -> float:
    """The least room in a constraint's inequalities, or minus the violation of any other part."""
    variable = cp.Variable(omega.shape, value=omega)
    slacks = [
        -np.max(item.expr.value if type(item) is cp.constraints.Inequality else item.violation())
        for item in cvxpy_constraints(constraint, variable, tasks)
    ]
    return float(min(slacks, default=np.inf))


def _softened(
    constraint: Any, items: list[Any], omega: Any, tasks: TaskIndex
) -> tuple[Any, list[Any]]:
    """The cost at confidence 1, and the constraints that it needs.

    An affine inequality costs log(1 + exp(−slack/width)), and an equation that much in each
    direction. Any other constraint costs (distance/width)²/2, for Ω's distance from it.
    """
    width = SOFT_WIDTH / len(tasks)
    if not omega.variables():  # To CVXPY, every expression in a constant Ω is affine.
        shape_only = cvxpy_constraints(constraint, cp.Variable(omega.shape), tasks)
    else:
        shape_only = items
    if has_projection(constraint) or not all(map(affine_slack, shape_only)):
        nearest = cp.Variable(omega.shape, symmetric=True)
        cost = cp.sum_squares((omega - nearest) / width) / 2
        return cost, cvxpy_constraints(constraint, nearest, tasks)
    costs = (
        cp.sum(cp.logistic(-sign * slack / width))
        for slack, equality in filter(None, map(affine_slack, items))
        for sign in ((1, -1) if equality else (1,))
    )
    return sum(costs), []
