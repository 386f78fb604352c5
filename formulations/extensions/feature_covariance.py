"""Terms on a covariance of the features: only neighbouring features may act together.

    minimise    L(W, b) + (λ₁/2)‖W‖² + (λ₂/2) tr(WᵀΩ⁻¹W)
    subject to  Ω ⪰ 0,  tr Ω = 1,  Ωᵢⱼ = 0  where |i − j| > 1

Without the band, it is the feature learning of Argyriou, Evgeniou and Pontil (2008).

With a diagonal Ω, the same model would select features as the squared ℓ2,1 norm does.
"""

from typing import Any

import cvxpy as cp
import numpy as np

import mtrlcvx as mx


def banded(omega: Any) -> list[Any]:
    place = np.arange(omega.shape[0])
    return [cp.multiply(np.abs(place[:, None] - place) > 1, omega) == 0]


# Ten synthetic tasks. Features 0 and 1 act together, and the other four do nothing.
rng = np.random.default_rng(0)
Xs = [rng.normal(size=(10, 6)) for _ in range(10)]
ys = [rng.normal() * X[:, :2].sum(axis=1) + rng.normal(0, 0.5, size=10) for X in Xs]
data = mx.TaskData.from_arrays(Xs, ys)
model = mx.MTFL(0.01, 0.1, constraints=[banded])

if __name__ == "__main__":
    print(mx.verify(model, data))
    print(mx.solve(model, data).omega.round(2))
