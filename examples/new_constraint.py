"""Add a constraint on the task covariance Ω, without editing the package."""

from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

import mtrlcvx as mx

# Four synthetic plants. The newest has only three rows.
rng = np.random.default_rng(0)
plants = ["north", "south", "east", "new"]
Xs = [rng.normal(size=(rows, 5)) for rows in (30, 30, 30, 3)]
ys = [X @ rng.normal([2, -1, 1, 0, 0], 0.3) + rng.normal(size=len(X)) for X in Xs]
data = mx.TaskData.from_arrays(Xs, ys, names=plants)


@dataclass(frozen=True)
class Typical(mx.Constraint):
    """A task is as related to the others, on average, as they are to each other."""

    task: str

    def cvxpy(self, omega: Any, tasks: Any) -> list:
        own = tasks[self.task]
        others = [k for k in tasks.values() if k != own]
        among_others = cp.mean(cp.upper_tri(omega[others][:, others]))
        return [cp.mean(omega[own, others]) >= among_others]


def nearly_diagonal(omega: Any) -> list:
    """For a single use, a function will do. It sees the tasks by position."""
    return [cp.norm(cp.upper_tri(omega), "fro") <= 0.2]


# An affine constraint runs on the fast route as it is. Any other convex one goes to CVXPY.
choices = {"none": [], "Typical": [Typical("new")], "nearly_diagonal": [nearly_diagonal]}
for name, constraints in choices.items():
    solution = mx.solve(mx.KMTRL(0.01, 0.1, constraints), data)
    print(
        f"{name:>15}: {solution.method:>5} route, the new plant's w is {solution.W[:, 3].round(1)}"
    )

print("\nThe fast route against CVXPY, with the new constraint")
print(mx.verify(mx.KMTRL(0.01, 0.1, [Typical("new")]), data))
