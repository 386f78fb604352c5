"""The conditional value at risk over tasks: the mean loss of the worst share q of them.

It is, by Rockafellar and Uryasev (2000),

    minₜ [t + Σₖ max(Lₖ − t, 0) / (qK)]

Lₖ is task k's mean squared error. At q = 1 this is the mean over the tasks, and at q = 1/K the
worst task. The loss here is K times it, so that the penalties mean what they usually do.

Proved: the problem is convex, so the duality gap bounds the distance from the global optimum. Not
proved: anything about the worst tasks on new rows, which may be other tasks.
"""

from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

import mtrlcvx as mx


@dataclass
class TaskCVaR(mx.Loss):
    share: float

    def cvxpy(self, p: Any, y: np.ndarray, costs: np.ndarray, task: np.ndarray) -> Any:
        errors, t = cp.multiply(np.sqrt(costs), p - y), cp.Variable(name="value at risk")
        by_task = cp.hstack([cp.sum_squares(errors[task == k]) for k in np.unique(task)])
        return by_task.size * t + cp.sum(cp.pos(by_task - t)) / self.share


# Six synthetic tasks, of which the last two are unlike the rest.
rng = np.random.default_rng(0)
true_W = np.array([[1.0, 1, 0]] * 4 + [[0, -1, 2], [-2, 0, 1]])
Xs = [rng.normal(size=(20, 3)) for _ in true_W]
ys = [X @ w + rng.normal(0, 0.5, size=20) for X, w in zip(Xs, true_W, strict=True)]
data = mx.TaskData.from_arrays(Xs, ys)
model = mx.MTRL(0.05, 0.2, loss=TaskCVaR(0.5))

if __name__ == "__main__":
    print(mx.verify(model, data))
    for each in model.replace(loss="squared"), model:
        solution = mx.solve(each, data)
        errors = [np.mean((solution.predict(Xs[k], k) - y) ** 2) for k, y in enumerate(ys)]
        print("mean squared errors:", np.round(errors, 3))
