"""`project_omega`: the feasible task covariance that is nearest to a symmetric matrix S.

    minimise ‖Ω − S‖²/2 + penalties over Ω ⪰ 0 with a given or a free trace,
    subject to the hard constraints.

This module checks the input, scales it to a trace near 1, and chooses the algorithm. Those are in
`fast.constraints.dykstra`, `fast.general.omega_alone`, `exact.projection` and `paper.projection`.
"""

import warnings
from collections.abc import Sequence
from functools import partial
from itertools import filterfalse
from typing import NamedTuple

import numpy as np

from ..data import Array, MatrixLike, Names, as_matrix
from ..data.tasks import as_names, ordered_by_labels
from ..errors import ConvergenceWarning, InputError, UnknownTaskError
from ..fast.constraints.dykstra import nearest_factor, project_dykstra
from ..fast.constraints.feasibility_restoration import restore
from ..fast.dispatch import obstacle_on_omega
from ..fast.general.omega_alone import project_compiled
from ..knowledge.compiled import MAX_TASKS_DENSE, Knowledge
from ..knowledge.rows import Rows
from ..models.callback import Callback, Iterate
from ..paper import paper_orders, project_paper
from ..terms.constraint import OmegaTerm, confidence_of
from ..terms.cvxpy_form import call_on_omega, describe
from ..terms.parameters import as_symmetric, check_number
from ..tolerances import FEASIBLE, MET
from .confirmation import ALLOWED_DISTANCE
from .conflicts import require_list
from .limits import is_quick_to_solve
from .projection_scale import settled_in_scale
from .solve import check_settings
from .threads import one_blas_thread

TOL, EXACT_TOL = 1e-11, 1e-9
"""The residuals at which the fast route and the conic solver stop."""
MAX_ITER = {"fast": 20_000, "exact": 200_000, "paper": 100}


class _Projected(NamedTuple):
    """A route's Ω and, unless it finished, the words of a warning on how it fell short."""

    omega: Array
    shortfall: str


def project_omega(
    matrix: MatrixLike,
    constraints: Sequence[OmegaTerm] = (),
    method: str = "auto",
    names: Names | None = None,
    *,
    trace: float | None = 1.0,
    max_iter: int | None = None,
    callback: Callback | None = None,
) -> Array:
    """The nearest Ω ⪰ 0 that meets the constraints, in the Frobenius norm.

    Parameters
    ----------
    matrix : symmetric K × K matrix
        A DataFrame's rows and columns are matched to the tasks by their labels.
    constraints : list
        As for `KMTRL`. A soft one adds its penalty, times (0.3/K)², to half the squared distance.
        A function's penalties are added as they are.
    method : {"auto", "fast", "exact", "paper"}
        "fast" is Dykstra's method, or splitting for terms that have no projection. "exact" is
        CVXPY. "auto" is "fast", unless a term cannot be compiled or the splitting does not finish
        on a small matrix. "paper" is Algorithm 2 of Lin and Zhou, which takes only hard orders,
        and does not find the nearest Ω.
    names : list, optional
        The tasks, in the order of the result. By default, a DataFrame's columns, or else 0 to
        K − 1.
    trace : float or None
        The trace of Ω, or None to leave it free. The constraints see Ω in that scale. With a free
        trace, a margin that is not set is 0, and the prior of a `NearPrior` is taken as given.
    max_iter : int, optional
        A limit on the iterations. Hitting it gives a ConvergenceWarning.
    callback : callable, optional
        It gets an `Iterate` after each projection of Dykstra's method or of Algorithm 2.

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> order = mx.Order(("a", "a"), ("b", "b"), margin=0.2)
    >>> mx.project_omega([[0.5, 0.1], [0.1, 0.5]], [order], names=["a", "b"]).round(6)
    array([[0.6, 0.1],
           [0.1, 0.4]])

    The nearest correlation matrix:

    >>> mx.project_omega([[1, 1.2], [1.2, 1]], [mx.EqualVariances()], trace=2).round(6)
    array([[1., 1.],
           [1., 1.]])
    """
    check_settings(method, TOL, max_iter, callback=callback)
    if trace is not None:
        check_number(trace, "trace", positive=True)
    if trace != 1 and method == "paper":
        raise InputError("The paper's projection divides by the trace, so it needs trace=1.")
    with one_blas_thread():
        matrix, knowledge, unit = checked_knowledge(matrix, constraints, names, trace)
        callback = callback and partial(_in_user_scale, callback, unit)
        reason = obstacle_on_omega(knowledge) if method in ("auto", "fast") else None
        if reason and method == "fast":
            raise InputError(f"The fast route cannot project: {reason}. Use the method 'exact'.")
        route = method if method != "auto" else "exact" if reason else "fast"
        if callback and (route == "exact" or knowledge.programs):
            raise InputError(
                "callback follows successive projections, so it needs the method 'fast' or "
                "'paper', and constraints that are affine or have a project()."
            )
        limit = max_iter or MAX_ITER[route]
        if route == "exact":
            found = _exact(matrix, knowledge, limit)
        else:
            found = (_paper if route == "paper" else _fast)(matrix, knowledge, limit, callback)
        # Splitting can be very slow on a degenerate problem that a conic solver finishes. With a
        # free trace, only that solver can find that constraints which are not linear conflict.
        is_doubtful = knowledge.programs or not knowledge.has_unit_trace
        may_switch = method == "auto" and max_iter is None and route == "fast"
        is_small = is_quick_to_solve(len(matrix), matrix.size)
        if found.shortfall and is_doubtful and may_switch and is_small:
            route, found = "exact", _exact(matrix, knowledge, MAX_ITER["exact"])
    shortfall = found.shortfall or _rounding_that_binds(knowledge.rows, found.omega)
    if shortfall := shortfall or _broken_term(knowledge, found.omega):
        warnings.warn(f"The {route} projection {shortfall}.", ConvergenceWarning, stacklevel=2)
    return unit * found.omega


def checked_knowledge(
    matrix: MatrixLike,
    constraints: Sequence[OmegaTerm],
    names: Names | None,
    trace: float | None = 1.0,
) -> tuple[Array, Knowledge, float]:
    """The symmetric matrix over a unit, the constraints in that unit, and the unit.

    The constraints are feasible, and have every margin chosen.
    """
    ordered, names = ordered_by_labels(matrix, names, "The matrix")
    matrix = as_matrix(ordered, "The matrix")
    if not 1 <= matrix.shape[0] <= MAX_TASKS_DENSE:
        raise InputError(f"project_omega takes from 1 to {MAX_TASKS_DENSE:,} tasks.")
    matrix = as_symmetric(matrix, "The matrix")
    require_list(constraints)
    tasks = as_names(names, len(matrix), "task")
    try:
        knowledge, unit = settled_in_scale(constraints, tasks, matrix, trace)
    except UnknownTaskError as error:
        if names is None:
            raise InputError(f"{error} To name the matrix's rows, pass names=[...].") from None
        raise
    return matrix / unit, knowledge, unit


def _in_user_scale(callback: Callback, unit: float, iterate: Iterate) -> None:
    assert iterate.omega is not None
    callback(iterate._replace(omega=unit * iterate.omega))


def _fast(
    matrix: Array, knowledge: Knowledge, max_iter: int, callback: Callback | None
) -> _Projected:
    tol = TOL + 1e-15 * float(np.linalg.norm(matrix))  # The eigenvalues' own rounding.
    if knowledge.programs:
        omega, residual = project_compiled(matrix, knowledge, tol, max_iter)
    else:
        R, residual = project_dykstra(matrix, knowledge, tol, max_iter, callback)
        omega = _onto_constraints(R, knowledge)
    stopped = f"stopped after {max_iter} sweeps, with a residual of {residual:.1e}"
    return _Projected(omega, stopped if residual > tol else "")


def _exact(matrix: Array, knowledge: Knowledge, max_iter: int) -> _Projected:
    from ..exact.projection import project_exact

    omega, finished = project_exact(matrix, knowledge, EXACT_TOL, max_iter)
    omega = _onto_constraints(nearest_factor(omega, knowledge.has_unit_trace), knowledge)
    stopped = f"stopped short of its tolerance within {max_iter} iterations"
    return _Projected(omega, "" if finished else stopped)


def _paper(
    matrix: Array, knowledge: Knowledge, max_iter: int, callback: Callback | None
) -> _Projected:
    orders = paper_orders(knowledge.constraints, [*knowledge.tasks])
    omega = project_paper(matrix, orders, max_iter, callback=callback)
    rows = knowledge.rows
    reversed_orders = np.count_nonzero(rows.slack(omega) + rows.bound < -MET)
    return _Projected(omega, f"left {reversed_orders} orders reversed" if reversed_orders else "")


def _rounding_that_binds(rows: Rows, omega: Array) -> str:
    """Words for a warning if rounding has spoilt a binding hard constraint, and else ""."""
    binds = (rows.confidence == 0) & (rows.slack(omega) <= rows.error + MET * rows.sizes)
    owners = np.unique(rows.owner[binds & (rows.error > FEASIBLE * rows.sizes)])
    if not owners.size:
        return ""
    return f"is uncertain: the coefficients of constraints[{owners[0]}] cancel nearly to rounding"


def _broken_term(knowledge: Knowledge, omega: Array) -> str:
    """Words for a warning if Ω misses a compiled hard term as the user wrote it, and else "".

    One with variables of its own cannot be evaluated from Ω alone, and is not judged.
    """
    for term in filterfalse(confidence_of, knowledge.cvxpy_only):
        import cvxpy as cp

        from ..exact.evaluation import Assignment, evaluate

        point = Assignment(cp.Variable(omega.shape, symmetric=True), omega, 1.0)
        found = evaluate(call_on_omega(term, point.variable, knowledge.tasks).items, [point])
        if found and found.distance > ALLOWED_DISTANCE:
            return f"breaks {describe(term)} by {found.residual:.3g}"
    return ""


def _onto_constraints(R: Array, knowledge: Knowledge) -> Array:
    """RRᵀ, after a small move that removes the remaining violations, if there is one."""
    restored = restore(R, knowledge) if knowledge.has_unit_trace else None
    R = R if restored is None else restored
    return R @ R.T
