"""Allow for the rounding of a candidate that was saved to a few digits.

Where the objective is nonsmooth or a constraint is active, the error is of first order in the
rounding, so six digits can cost more than the tolerance.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from ..data import Array
from ..solving.scoring import TermScore
from .candidate import Candidate, Subject
from .judge import Judge
from .report import Report

DIGITS = range(6, 10)
"""The numbers of significant digits, or of decimals, that are recognised as a rounding."""
NEARLY = 1e-2
"""A candidate that fails by more than this cannot owe that to rounding, unless it includes
the covariance Ω, whose inverse magnifies errors."""
SAFETY_FACTOR = 3
"""Many entries' errors average out, so one rounding is seldom this much worse than another."""


def allowing_for_rounding(failed: Report, judge: Judge, candidate: Candidate) -> Report:
    """A report that passes if rounding explains the failure, and otherwise the one that failed."""
    arrays = {name: x for name, x in candidate._asdict().items() if x is not None}
    errors = {name: _rounding_error(x) for name, x in arrays.items()}
    nearly = "omega" in arrays or all(check.value < NEARLY for check in failed.checks)
    if not nearly or not errors["W"].any():
        return failed
    if judge.is_small:
        return _best_that_rounds_to(arrays, errors, judge) or failed
    return _with_wider_limits(failed, errors, judge) or failed


def _best_that_rounds_to(
    arrays: dict[str, Array], errors: dict[str, Array], judge: Judge
) -> Report:
    """Check the best point that is within the rounding errors of the candidate, entry by entry."""
    from ..exact.completion import Given, complete

    given = {name: Given(arrays[name], errors[name]) for name in arrays}
    found, missed = complete(judge.problem, given, judge.request.tol / 10)
    point = Subject(found, (TermScore("the constraints", 0.0, missed),))
    report = judge.report("candidate", point, judge.scores(point))
    report.notes.append("It looks rounded, so the best point that rounds to it was judged.")
    return report


def _with_wider_limits(failed: Report, errors: dict[str, Array], judge: Judge) -> Report:
    """Widen each limit by what random errors of this size do to the optimum's own checks.

    This is for problems that are too large for `_best_that_rounds_to`.
    """
    best, rng = judge.optimum, np.random.default_rng(0)
    exact: dict[str, Any] = {
        "W": best.W,
        "b": best.b,
        "omega": None if best.factor is None else best.factor @ best.factor.T,
    }
    noisy: dict[str, Any] = dict.fromkeys(exact)
    for name, error in errors.items():
        noise = rng.uniform(-1, 1, error.shape) * error
        noisy[name] = exact[name] + (
            np.triu(noise) + np.triu(noise, 1).T if name == "omega" else noise
        )
    point = Candidate(**noisy).as_point(judge.problem, judge.request.tol / 10)
    effects = judge.report("candidate", point, judge.scores(point)).checks
    allowance = {
        check.name: min(SAFETY_FACTOR * check.value, 100 * check.limit) for check in effects
    }
    checks = [
        check._replace(limit=check.limit + allowance.get(check.name, 0)) for check in failed.checks
    ]
    note = "It looks rounded, so the limits allow for what such rounding does to the optimum."
    return replace(failed, checks=checks, notes=[*failed.notes, note])


def _rounding_error(values: Array) -> Array:
    """How far each value may be from the number that was saved, if all look rounded."""
    sizes = np.abs(values)
    decades = np.where(sizes > 0, 10 ** np.floor(np.log10(sizes + (sizes == 0))), 0)
    errors = [2.0**-24 * sizes * np.array_equal(values, values.astype(np.float32))]
    for digits in DIGITS:
        if np.allclose(np.char.mod(f"%.{digits}g", values).astype(float), values, 1e-14, 0):
            errors.append(5 * 10.0**-digits * decades)
        if np.allclose(values.round(digits), values, 1e-14, 0):
            # Decimals say little of small numbers, and 0 must not pass for all of them.
            errors.append(np.full(sizes.shape, min(0.5 * 10.0**-digits, 1e-4 * sizes.max())))
    return np.max(errors, axis=0)
