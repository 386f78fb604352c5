"""Tasks that are joined in a graph have similar coefficients.

minimise  Σₖ loss(Xₖ, yₖ; wₖ, bₖ) + (α/2) Σₖₘ graph[k, m] ‖wₖ − wₘ‖² + (ridge/2)‖W‖²

It follows Evgeniou, Micchelli and Pontil (2005). The graph is symmetric.

In mtrlcvx:

    mx.solve(mx.GraphRegularized(alpha=0.1, ridge=0.1, graph=1 - np.eye(4)), data)
"""

from collections.abc import Callable

import cvxpy as cp
import numpy as np


def squared(X: np.ndarray, y: np.ndarray, w: cp.Expression, b: cp.Expression) -> cp.Expression:
    return cp.sum_squares(X @ w + b - y) / len(y)


def formulate(
    Xs: list, ys: list, alpha: float, ridge: float, graph: np.ndarray, loss: Callable = squared
) -> cp.Problem:
    d, K = Xs[0].shape[1], len(Xs)
    W, b = cp.Variable((d, K), name="W"), cp.Variable(K, name="b")
    L = sum(loss(Xs[k], ys[k], W[:, k], b[k]) for k in range(K))
    apart = sum(graph[k, m] * cp.sum_squares(W[:, k] - W[:, m]) for m in range(K) for k in range(m))
    return cp.Problem(cp.Minimize(L + alpha * apart + ridge / 2 * cp.sum_squares(W)))


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    Xs = [rng.normal(size=(20, 5)) for _ in range(4)]  # Four synthetic tasks.
    ys = [X[:, 0] + rng.normal(size=20) for X in Xs]
    problem = formulate(Xs, ys, alpha=0.1, ridge=0.1, graph=1 - np.eye(4))
    print(f"optimum {problem.solve(cp.CLARABEL):.6f}")
