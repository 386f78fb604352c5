"""Robust multi-task learning: Eq. 4 of Chen. Tasks with a column in S are outliers.

minimise  Σₖ loss(Xₖ, yₖ; aₖ + sₖ, bₖ) + α‖A‖_* + β Σₖ ‖sₖ‖

In mtrlcvx:

    mx.solve(mx.Robust(alpha=0.3, beta=0.2), data)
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
    A, S = cp.Variable((d, K), name="A"), cp.Variable((d, K), name="S")
    b = cp.Variable(K, name="b")
    L = sum(loss(Xs[k], ys[k], A[:, k] + S[:, k], b[k]) for k in range(K))
    outliers = sum(cp.norm(S[:, k]) for k in range(K))
    return cp.Problem(cp.Minimize(L + alpha * cp.normNuc(A) + beta * outliers))


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    Xs = [rng.normal(size=(20, 5)) for _ in range(4)]  # Four synthetic tasks.
    ys = [X[:, 0] + rng.normal(size=20) for X in Xs]
    problem = formulate(Xs, ys, alpha=0.3, beta=0.2)
    print(f"optimum {problem.solve(cp.CLARABEL):.6f}")
