"""The default model's coefficients, once its variances are chosen.

minimise    Σₖ loss(Xₖ, yₖ; wₖ, bₖ) + (α/2)(‖c‖² + ‖U‖² + ‖V‖²)
subject to  W = diag(common) c 1ᵀ + S ∘ (own U) + related V Rᵀ

c, U and V are standard normal a priori. So the tasks have a part in common, each has a departure of
its own with the covariance own ownᵀ, and they depart together with the task covariance Ω = RRᵀ.
S multiplies each entry of a task's own departure. Where own is not 0, its rows are own_scaleᵀ.
The estimators put a constant among the features and hold b at 0, so the intercepts take part.

In mtrlcvx:

    model = mx.Hierarchical(0.1, np.ones(5), 0.1 * np.eye(5), 0.5 * np.eye(5), groups)
    mx.solve(model, data)
"""

from collections.abc import Callable

import cvxpy as cp
import numpy as np


def squared(X: np.ndarray, y: np.ndarray, w: cp.Expression, b: cp.Expression) -> cp.Expression:
    return cp.sum_squares(X @ w + b - y) / len(y)


def formulate(
    Xs: list,
    ys: list,
    alpha: float,
    common: np.ndarray,
    own: np.ndarray,
    related: np.ndarray,
    omega_factor: np.ndarray,
    loss: Callable = squared,
    own_scale: np.ndarray | None = None,
) -> cp.Problem:
    d, K = Xs[0].shape[1], len(Xs)
    W, b = cp.Variable((d, K), name="W"), cp.Variable(K, name="b")
    c, U = cp.Variable((d, 1)), cp.Variable((own.shape[1], K))
    V = cp.Variable((related.shape[1], omega_factor.shape[1]))
    L = sum(loss(Xs[k], ys[k], W[:, k], b[k]) for k in range(K))
    prior = cp.sum_squares(c) + cp.sum_squares(U) + cp.sum_squares(V)
    S = np.ones((d, K))
    if own_scale is not None:
        S[own.any(axis=1)] = own_scale.T
    apart = cp.multiply(S, own @ U)
    parts = np.diag(common) @ c @ np.ones((1, K)) + apart + related @ V @ omega_factor.T
    return cp.Problem(cp.Minimize(L + alpha / 2 * prior), [parts == W])


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    Xs = [rng.normal(size=(20, 5)) for _ in range(4)]  # Four synthetic tasks, in two groups.
    ys = [X[:, 0] + k // 2 * X[:, 1] + rng.normal(size=20) for k, X in enumerate(Xs)]
    groups = np.eye(2).repeat(2, axis=0)
    problem = formulate(Xs, ys, 0.1, np.ones(5), 0.1 * np.eye(5), 0.5 * np.eye(5), groups)
    print(f"optimum {problem.solve(cp.CLARABEL):.6f}")
