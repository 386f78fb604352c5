"""Multi-task sparse structure learning, or MSSL (Gonçalves, Von Zuben and Banerjee, 2016).

    minimise  L(W, b) + (α/2)‖W‖² + λ [tr(WPWᵀ) − d log det P + ρ Σᵢⱼ |Pᵢⱼ|]   over W, b and P ≻ 0

P is the tasks' precision matrix, and its zeros say which tasks are conditionally independent. The
objective is convex in W and in P, but not in both, so the two are minimised in turn. The step in P
is a graphical lasso.

Proved: each W is optimal for its P, within the duality gap, so no step in W raises the objective
by more than that. Not proved: that the last pair is the global optimum.
"""

from typing import Any

import cvxpy as cp
import numpy as np

import mtrlcvx as mx

LAMBDA, RHO = 0.02, 1.0


def coupling(W: Any, *, precision: np.ndarray) -> Any:
    return LAMBDA * cp.sum_squares(W @ np.linalg.cholesky(precision))


def best_precision(W: np.ndarray) -> np.ndarray:
    P = cp.Variable((W.shape[1],) * 2, symmetric=True)
    cost = cp.trace(W.T @ W @ P) - len(W) * cp.log_det(P) + RHO * cp.sum(cp.abs(P))
    cp.Problem(cp.Minimize(cost)).solve("CLARABEL")
    return P.value


# Two synthetic pairs of twin tasks.
rng = np.random.default_rng(0)
true_W = np.repeat(rng.normal(size=(2, 12)), 2, axis=0)
Xs = [rng.normal(size=(20, 12)) for _ in true_W]
ys = [X @ w + rng.normal(size=20) for X, w in zip(Xs, true_W, strict=True)]
data = mx.TaskData.from_arrays(Xs, ys)

P, solution, objectives = np.eye(4), None, []
for _ in range(6):
    model = mx.Ridge(0.01, penalties=[coupling]).replace(precision=P)
    solution = mx.solve(model, data, start=solution)
    of_p_alone = RHO * np.abs(P).sum() - data.n_features * np.linalg.slogdet(P)[1]
    objectives.append(solution.objective + LAMBDA * of_p_alone)
    P = best_precision(solution.W)

if __name__ == "__main__":
    print(mx.verify(model, data))
    print("objective by round:", np.round(objectives, 4))
    print(P.round(2))
