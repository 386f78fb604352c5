"""Multi-task relationship learning, of Zhang and Yeung: Eq. 3 of Lin and Zhou.

minimise    Σₖ loss(Xₖ, yₖ; wₖ, bₖ) + (λ₁/2)‖W‖² + (λ₂/2) tr(WΩ⁻¹Wᵀ)
subject to  Ω ⪰ 0,  tr Ω = 1

In mtrlcvx:

    mx.solve(mx.MTRL(lambda1=0.1, lambda2=0.1), data)
"""

from collections.abc import Callable

import cvxpy as cp
import numpy as np


def squared(X: np.ndarray, y: np.ndarray, w: cp.Expression, b: cp.Expression) -> cp.Expression:
    return cp.sum_squares(X @ w + b - y) / len(y)


def formulate(
    Xs: list, ys: list, lambda1: float, lambda2: float, loss: Callable = squared
) -> cp.Problem:
    d, K = Xs[0].shape[1], len(Xs)
    W, b = cp.Variable((d, K), name="W"), cp.Variable(K, name="b")
    L = sum(loss(Xs[k], ys[k], W[:, k], b[k]) for k in range(K))
    # The block is positive semidefinite just when Ω ⪰ 0 and T ⪰ WΩ⁻¹Wᵀ.
    omega, T = (
        cp.Variable((K, K), symmetric=True, name="omega"),
        cp.Variable((d, d), symmetric=True),
    )
    constraints = [cp.bmat([[omega, W.T], [W, T]]) >> 0, cp.trace(omega) == 1]
    objective = L + lambda1 / 2 * cp.sum_squares(W) + lambda2 / 2 * cp.trace(T)
    return cp.Problem(cp.Minimize(objective), constraints)


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    Xs = [rng.normal(size=(20, 5)) for _ in range(4)]  # Four synthetic tasks.
    ys = [X[:, 0] + rng.normal(size=20) for X in Xs]
    problem = formulate(Xs, ys, lambda1=0.1, lambda2=0.1)
    print(f"optimum {problem.solve(cp.CLARABEL):.6f}")
