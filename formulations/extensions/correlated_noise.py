"""Outputs with correlated noise: MRCE (Rothman, Levina and Zhu, 2010), with a ridge on the noise.

    minimise  (1/n) tr(RPRᵀ) − log det P + ε tr P + α Σⱼₖ |Wⱼₖ|   over W, b and P ≻ 0

R = XW + b − Y holds the residuals of n rows, and P is the precision matrix of a row's noise. The
objective is convex in W and in P, but not in both, so the two are minimised in turn. The best P is
(RᵀR/n + εI)⁻¹. The loss couples the tasks within each row, so every row needs all its outputs.

Proved: each W is optimal for its P, within the duality gap, and each P for its W. Not proved: that
the last pair is the global optimum.
"""

from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

import mtrlcvx as mx

ALPHA, EPSILON = 0.2, 0.01


@dataclass(eq=False)
class Mahalanobis(mx.Loss):
    """It asks for `task` and `row`, to put the observations back into a matrix."""

    precision: np.ndarray

    def cvxpy(
        self, p: Any, y: np.ndarray, costs: np.ndarray, task: np.ndarray, row: np.ndarray
    ) -> Any:
        errors = cp.multiply(np.sqrt(costs), p - y)[np.lexsort([task, row])]
        R = cp.reshape(errors, (-1, len(self.precision)), order="C")
        return cp.sum_squares(R @ np.linalg.cholesky(self.precision))


# Three synthetic outputs, whose noises have a correlation of 0.8.
rng = np.random.default_rng(0)
X = rng.normal(size=(40, 5))
Y = X[:, :3] + rng.multivariate_normal(np.zeros(3), 0.8 + 0.2 * np.eye(3), size=40)
data = mx.TaskData.from_matrix(X, Y)

P, solution, objectives = np.eye(3), None, []
for _ in range(4):
    model = mx.Lasso(ALPHA, loss=Mahalanobis(P))
    solution = mx.solve(model, data, start=solution)
    objectives.append(solution.objective - np.linalg.slogdet(P)[1] + EPSILON * np.trace(P))
    R = solution.predict(X) - Y
    P = np.linalg.inv(R.T @ R / len(R) + EPSILON * np.eye(3))

if __name__ == "__main__":
    print(mx.verify(model, data))
    print("objective by round:", np.round(objectives, 4))
    print(np.linalg.inv(P).round(2))
