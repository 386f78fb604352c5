"""Constraints on W beside knowledge on Ω: each task averages its features, with weights ≥ 0.

kMTRL gains the constraints

    W ≥ 0,  Σⱼ Wⱼₖ = 1  for each task k
"""

from typing import Any

import cvxpy as cp
import numpy as np

import mtrlcvx as mx


def on_the_simplex(W: Any) -> list[Any]:
    return [W >= 0, cp.sum(W, axis=0) == 1]


# Four synthetic tasks, each a blend of five forecasts.
rng = np.random.default_rng(0)
true_W = rng.dirichlet(np.full(5, 0.5), size=4)
Xs = [rng.normal(size=(12, 5)) for _ in true_W]
ys = [X @ w + rng.normal(0, 0.3, size=12) for X, w in zip(Xs, true_W, strict=True)]
data = mx.TaskData.from_arrays(Xs, ys)
model = mx.KMTRL(0.01, 0.05, [mx.MustLink((0, 1), 0.01)], penalties=[on_the_simplex])

if __name__ == "__main__":
    print(mx.verify(model, data))
    print(mx.solve(model, data).W.round(2))
