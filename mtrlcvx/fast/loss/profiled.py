"""The interface of the profiled loss f(W): the loss, minimised over the intercepts.

W holds the coefficients, of d features by K tasks, and Ω is the K × K covariance of the tasks.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from ...data import Array
from ..numerics.lbfgs import descend
from .curvature import Curvature, DiagonalCurvature

FACTORISATIONS, STEPS_EACH = 6, 8
"""The most Hessians that one prox factorises, and the most L-BFGS steps with each."""


class Linearization(NamedTuple):
    """The loss at a point, and an affine minorant: f(V) ≥ offset + ⟨gradient, V⟩ for all V.

    The minorant is what a dual bound needs, since −offset bounds the conjugate f*(gradient) from
    above. `intercepts` are the best ones at the point.

    For any θ in [0, 1], f is also above θ · minorant + (1 − θ) · floor + θ(1 − θ) · `bulge`. If the
    second derivative of each row's loss is at most L, its conjugate is 1/L-strongly convex, and so
    the bulge is Σ costᵢ ℓ′ᵢ²/2L. For the squared loss that is f itself.
    """

    value: float
    offset: float
    gradient: Array
    intercepts: Array
    bulge: float = 0.0


class ProfiledLoss(ABC):
    """The profiled loss f(W), which is all that the engines know of the data.

    Steps may use a smooth or better conditioned approximation of f, through `evaluate` and
    `curvature`, which `refine` improves. Certificates use `linearize`, which holds for f itself.

    Attributes
    ----------
    is_quadratic : bool
        Whether the Hessian is the same at every W.
    floor : float
        A lower bound on f.
    """

    is_quadratic: bool
    floor: float

    @abstractmethod
    def evaluate(self, W: Array) -> tuple[float, Array]:
        """The value and the gradient of f, or of its approximation."""

    @abstractmethod
    def linearize(self, W: Array) -> Linearization:
        """f(W) and an affine minorant near W, to full accuracy."""

    @abstractmethod
    def curvature(self, W: Array, damping: float = 0.0) -> Curvature:
        """The Hessian at W, with each row's second derivative raised to a lower limit.

        The limit is `damping` times the curvature of the parabola that has the row's value and
        slope, and the row's least loss as its minimum. It keeps Newton's steps bounded.
        """

    @abstractmethod
    def rounding(self, W: Array) -> Array:
        """The size below which each entry of the gradient counts as 0, as it may be rounding.

        It is negative where the gradient is too inexact for a computed 0 to be believed.
        """

    def next_curvature(self, W: Array, damping: float) -> Curvature:
        """`curvature` after a step of Newton's method, with more damping where its model erred."""
        return self.curvature(W, damping)

    def around(self, W: Array) -> "ProfiledLoss":
        """The function Δ ↦ f(W + Δ), if possible accurate even for a Δ below W's last digit."""
        return ShiftedLoss(self, W)

    def primal_point(self, W: Array) -> Array:
        """A point near W at which an augmented ridge on the intercepts is exact, or else W."""
        return W

    def scaled_minorant(self, W: Array, minorant: Linearization, shares: Array) -> Linearization:
        """A minorant whose slope in each task is a share, in [0, 1], of this one's at W.

        It mixes each task's minorant with its least loss. If the loss does not separate over tasks,
        the minorant is returned as it is.
        """
        return minorant

    def refine(self, W: Array, gap: float) -> bool:
        """Improve the approximation if it causes much of this absolute gap, and say if so."""
        return False

    def prox(self, W: Array, gradient: Array, rho: Array, start: Array | None = None) -> Array:
        """The Z that minimises f(Z) − ⟨gradient, Z⟩ + Σ ρ(Z − W)²/2, with a ρ for each feature.

        It uses L-BFGS, preconditioned by the Hessian. As ρ goes to 0, Z becomes the point at which
        f has that gradient.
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
            noise_floor = np.sum(self.rounding(Z) ** 2 / h) / 10
            for point in descend(objective, Z.ravel(), newton_step, STEPS_EACH):
                Z = point.x.reshape(W.shape)
                if not point.decrease > noise_floor:
                    return Z
            if point.decrease > before / 2:  # No progress: rounding error dominates.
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
        minorant = self.loss.linearize(W + self.origin)
        return minorant._replace(
            offset=minorant.offset + float(np.sum(minorant.gradient * self.origin))
        )

    def curvature(self, W: Array, damping: float = 0.0) -> Curvature:
        return self.loss.curvature(W + self.origin, damping)

    def rounding(self, W: Array) -> Array:
        return self.loss.rounding(W + self.origin)


class ConstantLoss(ProfiledLoss):
    """A constant in place of the loss, for a problem in which W is known and only Ω is sought."""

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
