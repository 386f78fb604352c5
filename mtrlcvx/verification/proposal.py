"""Let the fast route propose the Ω and the split of W that a large candidate leaves open.

That takes nothing on trust. Any feasible proposal bounds the candidate's objective from above, and
it is scored like any other point, so a poor one can fail a right W but never pass a wrong one.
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
"""A few hundred are usual. Each takes an eigendecomposition."""


class Spring(DiagonalCurvature):
    """A stiff curvature with a mild `diagonal`, by which the splitting sizes its first steps."""

    def __init__(self, stiffness: Array, mild: Array) -> None:
        super().__init__(stiffness)
        self.mild = mild

    def diagonal(self) -> Array:
        return self.mild


class Tether(ProfiledLoss):
    """Stands for the loss while W is held: its value there, and a stiff spring to that W."""

    is_quadratic = True

    def __init__(self, problem: Problem, W: Array, b: Array, tol: float) -> None:
        self.W, self.b = W, b
        self.floor = loss_at(problem, problem.data.as_rows().scores(W, b), problem.costs)
        self.mild = problem.null_loss / (float(np.vdot(W, W)) or 1.0)
        # What the spring gives is then within `tol` of the objective, over all Ω's eigenvalues.
        self.stiffness = self.mild * max(W.shape) / tol

    def evaluate(self, W: Array) -> tuple[float, Array]:
        pull = self.stiffness * (W - self.W)
        return self.floor + float(np.vdot(pull, W - self.W)) / 2, pull

    def linearize(self, W: Array) -> Linearization:
        value, pull = self.evaluate(W)
        return Linearization(value, value - float(np.vdot(pull, W)), pull, self.b)

    def curvature(self, W: Array, damping: float = 0.0) -> Curvature:
        return Spring(np.full(len(W), self.stiffness), np.full(len(W), self.mild))

    def rounding(self, W: Array) -> Array:
        return self.stiffness * np.spacing(np.abs(W))


def propose(problem: Problem, W: Array, b: Array, tol: float) -> Result:
    """A point at this W and b. Its bound is one on the best such point."""
    tether, monitor = Tether(problem, W, b, tol), Monitor(problem, tol, MAX_ITER)
    shares = len(problem.components)
    drive(GeneralEngine(problem, tether, np.array([W / shares] * shares)), monitor)
    found, omega = monitor.result(), problem.omega
    name = omega.component if omega else next(iter(problem.components))
    found.components[name] = found.components[name] + (W - found.W)
    if omega is None or found.factor is None:
        return found
    # The spring and the covariance together cost what the covariance alone does at Ω + δI.
    values, vectors = np.linalg.eigh(found.factor @ found.factor.T)
    values = values.clip(0) + omega.weight / tether.stiffness
    return replace(found, factor=vectors * np.sqrt(values / values.sum()))
