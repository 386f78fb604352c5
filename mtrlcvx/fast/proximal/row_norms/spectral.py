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


def spectral_steps(
    small: Restricted, W: Array, R: Array, excess: float, limit: int
) -> tuple[Array, int, bool]:
    """Go from W, whose residuals are R, until the duality gap seems to be within `excess`.

    The result is the new W, the number of steps, and whether `limit` steps were enough.
    """
    Zt, alpha, loss, length = small.single, small.alpha, float(np.vdot(R, R)) / 2, 0.7
    # With a row for each task, NumPy's inner loops are long.
    W, G, ones = W.T.copy(), (small.Zt @ R).T.copy(), np.ones(W.shape[1])
    for count in range(1, limit + 1):
        V = W + length * G
        norms = np.sqrt(ones @ (V * V)) + 1e-300
        kept = np.maximum(norms - length * alpha, 0)
        V *= kept / norms
        step, W = (V - W).astype(np.float32), V
        scores = Zt.T @ step.T
        G -= (Zt @ scores).T
        curvature = float(np.vdot(scores, scores))
        if curvature > 0:
            length = float(np.vdot(step, step)) / curvature
        if count % 2 == 0:
            scale = 1 / max((np.sqrt(ones @ (G * G)) / alpha).max(), 1.0)
            if alpha @ kept - scale * np.vdot(G, W) + (1 - scale) ** 2 * loss <= excess:
                return W.T, count, True
    return W.T, limit, False
