"""A penalty on Ω off its diagonal, so that few pairs of tasks are related at all.

MTRL gains the penalty

    α Σᵢⱼ |Ωᵢⱼ| − α Σᵢ |Ωᵢᵢ|
"""

from typing import Any

import cvxpy as cp
import numpy as np

import mtrlcvx as mx


def few_relations(omega: Any) -> list[Any]:
    apart = 1 - np.eye(omega.shape[0])
    return [0.5 * cp.sum(cp.abs(cp.multiply(apart, omega)))]


# Three synthetic pairs of twin tasks.
rng = np.random.default_rng(0)
true_W = np.repeat(rng.normal(size=(3, 8)), 2, axis=0)
Xs = [rng.normal(size=(15, 8)) for _ in true_W]
ys = [X @ w + rng.normal(size=15) for X, w in zip(Xs, true_W, strict=True)]
data = mx.TaskData.from_arrays(Xs, ys)
model = mx.KMTRL(0.01, 0.05, constraints=[few_relations])

if __name__ == "__main__":
    print(mx.verify(model, data))
    print(np.abs(mx.solve(model, data).correlation).round(2))
