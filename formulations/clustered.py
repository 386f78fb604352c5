"""Convex clustered multi-task learning: cASO's penalty over the tasks, with η = α/β.

minimise    Σₖ loss(Xₖ, yₖ; wₖ, bₖ) + βη(1 + η) tr(W(ηI + M)⁻¹Wᵀ)
subject to  0 ⪯ M ⪯ I,  tr M = the number of clusters

It is the relaxation of Zhou, Chen and Ye (2011).

In mtrlcvx:

    mx.solve(mx.Clustered(alpha=0.05, beta=0.5, n_clusters=2), data)
"""

from collections.abc import Callable

import cvxpy as cp
import numpy as np


def squared(X: np.ndarray, y: np.ndarray, w: cp.Expression, b: cp.Expression) -> cp.Expression:
    return cp.sum_squares(X @ w + b - y) / len(y)


def formulate(
    Xs: list, ys: list, alpha: float, beta: float, n_clusters: int, loss: Callable = squared
) -> cp.Problem:
    d, K = Xs[0].shape[1], len(Xs)
    W, b = cp.Variable((d, K), name="W"), cp.Variable(K, name="b")
    L = sum(loss(Xs[k], ys[k], W[:, k], b[k]) for k in range(K))
    eta, M = alpha / beta, cp.Variable((K, K), symmetric=True, name="M")
    penalty = beta * eta * (1 + eta) * cp.matrix_frac(W.T, eta * np.eye(K) + M)
    constraints = [M >> 0, M << np.eye(K), cp.trace(M) == n_clusters]
    return cp.Problem(cp.Minimize(L + penalty), constraints)


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    Xs = [rng.normal(size=(20, 5)) for _ in range(4)]  # Four synthetic tasks.
    ys = [X[:, 0] + rng.normal(size=20) for X in Xs]
    problem = formulate(Xs, ys, alpha=0.05, beta=0.5, n_clusters=2)
    print(f"optimum {problem.solve(cp.CLARABEL):.6f}")
