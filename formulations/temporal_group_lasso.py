"""The temporal group lasso, for tasks in time order: common features that change smoothly.

minimise  Σₖ loss(Xₖ, yₖ; wₖ, bₖ) + α Σⱼ ‖row j of W‖
          + smoothness Σₖ ‖wₖ₊₁ − wₖ‖² + (ridge/2)‖W‖²

It is the model of Zhou, Yuan, Liu and Ye (2011).

In mtrlcvx:

    mx.solve(mx.TemporalGroupLasso(alpha=0.1, smoothness=0.1, ridge=0.1), data)
"""

from collections.abc import Callable

import cvxpy as cp
import numpy as np


def squared(X: np.ndarray, y: np.ndarray, w: cp.Expression, b: cp.Expression) -> cp.Expression:
    return cp.sum_squares(X @ w + b - y) / len(y)


def formulate(
    Xs: list, ys: list, alpha: float, smoothness: float, ridge: float, loss: Callable = squared
) -> cp.Problem:
    d, K = Xs[0].shape[1], len(Xs)
    W, b = cp.Variable((d, K), name="W"), cp.Variable(K, name="b")
    L = sum(loss(Xs[k], ys[k], W[:, k], b[k]) for k in range(K))
    common = sum(cp.norm(W[j]) for j in range(d))
    changes = sum(cp.sum_squares(W[:, k + 1] - W[:, k]) for k in range(K - 1))
    objective = L + alpha * common + smoothness * changes + ridge / 2 * cp.sum_squares(W)
    return cp.Problem(cp.Minimize(objective))


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    Xs = [rng.normal(size=(20, 5)) for _ in range(4)]  # Four synthetic tasks.
    ys = [X[:, 0] + rng.normal(size=20) for X in Xs]
    problem = formulate(Xs, ys, alpha=0.1, smoothness=0.1, ridge=0.1)
    print(f"optimum {problem.solve(cp.CLARABEL):.6f}")
