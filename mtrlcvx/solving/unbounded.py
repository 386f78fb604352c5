"""Refuse, by name, the problems whose objective has no minimum."""

import numpy as np
from scipy import sparse

from ..data import TaskData
from ..errors import InputError, listing
from ..models import Problem
from ..terms import LogisticLoss, NonNegative


def require_finite_optimum(problem: Problem) -> None:
    """The logistic loss falls for ever along any direction that separates the classes."""
    data = problem.data
    if not isinstance(problem.loss, LogisticLoss) or not isinstance(data, TaskData):
        return
    positives = np.bincount(data.task, data.weights * (data.y > 0), data.n_tasks)
    one_class = (positives == 0) | (positives >= data.mass)
    if positives.sum() == 0 or (positives >= data.mass).all():
        raise InputError("All labels are of one class, so the logistic loss has no finite optimum.")
    if one_class.any() and not problem.intercept_ridge:
        raise InputError(
            f"Task {listing(data.names[k] for k in np.flatnonzero(one_class))} has only one class, "
            "so its intercept has no finite optimum. Leave it out, or shrink the intercepts with "
            "shared=Shared(alpha, intercept)."
        )
    tied = problem.omega.component if problem.omega and problem.omega.weight else None
    for name, terms in problem.components.items():
        held = [*terms, *problem.on_sum]
        if name != tied and all(isinstance(term, NonNegative) for term in held):
            for k in range(data.n_tasks):
                if _separable(data, k, bool(held), not problem.intercept_ridge):
                    raise InputError(
                        f"The classes of task {data.names[k]!r} can be separated, so without a "
                        "penalty the logistic loss has no finite optimum. Set a penalty above 0."
                    )


def _separable(data: TaskData, k: int, nonnegative: bool, free_intercept: bool) -> bool:
    """Whether some direction raises a margin and lowers none."""
    from scipy.optimize import linprog

    X, y, weights = data.task_rows(k)
    rows = sparse.hstack([sparse.csr_array(X), np.full((len(y), 1), float(free_intercept))])
    margins = sparse.csr_array(rows.multiply((y * (weights > 0))[:, None]))
    margins = margins / abs(margins).max(axis=0).toarray().clip(1e-300)
    bounds = [(0 if nonnegative else -1, 1)] * data.n_features + [(-1, 1)]
    best = linprog(-margins.sum(axis=0), -margins, np.zeros(len(y)), bounds=bounds)
    return bool(best.success and -best.fun > 1e-6)
