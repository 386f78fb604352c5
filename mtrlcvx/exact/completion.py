"""Complete somebody's W with the best of whatever else the problem has: b, Ω and the split of W."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..data import Array
from ..models.problem import Problem, Result
from ..tolerances import MET
from .formulation import Formulation
from .route import solve_exact
from .units import Units
from .values import least_room


class Given(NamedTuple):
    """Values, and how far each may move."""

    values: Array
    room: Array | float = 0.0


def complete(problem: Problem, given: dict[str, Given], tol: float) -> tuple[Result, float]:
    """The best point at the given "W", "b" and "omega", and how much further they had to move.

    That distance is a share of their size. It is 0 if the constraints allow the values.
    """
    W = given["W"].values
    units = Units.guess(problem, Result({"W": W}, np.empty(0), problem.spread))
    sizes: dict[str, Any] = {"W": units.entries, "b": units.scores, "omega": 1.0}

    def within(form: Formulation, more: Any) -> list[Any]:
        return [
            sign * (getattr(form, name) - values) / sizes[name] <= room / sizes[name] + more
            for name, (values, room) in given.items()
            for sign in (1, -1)
        ]

    form = Formulation(problem, units)
    missed = least_room(form.problem.constraints, lambda more: within(form, more), form.sizes)
    found = solve_exact(problem, tol, further=lambda form: within(form, 1.001 * missed + MET))
    return replace(found.result, lower_bound=-np.inf), missed
