"""`verify`: check this package's answer, or anybody's, against an independent optimum.

The subject is the point under test: the answer of the fast route (NumPy) or of the exact route
(CVXPY), or a candidate that the caller gives. A reference is a conic solver's answer to the same
problem. W holds the coefficients, of d features by K tasks, b the intercepts, and Ω the covariance
of the tasks.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..data import ArrayLike, Data
from ..errors import InputError, listing, unknown
from ..fast import obstacle, solve_fast
from ..fast.monitor import Progress
from ..models import Model, Problem
from ..models.result import Result
from ..solving.confirmation import has_written_terms
from ..solving.preparation import prepare_problem
from ..solving.scoring import Score
from ..solving.solve import MAX_ITER, Request, as_solution, check_settings
from ..solving.threads import one_blas_thread
from ..terms.constraint import OmegaTerm
from ..terms.cvxpy_form import describe, penalty_name
from ..terms.penalty import has_numpy_form
from .candidate import Candidate, Subject
from .hints import Failure
from .judge import Judge
from .report import Check, Report
from .rounding import allowing_for_rounding


def verify(
    model: Model,
    data: Data,
    *,
    W: ArrayLike | None = None,
    b: ArrayLike | None = None,
    omega: ArrayLike | None = None,
    method: str = "auto",
    tol: float = 1e-6,
    max_iter: int | None = None,
    solver: str | None = None,
    solver_options: dict[str, Any] | None = None,
    progress: Progress | None = None,
) -> Report:
    """Check the answer of a route or, if `W` is given, that candidate.

    The objective and the constraints are recomputed from the point, by each term's NumPy methods
    and by its CVXPY expression. The point must be feasible, and within `tol` of the fast route's
    lower bound and of a conic solver's optimum. Where there is no bound, two solvers decide. If
    it fails, the report's `hints` say what is wrong.

    Parameters
    ----------
    model : Model
        The loss and the terms, with a value for every hyperparameter.
    data : TaskData or TaskStatistics
        The tasks' rows, or their sufficient statistics.
    W, b, omega : arrays of features × tasks, of tasks, and of tasks × tasks, optional
        A candidate. A missing b or Ω is chosen at its best for this W.
    method : {"auto", "fast", "exact"}
        The route to check, where there is no candidate.
    tol : float
        The relative excess of the objective over the optimum that still passes.
    max_iter : int, optional
        A limit on that route's iterations.
    solver, solver_options : optional
        The reference solver, and its options. The exact route is then checked with another.
    progress : callable, optional
        Called now and then with the fast route's iteration and gap.

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> data = mx.TaskData.from_arrays([[[0], [1]], [[0], [2]]], [[0, 1], [0, 4]])
    >>> mx.verify(mx.MTRL(0.1, 0.1), data).ok
    True
    >>> other = mx.solve(mx.Ridge(0.3), data)
    >>> print(mx.verify(mx.Ridge(0.1), data, W=other.W, b=other.b).hints[0])
    ... # doctest: +ELLIPSIS
    It is the optimum for alpha=0.3, which is 3 times the model's. ADMM with ρ = 3 ...
    """
    if method not in (methods := ("auto", "fast", "exact")):
        raise unknown("method to verify", method, methods)
    check_settings(method, tol, max_iter, progress)
    request = Request(method, tol, max_iter, None, None, solver, solver_options, progress)
    with one_blas_thread():
        given = Problem.bind(model, data)
        problem, _ = prepare_problem(given, method)
        candidate = None
        if any(part is not None for part in (W, b, omega)):
            candidate = Candidate.read(problem, W, b, omega)
        if not problem.is_convex:
            return _verify_local(problem, candidate, request)
        judge = Judge(problem, request, _fast(problem, request, candidate))
        report, point, scores = _verify(judge, candidate)
        _note_shared_forms(report, judge)
        if candidate:
            report.notes += _unchecked_parts(problem, b, omega)
        statements = given.statements
        _add_solution(report, judge, statements)
        if not report.ok:
            failure = Failure(model, data, judge, statements, candidate, point.result, scores)
            report.hints = failure.hints(report, point.doubt)
        return report


def _fast(problem: Problem, request: Request, candidate: Candidate | None) -> Result | None:
    """The fast route's result, well within `tol`. `max_iter` applies only if it is the subject."""
    if obstacle(problem):
        return None
    limit = None if candidate or request.method == "exact" else request.max_iter
    return solve_fast(problem, request.tol / 50, limit or MAX_ITER, progress=request.progress)


def _verify(
    judge: Judge, candidate: Candidate | None
) -> tuple[Report, Subject, tuple[Score, Score]]:
    """Choose the subject and its references, and run the checks."""
    problem, request, fast = judge.problem, judge.request, judge.fast
    if candidate:
        name, point = "candidate", candidate.as_point(problem, request.tol / 10)
        note = _add_references(judge)
    elif fast is not None and request.method != "exact" and not _falls_back_to_exact(judge):
        name, point, note = "fast answer", Subject(fast), None
        if fast.lower_bound == -np.inf:
            note = _add_references(judge)
        elif judge.is_affordable:
            judge.add_reference(request.solver)
    else:
        name, (point, note) = "exact answer", _exact_subject(judge)
    report = judge.report(name, point, scores := judge.scores(point))
    if candidate and not report.ok and not point.doubt:
        report = allowing_for_rounding(report, judge, candidate)
    report.notes += [note] if note else []
    return report, point, scores


def _falls_back_to_exact(judge: Judge) -> bool:
    """Whether the method "auto" would turn from the unfinished fast route to the exact one."""
    is_free = judge.request.method == "auto" and judge.request.max_iter is None
    is_written = has_written_terms(judge.problem)
    return is_free and is_written and judge.is_small and not judge.is_certified(judge.fast)


def _add_references(judge: Judge) -> str | None:
    """Solve by one conic solver or, without a tight bound, by two: a candidate may be from one."""
    if judge.is_affordable and judge.is_certified(judge.fast):
        judge.add_reference(judge.request.solver)
    elif judge.is_affordable:
        for solver in (solvers := judge.solvers()[:2]):
            judge.add_reference(solver)
        return (
            f"The fast route gives no tight bound, so it is held against {' and '.join(solvers)}."
        )
    return None


def _exact_subject(judge: Judge) -> tuple[Subject, str]:
    """One solver's answer, with another's as the reference."""
    solvers, limit = judge.solvers(), judge.request.max_iter
    if len(solvers) < 2 and (judge.fast is None or judge.request.solver):
        raise InputError(
            f"Only {solvers[0]} takes a problem of this size, and it is never held against itself. "
            "Verify a smaller one, or check the fast route."
        )
    own = solvers.pop(1 if judge.request.solver else 0)
    subject = judge.solved_by(own, {"max_iter": limit} if limit else None).result
    if not solvers:
        return Subject(subject), f"The exact answer is that of {own}."
    judge.add_reference(solvers[0])
    note = f"Two different solvers: the answer of {own} is held against {solvers[0]}."
    return Subject(subject), note


def _unchecked_parts(problem: Problem, b: object, omega: object) -> list[str]:
    """Notes on a b or Ω that was not checked, so that a misnamed one does not seem verified."""
    missing = ["b"] * (b is None and problem.fit_intercept)
    missing += ["omega"] * (omega is None and problem.omega is not None)
    notes = [f"No {name} was given, so the best one for this W was taken." for name in missing]
    if omega is not None and problem.omega is None:
        notes.append("This model learns no Ω, so the given omega was not checked.")
    return notes


def _note_shared_forms(report: Report, judge: Judge) -> None:
    """Say which terms both routes read from one CVXPY expression, so that they share its errors."""
    problem = judge.problem
    names = [penalty_name(term) for term in problem.terms if not has_numpy_form(term)]
    names += map(describe, [*problem.knowledge.cvxpy_only, *problem.joint])
    names += [type(problem.loss).__name__] * (not problem.has_numpy_loss)
    if names and judge.fast is not None and report.compared and report.subject != "exact answer":
        report.notes.append(
            f"With only a CVXPY form for {listing(dict.fromkeys(names))}, two different solvers "
            f"were compared on that form: the fast route's own and {report.solver}."
        )


def _add_solution(report: Report, judge: Judge, statements: Sequence[OmegaTerm]) -> None:
    """Attach the optimum: the reference if the subject was compared with it, or the fast one."""
    results = {found.run.solver: found.result for found in judge.references}
    by_solver = report.compared or judge.fast is None
    result = results[str(report.solver)] if by_solver else judge.fast
    assert result is not None
    method = "exact" if by_solver else "fast"
    report.solution = as_solution(judge.problem, statements, result, method, judge.request.tol)


def _verify_local(problem: Problem, candidate: Candidate | None, request: Request) -> Report:
    """Verify IASO, which is not convex, by the convex problem with its subspace Θ held fixed.

    IASO is improved alternating structure optimisation, and cASO its convex relaxation. The problem
    at a fixed Θ majorises the objective, and equals it at the subject.
    """
    tol, limit = request.tol, (None if candidate else request.max_iter) or MAX_ITER
    own = solve_fast(problem, tol, limit, progress=request.progress)
    name, point = "fast answer", Subject(own)
    if candidate:
        name, point = "candidate", candidate.as_point(problem.majorized(own.components), tol / 10)
    fixed = problem.majorized(point.result.components)
    judge = Judge(fixed, request, solve_fast(fixed, tol / 50, MAX_ITER))
    if judge.is_affordable:
        judge.add_reference(request.solver)
    report = judge.report(name, point, judge.scores(point))
    report.checks[1] = report.checks[1]._replace(name="gap to the bound at this Θ")
    if candidate:
        excess = problem.overall_gap(report.objective, own.objective)
        report.checks.append(Check("excess over the fast answer", excess, tol))
    gap = problem.overall_gap(report.objective, own.lower_bound)
    report.lower_bound, report.local = own.lower_bound, gap > tol
    report.solution = as_solution(problem, (), own, "fast", tol)
    report.notes.append(
        f"IASO is not convex: the checks hold Θ fixed. The gap to cASO's bound is {gap:.1e}."
    )
    return report
