"""The fast route: which problems it takes, where it starts, and which engine it runs."""

from dataclasses import replace

import numpy as np

from ..errors import InputError, unknown
from ..models.problem import SHARED, Problem, Result
from ..terms import EqualColumns, HingeLoss, SquaredNorm, SquaredNuclearNorm
from ..terms.covariance import closed_form_factor
from ..terms.cvxpy_form import describe
from .factored.engine import Factored
from .factored.first_factors import first_factors
from .factored.lagrangian import Factors
from .loss.profiled import ConstantLoss, profile_loss
from .monitor import Monitor, Progress
from .nonconvex import RELAXED_ITERATIONS, solve_nonconvex
from .proximal.alternating import run_alternating, why_not_alternating
from .proximal.engines import ENGINES, first_parts, solve_proximal


def obstacle(problem: Problem) -> str | None:
    """Why the fast route cannot solve this problem, or None if it can."""
    loss, problem = problem.loss, problem.relaxed()
    if not isinstance(loss, HingeLoss):
        for method in ("value", "derivatives"):
            if not hasattr(loss, method):
                return f"the loss {type(loss).__name__} has no {method}()"
    for term in problem.terms:
        if not hasattr(term, "value"):
            return f"{type(term).__name__} has no value()"
        if not hasattr(term, "prox") and not hasattr(term, "gradient"):
            return f"{type(term).__name__} has neither prox() nor gradient()"
    for constraint in problem.knowledge.exact_only:
        return f"the constraint {describe(constraint)} is not affine and has no project()"
    if problem.on_sum:
        return "there are terms on the sum of the components"
    if problem.omega is not None and _needs_factors(problem):
        if problem.omega.over_features:
            return "Ω is over the features"
        if set(problem.components) - {problem.omega.component, SHARED}:
            return "constraints on Ω, or epsilon, cannot be joined with a further component"
        for term in problem.terms:
            if not isinstance(term, SquaredNorm | EqualColumns):
                return f"constraints on Ω, or epsilon, cannot be joined with {type(term).__name__}"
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
    if covariance is not None and covariance.weight == 0:
        return _solve_apart(problem, monitor, start, engine)
    if _needs_factors(problem):
        fit = profile_loss(problem)
        Factored(problem, fit, *first_factors(problem, fit, monitor, start)).run(monitor)
        return monitor.answer()
    if covariance is not None:
        problem = problem.with_omega_replaced(SquaredNuclearNorm(covariance.weight))
    if engine == "alternating":
        run_alternating(problem, first_parts(problem, start), monitor)
    else:
        solve_proximal(problem, first_parts(problem, start), monitor, engine)
    answer = monitor.answer()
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
    Factored(problem, ConstantLoss(answer), factors, np.zeros(len(problem.knowledge.rows))).run(
        monitor
    )
    found = monitor.answer()
    return replace(found, components=answer.components, n_iter=answer.n_iter + found.n_iter)
