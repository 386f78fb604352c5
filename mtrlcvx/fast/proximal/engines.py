"""Solve a model whose terms have proxes: choose the engine, and the features worth working on."""

from functools import partial

import numpy as np

from ...data import Array
from ...models.problem import Problem
from ...models.result import Result, Screening
from ...terms import SoftmaxLoss
from ..driver import drive
from ..loss import ProfiledLoss, profile_loss
from ..loss.cost_model import steps_per_factorisation
from ..loss.softmax import steps_per_softmax_hessian
from ..monitor import Monitor
from .fista import Fista
from .graph_projection import GraphProjection
from .newton import ProximalNewton
from .objective import CompositeObjective
from .row_norms.engine import ScreenedRows, suits_row_norms
from .sum_of_norms import SumOfNorms, suits_sum_of_norms
from .working_set import WorkingSets, suits_working_sets

ALGORITHMS = ("splitting", "apg")
"""The names by which a user asks for a splitting, or for accelerated proximal gradient."""
FEW_STEPS = 40
"""If the factorisations cost fewer gradient steps than this, gradient steps are not tried."""


def first_parts(problem: Problem, start: Result | None) -> Array:
    """The components of `start`, stacked, with zeros for any that it lacks."""
    known = {} if start is None else start.components
    shape = problem.shape
    return np.array([known[k] if k in known else np.zeros(shape) for k in problem.components])


def solve_proximal(
    problem: Problem,
    parts: Array,
    monitor: Monitor,
    algorithm: str | None,
    forecast: Screening | None = None,
) -> Screening | None:
    """Minimise from the stacked components `parts`, with the named algorithm or the quickest.

    If working sets finish the solve, the result is what they saw of all features.
    """
    solve = partial(_on_all_features, algorithm=algorithm)
    if algorithm is None and suits_row_norms(problem):
        # Gradient steps have had their turn wherever this engine hands a problem on.
        solve = partial(_on_all_features, algorithm="splitting")
        drive(ScreenedRows(problem, parts, solve), monitor)
        if monitor.done:
            return None
        parts = first_parts(problem, monitor.best)
    if suits_working_sets(problem):
        engine = WorkingSets(problem, parts, solve, forecast)
        last = drive(engine, monitor)
        if monitor.done:
            return Screening(last.gradient, engine.whole.scales.diagonal)
        parts = last.parts
    if not monitor.done:
        solve(problem, parts, monitor)
    return None


def run_engine(
    problem: Problem,
    loss: ProfiledLoss,
    parts: Array,
    monitor: Monitor,
    algorithm: str | None = None,
) -> None:
    """`solve_proximal` without working sets, for a loss that the caller keeps between solves."""
    objective = CompositeObjective(problem, loss, parts)
    if algorithm == "apg":
        drive(Fista(objective, parts), monitor)
        return
    is_smooth = problem.has_smooth_loss
    if algorithm is None and (steps := _steps_per_splitting(problem)) > FEW_STEPS:
        # Gradient steps may finish sooner, so they get as long as the factorisations would take.
        drive(Fista(objective, parts), monitor, budget=steps)
        if monitor.done:
            return
        parts = first_parts(problem, monitor.best)
        # By now a smoothed loss is flat almost everywhere, which would make a useless metric.
        objective = CompositeObjective(problem, loss if is_smooth else profile_loss(problem), parts)
    if is_smooth:
        newton = ProximalNewton(objective, parts)
        if parts.any() and not monitor.min_iter:
            monitor.record(newton.certify_start(monitor.status()))
        if not monitor.done:
            drive(newton, monitor)
    else:
        engine = GraphProjection(objective, parts)
        engine.scores.hand_over(drive(engine, monitor).round.last.scores)


def quickest_algorithm(problem: Problem) -> str:
    """For a caller that solves many problems, and so cannot afford to try both on each."""
    return "splitting" if _steps_per_splitting(problem) <= 10 * FEW_STEPS else "apg"


def _steps_per_splitting(problem: Problem) -> float:
    """The number of gradient steps that cost as much as a splitting's factorisations."""
    if isinstance(problem.loss, SoftmaxLoss):
        return 8 * steps_per_softmax_hessian(problem.data.as_rows())
    quadratic = problem.loss.quadratic
    return (3 if quadratic else 8) * steps_per_factorisation(problem.data, quadratic)


def _on_all_features(
    problem: Problem, parts: Array, monitor: Monitor, algorithm: str | None
) -> None:
    """Try a second-order method that suits the problem. The others finish whatever it leaves."""
    if algorithm is None and suits_sum_of_norms(problem):
        zeros = np.zeros_like(parts)
        drive(SumOfNorms(CompositeObjective(problem, profile_loss(problem), zeros)), monitor)
        parts = first_parts(problem, monitor.best)
    if not monitor.done:
        run_engine(problem, profile_loss(problem), parts, monitor, algorithm)
