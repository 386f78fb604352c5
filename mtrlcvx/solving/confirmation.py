"""Judge a route's answer by the terms as the user wrote them.

Both routes solve a translation of those terms: a compiled program, or CVXPY's cone program. A
duality gap speaks only of the translation. So the objective and the constraints are computed again
from the user's own expressions, and an answer on which the two disagree is never converged.
"""

from dataclasses import replace

import numpy as np

from ..errors import InputError
from ..models.problem import Problem
from ..models.result import Result
from ..terms.penalty import has_numpy_form
from ..tolerances import FEASIBLE, ROUNDING
from .scoring import Score, loss_at, score, written_on_omega

ALLOWED_DISTANCE = 10 * FEASIBLE
"""A route measures feasibility in units of its own, which are known only to about this factor."""


def confirmed(
    problem: Problem, answer: Result, tol: float, distance: float = ALLOWED_DISTANCE
) -> Result:
    """The answer itself if the user's terms agree with it, and it is within `distance` of them.

    Otherwise it gets their objective, which is inf if it breaks one, and an `assumption` that
    says so. A problem with only built-in terms has no translation to check.
    """
    if not has_written_terms(problem) or not np.isfinite(answer.objective):
        return answer
    try:
        found = score(problem, answer, variables_in_order=True)
        if answer.variables and _disagreement(problem, answer, found, tol, distance):
            # Their own variables may have been matched wrongly, so solve for the best ones.
            found = score(problem, replace(answer, variables={}))
    except InputError as error:
        return _disputed(answer, np.inf, str(error).rstrip("."))
    if (reason := _disagreement(problem, answer, found, tol, distance)) is None:
        return answer
    is_feasible = found.violation <= distance and np.isfinite(found.objective)
    return _disputed(answer, found.objective if is_feasible else np.inf, reason)


def has_written_terms(problem: Problem) -> bool:
    """Whether the loss or some term is known only by the user's CVXPY expressions."""
    in_numpy = not problem.is_joint and all(map(has_numpy_form, problem.relaxed().terms))
    return bool(written_on_omega(problem)) or not in_numpy


def _disagreement(
    problem: Problem, answer: Result, found: Score, tol: float, distance: float
) -> str | None:
    """A clause on how the user's terms contradict the answer, or None if they do not."""
    for term in found.terms:
        if not term.violation <= distance:
            return f"the answer breaks {term.name} by {term.violation * term.unit:.3g}"
    # A solver's epigraph variables need not be tight, so the objective may be as low as the bound.
    lowest, highest = answer.lower_bound, answer.objective
    excess = np.max([found.objective - highest, lowest - found.objective])
    allowed = max(tol, FEASIBLE)
    if problem.overall_gap(highest, highest - excess) <= allowed:
        return None
    if problem.overall_gap(highest, highest - excess + _rounding(problem, answer)) <= allowed:
        return None
    return f"they give the objective {found.objective:.9g}, and it gave {answer.objective:.9g}"


def _rounding(problem: Problem, answer: Result) -> float:
    """What rounding in the scores can do to the loss. It matters where X has large offsets."""
    problem = problem.as_rows()
    rows = problem.data.as_rows()
    scores = rows.scores(answer.W, answer.b)
    summands = replace(rows, X=abs(rows.X)).scores(np.abs(answer.W), np.abs(answer.b))
    moved = scores + ROUNDING * summands * np.sign(scores - rows.y)
    return abs(loss_at(problem, moved, problem.costs) - loss_at(problem, scores, problem.costs))


def _disputed(answer: Result, objective: float, reason: str) -> Result:
    """The answer, marked as disputed. Its lower bound is for the translation, and is dropped."""
    return replace(
        answer,
        objective=objective,
        lower_bound=-np.inf,
        stationary=False,
        is_disputed=True,
        assumption=f"The terms as written disagree with the form that was solved: {reason}.",
    )
