"""The fast route: which problems it takes, where it starts, and which engine it runs."""

from dataclasses import replace

import numpy as np

from ..compiler.affine import NotCompiled
from ..errors import InputError, unknown
from ..models.problem import SHARED, Problem, Result
from ..terms import EqualColumns, SquaredNorm, SquaredNuclearNorm
from ..terms.covariance import closed_form_factor
from ..terms.cvxpy_form import penalty_name
from .factored.engine import run_factored
from .factored.first_factors import first_factors
from .factored.lagrangian import Factors
from .general.engine import run_general
from .general.places import compile_on_w, has_prox
from .loss import profile_loss
from .loss.profiled import ConstantLoss
from .monitor import Monitor, Progress
from .nonconvex import RELAXED_ITERATIONS, solve_nonconvex
from .proximal.alternating import run_alternating, why_not_alternating
from .proximal.engines import ENGINES, first_parts, solve_proximal

FORCE, MANY_ROWS, MAX_CROWDED_TASKS = False, 8, 500


def obstacle(problem: Problem) -> str | None:
    """Why the fast route cannot solve this problem, or None if it can."""
    loss, problem = problem.loss, problem.relaxed()
    if not hasattr(loss, "value"):
        return f"the loss {type(loss).__name__} has no value()"
    if not hasattr(loss, "derivatives") and not hasattr(loss, "prox"):
        return f"the loss {type(loss).__name__} has neither derivatives() nor prox()"
    if needs_general_engine(problem):
        return general_obstacle(problem)
    return None


def needs_general_engine(problem: Problem) -> bool:
    """Whether the terms are beyond the proximal and the factored engines."""
    omega, knowledge = problem.omega, problem.knowledge
    has_form = (
        hasattr(t, "value") and (hasattr(t, "prox") or hasattr(t, "gradient"))
        for t in problem.terms
    )
    if problem.on_sum or knowledge.programs or not all(has_form):
        return True
    if omega is None or omega.has_closed_form or not (omega.weight or omega.terms):
        return False
    if omega.over_features or FORCE:
        return True
    rows = knowledge.rows
    crowded = len(rows) > MANY_ROWS * omega.size or rows.equality.sum() >= omega.size / 2
    if crowded and omega.size <= MAX_CROWDED_TASKS:
        return True
    plain = all(isinstance(term, SquaredNorm | EqualColumns) for term in problem.terms)
    return bool(omega.weight) and (
        not plain or bool(set(problem.components) - {omega.component, SHARED})
    )


def general_obstacle(problem: Problem) -> str | None:
    for reason in problem.knowledge.obstacles:
        return reason
    for term in problem.terms:
        if not has_prox(term):
            try:
                compile_on_w(term, np.ones(problem.shape))
            except NotCompiled as reason:
                return f"{penalty_name(term)} cannot be compiled, since {reason}"
    return None


def require_engine(problem: Problem, engine: str | None) -> None:
    """Refuse an algorithm that is unknown, or that does not apply to this problem."""
    if engine is None:
        return
    if engine not in (engines := [*ENGINES, "alternating"]):
        raise unknown("algorithm", engine, engines)
    if not problem.is_convex:
        if engine != "alternating":
            raise InputError("IASO is not convex, so only the algorithm 'alternating' applies.")
        return
    reason = why_not_alternating(problem) if engine == "alternating" else None
    if _needs_factors(problem):
        reason = "constraints on Ω, or epsilon, have an engine of their own"
    if reason:
        raise InputError(f"algorithm={engine!r} does not apply: {reason}.")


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
    covariance = problem.omega
    general = needs_general_engine(problem)
    first = None if start is None else first_parts(problem, start)
    if general and covariance is not None and not covariance.has_closed_form:
        run_general(problem, first, monitor)
        return monitor.result()
    if covariance is not None and covariance.weight == 0:
        return _solve_apart(problem, monitor, start, engine)
    if _needs_factors(problem):
        loss = profile_loss(problem)
        run_factored(problem, loss, *first_factors(problem, loss, monitor, start), monitor)
        return monitor.result()
    if covariance is not None:
        problem = problem.with_omega_replaced(SquaredNuclearNorm(covariance.weight))
    if general:
        run_general(problem, first, monitor)
    elif engine == "alternating":
        run_alternating(problem, first_parts(problem, start), monitor)
    else:
        solve_proximal(problem, first_parts(problem, start), monitor, engine)
    answer = monitor.result()
    if covariance is not None:
        answer.factor = closed_form_factor(
            covariance.oriented(answer.components[covariance.component])
        )
    return answer


def _needs_factors(problem: Problem) -> bool:
    covariance = problem.omega
    return covariance is not None and covariance.weight > 0 and not covariance.has_closed_form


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
    alone = replace(problem.omega, weight=1.0, epsilon=0.0)
    problem = replace(problem, components={alone.component: []}, omega=alone)
    monitor.max_iter = max(monitor.max_iter - answer.n_iter, 1)
    factors = Factors(np.zeros((1, answer.factor.shape[1])), answer.factor, np.empty(0))
    loss = ConstantLoss(answer.objective, answer.lower_bound, answer.b)
    run_factored(problem, loss, factors, np.zeros(len(problem.knowledge.rows)), monitor)
    found = monitor.result()
    n_iter = answer.n_iter + found.n_iter
    return replace(found, components=answer.components, n_iter=n_iter, assumption=answer.assumption)
