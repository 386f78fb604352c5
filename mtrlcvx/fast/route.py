"""The fast route: run the engine that a problem needs.

W holds the coefficients, of d features by K tasks, and Ω is the K × K covariance of the tasks.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ..models.problem import Problem
from ..models.result import Result, Screening, SplittingState
from ..terms import Penalty, SquaredNorm, SquaredNuclearNorm
from ..terms.covariance import closed_form_factor
from .dispatch import engine_for, for_proximal_engines
from .driver import drive
from .factored.engine import FactoredEngine, first_factors
from .factored.lagrangian import Factors
from .general.choice import solve_general
from .general.engine import GeneralEngine
from .general.joint import loss_outside
from .general.splitting import TreeSplitting
from .loss import profile_loss
from .loss.profiled import ConstantLoss
from .monitor import Monitor, Observer, Progress
from .nonconvex import RELAXED_ITERATIONS, solve_nonconvex
from .proximal.alternating import Alternating
from .proximal.engines import first_parts, solve_proximal
from .written_terms import own_variables

Interlude = Callable[[TreeSplitting, Monitor], bool]
"""What `drive` calls between two steps of the general engine. It tells whether to stop."""


def solve_fast(
    problem: Problem,
    tol: float,
    max_iter: int,
    start: Result | None = None,
    algorithm: str | None = None,
    progress: Progress | None = None,
    observer: Observer | None = None,
    interlude: Interlude | None = None,
) -> Result:
    """Minimise until the relative duality gap is at most `tol`."""
    if not problem.is_convex:
        relaxed = solve_fast(problem.relaxed(), tol / 10, RELAXED_ITERATIONS, start)
        return solve_nonconvex(problem, relaxed, tol, max_iter, progress, observer)
    omega, family = problem.omega, engine_for(problem)
    has_terms_on_omega = omega is not None and bool(omega.terms or omega.in_joint_terms)
    if omega is not None and omega.weight == 0 and not (problem.is_joint and has_terms_on_omega):
        return _solve_apart(problem, tol, max_iter, start, algorithm, progress, observer, interlude)
    monitor = Monitor(problem, tol, max_iter, progress, observer=observer)
    state: SplittingState | Screening | None = None
    earlier = start.state if start else None
    if omega is not None and omega.has_closed_form:
        problem = problem.with_omega_replaced(SquaredNuclearNorm(omega.weight))
    as_written, simpler = problem, None
    if family == "general" and (simpler := for_proximal_engines(problem)) is not None:
        problem, family = simpler, "proximal"
    if family == "factored":
        loss = profile_loss(problem)
        drive(FactoredEngine(problem, loss, *first_factors(problem, loss, monitor, start)), monitor)
    elif family == "general":
        parts = first_parts(problem, start) if start else None
        resumed = earlier if isinstance(earlier, SplittingState) else None
        engine = GeneralEngine(problem, loss_outside(problem), parts, resumed)
        pause = interlude and partial(interlude, engine.tree, monitor)
        state = solve_general(engine, monitor, pause)
    elif algorithm == "alternating":
        drive(Alternating(problem, first_parts(problem, start)), monitor)
    else:
        forecast = earlier if isinstance(earlier, Screening) and earlier.is_forecast else None
        state = solve_proximal(problem, first_parts(problem, start), monitor, algorithm, forecast)
    result = replace(monitor.result(), state=state)
    if simpler is not None:
        result.variables = own_variables(as_written, result.components)
    if omega is not None and omega.has_closed_form:
        result.factor = closed_form_factor(omega.oriented(result.components[omega.component]))
    return result


def _solve_apart(
    problem: Problem,
    tol: float,
    max_iter: int,
    start: Result | None,
    algorithm: str | None,
    progress: Progress | None,
    observer: Observer | None,
    interlude: Interlude | None,
) -> Result:
    """At λ₂ = 0 nothing ties Ω to W. Find W, and then an Ω near its closed form."""
    assert problem.omega is not None
    without_omega = problem.with_omega_replaced(SquaredNuclearNorm(0))
    answer = solve_fast(
        without_omega,
        tol / 2,
        max_iter,
        start,
        algorithm,
        None if problem.omega.terms else progress,
        observer,
        interlude,
    )
    answer.factor = closed_form_factor(
        problem.omega.oriented(answer.components[problem.omega.component]), problem.omega.epsilon
    )
    if not problem.omega.terms:
        return answer
    alone = replace(problem, components={problem.omega.component: []}, on_sum=())
    loss = ConstantLoss(answer.objective, answer.lower_bound, answer.b)
    monitor = Monitor(problem, tol, max(max_iter - answer.n_iter, 1), progress)
    if engine_for(alone) == "general":
        # The engine keeps a W, which has no effect here. A ridge holds it at 0.
        held: dict[str, list[Penalty]] = {problem.omega.component: [SquaredNorm(1.0)]}
        engine = GeneralEngine(replace(alone, components=held), loss)
        drive(engine, monitor, interlude=interlude and partial(interlude, engine.tree, monitor))
    else:
        alone = replace(alone, omega=replace(problem.omega, weight=1.0, epsilon=0.0))
        factors = Factors(np.zeros((1, answer.factor.shape[1])), answer.factor, np.empty(0))
        drive(FactoredEngine(alone, loss, factors, np.zeros(len(problem.knowledge.rows))), monitor)
    found = monitor.result()
    return replace(
        found,
        components=answer.components,
        variables=answer.variables | found.variables,
        n_iter=answer.n_iter + found.n_iter,
        assumption=answer.assumption,
    )
