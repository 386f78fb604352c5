"""Solve a model whose terms have proxes: choose the engine, and the features worth working on."""

from functools import partial

import numpy as np

from ...data import Array
from ...models.problem import Problem
from ...models.result import Result
from ..loss import ProfiledLoss, profile_loss
from ..loss.cost_model import steps_per_factorisation
from ..monitor import Monitor
from .gradient import run_gradient
from .kink_splitting import run_kink_splitting
from .newton import run_newton
from .objective import CompositeObjective
from .working_set import solve_on_working_sets, suits_working_sets


def run_splitting(objective: CompositeObjective, parts: Array, monitor: Monitor) -> None:
    smooth = hasattr(objective.problem.loss, "derivatives")
    (run_newton if smooth else run_kink_splitting)(objective, parts, monitor)


ENGINES = {"splitting": run_splitting, "apg": run_gradient}
FEW_STEPS = 40
"""If the factorisations cost fewer gradient steps than this, gradient steps are not tried."""


def first_parts(problem: Problem, start: Result | None) -> Array:
    """The components of `start`, stacked, with zeros for any that it lacks."""
    known = {} if start is None else start.components
    return np.array([known.get(name, np.zeros(problem.shape)) for name in problem.components])


def solve_proximal(problem: Problem, parts: Array, monitor: Monitor, engine: str | None) -> None:
    """Minimise from the stacked components `parts`, with the named engine or the quickest."""
    if suits_working_sets(problem):
        parts = solve_on_working_sets(problem, parts, monitor, partial(_run_afresh, engine=engine))
    if not monitor.done:
        _run_afresh(problem, parts, monitor, engine)


def run_engine(
    problem: Problem, loss: ProfiledLoss, parts: Array, monitor: Monitor, engine: str | None = None
) -> None:
    objective = CompositeObjective(problem, loss, parts)
    if engine is None and (steps := _steps_per_splitting(problem)) > FEW_STEPS:
        # Gradient steps may finish sooner, so they get as long as the factorisations would take.
        limit, monitor.max_iter = (
            monitor.max_iter,
            int(min(monitor.n_iter + steps, monitor.max_iter)),
        )
        run_gradient(objective, parts, monitor)
        monitor.max_iter = limit
        if monitor.done:
            return
        parts = first_parts(problem, monitor.best)
        # By now a smoothed kink is flat almost everywhere, which would make a useless metric.
        loss = loss if hasattr(problem.loss, "derivatives") else profile_loss(problem)
        objective = CompositeObjective(problem, loss, parts)
    ENGINES[engine or "splitting"](objective, parts, monitor)


def quickest_engine(problem: Problem) -> str:
    """For a caller that must commit to one engine."""
    return "splitting" if _steps_per_splitting(problem) <= 10 * FEW_STEPS else "apg"


def _steps_per_splitting(problem: Problem) -> float:
    """The number of gradient steps that cost as much as a splitting's factorisations."""
    quadratic = problem.loss.quadratic
    return (3 if quadratic else 8) * steps_per_factorisation(problem.data, quadratic)


def _run_afresh(problem: Problem, parts: Array, monitor: Monitor, engine: str | None) -> None:
    run_engine(problem, profile_loss(problem), parts, monitor, engine)
