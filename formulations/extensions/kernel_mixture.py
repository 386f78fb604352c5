"""A constraint with variables of its own: Ω is a mixture of given kernels on the tasks.

MTRL on K tasks gains, for kernels Gₘ and shares sₘ, the constraints

    KΩ = Σₘ sₘGₘ,  s ≥ 0

The shares say which guess about the tasks the data supports.
"""

from typing import Any

import cvxpy as cp
import numpy as np

import mtrlcvx as mx

region = np.arange(8) // 4
kernels = {"own": np.eye(8), "region": region[:, None] == region, "all": np.ones((8, 8))}


def mixture(omega: Any) -> list[Any]:
    shares = cp.Variable(len(kernels), nonneg=True, name="shares")
    return [8 * omega == sum(shares[m] * kernel for m, kernel in enumerate(kernels.values()))]


# Eight synthetic tasks, which differ mostly by their region.
rng = np.random.default_rng(0)
true_W = rng.normal(size=(2, 10))[region] + rng.normal(0, 0.3, size=(8, 10))
Xs = [rng.normal(size=(15, 10)) for _ in true_W]
ys = [X @ w + rng.normal(size=15) for X, w in zip(Xs, true_W, strict=True)]
data = mx.TaskData.from_arrays(Xs, ys)
model = mx.KMTRL(0.01, 0.02, constraints=[mixture])

if __name__ == "__main__":
    print(mx.verify(model, data))
    print(*kernels, mx.solve(model, data).variables["shares"].round(2))
