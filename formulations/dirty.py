"""The dirty model: features that all tasks use, and a few of each task's own.

minimise  Σₖ loss(Xₖ, yₖ; pₖ + qₖ, bₖ) + α Σⱼ maxₖ|Pⱼₖ| + β Σⱼₖ |Qⱼₖ|

It is the model of Jalali, Ravikumar, Sanghavi and Ruan (2010).

In mtrlcvx:

    mx.solve(mx.Dirty(alpha=0.2, beta=0.1), data)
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
    common = sum(cp.norm_inf(P[j]) for j in range(d))
    return cp.Problem(cp.Minimize(L + alpha * common + beta * cp.sum(cp.abs(Q))))


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    Xs = [rng.normal(size=(20, 5)) for _ in range(4)]  # Four synthetic tasks.
    ys = [X[:, 0] + rng.normal(size=20) for X in Xs]
    problem = formulate(Xs, ys, alpha=0.2, beta=0.1)
    print(f"optimum {problem.solve(cp.CLARABEL):.6f}")
