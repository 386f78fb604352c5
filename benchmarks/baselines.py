"""The speed baselines: well-posed CVXPY problems, and the solvers' settings."""

import warnings
from collections.abc import Sequence
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

import mtrlcvx as mx
from mtrlcvx.data import Array
from tests.problems.own_formulations import Term


def kmtrl_problem(
    Xs: Sequence[Array],
    ys: Sequence[Array],
    lambda1: float,
    lambda2: float,
    on_omega: Term = None,
    on_w: Term = None,
) -> cp.Problem:
    """kMTRL with one explicit semidefinite block, in which Ω is scaled to trace K."""
    K, d = len(Xs), Xs[0].shape[1]
    block = cp.Variable((K + d, K + d), PSD=True)
    K_omega, W = block[:K, :K], block[K:, :K]
    terms = [cp.trace(K_omega) == K, lambda2 / 2 * K * cp.trace(block[K:, K:])]
    for function, matrix in (on_omega, K_omega / K), (on_w, W):
        terms += function(matrix) if function else []
    return _least_squares(Xs, ys, W, lambda1, terms)


def ridge_problem(Xs: Sequence[Array], ys: Sequence[Array], alpha: float, on_w: Any) -> cp.Problem:
    """`Ridge` with a further function of W."""
    W = cp.Variable((Xs[0].shape[1], len(Xs)))
    return _least_squares(Xs, ys, W, alpha, on_w(W))


def solved(problem: cp.Problem, solver: str, cap: float, tol: float = 1e-6) -> cp.Problem:
    """The problem after "SCS" or "CLARABEL" has reached `tol`, or has run for `cap` seconds."""
    options = {
        "SCS": {"eps_abs": tol, "eps_rel": tol, "time_limit_secs": cap, "max_iters": 10**6},
        "CLARABEL": {"tol_gap_abs": tol, "tol_gap_rel": tol, "tol_feas": tol, "time_limit": cap},
    }
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        problem.solve(solver, **options[solver])
    return problem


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

    The orders name tasks by position, and make one vectorised constraint.
    """
    problem = kmtrl_problem(Xs, ys, lambda1, lambda2, ordered(len(Xs), orders))
    return float(solved(problem, "SCS", cap, tol).value), problem.status == cp.OPTIMAL


def ordered(K: int, orders: Sequence[mx.Order]) -> Term:
    """The orders as one vectorised constraint on the entries of KΩ."""
    i, j, k, m = np.array([(*order.first, *order.second) for order in orders]).T
    margins = np.array([order.margin for order in orders])
    return lambda omega: [K * omega[i, j] >= K * omega[k, m] + K * margins]


def _least_squares(
    Xs: Sequence[Array], ys: Sequence[Array], W: Any, ridge: float, terms: Sequence[Any]
) -> cp.Problem:
    """The squared loss on one sparse design, with a ridge and the penalties and constraints.

    Centring each task minimises its intercept out.
    """
    blocks = [(X - X.mean(axis=0)) / np.sqrt(len(X)) for X in Xs]
    targets = np.concatenate([(y - y.mean()) / np.sqrt(len(y)) for y in ys])
    residuals = sparse.block_diag(blocks, format="csr") @ cp.vec(W, order="F") - targets
    constraints = [term for term in terms if isinstance(term, cp.Constraint)]
    penalty = sum(term for term in terms if not isinstance(term, cp.Constraint))
    objective = cp.sum_squares(residuals) + ridge / 2 * cp.sum_squares(W) + penalty
    return cp.Problem(cp.Minimize(objective), constraints)
