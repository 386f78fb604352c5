"""Terms from the multi-task literature, written as plain CVXPY functions of Ω or of W.

W has d features by K tasks, and Ω is the tasks' covariance, with trace 1. A function returns
constraints, penalties or both. Ω is multiplied by K wherever that helps SCS, whose tolerances are
absolute.
"""

from collections.abc import Callable, Sequence
from typing import Any

import cvxpy as cp
import numpy as np

import mtrlcvx as mx
from tests.problems.own_formulations import Term

from .baselines import ordered


def on_omega(K: int, orders: Sequence[mx.Order]) -> dict[str, tuple[Term, Term]]:
    """Each is a function of Ω and one of W, or None. The orders name tasks by position."""
    tasks, identity = np.arange(K), np.eye(K)
    third = 3 * tasks // K
    together = np.equal.outer(third, third).astype(float)
    distance = np.abs(np.subtract.outer(tasks, tasks))
    prior = (identity + together) / (2 * K)
    in_order = ordered(K, orders)

    def stein_divergence(omega: Any) -> list[Any]:
        return [(cp.trace(np.linalg.inv(prior) @ omega) - cp.log_det(K * omega)) / 100]

    def multiple_kernels(omega: Any) -> list[Any]:
        a = cp.Variable(4, nonneg=True)
        smooth, constant = 0.8**distance, np.ones((K, K))
        return [K * omega == a[0] * identity + a[1] * together + a[2] * constant + a[3] * smooth]

    def blocks_plus_factors(omega: Any) -> list[Any]:
        blocks, factors = (cp.Variable((K, K), PSD=True) for _ in range(2))
        outside = cp.multiply(1 - together, blocks)
        return [K * omega == blocks + factors, outside == 0, cp.trace(factors) <= K / 5]

    alone: dict[str, Term] = {
        "sparse Ω": lambda omega: [cp.sum(cp.abs(omega)) / 20],
        "divergence from a prior": stein_divergence,
        "mixture of kernels": multiple_kernels,
        "blocks and low rank": blocks_plus_factors,
        "below a prior": lambda omega: [3 * K * prior >> K * omega],
        "one task kept apart": lambda omega: [K * cp.norm2(omega[0, 1:]) <= 0.3],
        "stationary": lambda omega: [K * omega[:-1, :-1] == K * omega[1:, 1:]],
        "no negative relation": lambda omega: [K * omega >= 0],
        "a wide band": lambda omega: [cp.multiply(distance > K // 7, K * omega) == 0],
    }
    return {name: (term, None) for name, term in alone.items()} | {
        "orders and sparse W": (in_order, lambda W: [cp.sum(cp.abs(W)) / 100]),
        "orders and a box on W": (in_order, lambda W: [cp.abs(W) <= 0.1]),
        "orders and columns that sum to 1": (in_order, lambda W: [cp.sum(W, axis=0) == 1]),
    }


def on_w(d: int, K: int) -> dict[str, Callable[[Any], list[Any]]]:
    """Functions of W alone, for d ≥ 10."""

    def row_norms(W: Any) -> Any:
        return cp.norm(W, 2, axis=1)

    def tree_lasso(W: Any) -> list[Any]:
        """Kim and Xing (2010), on runs of 3, 9, 35 and all the tasks."""
        runs = [np.arange(K)[k : k + n] for n in (K, 35, 9, 3) for k in range(0, K, n)]
        return [sum(cp.sum(row_norms(W[:, run])) for run in runs) / 50]

    def network_lasso(W: Any) -> list[Any]:
        """Hallac, Leskovec and Boyd (2015), on a ring with chords."""
        tails, heads = np.transpose([(k, (k + n) % K) for n in (1, 7, 30) for k in range(K)])
        return [cp.sum(cp.norm(W[:, tails] - W[:, heads], 2, axis=0)) / 10]

    def k_support(W: Any) -> list[Any]:
        """Argyriou, Foygel and Srebro (2012), for each task: Σ w²/θ with θ ≤ 1 and Σ θ ≤ 5."""
        theta, ratio = cp.Variable(d * K), cp.Variable(d * K)
        rotated = cp.SOC(ratio + theta, cp.vstack([2 * cp.vec(W, order="F"), ratio - theta]))
        by_task = cp.reshape(theta, (d, K), order="F")
        return [cp.sum(ratio) / 10, rotated, theta <= 1, cp.sum(by_task, axis=0) <= 5]

    def max_norm(W: Any) -> list[Any]:
        """Srebro, Rennie and Jaakkola (2004): the least largest diagonal of a completion."""
        A, B = (cp.Variable((n, n), symmetric=True) for n in (d, K))
        top = cp.Variable()
        return [20 * top, cp.bmat([[A, W], [W.T, B]]) >> 0, cp.diag(A) <= top, cp.diag(B) <= top]

    def schatten(W: Any) -> list[Any]:
        """Argyriou, Micchelli, Pontil and Ying (2007): a covariance D of the features is learnt."""
        D = cp.Variable((d, d), PSD=True)
        return [cp.matrix_frac(W, D) + cp.sum_squares(D)]

    return {
        "tree of task groups": tree_lasso,
        "network lasso": network_lasso,
        "exclusive lasso": lambda W: [cp.sum(cp.sum(cp.abs(W), axis=1) ** 2) / 100],
        "sorted row norms": lambda W: [cp.dotsort(row_norms(W), np.linspace(1.5, 0.5, d))],
        "rows in the 1.5-norm": lambda W: [sum(cp.pnorm(W[j], 1.5) for j in range(d)) / 2],
        "monotone effects": lambda W: [cp.sum(row_norms(W)), cp.diff(W[7:10], axis=0) >= 0],
        "near the mean": lambda W: [cp.abs(W - cp.mean(W, axis=1, keepdims=True)) <= 0.05],
        "k-support norm": k_support,
        "max-norm": max_norm,
        "Schatten norm": schatten,
    }
