"""A new non-smooth constraint with its own projection: few pairs of tasks are related at all."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

import mtrlcvx as mx


@dataclass(frozen=True)
class FewRelations(mx.Constraint):
    """Σ |Ω[i, j]| ≤ budget over i ≠ j, which sets the weakest covariances to 0."""

    budget: float

    def cvxpy(self, omega: Any, tasks: Mapping[Hashable, int]) -> list[Any]:
        apart = ~np.eye(len(tasks), dtype=bool)
        return [cp.norm1(omega[apart]) <= self.budget]

    def project(self, omega: np.ndarray, tasks: Mapping[Hashable, int]) -> np.ndarray:
        """Shrink the entries off the diagonal by the least amount that meets the budget."""
        apart = ~np.eye(len(tasks), dtype=bool)
        totals = np.cumsum(np.sort(np.abs(omega[apart]))[::-1])
        shrink = np.max((totals - self.budget) / np.arange(1, len(totals) + 1), initial=0)
        return omega - apart * omega.clip(-shrink, shrink)


# Three synthetic pairs of twin tasks.
rng = np.random.default_rng(0)
true_W = np.repeat(rng.normal(size=(3, 8)), 2, axis=0)
Xs = [rng.normal(size=(15, 8)) for _ in true_W]
ys = [X @ w + rng.normal(size=15) for X, w in zip(Xs, true_W, strict=True)]
data = mx.TaskData.from_arrays(Xs, ys)
model = mx.KMTRL(0.01, 0.05, constraints=[FewRelations(0.6)])

if __name__ == "__main__":
    print(mx.verify(model, data))
    print(np.abs(mx.solve(model, data).correlation).round(2))
