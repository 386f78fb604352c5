"""A spectral penalty on Ω: its divergence from a prior P.

MTRL gains the penalty

    α (tr(P⁻¹Ω) − log det(P⁻¹Ω) − K)

That is twice the Kullback–Leibler divergence between two Gaussians. It keeps Ω invertible.
"""

from typing import Any

import cvxpy as cp
import numpy as np

import mtrlcvx as mx

# Six synthetic tasks along a line, with too few rows to show that by themselves.
rng = np.random.default_rng(0)
prior = 0.8 ** np.abs(np.subtract.outer(range(6), range(6))) / 6
true_W = rng.multivariate_normal(np.zeros(6), 6 * prior, size=4).T
Xs = [rng.normal(size=(6, 4)) for _ in true_W]
ys = [X @ w + rng.normal(size=6) for X, w in zip(Xs, true_W, strict=True)]


def near_the_prior(omega: Any) -> list[Any]:
    log_ratio = cp.log_det(omega) - np.linalg.slogdet(prior)[1]
    return [0.1 * (cp.trace(np.linalg.inv(prior) @ omega) - log_ratio - 6)]


data = mx.TaskData.from_arrays(Xs, ys)
model = mx.KMTRL(0.01, 0.05, constraints=[near_the_prior])

if __name__ == "__main__":
    print(mx.verify(model, data))
    print(mx.solve(model, data).correlation.round(2))
