"""Newton's step for intercepts that are free, or drawn together by (ridge/2) Σ (bₖ − mean b)²."""

import numpy as np

from ...data import Array


def intercept_step(gradient: Array, mass: Array, ridge: float) -> Array:
    """Solve with the Hessian diag(mass + ridge) − (ridge/K) 11ᵀ."""
    step = -gradient / (mass + ridge)
    if ridge:
        step += step.sum() / np.sum(mass / (mass + ridge)) * ridge / (mass + ridge)
    return step
