"""`verify`: hold the fast route, or anybody's answer, against an independent optimum."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..data import Data
from ..errors import InputError
from ..fast import obstacle, solve_fast
from ..fast.monitor import Progress
from ..models import Model, Problem
from ..models.problem import Answer
from .candidate import read_candidate
from .evaluate import FEASIBLE, evaluate
from .limits import conic_size
from .solve import MAX_ITER, check_settings, one_blas_thread, prepare

REFERENCE_BLOCK, REFERENCE_ENTRIES, REFERENCE_SECONDS = 400, 3_000_000, 60.0
"""Past these sizes, or this time, a reference solver is used only if the caller names one."""


class Check(NamedTuple):
    """One measurement, and the most that it may be."""

    name: str
    value: float
    limit: float

    @property
    def ok(self) -> bool:
        return bool(self.value <= self.limit)


@dataclass(repr=False)
class Report:
    """The result of `verify`. It is true if `ok` is, and prints as a table.

    Attributes
    ----------
    objective : float
        The subject's objective, recomputed.
    reference, lower_bound : float or None
        The reference solver's objective, recomputed, and the certified bound on the optimum.
    """

    subject: str
    objective: float
    lower_bound: float | None = None
    reference: float | None = None
    solver: str | None = None
    checks: list[Check] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return all(check.ok for check in self.checks)

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        figures = {
            f"objective of the {self.subject}": self.objective,
            f"objective of {self.solver}": self.reference,
            "proved lower bound": self.lower_bound,
        }
        lines = [f"{name:<34}{x:>16.10g}" for name, x in figures.items() if x is not None]
        lines += [
            f"{c.name:<34}{c.value:>16.1e}  {'ok' if c.ok else 'FAILS':<6}(limit {c.limit:.0e})"
            for c in self.checks
        ]
        failed = ", ".join(check.name for check in self.checks if not check.ok)
        verdict = (
            f"NOT VERIFIED: {failed}." if failed else f"VERIFIED: the {self.subject} is optimal."
        )
        return "\n".join([*lines, *self.notes, verdict])


def verify(
    model: Model,
    data: Data,
    *,
    W: Any = None,
    b: Any = None,
    omega: Any = None,
    tol: float = 1e-6,
    max_iter: int | None = None,
    solver: str | None = None,
    solver_options: dict[str, Any] | None = None,
    progress: Progress | None = None,
) -> Report:
    """Check the fast route's answer or, if `W` and `b` are given, that candidate.

    The objective and the constraints are recomputed from the point. It must be feasible, and
    within `tol` of both the certified lower bound and a reference solver's answer. For a problem
    too large for the solver the bound alone decides, and the report says so.

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> data = mx.TaskData.from_arrays([[[0], [1]], [[0], [2]]], [[0, 1], [0, 4]])
    >>> mx.verify(mx.MTRL(0.1, 0.1), data).ok
    True
    >>> mx.verify(mx.MTRL(0.1, 0.1), data, W=[[1, 2]], b=[0, 0]).ok
    False
    """
    check_settings("auto", tol, max_iter)
    has_candidate = any(part is not None for part in (W, b, omega))
    with one_blas_thread():
        problem, _ = prepare(Problem.bind(model, data), "auto")
        reason = obstacle(problem)
        if reason and not has_candidate:
            raise InputError(
                f"There is no second route to hold CVXPY against: {reason}. "
                "Add the NumPy form, or pass a candidate W and b."
            )
        limit = MAX_ITER if has_candidate else max_iter or MAX_ITER
        fast = None if reason else solve_fast(problem, tol / 50, limit, progress=progress)
        subject, flaw = read_candidate(problem, W, b, omega) if has_candidate else (fast, 0.0)
        assert subject is not None
        objective, violation = evaluate(problem, subject)
        report = Report("candidate" if has_candidate else "fast answer", objective)
        report.checks.append(Check("constraint violation", max(violation, flaw), FEASIBLE))
        if fast is not None:
            report.lower_bound = fast.lower_bound
            gap = problem.gap(objective, fast.lower_bound)
            # The bound is itself short of the optimum by up to tol / 50.
            report.checks.append(Check("gap to the lower bound", gap, 1.02 * tol))
        block, entries = conic_size(problem)
        if fast and not solver and (block > REFERENCE_BLOCK or entries > REFERENCE_ENTRIES):
            report.notes.append(
                "Too large for a reference solver: judged by the certificate alone."
            )
        else:
            options = ({} if solver else {"time_limit": REFERENCE_SECONDS}) | (solver_options or {})
            _add_reference(report, problem, tol, fast, solver, options)
    return report


def _add_reference(
    report: Report,
    problem: Problem,
    tol: float,
    fast: Answer | None,
    solver: str | None,
    options: dict[str, Any],
) -> None:
    from .reference import solve_with_evidence

    prepare(problem, "exact")
    answer, outcome = solve_with_evidence(problem, tol / 2, fast, solver, options)
    report.reference, report.solver = answer.objective, outcome.solver
    above = problem.gap(report.objective, answer.objective)
    below = problem.gap(answer.objective, report.objective)
    if fast is not None and below > tol and outcome.status != "optimal":
        report.notes.append(
            f"{outcome.solver} stopped short of the optimum: judged by the certificate alone."
        )
        return
    report.checks.append(Check(f"difference from {outcome.solver}", max(above, below), tol))
    if fast is not None and np.isfinite(answer.objective):
        excess = problem.gap(fast.lower_bound, answer.objective)
        report.checks.append(Check(f"bound above {outcome.solver}", excess, tol))
