"""A cap on the loss's curvature, by the method of multipliers.

When the rows determine W far more sharply than the penalty does, the factored problem is a narrow,
curved valley. The loss's Moreau envelope has gentle walls, and tilting it by the last gradient,
round by round, converges to the optimum of the true loss.
"""

import numpy as np

from ...data import Array
from .curvature import DiagonalCurvature
from .profiled import Linearization, ProfiledLoss


class MoreauEnvelope(ProfiledLoss):
    """min over Z of loss(Z) + ⟨multipliers, W − Z⟩ + Σ ρ(W − Z)²/2, with a ρ for each feature."""

    def __init__(self, loss: ProfiledLoss, W: Array, multipliers: Array, rho: Array) -> None:
        self.loss, self.is_quadratic, self.floor = loss, loss.is_quadratic, loss.floor
        self.multipliers, self.rho, self.last = multipliers, rho, W
        self.apart = np.zeros_like(rho)
        self._factorise()

    def nearest(self, W: Array) -> Array:
        """The Z of the minimum."""
        if self.is_quadratic:
            return self.centre + self.solve(self.rho * (W - self.centre) + self.imbalance)
        self.last = self.loss.prox(W, self.multipliers, self.rho, self.last)
        return self.last

    def evaluate(self, W: Array) -> tuple[float, Array]:
        Z = self.nearest(W)
        gradient = self.multipliers + self.rho * (W - Z)
        if self.is_quadratic:
            value = self.value + float(np.sum((Z - self.centre) * (self.gradient + gradient))) / 2
        else:
            value = self.loss.evaluate(Z)[0]
        return value + float(np.sum((W - Z) * (self.multipliers + gradient))) / 2, gradient

    def linearize(self, W: Array) -> Linearization:
        """The plane touches at Z. Its gradient is the envelope's, as far as rounding allows."""
        plane, rounding = self.loss.linearize(Z := self.nearest(W)), self.loss.rounding(Z)
        tilt = np.clip(self.multipliers + self.rho * (W - Z) - plane.gradient, -rounding, rounding)
        offset = plane.offset - float(np.sum(tilt * Z))
        return self.loss.linearize(W)._replace(offset=offset, gradient=plane.gradient + tilt)

    def curvature(self, W: Array, damping: float = 0.0) -> DiagonalCurvature:
        return self.diagonal

    def rounding(self, W: Array) -> Array:
        return self.loss.rounding(self.nearest(W))

    def refine(self, W: Array, gap: float) -> bool:
        self.last = self.nearest(W)
        self.multipliers = self.multipliers + self.rho * (W - self.last)
        # A row that keeps its distance has a multiplier that drifts, so lengthen its steps.
        apart, before = np.linalg.norm(W - self.last, axis=1, keepdims=True), self.apart
        matters = apart * np.linalg.norm(self.multipliers, 2) > gap / 10
        drifts = (
            matters & (np.abs(apart - before) < 0.3 * apart) & (self.h[:, None] > 100 * self.rho)
        )
        self.rho, self.apart = np.where(drifts, 10 * self.rho, self.rho), apart
        self.loss.refine(self.last, gap)
        self._factorise()
        return True

    def _factorise(self) -> None:
        curvature, rho = self.loss.curvature(self.last, damping=0.1), self.rho[:, 0]
        self.h = curvature.diagonal()
        # Correlated features make the envelope flatter than its diagonal suggests.
        self.diagonal = DiagonalCurvature(0.6 * rho * self.h / (rho / 3 + self.h))
        if self.is_quadratic:
            self.centre, (self.value, self.gradient) = self.last, self.loss.evaluate(self.last)
            self.imbalance = self.multipliers - self.gradient
            self.solve = curvature.solver(self.rho)
