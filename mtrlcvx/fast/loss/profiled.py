"""The loss as a smooth function of W alone: the intercepts are profiled, or minimised, out."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from ...data import Array
from ..numerics.lbfgs import descend
from .curvature import Curvature, DiagonalCurvature

FACTORISATIONS, STEPS_EACH = 6, 8
"""The most work that one prox may take."""


class Linearization(NamedTuple):
    """The loss at a point, and a plane below it everywhere: offset + ⟨gradient, W⟩."""

    value: float
    offset: float
    gradient: Array
    intercepts: Array


class ProfiledLoss(ABC):
    """What the engines know of the data.

    Attributes
    ----------
    floor : float
        A value that the loss never falls below.
    """

    is_quadratic: bool
    floor: float

    @abstractmethod
    def evaluate(self, W: Array) -> tuple[float, Array]:
        """The value and the gradient of the loss or, if it has a kink, of its smoothing."""

    @abstractmethod
    def linearize(self, W: Array) -> Linearization:
        """Evaluate the true loss to full accuracy, for a certificate."""

    @abstractmethod
    def curvature(self, W: Array, damping: float = 0.0) -> Curvature:
        """The Hessian.

        With a damping of 1, no row is flatter than a parabola that falls to its least loss.
        """

    @abstractmethod
    def rounding(self, W: Array) -> Array:
        """The size below which each entry of the gradient counts as 0, as it may be rounding.

        It is negative where the gradient is too inexact for a computed 0 to be believed.
        """

    def around(self, W: Array) -> "ProfiledLoss":
        """The loss as a function of a change in W, if possible also of one below W's last digit."""
        return ShiftedLoss(self, W)

    def mended(self, W: Array) -> Array:
        """W or, if the engines work on an eased loss, a point nearby that suits the true one."""
        return W

    def flattened(self, W: Array, plane: Linearization, shares: Array) -> Linearization:
        """The plane at W with only a share of each task's gradient, if tasks can be told apart."""
        return plane

    def refine(self, W: Array, gap: float) -> bool:
        """Improve an approximation that causes much of this absolute gap. Tell if it changed."""
        return False

    def prox(self, W: Array, gradient: Array, rho: Array, start: Array | None = None) -> Array:
        """The Z that minimises loss(Z) − ⟨gradient, Z⟩ + Σ ρ(Z − W)²/2, with a ρ for each feature.

        As ρ goes to 0, it is the point at which the loss has that gradient.
        """

        def objective(x: Array) -> tuple[float, Array]:
            move = x.reshape(W.shape) - W
            value, own = self.evaluate(x.reshape(W.shape))
            value += float(np.sum((rho / 2 * move - gradient) * move))
            return value, (own - gradient + rho * move).ravel()

        def newton_step(residual: Array) -> Array:
            return solve(residual.reshape(W.shape)).ravel()

        Z, before = W if start is None else start, np.inf
        for round_ in range(1 if self.is_quadratic else FACTORISATIONS):
            curvature = self.curvature(Z, damping=1e-3 / 10**round_)
            solve, h = curvature.solver(rho), curvature.diagonal()[:, None] + rho
            settled = np.sum(self.rounding(Z) ** 2 / h) / 10
            for point in descend(objective, Z.ravel(), newton_step, STEPS_EACH):
                Z = point.x.reshape(W.shape)
                if not point.decrease > settled:
                    return Z
            if point.decrease > before / 2:  # Rounding is in the way.
                break
            before = point.decrease
        return Z


class ShiftedLoss(ProfiledLoss):
    """The loss as a function of what is added to `origin`."""

    def __init__(self, loss: ProfiledLoss, origin: Array) -> None:
        self.loss, self.origin = loss, origin
        self.is_quadratic, self.floor = loss.is_quadratic, loss.floor

    def evaluate(self, W: Array) -> tuple[float, Array]:
        return self.loss.evaluate(W + self.origin)

    def linearize(self, W: Array) -> Linearization:
        plane = self.loss.linearize(W + self.origin)
        return plane._replace(offset=plane.offset + float(np.sum(plane.gradient * self.origin)))

    def curvature(self, W: Array, damping: float = 0.0) -> Curvature:
        return self.loss.curvature(W + self.origin, damping)

    def rounding(self, W: Array) -> Array:
        return self.loss.rounding(W + self.origin)


class ConstantLoss(ProfiledLoss):
    """Stands for a W that is already found: a constant, on one feature that has no effect."""

    is_quadratic = True

    def __init__(self, value: float, floor: float, intercepts: Array) -> None:
        self.value, self.floor, self.intercepts = value, floor, intercepts

    def evaluate(self, W: Array) -> tuple[float, Array]:
        return self.value, np.zeros_like(W)

    def linearize(self, W: Array) -> Linearization:
        return Linearization(self.value, self.floor, np.zeros_like(W), self.intercepts)

    def curvature(self, W: Array, damping: float = 0.0) -> Curvature:
        return DiagonalCurvature(np.zeros(len(W)))

    def rounding(self, W: Array) -> Array:
        return np.zeros_like(W)
