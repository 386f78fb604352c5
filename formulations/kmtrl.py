"""Knowledge-aware multi-task relationship learning: Eq. 7 of Lin and Zhou, and Eq. 8 for ε > 0.

minimise    Σₖ loss(Xₖ, yₖ; wₖ, bₖ) + (λ₁/2)‖W‖² + (λ₂/2) tr(Ω⁻¹(WᵀW + εI))
subject to  Ω ⪰ 0,  tr Ω = 1,  Ω[i₁, j₁] ≥ Ω[i₂, j₂] + c  for each order (i₁, j₁, i₂, j₂)

In mtrlcvx:

    orders = [mx.Order((0, 1), (0, 2), margin=1e-4), mx.Order((2, 3), (1, 3), margin=1e-4)]
    mx.solve(mx.KMTRL(lambda1=0.1, lambda2=0.1, constraints=orders), data)
"""

from collections.abc import Callable, Sequence

import cvxpy as cp
import numpy as np


def squared(X: np.ndarray, y: np.ndarray, w: cp.Expression, b: cp.Expression) -> cp.Expression:
    return cp.sum_squares(X @ w + b - y) / len(y)


def formulate(
    Xs: list,
    ys: list,
    lambda1: float,
    lambda2: float,
    orders: Sequence = (),
    c: float = 1e-4,
    epsilon: float = 0.0,
    loss: Callable = squared,
) -> cp.Problem:
    d, K = Xs[0].shape[1], len(Xs)
    W, b = cp.Variable((d, K), name="W"), cp.Variable(K, name="b")
    L = sum(loss(Xs[k], ys[k], W[:, k], b[k]) for k in range(K))
    # With A = [W; √ε I], AᵀA is WᵀW + εI. By the Schur complement, the block is positive
    # semidefinite just when Ω ⪰ 0 and T ⪰ AΩ⁻¹Aᵀ. So nothing inverts Ω, which is often singular.
    A = cp.vstack([W, np.sqrt(epsilon) * np.eye(K)]) if epsilon else W
    omega = cp.Variable((K, K), symmetric=True, name="omega")
    T = cp.Variable((A.shape[0], A.shape[0]), symmetric=True)
    constraints = [cp.bmat([[omega, A.T], [A, T]]) >> 0, cp.trace(omega) == 1]
    constraints += [omega[i1, j1] >= omega[i2, j2] + c for i1, j1, i2, j2 in orders]
    objective = L + lambda1 / 2 * cp.sum_squares(W) + lambda2 / 2 * cp.trace(T)
    return cp.Problem(cp.Minimize(objective), constraints)


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    Xs = [rng.normal(size=(20, 5)) for _ in range(4)]  # Four synthetic tasks.
    ys = [X[:, 0] + rng.normal(size=20) for X in Xs]
    problem = formulate(Xs, ys, lambda1=0.1, lambda2=0.1, orders=[(0, 1, 0, 2), (2, 3, 1, 3)])
    print(f"optimum {problem.solve(cp.CLARABEL):.6f}")
