"""The fast route: which problems it takes, where it starts, and which engine it runs."""

from dataclasses import replace

import numpy as np

from ..errors import InputError, unknown
from ..knowledge.affine import describe
from ..models.problem import SHARED, Answer, Problem
from ..terms import EqualColumns, HingeLoss, SquaredNorm, TaskCovariance
from ..terms.covariance import closed_form_factor
from .factored.engine import Factored
from .factored.first_factors import first_factors
from .factored.lagrangian import Factors
from .loss.fit import SettledFit, make_fit
from .monitor import Monitor, Progress
from .proximal.alternating import run_alternating, why_not_alternating
from .proximal.engines import ENGINES, first_parts, solve_proximal


def obstacle(problem: Problem) -> str | None:
    """Why the fast route cannot solve this problem, or None if it can."""
    loss = problem.loss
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
    if _needs_factors(problem):
        if set(problem.components) - {problem.related, SHARED}:
            return "constraints on Ω, or epsilon, cannot be joined with a further component"
        for term in problem.terms:
            if not isinstance(term, SquaredNorm | TaskCovariance | EqualColumns):
                return f"constraints on Ω, or epsilon, cannot be joined with {type(term).__name__}"
    return None


def require_engine(problem: Problem, engine: str | None) -> None:
    """Refuse an algorithm that is unknown, or that does not apply to this problem."""
    if engine is None:
        return
    if engine not in (engines := [*ENGINES, "alternating"]):
        raise unknown("algorithm", engine, engines)
    reason = why_not_alternating(problem) if engine == "alternating" else None
    if _needs_factors(problem):
        reason = "constraints on Ω, or epsilon, have an engine of their own"
    if reason:
        raise InputError(f"algorithm={engine!r} does not apply: {reason}.")


def solve_fast(
    problem: Problem,
    tol: float,
    max_iter: int,
    start: Answer | None = None,
    engine: str | None = None,
    progress: Progress | None = None,
) -> Answer:
    """Minimise until the relative duality gap is at most `tol`."""
    monitor = Monitor(problem, tol, max_iter, progress)
    covariance = problem.covariance
    if covariance is not None and covariance.weight == 0:
        return _solve_apart(problem, monitor, start, engine)
    if _needs_factors(problem):
        fit = make_fit(problem)
        Factored(problem, fit, *first_factors(problem, fit, monitor, start)).run(monitor)
        return monitor.answer()
    if engine == "alternating":
        run_alternating(problem, first_parts(problem, start), monitor)
    else:
        solve_proximal(problem, first_parts(problem, start), monitor, engine)
    answer = monitor.answer()
    if covariance is not None:
        answer.factor = closed_form_factor(answer.components[problem.related])
    return answer


def _needs_factors(problem: Problem) -> bool:
    covariance = problem.covariance
    return covariance is not None and covariance.weight > 0 and not covariance.is_plain


def _solve_apart(
    problem: Problem, monitor: Monitor, start: Answer | None, engine: str | None
) -> Answer:
    """At λ₂ = 0 nothing ties Ω to W. Find W, and then an Ω near its closed form."""
    assert problem.covariance is not None
    answer = solve_fast(
        problem.with_covariance(None), monitor.tol / 2, monitor.max_iter, start, engine
    )
    answer.factor = closed_form_factor(
        answer.components[problem.related], problem.covariance.epsilon
    )
    if not problem.covariance.constraints:
        return answer
    alone = TaskCovariance(1.0, problem.covariance.constraints)
    problem = replace(problem, components={problem.related: [alone]})
    monitor.max_iter = max(monitor.max_iter - answer.n_iter, 1)
    factors = Factors(np.zeros((1, answer.factor.shape[1])), answer.factor, np.empty(0))
    Factored(problem, SettledFit(answer), factors, np.zeros(len(problem.knowledge.rows))).run(
        monitor
    )
    found = monitor.answer()
    return replace(found, components=answer.components, n_iter=answer.n_iter + found.n_iter)
