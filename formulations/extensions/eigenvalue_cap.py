"""A new non-linear constraint with its own projection: no one direction dominates Ω.

MTRL gains the constraint

    Ω ⪯ cap · I
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

import mtrlcvx as mx


@dataclass(frozen=True)
class EigenvalueCap(mx.Constraint):
    """λ_max(Ω) ≤ cap. As Ω has trace 1, its rank is then at least 1/cap."""

    cap: float

    def cvxpy(self, omega: Any, tasks: Mapping[Hashable, int]) -> list[Any]:
        """This alone is enough, for both routes."""
        return [cp.lambda_max(omega) <= self.cap]

    def project(self, omega: np.ndarray, tasks: Mapping[Hashable, int]) -> np.ndarray:
        """Optional: the nearest symmetric matrix that meets it, for the factored engine."""
        values, vectors = np.linalg.eigh(omega)
        return (vectors * np.minimum(values, self.cap)) @ vectors.T


# Five synthetic tasks that are much alike, so that plain MTRL finds one large eigenvalue.
rng = np.random.default_rng(0)
true_W = rng.normal(size=6) + rng.normal(0, 0.3, size=(5, 6))
Xs = [rng.normal(size=(15, 6)) for _ in true_W]
ys = [X @ w + rng.normal(size=15) for X, w in zip(Xs, true_W, strict=True)]
data = mx.TaskData.from_arrays(Xs, ys)
model = mx.KMTRL(0.01, 0.05, constraints=[EigenvalueCap(0.3)])

if __name__ == "__main__":
    print(mx.verify(model, data))
    print("eigenvalues:", np.linalg.eigvalsh(mx.solve(model, data).omega).round(3))
