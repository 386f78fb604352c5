"""The fused sparse group lasso, for tasks in time order: few features, which seldom change.

minimise  Σₖ loss(Xₖ, yₖ; wₖ, bₖ) + α Σⱼₖ |Wⱼₖ|
          + fusion Σₖ ‖wₖ₊₁ − wₖ‖₁ + group Σⱼ ‖row j of W‖

It is the model of Zhou, Liu, Narayan and Ye (2012).

In mtrlcvx:

    mx.solve(mx.FusedSparseGroupLasso(alpha=0.1, fusion=0.1, group=0.1), data)
"""

from collections.abc import Callable

import cvxpy as cp
import numpy as np


def squared(X: np.ndarray, y: np.ndarray, w: cp.Expression, b: cp.Expression) -> cp.Expression:
    return cp.sum_squares(X @ w + b - y) / len(y)


def formulate(
    Xs: list, ys: list, alpha: float, fusion: float, group: float, loss: Callable = squared
) -> cp.Problem:
    d, K = Xs[0].shape[1], len(Xs)
    W, b = cp.Variable((d, K), name="W"), cp.Variable(K, name="b")
    L = sum(loss(Xs[k], ys[k], W[:, k], b[k]) for k in range(K))
    changes = sum(cp.norm1(W[:, k + 1] - W[:, k]) for k in range(K - 1))
    common = sum(cp.norm(W[j]) for j in range(d))
    objective = L + alpha * cp.sum(cp.abs(W)) + fusion * changes + group * common
    return cp.Problem(cp.Minimize(objective))


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    Xs = [rng.normal(size=(20, 5)) for _ in range(4)]  # Four synthetic tasks.
    ys = [X[:, 0] + rng.normal(size=20) for X in Xs]
    problem = formulate(Xs, ys, alpha=0.1, fusion=0.1, group=0.1)
    print(f"optimum {problem.solve(cp.CLARABEL):.6f}")
