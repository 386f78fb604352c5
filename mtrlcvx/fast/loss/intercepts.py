"""The intercepts: free, drawn together by (ridge/2) Σ (bₖ − mean b)², or held at 0."""

from typing import NamedTuple

import numpy as np

from ...data import Array


class Intercepts(NamedTuple):
    """What it takes to minimise over them. `mass` is the loss's curvature in each."""

    ridge: float = 0.0
    fitted: bool = True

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
