"""Incoherent sparse and low-rank structures: Eq. 3 of Chen.

minimise    Σₖ loss(Xₖ, yₖ; pₖ + qₖ, bₖ) + γ Σⱼₖ |Pⱼₖ|
subject to  ‖Q‖_* ≤ τ

In mtrlcvx:

    mx.solve(mx.SparseLowRank(gamma=0.1, tau=1.0), data)
"""

from collections.abc import Callable

import cvxpy as cp
import numpy as np


def squared(X: np.ndarray, y: np.ndarray, w: cp.Expression, b: cp.Expression) -> cp.Expression:
    return cp.sum_squares(X @ w + b - y) / len(y)


def formulate(Xs: list, ys: list, gamma: float, tau: float, loss: Callable = squared) -> cp.Problem:
    d, K = Xs[0].shape[1], len(Xs)
    P, Q = cp.Variable((d, K), name="P"), cp.Variable((d, K), name="Q")
    b = cp.Variable(K, name="b")
    L = sum(loss(Xs[k], ys[k], P[:, k] + Q[:, k], b[k]) for k in range(K))
    return cp.Problem(cp.Minimize(L + gamma * cp.sum(cp.abs(P))), [cp.normNuc(Q) <= tau])


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    Xs = [rng.normal(size=(20, 5)) for _ in range(4)]  # Four synthetic tasks.
    ys = [X[:, 0] + rng.normal(size=20) for X in Xs]
    problem = formulate(Xs, ys, gamma=0.1, tau=1.0)
    print(f"optimum {problem.solve(cp.CLARABEL):.6f}")
