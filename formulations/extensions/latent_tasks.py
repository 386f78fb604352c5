"""Grouping and overlap in multi-task learning, or GO-MTL (Kumar and Daumé, 2012).

    minimise  L(BS, b) + λ‖B‖² + μ Σᵢₖ |Sᵢₖ|   over B of d × r, S of r × K, and b

Each task is a sparse combination of r latent tasks, the columns of B. The objective is convex in B
and in S, but not in both, so the two are minimised in turn. For S it is a lasso on the features
XB. For B it is a term on W with a variable of its own.

Proved: each step is optimal for the other factor, within its duality gap. Not proved: that the last
pair is the global optimum. It depends on the start, which is the authors': the leading singular
vectors of the tasks' separate fits.
"""

from typing import Any

import cvxpy as cp
import numpy as np

import mtrlcvx as mx

LAMBDA, MU, RANK = 0.05, 0.05, 2


def spanned(W: Any, *, S: np.ndarray) -> list[Any]:
    B = cp.Variable((W.shape[0], len(S)), name="B")
    return [LAMBDA * cp.sum_squares(B), W == B @ S]


# Two synthetic groups of tasks, and one task that belongs to both.
rng = np.random.default_rng(0)
true_W = np.array([[1, 0], [1, 0], [1, 1], [0, 1], [0, 1]]) @ rng.normal(size=(2, 6))
Xs = [rng.normal(size=(15, 6)) for _ in true_W]
ys = [X @ w + rng.normal(0, 0.5, size=15) for X, w in zip(Xs, true_W, strict=True)]
data = mx.TaskData.from_arrays(Xs, ys)

solution, objectives = mx.solve(mx.Ridge(0.1), data), []
B, S = np.linalg.svd(solution.W)[0][:, :RANK], None
for _ in range(8):
    S = mx.solve(mx.Lasso(MU), mx.TaskData.from_arrays([X @ B for X in Xs], ys), start=S).W
    model = mx.Composite([spanned]).replace(S=S)
    solution = mx.solve(model, data, start=solution)
    B = solution.variables["B"]
    objectives.append(solution.objective + MU * np.abs(S).sum())
    # Scaling a column of B against its row of S keeps W. The best scale speeds up the alternation.
    scales = np.cbrt(MU * np.abs(S).sum(axis=1) / (2 * LAMBDA * np.sum(B**2, axis=0)))
    B, S = B * scales, S / scales[:, None]

if __name__ == "__main__":
    print(mx.verify(model, data))
    print("objective by round:", np.round(objectives, 4))
    print(S.round(2))
