"""A template for a new constraint on Ω. Copy it, edit the three marked places, and run it.

As it stands, MTRL gains the constraint

    Ωᵢᵢ ≤ ratio · Ωⱼⱼ

``mtrlcvx verify template.py`` reads `model` and `data` from here.
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

import mtrlcvx as mx


@dataclass(frozen=True)
class MyConstraint(mx.Constraint):
    """As it stands: one task's variance is at most `ratio` times another's."""

    # 1. What the constraint is about. `confidence` lets it be soft.
    task: Hashable
    other: Hashable
    ratio: float
    confidence: float | None = None

    def cvxpy(self, omega: Any, tasks: Mapping[Hashable, int]) -> list[Any]:
        # 2. Convex CVXPY constraints, convex scalar penalties, or both.
        i, j = tasks[self.task], tasks[self.other]
        return [omega[i, i] <= self.ratio * omega[j, j]]


# 3. A problem on which it binds. This one is synthetic, and task "a" has the largest slopes.
rng = np.random.default_rng(0)
Xs = [rng.normal(size=(20, 4)) for _ in range(3)]
ys = [size * X.sum(axis=1) + rng.normal(size=20) for size, X in zip((3, 1, 1), Xs, strict=True)]
data = mx.TaskData.from_arrays(Xs, ys, names=["a", "b", "c"])
model = mx.KMTRL(0.1, 0.1, constraints=[MyConstraint("a", "b", ratio=2)])

if __name__ == "__main__":
    print(mx.verify(model, data))
    print(*mx.solve(model, data).account)
