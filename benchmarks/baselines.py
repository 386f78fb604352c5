"""The speed baseline for kMTRL: well-posed CVXPY, solved by SCS."""

import warnings
from collections.abc import Sequence

import cvxpy as cp
import numpy as np
from scipy import sparse

import mtrlcvx as mx
from mtrlcvx.data import Array


def scs_kmtrl(
    Xs: Sequence[Array],
    ys: Sequence[Array],
    lambda1: float,
    lambda2: float,
    orders: Sequence[mx.Order],
    tol: float = 1e-6,
    cap: float = 15.0,
) -> tuple[float, bool]:
    """SCS's objective, and whether it finished within `cap` seconds.

    The problem has one explicit PSD block, Ω scaled to trace K, one sparse design matrix and
    one vectorised constraint. The orders name tasks by position.
    """
    n_tasks, n_features = len(Xs), Xs[0].shape[1]
    block = cp.Variable((n_tasks + n_features,) * 2, PSD=True)
    omega, W = block[:n_tasks, :n_tasks], block[n_tasks:, :n_tasks]
    b = cp.Variable(n_tasks)
    roots = [1 / np.sqrt(len(y)) for y in ys]
    design = sparse.block_diag([r * X for r, X in zip(roots, Xs, strict=True)], format="csr")
    ones = sparse.block_diag([np.full((len(y), 1), r) for r, y in zip(roots, ys, strict=True)])
    targets = np.concatenate([r * y for r, y in zip(roots, ys, strict=True)])
    objective = (
        cp.sum_squares(design @ cp.vec(W, order="F") + ones.tocsr() @ b - targets)
        + lambda1 / 2 * cp.sum_squares(W)
        + lambda2 / 2 * n_tasks * cp.trace(block[n_tasks:, n_tasks:])
    )
    i, j, k, m = np.array([(*order.first, *order.second) for order in orders]).T
    margins = n_tasks * np.array([order.margin for order in orders])
    constraints = [cp.trace(omega) == n_tasks, omega[i, j] >= omega[k, m] + margins]
    problem = cp.Problem(cp.Minimize(objective), constraints)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        problem.solve("SCS", eps_abs=tol, eps_rel=tol, time_limit_secs=cap, max_iters=10**6)
    return float(problem.value), problem.status == cp.OPTIMAL
