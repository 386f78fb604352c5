"""Which problems the fast route takes, and which of its engines each one needs."""

from typing import Literal

import numpy as np

from ..errors import InputError, NotCompiled, unknown
from ..models.problem import SHARED, Problem
from ..terms import EqualColumns, SquaredNorm
from ..terms.cvxpy_form import penalty_name
from .general.component_terms import compile_on_w, has_prox
from .proximal.alternating import why_not_alternating
from .proximal.engines import ENGINES

TERMS_PER_TASK, MAX_CROWDED_TASKS = 16, 1000
"""The factored engine pays for each term of each row. Past this many, splitting is the quicker."""


def engine_for(problem: Problem) -> Literal["proximal", "factored", "general"]:
    omega, rows = problem.omega, problem.knowledge.rows
    by_hand = all(
        has_prox(t) or (hasattr(t, "value") and hasattr(t, "gradient")) for t in problem.terms
    )
    if problem.on_sum or problem.knowledge.programs or problem.knowledge.regions or not by_hand:
        return "general"
    if omega is None or omega.has_closed_form or not (omega.weight or omega.terms):
        return "proximal"
    crowded = len(rows.row) > TERMS_PER_TASK * omega.size or rows.equality.sum() >= omega.size / 2
    # Without the tie to W, soft statements alone shape Ω, which gives its factor no scale.
    crowded |= not omega.weight and rows.confidence.any()
    if omega.over_features or (crowded and omega.size <= MAX_CROWDED_TASKS):
        return "general"
    quadratic = all(isinstance(term, SquaredNorm | EqualColumns) for term in problem.terms)
    alone = set(problem.components) <= {omega.component, SHARED}
    return "factored" if (quadratic and alone) or not omega.weight else "general"


def obstacle(problem: Problem) -> str | None:
    """Why the fast route cannot solve this problem, or None if it can."""
    loss = problem.loss
    if not hasattr(loss, "value"):
        return f"the loss {type(loss).__name__} has no value()"
    if not hasattr(loss, "derivatives") and not hasattr(loss, "prox"):
        return f"the loss {type(loss).__name__} has neither derivatives() nor prox()"
    if engine_for(problem := problem.relaxed()) != "general":
        return None
    for term in problem.terms:
        try:
            if not has_prox(term) and type(term) is not SquaredNorm:
                compile_on_w(term, np.ones(problem.shape))
        except NotCompiled as reason:
            return f"{penalty_name(term)} cannot be compiled, since {reason}"
    return next(iter(problem.knowledge.obstacles), None)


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
    if engine_for(problem) != "proximal" and (problem.omega is None or problem.omega.weight):
        reason = "terms on Ω, epsilon and terms without a prox have engines of their own"
    if reason:
        raise InputError(f"algorithm={engine!r} does not apply: {reason}.")
