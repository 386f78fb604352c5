"""The trace norm, which draws W towards low rank: MTL-L in Lin and Zhou.

minimise  Σₖ loss(Xₖ, yₖ; wₖ, bₖ) + α‖W‖_*

See Ji and Ye (2009).

In mtrlcvx:

    mx.solve(mx.TraceNorm(alpha=0.1), data)
"""

from collections.abc import Callable

import cvxpy as cp
import numpy as np


def squared(X: np.ndarray, y: np.ndarray, w: cp.Expression, b: cp.Expression) -> cp.Expression:
    return cp.sum_squares(X @ w + b - y) / len(y)


def formulate(Xs: list, ys: list, alpha: float, loss: Callable = squared) -> cp.Problem:
    d, K = Xs[0].shape[1], len(Xs)
    W, b = cp.Variable((d, K), name="W"), cp.Variable(K, name="b")
    L = sum(loss(Xs[k], ys[k], W[:, k], b[k]) for k in range(K))
    return cp.Problem(cp.Minimize(L + alpha * cp.normNuc(W)))


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    Xs = [rng.normal(size=(20, 5)) for _ in range(4)]  # Four synthetic tasks.
    ys = [X[:, 0] + rng.normal(size=20) for X in Xs]
    problem = formulate(Xs, ys, alpha=0.1)
    print(f"optimum {problem.solve(cp.CLARABEL):.6f}")
