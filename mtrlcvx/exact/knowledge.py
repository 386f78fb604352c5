"""Pose the terms on the task covariance Ω in CVXPY.

A hard term gives its own constraints and penalties. A soft one, which has a confidence, becomes a
penalty on how far its constraints are missed.
"""

from collections.abc import Sequence
from typing import TypeAlias

import cvxpy as cp
import numpy as np

from ..data import Array, TaskIndex
from ..knowledge import Order
from ..knowledge.compiled import has_projection
from ..knowledge.orders import in_order
from ..terms import Constraint
from ..terms.constraint import SOFT_WIDTH, OmegaTerm, confidence_of
from ..terms.cvxpy_adapter import kind, linear_slack
from ..terms.cvxpy_form import Form, describe, form_on_omega
from ..terms.cvxpy_types import CvxpyConstraint, Expression

Owners: TypeAlias = int | list[int]
"""The position of the term that made a CVXPY constraint, or one position for each of its rows."""


class KnowledgeForm:
    """The terms on Ω as CVXPY `constraints` and a `cost`. `forms` has each with its name."""

    def __init__(
        self,
        given: Sequence[OmegaTerm],
        omega: Expression,
        tasks: TaskIndex,
        soft_unit: float = 1.0,
    ) -> None:
        self.n_given, costs = len(given), [cp.Constant(0.0)]
        self.forms: list[tuple[str, Form]] = []
        self._owned: list[tuple[CvxpyConstraint, Owners]] = []
        orders: dict[float, dict[int, Order]] = {}
        for owner, constraint in enumerate(given):
            if type(constraint) is Order:
                orders.setdefault(confidence_of(constraint), {})[owner] = constraint
        # CVXPY spends time and memory in K² on each constraint, so orders are posed together.
        groups: list[tuple[Owners, OmegaTerm]] = [
            (list(like), _Orders(list(like.values()))) for like in orders.values()
        ]
        groups += [(owner, c) for owner, c in enumerate(given) if type(c) is not Order]
        for owners, constraint in groups:
            if confidence := confidence_of(constraint):
                form = _softened(constraint, omega, tasks, soft_unit * confidence)
            else:
                form = form_on_omega(constraint, omega, tasks)
            costs += form.penalties
            self.forms.append((describe(constraint), form))
            self._owned += [(item, owners) for item in form.constraints]
        self.cost, self.constraints = sum(costs), [item for item, _ in self._owned]

    def multipliers(self) -> list[Array]:
        """After a solve, the multipliers of each given term's constraints, in one vector."""
        parts: list[list[Array]] = [[np.empty(0)] for _ in range(self.n_given)]
        for item, owners in self._owned:
            dual = item.dual_value
            dual = np.ravel(dual[0] if isinstance(dual, list) else dual, order="F")
            for owner, part in (
                zip(owners, dual, strict=True) if isinstance(owners, list) else [(owners, dual)]
            ):
                parts[owner].append(part)
        return [np.hstack(part) for part in parts]


class _Orders(Constraint):
    """Orders of one confidence, as a single vector inequality."""

    def __init__(self, orders: list[Order]) -> None:
        self.orders, self.confidence = orders, orders[0].confidence

    def __str__(self) -> str:
        return "the orders"

    def cvxpy(self, omega: Expression, tasks: TaskIndex) -> list[CvxpyConstraint]:
        pairs = [(order.first, order.second) for order in self.orders]
        return [in_order(omega, tasks, pairs, [order.margin or 0 for order in self.orders])]


def slack_at(constraint: OmegaTerm, omega: Array, tasks: TaskIndex) -> float:
    """The `least_slack` of a term's constraints at Ω."""
    variable = cp.Variable(omega.shape, value=omega)
    return least_slack(form_on_omega(constraint, variable, tasks).constraints, [variable])


def least_slack(constraints: list[CvxpyConstraint], given: Sequence[Expression]) -> float:
    """The least slack of the inequalities, or minus the violation of any other constraint.

    The `given` variables hold their values. A constraint with other variables has a slack of 0.
    """
    slacks = [
        -np.max(item.expr.value if kind(item) == "<=" else item.violation())
        if all(any(variable is known for known in given) for variable in item.variables())
        else 0.0
        for item in constraints
    ]
    return float(min(slacks, default=np.inf))


def _softened(constraint: OmegaTerm, omega: Expression, tasks: TaskIndex, weight: float) -> Form:
    """The form of a soft term.

    An affine inequality in Ω alone costs log(1 + exp(−slack/width)), and an equation that much in
    each direction. Any other term acts on a nearby matrix, whose distance r costs (r/width)²/2.
    """
    width = SOFT_WIDTH / len(tasks)
    # To CVXPY, every expression in a constant Ω is affine, so ask with a variable.
    nearest = cp.Variable(omega.shape, symmetric=True, name="_omega")
    form = form_on_omega(constraint, nearest, tasks)
    if has_projection(constraint) or form.variables or not all(map(linear_slack, form.constraints)):
        distance = weight * cp.sum_squares((omega - nearest) / width) / 2
        return Form([*form.penalties, distance], form.constraints, [*form.variables, nearest])
    form = form_on_omega(constraint, omega, tasks)
    costs = [
        weight * cp.sum(cp.logistic(-sign * slack / width))
        for slack, equality in filter(None, map(linear_slack, form.constraints))
        for sign in ((1, -1) if equality else (1,))
    ]
    return Form([*form.penalties, *costs], [], [])
