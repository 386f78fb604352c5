"""Find a slightly different model of which a failed candidate is the optimum.

`ranked_suspects` lists such *suspects*, the likeliest first. A few are solved and compared with
the candidate. If one moves the optimum towards the candidate, its hyperparameters are refined by
the secant method.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from ..data import Array, Data
from ..errors import InputError
from ..models import Model
from ..models.result import Result
from ..solving.solution import Solution
from ..solving.solve import solve_quietly
from .screening import ranked_suspects

SOLVES, SOLVES_PER_PARAMETER = 3, 5
"""The solves that may go to suspects, and those that each of up to two parameters of a user's terms
adds. More would find a value that is further off, and make a failing `verify` slower."""
MATCH = 0.03
"""A point matches another if it is this much nearer to it than to the optimum. That allows
for the candidate's own tolerance, and makes a coincidence unlikely."""
CLOSE_MATCH = 0.005
"""A stricter `MATCH`, for a cause that a solver cut short can mimic: a further ridge, or a shorter
W."""
OWN_MATCH = 0.005
"""A match must also be within this share of its own size. Far from the optimum the first test is
weak: a few gradient steps from 0 look much like a heavy ridge."""
NEARER = 0.2
"""A looser `MATCH` for a guessed penalty, since a few solves may come no closer than this."""
SECANT_MATCH = 0.4
"""A secant step is worth a solve if it leaves less than this share of the candidate's offset."""


def nearby_problem(
    model: Model, data: Data, point: Result, has_b: bool, best: Result
) -> str | None:
    """A sentence on the problem that the point solves, or None if none was found."""
    rows = data.as_rows()

    def offsets(found: Result | Solution) -> tuple[Array, Array]:
        """The difference from the optimum in coefficients and in scores: either can hide one."""
        W, b = found.W - best.W, (found.b - best.b) * has_b
        return np.append(W, b), rows.scores(W, b)

    target, suspects = offsets(point), ranked_suspects(model, data, point, has_b, best)
    before: dict[str, float] = {}  # The factors at the other end of the secant.
    start, nearly = np.zeros(rows.n_rows), None
    for _ in range(SOLVES + SOLVES_PER_PARAMETER * min(len(model.term_parameters), 2)):
        if not suspects:
            break
        suspect = suspects.pop(0)
        with suppress(InputError):  # Without a penalty, for instance, there may be no optimum.
            solution = solve_quietly(suspect.applied_to(model), data, tol=1e-8)
            found = offsets(solution)
            same = _is_near(solution.W, point.W, OWN_MATCH)
            same &= all(map(_is_near, found, target, [CLOSE_MATCH if suspect.added else MATCH] * 2))
            if same and solution.gap < 1e-6:
                return suspect.sentence(model)
            if suspect.guessed and all(map(_is_near, found, target, [NEARER] * 2)):
                nearly = suspect.sentence(model, "is far nearer to")
            step = found[1] - start
            length = float(step @ (target[1] - start)) / (float(step @ step) or 1.0)
            is_promising = _is_near(start + length * step, target[1], SECANT_MATCH)
            # A term's effect may level off, so that a step the right way covers little of it.
            is_promising |= length > 1 and bool(suspect.factors.keys() & model.term_parameters)
            if suspect.factors and not suspect.settled and is_promising:
                ends = {name: (before.get(name, 1.0), x) for name, x in suspect.factors.items()}
                factors = {name: max(a + length * (b - a), 0.0) for name, (a, b) in ends.items()}
                suspects.insert(0, replace(suspect, factors=factors))
                before, start = suspect.factors, found[1]
                continue
        before, start = {}, 0 * start
    return nearly


def _is_near(found: Array, target: Array, share: float = MATCH) -> bool:
    """Whether ‖found − target‖ < share · ‖target‖."""
    return bool(np.linalg.norm(found - target) < share * np.linalg.norm(target))
