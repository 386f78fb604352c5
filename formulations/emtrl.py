"""MTRL with the task covariance Ω given: eMTRL in Section IV-A of Lin and Zhou.

minimise  Σₖ loss(Xₖ, yₖ; wₖ, bₖ) + (λ₁/2)‖W‖² + (λ₂/2) tr(WΩ⁻¹Wᵀ)

In mtrlcvx:

    mx.solve(mx.EMTRL(lambda1=0.1, lambda2=0.1, omega=(np.eye(4) + 1) / 8), data)
"""

from collections.abc import Callable

import cvxpy as cp
import numpy as np


def squared(X: np.ndarray, y: np.ndarray, w: cp.Expression, b: cp.Expression) -> cp.Expression:
    return cp.sum_squares(X @ w + b - y) / len(y)


def formulate(
    Xs: list, ys: list, lambda1: float, lambda2: float, omega: np.ndarray, loss: Callable = squared
) -> cp.Problem:
    d, K = Xs[0].shape[1], len(Xs)
    W, b = cp.Variable((d, K), name="W"), cp.Variable(K, name="b")
    L = sum(loss(Xs[k], ys[k], W[:, k], b[k]) for k in range(K))
    # tr(WΩ⁻¹Wᵀ) is the least tr(AΩAᵀ) with W = AΩ, which holds also where Ω is singular.
    A = cp.Variable((d, K))
    related = sum(cp.quad_form(A[j], omega) for j in range(d))
    objective = L + lambda1 / 2 * cp.sum_squares(W) + lambda2 / 2 * related
    return cp.Problem(cp.Minimize(objective), [A @ omega == W] if lambda2 else [])


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    Xs = [rng.normal(size=(20, 5)) for _ in range(4)]  # Four synthetic tasks.
    ys = [X[:, 0] + rng.normal(size=20) for X in Xs]
    problem = formulate(Xs, ys, lambda1=0.1, lambda2=0.1, omega=(np.eye(4) + 1) / 8)
    print(f"optimum {problem.solve(cp.CLARABEL):.6f}")
