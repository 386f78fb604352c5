"""Solve a model whose terms have proxes: choose the engine, and the features worth working on."""

from functools import partial

import numpy as np

from ...data import Array
from ...models.problem import Answer, Problem
from ...terms import HingeLoss, SquaredLoss
from ..loss.fit import Fit, make_fit
from ..loss.work import affords_factorising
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


def first_parts(problem: Problem, start: Answer | None) -> Array:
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
    problem: Problem, fit: Fit, parts: Array, monitor: Monitor, engine: str | None = None
) -> None:
    ENGINES[engine or quickest_engine(problem)](Composition(problem, fit, parts), parts, monitor)


def quickest_engine(problem: Problem) -> str:
    quadratic = isinstance(problem.loss, SquaredLoss)
    times = 1 if quadratic else 2 if isinstance(problem.loss, HingeLoss) else 8
    return "splitting" if affords_factorising(problem.data, times, quadratic) else "apg"


def _run_afresh(problem: Problem, parts: Array, monitor: Monitor, engine: str | None) -> None:
    run_engine(problem, make_fit(problem), parts, monitor, engine)
