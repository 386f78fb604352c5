"""Solve a model whose terms have proxes: choose the engine, and the features worth working on."""

from dataclasses import replace

import numpy as np

from ..data import Array, TaskData
from ..models import Problem
from ..terms import HingeLoss, SquaredLoss
from .certificate import Composition
from .fit import Fit, RowFit, make_fit
from .gradient import run_gradient
from .hinge_splitting import run_hinge_splitting
from .monitor import Monitor
from .newton import run_newton
from .work import affords_factorising


def run_splitting(composition: Composition, parts: Array, monitor: Monitor) -> None:
    hinge = isinstance(composition.problem.loss, HingeLoss)
    (run_hinge_splitting if hinge else run_newton)(composition, parts, monitor)


ENGINES = {"splitting": run_splitting, "apg": run_gradient}
SMALLEST_WORKING_SET = 100


def solve_proximal(problem: Problem, parts: Array, monitor: Monitor, engine: str | None) -> None:
    """Minimise from the stacked components `parts`, with the named engine or the quickest."""
    selects_features = all(term.rowwise for term in problem.terms) and all(
        any(hasattr(term, "dual_norm") for term in terms) for terms in problem.components.values()
    )
    wide = problem.data.n_features > 2 * SMALLEST_WORKING_SET
    if selects_features and wide and not isinstance(problem.loss, HingeLoss):
        parts = _grow_working_set(problem, parts, monitor, engine)
    if not monitor.done:
        run_engine(problem, make_fit(problem), parts, monitor, engine)


def run_engine(
    problem: Problem, fit: Fit, parts: Array, monitor: Monitor, engine: str | None = None
) -> None:
    ENGINES[engine or quickest_engine(problem)](Composition(problem, fit, parts), parts, monitor)


def quickest_engine(problem: Problem) -> str:
    quadratic = isinstance(problem.loss, SquaredLoss)
    times = 1 if quadratic else 2 if isinstance(problem.loss, HingeLoss) else 8
    return "splitting" if affords_factorising(problem.data, times, quadratic) else "apg"


def _grow_working_set(
    problem: Problem, parts: Array, monitor: Monitor, engine: str | None
) -> Array:
    """Solve on the features in use and those most eager to join, until most would be in."""
    data = problem.data
    whole = Composition(
        problem, RowFit(problem) if isinstance(data, TaskData) else make_fit(problem), parts
    )
    steps = 1 / whole.metric
    while True:
        gradient = whole.fit.evaluate(parts.sum(axis=0))[1] + whole.smooth_gradient(parts)
        trial = whole.prox(parts - steps * gradient, steps)
        monitor.record(*whole.check(parts))
        in_use = parts.any(axis=(0, 2))
        eagerness = np.where(in_use, np.inf, np.sum(whole.metric * trial**2, axis=(0, 2)))
        wanted = np.count_nonzero(eagerness)
        size = min(max(2 * np.count_nonzero(in_use), SMALLEST_WORKING_SET), max(wanted, 1))
        if monitor.done or size > 0.7 * data.n_features:
            return parts
        features = np.sort(np.argsort(-eagerness)[:size])
        part = replace(problem, data=data.take_features(features))
        tol = 0.7 * monitor.tol if size == wanted else max(0.03 * monitor.gap, 0.7 * monitor.tol)
        inner = Monitor(part, tol, monitor.remaining)
        run_engine(part, make_fit(part), parts[:, features], inner, engine)
        monitor.n_iter += inner.n_iter
        parts = np.zeros_like(parts)
        parts[:, features] = list(inner.answer().components.values())
