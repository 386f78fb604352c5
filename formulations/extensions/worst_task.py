"""The worst task's loss, or minimax multi-task learning: the largest mean squared error.

    minimise    maxₖ ‖Xₖwₖ + bₖ − yₖ‖²/nₖ + (λ₁/2)‖W‖² + (λ₂/2) tr(WΩ⁻¹Wᵀ)
    subject to  Ω ⪰ 0,  tr Ω = 1

No task is then given up for the sake of the others. The loss is not a sum over rows, so it has
only a CVXPY form, which the fast route compiles.
"""

from typing import Any

import cvxpy as cp
import numpy as np

import mtrlcvx as mx


class WorstTask(mx.Loss):
    """It asks for `task`, each observation's position among the tasks that are being fitted."""

    def cvxpy(self, p: Any, y: np.ndarray, costs: np.ndarray, task: np.ndarray) -> Any:
        errors = cp.multiply(np.sqrt(costs), p - y)
        by_task = [cp.sum_squares(errors[task == k]) for k in np.unique(task)]
        return cp.max(cp.hstack(by_task))


# Five synthetic tasks, of which the last is unlike the rest.
rng = np.random.default_rng(0)
true_W = np.array([[1.0, 1, 0]] * 4 + [[0, -1, 2]])
Xs = [rng.normal(size=(20, 3)) for _ in true_W]
ys = [X @ w + rng.normal(0, 0.5, size=20) for X, w in zip(Xs, true_W, strict=True)]
data = mx.TaskData.from_arrays(Xs, ys)
model = mx.MTRL(0.01, 0.05, loss=WorstTask())

if __name__ == "__main__":
    print(mx.verify(model, data))
    solution = mx.solve(model, data)
    errors = [np.mean((solution.predict(Xs[k], k) - y) ** 2) for k, y in enumerate(ys)]
    print("mean squared errors:", np.round(errors, 3))
