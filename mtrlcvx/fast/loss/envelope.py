"""A cap on the squared loss's curvature, by the method of multipliers.

When the rows nearly determine W and λ₂ is tiny, the factored problem is a narrow, curved valley.
The loss's Moreau envelope has gentle walls, and shifting it by the last slope, round by round,
converges to the optimum of the true loss.
"""

import numpy as np

from ...data import Array
from .curvature import Curvature, Solver
from .profiled import Linearization, ProfiledLoss


class DiagonalCurvature(Curvature):
    """One curvature for each feature. It is close enough to the envelope's to precondition it."""

    is_uniform, link = True, None

    def __init__(self, sizes: Array) -> None:
        self.sizes = sizes

    def diagonal(self) -> Array:
        return self.sizes

    def pooled(self, weights: Array) -> tuple[Array, None]:
        return self.sizes * weights.sum(), None

    def along(self, U: Array) -> Array:
        return (U.T * self.sizes @ U)[None]

    def _block_solver(self, shift: Array) -> Solver:
        return lambda V: V / (self.sizes[:, None] + shift)


class MoreauEnvelope(ProfiledLoss):
    """The loss, expanded at a centre, with (H⁻¹ + I/ρ)⁻¹ in place of its Hessian H."""

    is_quadratic = True

    def __init__(self, fit: ProfiledLoss, W: Array, rho: float) -> None:
        self.fit, self.rho = fit, rho
        diagonal = 3 * fit.curvature().diagonal()
        self.bowl = DiagonalCurvature(0.6 * rho * diagonal / (rho + diagonal))
        self.solve = fit.curvature().solver(np.full((len(W), 1), rho))
        self._expand_at(W)

    def evaluate(self, W: Array) -> tuple[float, Array]:
        apart = W - self.centre
        self.move = self.solve(self.rho * apart)
        turn = self.rho * (apart - self.move)
        slope = self.gradient + turn
        return self.value + float(np.sum(apart * (self.gradient + slope))) / 2, slope

    def linearize(self, W: Array) -> Linearization:
        self.evaluate(W)
        plane = self.fit.linearize(self.centre + self.move)
        return self.fit.linearize(W)._replace(offset=plane.offset, slope=plane.slope)

    def curvature(self, damping: float = 0.0) -> DiagonalCurvature:
        return self.bowl

    def refine(self, gap: float) -> bool:
        self._expand_at(self.centre + self.move)
        return True

    def _expand_at(self, W: Array) -> None:
        self.centre = W
        self.value, self.gradient = self.fit.evaluate(W)
