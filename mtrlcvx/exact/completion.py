"""Complete given coefficients W with the best values of the other variables.

These are the intercepts b, the tasks' covariance Ω, and the components that sum to W.

It takes two conic problems. The first finds how far the given values must move to be feasible. The
second minimises the objective among the points that are no further from them.
"""

from typing import NamedTuple

import cvxpy as cp
import numpy as np

from ..data import Array
from ..models.problem import Problem
from ..models.result import Result
from ..terms.cvxpy_types import CvxpyConstraint, CvxpyProblem, Expression
from ..tolerances import MET
from .formulation import Formulation
from .route import solve_exact
from .units import Units
from .values import SECONDS, least_distance, loss_value


class Given(NamedTuple):
    """Values, and how far each may move."""

    values: Array
    radius: Array | float = 0.0


def complete(problem: Problem, given: dict[str, Given], tol: float) -> tuple[Result, float]:
    """The best point at the given "W", "b" and "omega", and how much further they had to move.

    That distance is a share of their size. It is 0 if the constraints allow the values.
    """
    W = given["W"].values
    units = Units.guess(problem, Result({"W": W}, np.empty(0), problem.null_loss))
    sizes: dict[str, Array | float] = {"W": units.entries, "b": units.scores, "omega": 1.0}

    def within(form: Formulation, more: Expression | float) -> list[CvxpyConstraint]:
        return [
            sign * (getattr(form, name) - values) / sizes[name] <= radius / sizes[name] + more
            for name, (values, radius) in given.items()
            for sign in (1, -1)
        ]

    form = Formulation(problem, units)
    missed = least_distance(
        form.problem.constraints, lambda more: within(form, more), form.sizes, form.variables
    )
    radius, limit = 1.001 * missed + MET, {"time_limit": SECONDS}
    loss = None
    if "b" in given and not any(np.any(part.radius) for part in given.values()):
        # The loss is then a constant, whose cones would only cost the solver time and digits.
        loss = loss_value(
            problem, problem.data.as_rows().scores(W, given["b"].values), problem.costs
        )

    def pose(form: Formulation) -> CvxpyProblem:
        assert form.units is not None
        objective = form.problem.objective
        if loss is not None:
            cost = loss + sum(term.cost for _, term in form.forms[1:])
            objective = cp.Minimize(cost / form.units.objective)
        return cp.Problem(objective, [*form.problem.constraints, *within(form, radius)])

    return solve_exact(problem, tol, None, limit, pose).result, missed
