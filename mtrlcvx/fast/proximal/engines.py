"""Solve a model whose terms have proxes: choose the engine, and the features worth working on."""

from functools import partial

import numpy as np

from ...data import Array
from ...models.problem import Problem, Result
from ...terms import HingeLoss, SquaredLoss
from ..loss.cost_model import steps_per_factorisation
from ..loss.profiled import ProfiledLoss, profile_loss
from ..monitor import Monitor
from .certificate import Composition
from .gradient import run_gradient
from .hinge_splitting import run_hinge_splitting
from .newton import run_newton
from .working_set import solve_on_working_sets, suits_working_sets


def run_splitting(composition: Composition, parts: Array, monitor: Monitor) -> None:
    hinge = isinstance(composition.problem.loss, HingeLoss)
    (run_hinge_splitting if hinge else run_newton)(composition, parts, monitor)


ENGINES = {"splitting": run_splitting, "apg": run_gradient}
FEW_STEPS = 40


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
    problem: Problem, fit: ProfiledLoss, parts: Array, monitor: Monitor, engine: str | None = None
) -> None:
    composition = Composition(problem, fit, parts)
    if engine is None and (steps := _steps_per_splitting(problem)) > FEW_STEPS:
        # Gradient steps may finish sooner, so they get as long as the factorisations would take.
        limit, monitor.max_iter = (
            monitor.max_iter,
            int(min(monitor.n_iter + steps, monitor.max_iter)),
        )
        run_gradient(composition, parts, monitor)
        monitor.max_iter = limit
        if monitor.done:
            return
        parts = first_parts(problem, monitor.best)
        # By now a smoothed hinge is flat almost everywhere, which would make a useless metric.
        fit = profile_loss(problem) if isinstance(problem.loss, HingeLoss) else fit
        composition = Composition(problem, fit, parts)
    ENGINES[engine or "splitting"](composition, parts, monitor)


def quickest_engine(problem: Problem) -> str:
    """For a caller that must commit to one engine."""
    return "splitting" if _steps_per_splitting(problem) <= 10 * FEW_STEPS else "apg"


def _steps_per_splitting(problem: Problem) -> float:
    """The number of gradient steps that cost as much as a splitting's factorisations."""
    quadratic = isinstance(problem.loss, SquaredLoss)
    return (3 if quadratic else 8) * steps_per_factorisation(problem.data, quadratic)


def _run_afresh(problem: Problem, parts: Array, monitor: Monitor, engine: str | None) -> None:
    run_engine(problem, profile_loss(problem), parts, monitor, engine)
