"""The fast route: run the engine that a problem needs."""

from dataclasses import replace

import numpy as np

from ..models.problem import Problem
from ..models.result import Result
from ..terms import Penalty, SquaredNorm, SquaredNuclearNorm
from ..terms.covariance import closed_form_factor
from .dispatch import engine_for
from .factored.engine import run_factored
from .factored.first_factors import first_factors
from .factored.lagrangian import Factors
from .general.engine import run_general
from .loss import profile_loss
from .loss.profiled import ConstantLoss
from .monitor import Monitor, Progress
from .nonconvex import RELAXED_ITERATIONS, solve_nonconvex
from .proximal.alternating import run_alternating
from .proximal.engines import first_parts, solve_proximal


def solve_fast(
    problem: Problem,
    tol: float,
    max_iter: int,
    start: Result | None = None,
    engine: str | None = None,
    progress: Progress | None = None,
) -> Result:
    """Minimise until the relative duality gap is at most `tol`."""
    if not problem.is_convex:
        relaxed = solve_fast(problem.relaxed(), tol / 10, RELAXED_ITERATIONS, start)
        return solve_nonconvex(problem, relaxed, tol, max_iter, progress)
    monitor = Monitor(problem, tol, max_iter, progress)
    omega, kind = problem.omega, engine_for(problem)
    if omega is not None and omega.weight == 0:
        return _solve_apart(problem, monitor, start, engine)
    if omega is not None and omega.has_closed_form:
        problem = problem.with_omega_replaced(SquaredNuclearNorm(omega.weight))
    if kind == "factored":
        loss = profile_loss(problem)
        run_factored(problem, loss, *first_factors(problem, loss, monitor, start), monitor)
    elif kind == "general":
        run_general(
            problem,
            profile_loss(problem),
            None if start is None else first_parts(problem, start),
            monitor,
        )
    elif engine == "alternating":
        run_alternating(problem, first_parts(problem, start), monitor)
    else:
        solve_proximal(problem, first_parts(problem, start), monitor, engine)
    result = monitor.result()
    if omega is not None and omega.has_closed_form:
        result.factor = closed_form_factor(omega.oriented(result.components[omega.component]))
    return result


def _solve_apart(
    problem: Problem, monitor: Monitor, start: Result | None, engine: str | None
) -> Result:
    """At λ₂ = 0 nothing ties Ω to W. Find W, and then an Ω near its closed form."""
    assert problem.omega is not None
    answer = solve_fast(
        problem.with_omega_replaced(SquaredNuclearNorm(0)),
        monitor.tol / 2,
        monitor.max_iter,
        start,
        engine,
    )
    answer.factor = closed_form_factor(
        problem.omega.oriented(answer.components[problem.omega.component]), problem.omega.epsilon
    )
    if not problem.omega.terms:
        return answer
    alone = replace(problem, components={problem.omega.component: []}, on_sum=())
    loss = ConstantLoss(answer.objective, answer.lower_bound, answer.b)
    monitor.max_iter = max(monitor.max_iter - answer.n_iter, 1)
    if engine_for(alone) == "general":
        held: dict[str, list[Penalty]] = {problem.omega.component: [SquaredNorm(1.0)]}  # For W.
        run_general(replace(alone, components=held), loss, None, monitor)
    else:
        alone = replace(alone, omega=replace(problem.omega, weight=1.0, epsilon=0.0))
        factors = Factors(np.zeros((1, answer.factor.shape[1])), answer.factor, np.empty(0))
        run_factored(alone, loss, factors, np.zeros(len(problem.knowledge.rows)), monitor)
    found = monitor.result()
    return replace(
        found,
        components=answer.components,
        variables=answer.variables | found.variables,
        n_iter=answer.n_iter + found.n_iter,
        assumption=answer.assumption,
    )
