"""kMTRL with soft orders, which cost something when they are missed and so may be wrong.

minimise    Σₖ ‖Xₖwₖ + bₖ − yₖ‖²/nₖ + (λ₁/2)‖W‖² + (λ₂/2) tr(WΩ⁻¹Wᵀ)
            + unit · Σᵢ confidenceᵢ · log(1 + exp(−K sᵢ / 0.3))
subject to  Ω ⪰ 0,  tr Ω = 1

The sum is over the orders (i₁, j₁, i₂, j₂, confidence), each with s = Ω[i₁, j₁] − Ω[i₂, j₂]. The
unit is the loss of one typical row: that of predicting each task's mean, over the number of rows.

In mtrlcvx:

    orders = [mx.Order((0, 1), (0, 2), confidence=3), mx.Order((0, 2), (0, 1), confidence=1)]
    mx.solve(mx.KMTRL(0.1, 0.1, orders), data)
"""

from collections.abc import Sequence

import cvxpy as cp
import numpy as np


def formulate(Xs: list, ys: list, lambda1: float, lambda2: float, orders: Sequence) -> cp.Problem:
    d, K = Xs[0].shape[1], len(Xs)
    W, b = cp.Variable((d, K), name="W"), cp.Variable(K, name="b")
    L = sum(cp.sum_squares(Xs[k] @ W[:, k] + b[k] - ys[k]) / len(ys[k]) for k in range(K))
    omega = cp.Variable((K, K), symmetric=True, name="omega")
    T = cp.Variable((d, d), symmetric=True)  # T ⪰ WΩ⁻¹Wᵀ, by the Schur complement.
    constraints = [cp.bmat([[omega, W.T], [W, T]]) >> 0, cp.trace(omega) == 1]
    unit = sum(map(np.var, ys)) / sum(map(len, ys))
    missed = sum(
        confidence * cp.logistic(-K * (omega[i1, j1] - omega[i2, j2]) / 0.3)
        for i1, j1, i2, j2, confidence in orders
    )
    objective = L + lambda1 / 2 * cp.sum_squares(W) + lambda2 / 2 * cp.trace(T) + unit * missed
    return cp.Problem(cp.Minimize(objective), constraints)


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    Xs = [rng.normal(size=(20, 5)) for _ in range(4)]  # Four synthetic tasks.
    ys = [X[:, 0] + rng.normal(size=20) for X in Xs]
    problem = formulate(Xs, ys, 0.1, 0.1, orders=[(0, 1, 0, 2, 3.0), (0, 2, 0, 1, 1.0)])
    print(f"optimum {problem.solve(cp.CLARABEL):.6f}")
