"""Robust feature learning: features that all tasks use, and outlier tasks.

minimise  Σₖ loss(Xₖ, yₖ; pₖ + qₖ, bₖ) + α Σⱼ ‖row j of P‖ + β Σₖ ‖qₖ‖

It is the model of Gong, Ye and Zhang (2012).

In mtrlcvx:

    mx.solve(mx.RobustFeatures(alpha=0.1, beta=0.1), data)
"""

from collections.abc import Callable

import cvxpy as cp
import numpy as np


def squared(X: np.ndarray, y: np.ndarray, w: cp.Expression, b: cp.Expression) -> cp.Expression:
    return cp.sum_squares(X @ w + b - y) / len(y)


def formulate(
    Xs: list, ys: list, alpha: float, beta: float, loss: Callable = squared
) -> cp.Problem:
    d, K = Xs[0].shape[1], len(Xs)
    P, Q = cp.Variable((d, K), name="P"), cp.Variable((d, K), name="Q")
    b = cp.Variable(K, name="b")
    L = sum(loss(Xs[k], ys[k], P[:, k] + Q[:, k], b[k]) for k in range(K))
    common = sum(cp.norm(P[j]) for j in range(d))
    outliers = sum(cp.norm(Q[:, k]) for k in range(K))
    return cp.Problem(cp.Minimize(L + alpha * common + beta * outliers))


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    Xs = [rng.normal(size=(20, 5)) for _ in range(4)]  # Four synthetic tasks.
    ys = [X[:, 0] + rng.normal(size=20) for X in Xs]
    problem = formulate(Xs, ys, alpha=0.1, beta=0.1)
    print(f"optimum {problem.solve(cp.CLARABEL):.6f}")
