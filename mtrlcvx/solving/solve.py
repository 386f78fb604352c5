"""`solve`: from a model and data to a `Solution` with a bound on its distance from the optimum.

There are three routes, or ways of solving: this package's own solvers ("fast"), CVXPY ("exact"),
and the alternating algorithm of Lin and Zhou's paper on kMTRL ("paper").
"""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..data import Data
from ..errors import ConvergenceWarning, InputError, check_whole, unknown
from ..fast import solve_fast
from ..fast.dispatch import require_engine
from ..fast.monitor import Progress
from ..fast.route import Interlude
from ..models import Model, Problem
from ..models.callback import Callback, Iterate
from ..models.result import Result
from ..paper import WStep, require_applicable, solve_paper
from ..terms import FixedCovariance, NearSubspace, SharedSubspace
from ..terms.constraint import OmegaTerm
from ..terms.parameters import check_number
from ..terms.softmax import SoftmaxLoss
from .account import report_constraints
from .confirmation import confirmed
from .conic_fallback import solve_confirmed, with_conic_fallback
from .heartbeat import with_heartbeat
from .preparation import prepare_problem
from .scoring import score
from .solution import Solution
from .threads import one_blas_thread
from .warm_start import Start, as_start

METHODS = ("auto", "fast", "exact", "paper")
MAX_ITER = 100_000


class Request(NamedTuple):
    """The settings of one call to `solve`."""

    method: str = "auto"
    tol: float = 1e-6
    max_iter: int | None = None
    start: Start | None = None
    algorithm: str | None = None
    solver: str | None = None
    solver_options: dict[str, Any] | None = None
    progress: Progress | None = None
    callback: Callback | None = None


def solve(
    model: Model,
    data: Data,
    method: str = "auto",
    tol: float = 1e-6,
    max_iter: int | None = None,
    *,
    start: Start | None = None,
    algorithm: str | None = None,
    solver: str | None = None,
    solver_options: dict[str, Any] | None = None,
    progress: Progress | None = None,
    callback: Callback | None = None,
) -> Solution:
    """Minimise the model's objective on the data as given.

    Parameters
    ----------
    model : Model
        The loss and the terms, with a value for every hyperparameter.
    data : TaskData or TaskStatistics
        The tasks' rows, or their sufficient statistics.
    method : {"auto", "fast", "exact", "paper"}
        "fast" is NumPy and SciPy, and "exact" is CVXPY. "auto" is "fast" unless a `solver` is
        named, a term cannot be compiled, or a conic solver would finish compiled terms sooner.
        "paper" is the algorithm of Lin and Zhou, which misses the optimum.
    tol : float
        The relative duality gap to reach.
    max_iter : int, optional
        A limit on the iterations. Hitting it gives a warning and ``converged=False``.
    start : Solution or array, optional
        Start the fast route from an earlier solution with the same tasks and features, or from a
        W of features by tasks. A solution saves more, since it brings its multipliers.
    algorithm : str, optional
        For "fast": "splitting", "apg" or "alternating". By default, the quickest for the data.
        For "paper", its step for the coefficients: "linear", "fista" or "cvxpy".
    solver, solver_options : optional
        For "exact": "SCS", "Clarabel" or "OSQP", and its options.
    progress : callable, optional
        Called now and then with the iteration and the gap. After two seconds without a call, as
        inside a conic solver, another thread repeats the last one, or gives 0 and inf.
    callback : callable, optional
        It gets an `Iterate`, with W and Ω: on the fast route at each check of the gap, and for
        "paper" after each of a round's three steps.

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> data = mx.TaskData.from_arrays([[[0], [1]], [[0], [2]]], [[0, 1], [0, 4]])
    >>> solution = mx.solve(mx.MTRL(0.01, 0.01), data)
    >>> solution.method, solution.converged, solution.W.round(1)
    ('fast', True, array([[1., 2.]]))
    """
    request = Request(
        method, tol, max_iter, start, algorithm, solver, solver_options, progress, callback
    )
    solution, answer = _solve(model, data, request)
    if not solution.converged:
        warnings.warn(_shortfall(solution, answer, tol), ConvergenceWarning, stacklevel=2)
    return solution


def solve_quietly(model: Model, data: Data, **options: Any) -> Solution:
    """`solve` without its warning, for trial fits whose callers read `converged` themselves."""
    return _solve(model, data, Request(**options))[0]


def check_settings(
    method: str,
    tol: float,
    max_iter: int | None,
    progress: Progress | None = None,
    callback: Callback | None = None,
) -> None:
    """Raise an `InputError` for a setting of `solve` that is not valid."""
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    check_number(tol, "tol", positive=True)
    if max_iter is not None:
        check_whole(max_iter, "max_iter")
    if progress is not None and not callable(progress):
        raise InputError("progress must be a function of the iteration and the gap, such as print.")
    if callback is not None and not callable(callback):
        raise InputError("callback must be a function of one iterate, such as a list's append.")


def as_solution(
    problem: Problem, statements: Sequence[OmegaTerm], answer: Result, method: str, tol: float
) -> Solution:
    """A route's result for the user. `statements` are the constraints as they were given."""
    factor, rank = answer.factor, None
    for term in problem.terms:
        if isinstance(term, FixedCovariance):
            factor = term.factor
        elif isinstance(term, SharedSubspace | NearSubspace):
            rank = term.rank
    gap = problem.gap(answer.objective, answer.lower_bound)
    return Solution(
        W=answer.W,
        b=answer.b,
        names=problem.data.names,
        feature_names=problem.data.feature_names,
        components=answer.components,
        omega_factor=factor,
        objective=float(answer.objective),
        lower_bound=float(answer.lower_bound),
        gap=float(gap),
        converged=bool(gap <= tol or answer.stationary),
        local=not problem.is_convex and gap > tol,
        method=method,
        n_iter=answer.n_iter,
        history=np.array(answer.history, dtype=float).reshape(-1, 3),
        account=report_constraints(problem, statements, answer),
        row_multipliers=[]
        if answer.multipliers is None
        else [answer.multipliers[at] for at in problem.knowledge.rows_by_owner()],
        subspace_rank=rank,
        variables={name: x for name, x in answer.variables.items() if not name.startswith("_")},
        assumption=answer.assumption,
        omega_over_features=bool(problem.omega and problem.omega.over_features),
        is_softmax=isinstance(problem.loss, SoftmaxLoss),
        solver_state=answer.state,
    )


@one_blas_thread()
def _solve(model: Model, data: Data, request: Request) -> tuple[Solution, Result]:
    """The solution, and the route's own result from which it was made."""
    check_settings(
        request.method, request.tol, request.max_iter, request.progress, request.callback
    )
    with with_heartbeat(request.progress) as progress:
        return _run_route(model, data, request._replace(progress=progress))


def _run_route(model: Model, data: Data, request: Request) -> tuple[Solution, Result]:
    method, tol, max_iter, start, algorithm, solver, solver_options, progress, callback = request
    given = Problem.bind(model, data)
    if method == "paper":
        require_applicable(model, given)
    if method == "auto" and (solver or algorithm):
        method = "exact" if solver else "fast"
    if method == "exact" and algorithm:
        raise InputError(f"algorithm={algorithm!r} does not apply: the exact route takes a solver.")
    if method == "fast" and solver:
        raise InputError(f"solver={solver!r} does not apply: the fast route takes an algorithm.")
    problem, method = prepare_problem(given, method)
    if method == "exact" and callback:
        raise InputError("callback follows the methods 'fast' and 'paper', and not a conic solver.")
    statements = given.statements
    if method == "exact":
        limit = {} if max_iter is None else {"max_iter": max_iter}
        answer = solve_confirmed(problem, tol, solver, limit | (solver_options or {}))
    elif method == "paper":
        w_step = WStep(problem, algorithm, tol / 100, solver, solver_options)
        answer = _run_paper(problem, w_step, tol, max_iter, progress, callback)
    else:
        require_engine(problem, algorithm)
        first = None if start is None else as_start(problem, statements, start)

        def show(iteration: int, point: Result) -> None:
            assert callback is not None
            callback(Iterate.at_check(iteration, point, problem.omega))

        def run(interlude: Interlude | None) -> Result:
            limit, observer = max_iter or MAX_ITER, show if callback else None
            found = solve_fast(problem, tol, limit, first, algorithm, progress, observer, interlude)
            return confirmed(problem, found, tol)

        if max_iter is None and problem.is_convex:
            answer, method = with_conic_fallback(problem, tol, run, request.method == "auto")
        else:
            answer = run(None)
            if answer.is_disputed and request.method == "auto" and problem.is_convex:
                answer, method = with_conic_fallback(problem, tol, lambda _: answer, True)
    solution = as_solution(problem, statements, answer, method, tol)
    return _with_paper_verdict(problem, solution, tol) if method == "paper" else solution, answer


def _shortfall(solution: Solution, answer: Result, tol: float) -> str:
    """The warning for a solution that has not converged."""
    if solution.method == "paper":
        return _paper_shortfall(solution)
    stopped = f"The {solution.method} route stopped after {solution.n_iter} iterations"
    if answer.is_disputed:
        return f"{stopped}. {solution.assumption}"
    if not np.isfinite(solution.objective):
        return f"{stopped} at a point that does not meet the constraints."
    if solution.local:
        return f"{stopped}, before it had settled at a local optimum."
    return f"{stopped}, up to {solution.gap:.1e} above the optimum. The tolerance is {tol:g}."


def _run_paper(
    problem: Problem,
    w_step: WStep,
    tol: float,
    max_iter: int | None,
    progress: Progress | None,
    callback: Callback | None,
) -> Result:
    """The algorithm's point, with its objective recomputed and the fast route's lower bound."""
    bound = solve_fast(problem, tol / 10, max_iter=100_000).lower_bound
    answer = solve_paper(problem, w_step, bound, tol, max_iter, progress, callback)
    return replace(answer, objective=score(problem, answer).objective)


def _with_paper_verdict(problem: Problem, solution: Solution, tol: float) -> Solution:
    """Call the paper's answer converged only if it is feasible and optimal.

    Its iterates can stop moving elsewhere. An infeasible point can score below the optimum, so the
    gap is taken in either direction.
    """
    low, high = sorted([solution.objective, solution.lower_bound])
    gap = problem.gap(high, low)
    met = all(entry.met for entry in solution.account)
    return replace(solution, gap=gap, converged=met and gap <= tol)


def _paper_shortfall(solution: Solution) -> str:
    side = "above" if solution.objective >= solution.lower_bound else "below"
    unmet = sum(not entry.met for entry in solution.account)
    missed = f", with {unmet} of {len(solution.account)} constraints unmet" if unmet else ""
    return (
        f"The paper's algorithm ended after {solution.n_iter} iterations {100 * solution.gap:.2g}% "
        f"{side} the optimum{missed}. The method 'fast' reaches the optimum."
    )
