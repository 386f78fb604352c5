"""A new affine constraint, hard or soft: one task is every other task's closest relative.

MTRL gains the constraints

    Ω[i, hub] ≥ Ω[i, j]  for any two other tasks i ≠ j
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from itertools import permutations
from typing import Any

import numpy as np

import mtrlcvx as mx


@dataclass(frozen=True)
class Hub(mx.Constraint):
    """Ω[i, hub] ≥ Ω[i, j] for any two other tasks i and j."""

    task: Hashable
    confidence: float | None = None

    def cvxpy(self, omega: Any, tasks: Mapping[Hashable, int]) -> list[Any]:
        hub = tasks[self.task]
        spokes = [k for k in tasks.values() if k != hub]
        return [omega[i, hub] >= omega[i, j] for i, j in permutations(spokes, 2)]


# Four synthetic branches, each a variation on the head office.
rng = np.random.default_rng(0)
names = ["head office", "north", "east", "south", "west"]
true_W = rng.normal(size=6) + np.vstack([np.zeros(6), rng.normal(0, 0.7, size=(4, 6))])
Xs = [rng.normal(size=(10, 6)) for _ in names]
ys = [X @ w + rng.normal(size=10) for X, w in zip(Xs, true_W, strict=True)]
data = mx.TaskData.from_arrays(Xs, ys, names=names)
model = mx.KMTRL(0.01, 0.05, constraints=[Hub("head office")])

if __name__ == "__main__":
    print(mx.verify(model, data))
    print(*mx.solve(model, data).account)
    print(*mx.solve(model.replace(constraints=[Hub("head office", confidence=1)]), data).account)
