"""Check a problem before it is solved, and choose between the fast and the exact route.

A problem is refused if it is too large, if its constraints on the task covariance conflict, or if
its objective has no minimum. The last happens when the data is separable (Albert and Anderson,
1984): the logistic loss decreases for ever as a score moves to its label's side, and the Poisson
loss as the score of a count of 0 falls. A loss's `recession` gives that direction for each row: +1,
−1, or 0 if there is none.
"""

import numpy as np
from scipy import sparse

from ..data import Array, Matrix
from ..errors import InputError, listing
from ..fast import obstacle
from ..models import Problem
from ..terms import NonNegative, SoftmaxLoss
from .conflicts import settle_knowledge
from .limits import require_within_limits


def prepare_problem(problem: Problem, method: str) -> tuple[Problem, str]:
    """The problem with its constraints' default margins fixed, and the method that is to run."""
    if not problem.is_convex and method not in ("auto", "fast"):
        raise InputError("IASO is not convex, so only the method 'fast' applies. CASO relaxes it.")
    if not problem.is_convex and problem.is_joint:
        raise InputError(
            "IASO is not convex, and takes no term of several variables and no loss with only a "
            "CVXPY form. CASO relaxes it, and takes both."
        )
    require_within_limits(problem, method)
    if method in ("auto", "fast"):
        reason = obstacle(problem)
        if reason and method == "fast":
            raise InputError(f"The fast route cannot solve this: {reason}. Use the method 'exact'.")
        method = "exact" if reason else "fast"
        require_within_limits(problem, method)
    require_finite_optimum(problem.relaxed())
    return settle_knowledge(problem), method


def require_finite_optimum(problem: Problem) -> None:
    """Refuse an unpenalised direction along which some rows' losses fall and none rises."""
    if not problem.data.has_rows or problem.joint:  # A joint term may bound any direction.
        return
    data, binary = problem.data.as_rows(), problem.loss.binary
    signs = problem.loss.recession(data.y)
    if not signs.any():
        return
    up, down = (data.task_totals(signs != sign) == 0 for sign in (1, -1))
    sameness = "only one class" if binary else "only targets of 0"
    if problem.fit_intercept and (up.all() or down.all()):
        raise InputError(f"The data has {sameness}, so the intercepts have no finite optimum.")
    free_intercepts = problem.fit_intercept and not problem.intercept_ridge
    if free_intercepts and down.any() and isinstance(problem.loss, SoftmaxLoss):
        raise InputError(
            f"No row has the class {listing(data.names[k] for k in np.flatnonzero(down))}, so its "
            "intercept has no finite optimum. Leave it out, or shrink the intercepts with Shared."
        )
    if free_intercepts and (up | down).any():
        raise InputError(
            f"Task {listing(data.names[k] for k in np.flatnonzero(up | down))} has {sameness}, so "
            "its intercept has no finite optimum. Leave it out, or add a shared component that "
            "shrinks the intercepts."
        )
    under_covariance = problem.omega.component if problem.omega and problem.omega.weight else None
    for name, terms in problem.components.items():
        held = [*terms, *problem.on_sum]
        if name != under_covariance and all(isinstance(term, NonNegative) for term in held):
            for k in range(data.n_tasks):
                X, _, weights = data.task_rows(k)
                own = signs[data.span(k)][weights > 0]
                if _separable(X[weights > 0], own, bool(held), free_intercepts):
                    raise InputError(
                        f"The {'classes' if binary else 'zeros'} of task {data.names[k]!r} can be "
                        "separated, so without a penalty the loss has no finite optimum. Set a "
                        "penalty above 0."
                    )


def _separable(X: Matrix, signs: Array, nonnegative: bool, free_intercept: bool) -> bool:
    """Whether the rows are separable, by the linear program of Konis (2007).

    It seeks a direction that moves some score with the sign in `signs`, none against its sign, and
    none whose sign is 0.
    """
    from scipy.optimize import linprog

    rows = sparse.hstack([sparse.csr_array(X), np.full((len(signs), 1), float(free_intercept))])
    rows = sparse.csr_array(rows / abs(rows).max(axis=0).toarray().clip(1e-300))
    margins, fixed = sparse.csr_array(rows.multiply(signs[:, None])), rows[signs == 0]
    bounds = [(0 if nonnegative else -1, 1)] * X.shape[1] + [(-1, 1)]
    zeros = np.zeros(len(signs))
    best = linprog(-margins.sum(axis=0), -margins, zeros, fixed, zeros[signs == 0], bounds=bounds)
    return bool(best.success and -best.fun > 1e-6)
