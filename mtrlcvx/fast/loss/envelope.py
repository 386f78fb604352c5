"""The loss's Moreau envelope, which caps its curvature, within the method of multipliers.

If the loss f has far more curvature than the penalty, the problem in low-rank factors of W is badly
conditioned. So f is given its own copy Z of W, and Z = W is imposed by an augmented Lagrangian:

    F(W) = min over Z of f(Z) + ⟨Λ, W − Z⟩ + Σ ρ(W − Z)²/2,    ∇F(W) = Λ + ρ(W − Z).

F's curvature is at most ρ. An engine minimises with F in place of f, and then `refine` sets
Λ ← ∇F(W). These rounds converge to the optimum with f.

W holds the coefficients, with a row for each of d features and a column for each of K tasks.

References
----------
Rockafellar (1976), Augmented Lagrangians and applications of the proximal point algorithm in convex
programming.
"""

import numpy as np

from ...data import Array
from .curvature import DiagonalCurvature
from .profiled import Linearization, ProfiledLoss


class MoreauEnvelope(ProfiledLoss):
    """F for the multipliers Λ, with a ρ for each feature. W is a first guess at Z."""

    def __init__(self, loss: ProfiledLoss, W: Array, multipliers: Array, rho: Array) -> None:
        self.loss, self.is_quadratic, self.floor = loss, loss.is_quadratic, loss.floor
        self.multipliers, self.rho, self.last = multipliers, rho, W
        self.residual = np.zeros_like(rho)
        self._factorise()

    def nearest(self, W: Array) -> Array:
        """The Z that attains F(W): the prox of f at W + Λ/ρ."""
        if self.is_quadratic:
            return self.centre + self.solve(self.rho * (W - self.centre) + self.gradient_change)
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
        """f(W), with f's affine minorant at Z, whose slope is ∇F(W) as far as rounding allows."""
        minorant, rounding = self.loss.linearize(Z := self.nearest(W)), self.loss.rounding(Z)
        correction = np.clip(
            self.multipliers + self.rho * (W - Z) - minorant.gradient, -rounding, rounding
        )
        offset = minorant.offset - float(np.sum(correction * Z))
        return self.loss.linearize(W)._replace(
            offset=offset, gradient=minorant.gradient + correction, bulge=0.0
        )

    def curvature(self, W: Array, damping: float = 0.0) -> DiagonalCurvature:
        return self.diagonal

    def rounding(self, W: Array) -> Array:
        return self.loss.rounding(self.nearest(W))

    def refine(self, W: Array, gap: float) -> bool:
        """Update the multipliers, and raise ρ for the features in which W − Z does not shrink."""
        self.last = self.nearest(W)
        self.multipliers = self.multipliers + self.rho * (W - self.last)
        residual, before = np.linalg.norm(W - self.last, axis=1, keepdims=True), self.residual
        matters = residual * np.linalg.norm(self.multipliers, 2) > gap / 10
        stalls = (
            matters
            & (np.abs(residual - before) < 0.3 * residual)
            & (self.h[:, None] > 100 * self.rho)
        )
        self.rho, self.residual = np.where(stalls, 10 * self.rho, self.rho), residual
        self.loss.refine(self.last, gap)
        self._factorise()
        return True

    def _factorise(self) -> None:
        """Estimate F's diagonal curvature and, if f is quadratic, factorise its prox."""
        curvature, rho = self.loss.curvature(self.last, damping=0.1), self.rho[:, 0]
        self.h = curvature.diagonal()
        # Correlated features make the envelope flatter than its diagonal suggests.
        self.diagonal = DiagonalCurvature(0.6 * rho * self.h / (rho / 3 + self.h))
        if self.is_quadratic:
            self.centre, (self.value, self.gradient) = self.last, self.loss.evaluate(self.last)
            self.gradient_change = self.multipliers - self.gradient
            self.solve = curvature.solver(self.rho)
