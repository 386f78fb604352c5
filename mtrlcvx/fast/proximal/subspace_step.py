"""iASO's step for U at a fixed Θ, for the squared loss: one factorisation serves every Θ."""

import numpy as np

from ...data import Array
from ..loss.fit import Fit


class SubspaceSystem:
    """Solves (Hₖ + 2(α + β)I − 2βΘΘᵀ) uₖ = −gₖ for every task, by Woodbury's identity."""

    def __init__(self, fit: Fit, shape: tuple[int, int], alpha: float, beta: float) -> None:
        slope = fit.evaluate(np.zeros(shape))[1]
        self.invert = fit.curvature().solver(np.full((shape[0], 1), 2 * (alpha + beta)))
        self.ridge, self.beta = self.invert(-slope), beta

    def solve(self, theta: Array) -> Array:
        if theta.size == 0:
            return self.ridge
        ones = np.ones(self.ridge.shape[1])
        pulled = np.array([self.invert(np.outer(column, ones)) for column in theta.T]).T
        core = np.eye(theta.shape[1]) - 2 * self.beta * theta.T @ pulled
        # At α = 0 a task's rows may say nothing about some direction in Θ, and then it is singular.
        values, vectors = np.linalg.eigh(core)
        along = np.vecmat(self.ridge.T @ theta, vectors) / np.where(values > 1e-12, values, np.inf)
        return self.ridge + 2 * self.beta * np.matvec(pulled, np.matvec(vectors, along)).T
