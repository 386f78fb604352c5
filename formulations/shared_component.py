"""kMTRL with a shared component: wₖ = w₀ + vₖ and bₖ = b₀ + uₖ.

minimise    Σₖ loss(Xₖ, yₖ; w₀ + vₖ, b₀ + uₖ) + (λ₁/2)‖V‖² + (λ₂/2) tr(VΩ⁻¹Vᵀ)
            + (α/2)‖w₀‖² + (γ/2)‖u‖²
subject to  Ω ⪰ 0,  tr Ω = 1,  Ω[i₁, j₁] ≥ Ω[i₂, j₂] + c  for each order (i₁, j₁, i₂, j₂)

The split into a shared and an own part is that of Evgeniou and Pontil (2004).

In mtrlcvx:

    order = mx.Order((0, 1), (0, 2), margin=1e-4)
    mx.solve(mx.KMTRL(0.1, 0.1, [order], shared=mx.Shared(alpha=0.01, intercept=1.0)), data)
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
    alpha: float,
    gamma: float,
    orders: Sequence = (),
    c: float = 1e-4,
    loss: Callable = squared,
) -> cp.Problem:
    d, K = Xs[0].shape[1], len(Xs)
    w0, b0 = cp.Variable(d, name="w0"), cp.Variable(name="b0")
    V, u = cp.Variable((d, K), name="V"), cp.Variable(K, name="u")
    L = sum(loss(Xs[k], ys[k], w0 + V[:, k], b0 + u[k]) for k in range(K))
    omega = cp.Variable((K, K), symmetric=True, name="omega")
    T = cp.Variable((d, d), symmetric=True)  # T ⪰ VΩ⁻¹Vᵀ, by the Schur complement.
    constraints = [cp.bmat([[omega, V.T], [V, T]]) >> 0, cp.trace(omega) == 1]
    constraints += [omega[i1, j1] >= omega[i2, j2] + c for i1, j1, i2, j2 in orders]
    own = lambda1 / 2 * cp.sum_squares(V) + lambda2 / 2 * cp.trace(T)
    common = alpha / 2 * cp.sum_squares(w0) + gamma / 2 * cp.sum_squares(u)
    return cp.Problem(cp.Minimize(L + own + common), constraints)


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    Xs = [rng.normal(size=(20, 5)) for _ in range(4)]  # Four synthetic tasks.
    ys = [X[:, 0] + rng.normal(size=20) for X in Xs]
    problem = formulate(Xs, ys, 0.1, 0.1, alpha=0.01, gamma=1.0, orders=[(0, 1, 0, 2)])
    print(f"optimum {problem.solve(cp.CLARABEL):.6f}")
