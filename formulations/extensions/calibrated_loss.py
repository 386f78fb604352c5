"""The calibrated, or square-root, loss: Σ over tasks of the root-mean-square error.

    minimise  Σₖ ‖Xₖwₖ + bₖ − yₖ‖ / nₖ^½ + α Σⱼ ‖row j of W‖

It is the calibrated multivariate regression of Liu, Wang and Zhao (2014).

A noisy task then pulls no harder than a quiet one, so one penalty suits them all. The loss is not
a sum over rows, so it has only a CVXPY form, which the fast route compiles.
"""

from typing import Any

import cvxpy as cp
import numpy as np

import mtrlcvx as mx


class Calibrated(mx.Loss):
    """It asks for `task`, each observation's position among the tasks that are being fitted."""

    def cvxpy(self, p: Any, y: np.ndarray, costs: np.ndarray, task: np.ndarray) -> Any:
        errors = cp.multiply(np.sqrt(costs), p - y)
        return sum(cp.norm(errors[task == k]) for k in np.unique(task))


# Four synthetic tasks that use two features of six, with noise from 0.1 to 3.
rng = np.random.default_rng(0)
Xs = [rng.normal(size=(30, 6)) for _ in range(4)]
noises = 0.1, 0.3, 1, 3
ys = [X[:, 0] - X[:, 1] + rng.normal(0, s, size=30) for X, s in zip(Xs, noises, strict=True)]
data = mx.TaskData.from_arrays(Xs, ys)
model = mx.L21(0.6, loss=Calibrated())

if __name__ == "__main__":
    print(mx.verify(model, data))
    print("selected features:", mx.solve(model, data).selected_features)
