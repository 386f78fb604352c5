"""Let the fast route find the covariance Ω and the components that a large candidate omits.

The *candidate* is the solution that a user asks to have verified, and a *proposal* completes it.
The coefficients are held at the candidate's W₀ by the quadratic penalty method: the loss is
replaced by its value at W₀ plus (κ/2)‖W − W₀‖², with a large κ.

This does not trust the fast route. Any feasible proposal bounds the candidate's objective from
above, and it is scored like any other point, so a poor one can fail a right W₀ but never pass a
wrong one.
"""

from dataclasses import replace

import numpy as np

from ..data import Array
from ..fast.driver import drive
from ..fast.general.engine import GeneralEngine
from ..fast.loss import Linearization, ProfiledLoss
from ..fast.loss.curvature import Curvature, DiagonalCurvature
from ..fast.monitor import Monitor
from ..models.problem import Problem
from ..models.result import Result
from ..solving.scoring import loss_at

MAX_ITER = 5000
"""The limit on iterations. A few hundred are usual, and each takes an eigendecomposition."""


class PenaltyCurvature(DiagonalCurvature):
    """The Hessian κI. It reports a smaller `diagonal`, from which the first step sizes are set."""

    def __init__(self, stiffness: Array, nominal: Array) -> None:
        super().__init__(stiffness)
        self.nominal = nominal

    def diagonal(self) -> Array:
        return self.nominal


class QuadraticPenalty(ProfiledLoss):
    """The stand-in for the loss: its value at W₀, plus (κ/2)‖W − W₀‖². κ is `stiffness`."""

    is_quadratic = True

    def __init__(self, problem: Problem, W: Array, b: Array, tol: float) -> None:
        self.W, self.b = W, b
        self.floor = loss_at(problem, problem.data.as_rows().scores(W, b), problem.costs)
        self.nominal = problem.null_loss / (float(np.vdot(W, W)) or 1.0)
        # Moving W off W₀ then gains at most `tol` of the objective, over all Ω's eigenvalues.
        # Without Ω less is enough, and keeps rounding from holding the bound back on many tasks.
        self.stiffness = self.nominal * max(W.shape) ** (1 if problem.omega else 0.5) / tol

    def evaluate(self, W: Array) -> tuple[float, Array]:
        gradient = self.stiffness * (W - self.W)
        return self.floor + float(np.vdot(gradient, W - self.W)) / 2, gradient

    def linearize(self, W: Array) -> Linearization:
        value, gradient = self.evaluate(W)
        return Linearization(value, value - float(np.vdot(gradient, W)), gradient, self.b)

    def curvature(self, W: Array, damping: float = 0.0) -> Curvature:
        return PenaltyCurvature(np.full(len(W), self.stiffness), np.full(len(W), self.nominal))

    def rounding(self, W: Array) -> Array:
        return self.stiffness * np.spacing(np.abs(W))


def propose(problem: Problem, W: Array, b: Array, tol: float) -> Result:
    """The best point found with this W and b, and a lower bound on all such points."""
    penalty, monitor = QuadraticPenalty(problem, W, b, tol), Monitor(problem, tol, MAX_ITER)
    shares = len(problem.components)
    drive(GeneralEngine(problem, penalty, np.array([W / shares] * shares)), monitor)
    found, omega = monitor.result(), problem.omega
    name = omega.component if omega else next(iter(problem.components))
    found.components[name] = found.components[name] + (W - found.W)
    if omega is None or found.factor is None:
        return found
    # Minimised over W, the penalty and the covariance term equal the latter at W₀ and Ω + δI,
    # where δ is that term's weight over κ.
    values, vectors = np.linalg.eigh(found.factor @ found.factor.T)
    values = values.clip(0) + omega.weight / penalty.stiffness
    return replace(found, factor=vectors * np.sqrt(values / values.sum()))
