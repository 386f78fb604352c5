"""The intercepts: free, drawn together by (ridge/2) Σ (bₖ − mean b)², or held at 0."""

from typing import NamedTuple

import numpy as np

from ...data import Array, Data
from ...models import Problem


class Intercepts(NamedTuple):
    """What it takes to minimise over them. `mass` is the loss's curvature in each."""

    ridge: float = 0.0
    fitted: bool = True

    @classmethod
    def of(cls, problem: Problem) -> "Intercepts":
        return cls(problem.intercept_ridge, problem.fit_intercept)

    def absorb_offsets(self, problem: Problem) -> tuple[Data, Array, Array]:
        """The data less the large offsets of X and y that free intercepts take up, and those."""
        data = problem.data
        if self.ridge or not self.fitted:  # An offset in X then changes the problem.
            return data, np.zeros((1, data.n_features)), np.zeros(1)
        return data.without_offsets(targets=problem.loss.residual)

    def value(self, b: Array) -> float:
        return self.ridge / 2 * float(np.sum((b - b.mean()) ** 2))

    def gradient(self, b: Array) -> Array:
        return self.ridge * (b - b.mean())

    def newton_step(self, gradient: Array, mass: Array) -> Array:
        """Solve with the Hessian diag(mass + ridge) − (ridge/K) 11ᵀ."""
        if not self.fitted:
            return np.zeros(len(mass))
        total = mass + self.ridge
        step = -gradient / total
        if self.ridge:
            step += step.sum() / np.sum(mass / total) * self.ridge / total
        return step

    def unexplained(self, mass: Array) -> Array:
        """The curvature in each task's mean score that its own intercept does not remove."""
        return mass * self.ridge / (mass + self.ridge) if self.fitted else mass
