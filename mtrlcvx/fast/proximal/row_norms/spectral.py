"""Proximal gradient steps of spectral length, for ‖ZW − Y‖²/2 + Σ αⱼ‖wⱼ‖.

Each step's length is the reciprocal of the loss's curvature along the step before. So it follows
the curvature among the features in use, which is often far better conditioned than ZᵀZ. Nothing is
factorised. The gradient is updated by the product with each step, so that single precision loses
only digits of the step. The objective need not fall each time, and the caller limits the steps.

References
----------
Barzilai and Borwein (1988), Two-point step size gradient methods.
Wright, Nowak and Figueiredo (2009), Sparse reconstruction by separable approximation.
"""

import numpy as np

from ....data import Array
from .design import Restricted

USUAL_STEPS = 20
"""The steps over which forming ZᵀZ must pay for itself."""


def step_cost(size: int, n_rows: int, n_tasks: int) -> tuple[float, bool]:
    """The arithmetic in one step on `size` features, and whether it multiplies by ZᵀZ."""
    width = max(n_tasks, 6)  # With fewer tasks, reading the matrix sets the speed.
    by_rows, by_gram = 4 * size * n_rows * width, 2 * size**2 * width
    pays = size**2 * n_rows < USUAL_STEPS * (by_rows - by_gram)
    return by_gram if pays else by_rows, pays


def spectral_steps(
    small: Restricted, W: Array, R: Array, excess: float, limit: int
) -> tuple[Array, int, bool]:
    """Go from W, whose residuals are R, until the duality gap seems to be within `excess`.

    The result is the new W, the number of steps, and whether they sufficed. They end early once
    the gap's rate says that `limit` of them would not.
    """
    Zt, alpha, loss, length = small.single, small.alpha, float(np.vdot(R, R)) / 2, 0.7
    gram = Zt @ Zt.T if step_cost(len(W), *R.shape)[1] else None
    # With a row for each task, NumPy's inner loops are long.
    W, G, ones = W.T.copy(), (small.Zt @ R).T.copy(), np.ones(W.shape[1])
    first, least = 0.0, np.inf  # Of the gaps.
    for count in range(1, limit + 1):
        V = W + length * G
        norms = np.sqrt(ones @ (V * V)) + 1e-300
        kept = np.maximum(norms - length * alpha, 0)
        V *= kept / norms
        step, W = (V - W).astype(np.float32), V
        change = (Zt @ (Zt.T @ step.T)).T if gram is None else step @ gram
        G -= change
        curvature = float(np.vdot(step, change))
        if curvature > 0:
            length = float(np.vdot(step, step)) / curvature
        if count % 2 == 0:
            scale = 1 / max((np.sqrt(ones @ (G * G)) / alpha).max(), 1.0)
            gap = alpha @ kept - scale * np.vdot(G, W) + (1 - scale) ** 2 * loss
            if gap <= excess:
                return W.T, count, True
            first, least = first or gap, min(least, gap)
            if count > limit / 4 and first * (least / first) ** (limit / count) > excess:
                break
    return W.T, count, False
