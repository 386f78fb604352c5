"""A new affine constraint: along a sequence of tasks, the covariance depends only on the lag.

MTRL gains the constraints

    Ω[t, u] = Ω[t + 1, u + 1]
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

import mtrlcvx as mx


@dataclass(frozen=True)
class Stationary(mx.Constraint):
    """Ω[t, u] = Ω[t + 1, u + 1], so that Ω is a Toeplitz matrix on these tasks."""

    sequence: tuple[Hashable, ...]

    def cvxpy(self, omega: Any, tasks: Mapping[Hashable, int]) -> list[Any]:
        at = np.array([tasks[name] for name in self.sequence])
        t, u = np.triu_indices(len(at) - 1)
        return [omega[at[t], at[u]] == omega[at[t + 1], at[u + 1]]]


# Six synthetic years, whose coefficients drift.
rng = np.random.default_rng(0)
years = tuple(range(2020, 2026))
true_W = rng.normal(size=8) + np.cumsum(rng.normal(0, 0.4, size=(6, 8)), axis=0)
Xs = [rng.normal(size=(12, 8)) for _ in years]
ys = [X @ w + rng.normal(size=12) for X, w in zip(Xs, true_W, strict=True)]
data = mx.TaskData.from_arrays(Xs, ys, names=years)
model = mx.KMTRL(0.01, 0.05, constraints=[Stationary(years)])

if __name__ == "__main__":
    print(mx.verify(model, data))
    print(mx.solve(model, data).correlation.round(2))
