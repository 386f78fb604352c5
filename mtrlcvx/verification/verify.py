"""`verify`: hold the fast route, or anybody's answer, against an independent optimum."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..data import Data
from ..errors import InputError
from ..fast import obstacle, solve_fast
from ..fast.monitor import Progress
from ..models import Model, Problem
from ..models.problem import Result
from ..solving.evaluate import evaluate
from ..solving.limits import conic_size
from ..solving.preparation import prepare
from ..solving.solve import MAX_ITER, Request, check_settings
from ..solving.threads import one_blas_thread
from ..tolerances import FEASIBLE
from .candidate import read_candidate

REFERENCE_BLOCK, REFERENCE_ENTRIES, REFERENCE_SECONDS = 400, 3_000_000, 60.0
"""Past these sizes, or this time, a reference solver is used only if the caller names one."""

Candidate: TypeAlias = tuple[Any, Any, Any] | None
"""Somebody's W, b and Ω."""


class Check(NamedTuple):
    """One measurement, and the most that it may be."""

    name: str
    value: float
    limit: float

    @property
    def ok(self) -> bool:
        return bool(self.value <= self.limit)

    def __str__(self) -> str:
        state = "ok" if self.ok else "FAILS"
        return f"{self.name:<34}{self.value:>16.1e}  {state:<6}(limit {self.limit:.0e})"


@dataclass(repr=False)
class Report:
    """The result of `verify`. It is true if `ok` is, and prints as a table.

    Attributes
    ----------
    objective : float
        The subject's objective, recomputed.
    reference, lower_bound : float or None
        The reference solver's objective, recomputed, and the certified bound on the optimum.
    local : bool
        The model is not convex, and the checks are of the problem at the subject's own Θ.
    """

    subject: str
    objective: float
    lower_bound: float | None = None
    reference: float | None = None
    solver: str | None = None
    checks: list[Check] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    local: bool = False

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
        lines += map(str, self.checks)
        failed = ", ".join(check.name for check in self.checks if not check.ok)
        claim = "optimal locally, at its own Θ, but not proved global" if self.local else "optimal"
        verdict = (
            f"NOT VERIFIED: {failed}." if failed else f"VERIFIED: the {self.subject} is {claim}."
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

    `IASO` is not convex, so its answer is checked at its own Θ, and a candidate must also be as
    good as the fast answer. The verdict is "optimal" only if cASO's bound is met as well.

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> data = mx.TaskData.from_arrays([[[0], [1]], [[0], [2]]], [[0, 1], [0, 4]])
    >>> mx.verify(mx.MTRL(0.1, 0.1), data).ok
    True
    >>> mx.verify(mx.MTRL(0.1, 0.1), data, W=[[1, 2]], b=[0, 0]).ok
    False
    """
    check_settings("auto", tol, max_iter, progress)
    candidate = (W, b, omega) if any(part is not None for part in (W, b, omega)) else None
    limit = None if candidate else max_iter
    request = Request("auto", tol, limit, None, None, solver, solver_options, progress)
    with one_blas_thread():
        problem = Problem.bind(model, data)
        return (_verify_convex if problem.is_convex else _verify_local)(problem, candidate, request)


def _verify_convex(problem: Problem, candidate: Candidate, request: Request) -> Report:
    problem, _ = prepare(problem, "auto")
    reason = obstacle(problem)
    if reason and not candidate:
        raise InputError(
            f"There is no second route to hold CVXPY against: {reason}. "
            "Add the NumPy form, or pass a candidate W and b."
        )
    tol, limit = request.tol / 50, request.max_iter or MAX_ITER
    fast = None if reason else solve_fast(problem, tol, limit, progress=request.progress)
    subject, flaw = read_candidate(problem, *candidate, fast) if candidate else (fast, 0.0)
    assert subject is not None
    return _judge(
        problem, "candidate" if candidate else "fast answer", subject, flaw, fast, request
    )


def _verify_local(problem: Problem, candidate: Candidate, request: Request) -> Report:
    relaxed, tol = prepare(problem, "fast")[0], request.tol
    subject = own = solve_fast(
        problem, tol, request.max_iter or MAX_ITER, progress=request.progress
    )
    if candidate:
        subject, _ = read_candidate(problem.majorized(own.components), *candidate, own)
    fixed = problem.majorized(subject.components)
    at_theta = solve_fast(fixed, tol / 50, MAX_ITER)
    report = _judge(
        fixed, "candidate" if candidate else "fast answer", subject, 0.0, at_theta, request
    )
    report.checks[1] = report.checks[1]._replace(name="gap to the bound at this Θ")
    if candidate:
        excess = relaxed.gap(report.objective, own.objective)
        report.checks.append(Check("excess over the fast answer", excess, tol))
    gap = relaxed.gap(report.objective, own.lower_bound)
    report.lower_bound, report.local = own.lower_bound, gap > tol
    report.notes.append(
        f"IASO is not convex: the checks hold Θ fixed. The gap to cASO's bound is {gap:.1e}."
    )
    return report


def _judge(
    problem: Problem, name: str, subject: Result, flaw: float, fast: Result | None, request: Request
) -> Report:
    """Hold a point against the constraints, the fast route's bound and a reference solver."""
    tol, solver = request.tol, request.solver
    objective, violation = evaluate(problem, subject)
    report, allowed = Report(name, objective), max(FEASIBLE, tol / 10)
    report.checks.append(Check("constraint violation", max(violation, flaw), allowed))
    if fast is not None:
        report.lower_bound = fast.lower_bound
        gap = problem.gap(objective, fast.lower_bound)
        # The bound is itself short of the optimum by up to tol / 50.
        report.checks.append(Check("gap to the lower bound", gap, 1.02 * tol))
    block, entries = conic_size(problem)
    if fast and not solver and (block > REFERENCE_BLOCK or entries > REFERENCE_ENTRIES):
        report.notes.append("Too large for a reference solver: judged by the certificate alone.")
    else:
        options = {} if solver else {"time_limit": REFERENCE_SECONDS}
        _add_reference(report, problem, tol, fast, solver, options | (request.solver_options or {}))
    return report


def _add_reference(
    report: Report,
    problem: Problem,
    tol: float,
    fast: Result | None,
    solver: str | None,
    options: dict[str, Any],
) -> None:
    from ..solving.exact_route import solve_with_evidence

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
