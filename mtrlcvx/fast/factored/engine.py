"""kMTRL by the method of Burer and Monteiro: an augmented Lagrangian on the factors of Ω.

It minimises loss(V + w₀1ᵀ) + (λ₁/2)‖V‖² + (λ₂/2) tr(Ω⁻¹(VᵀV + εI)) over the covariances Ω that meet
the constraints, with Ω = RRᵀ for a thin R. Each round takes preconditioned L-BFGS steps on the
factors, checks the duality gap, updates the multipliers, and adds or drops columns of R.

References
----------
Burer and Monteiro (2003), A nonlinear programming algorithm for solving semidefinite programs via
low-rank factorization.
Journée, Bach, Absil and Sepulchre (2010), Low-rank optimization on the cone of positive
semidefinite matrices.
"""

from typing import NamedTuple

import numpy as np

from ...data import Array
from ...models import Problem
from ..loss import ProfiledLoss
from ..loss.cost_model import steps_per_factorisation
from ..loss.envelope import MoreauEnvelope
from ..monitor import Monitor
from ..numerics.lbfgs import descend
from .augmented import ConstraintPenalty
from .certificate import Certificate
from .lagrangian import Evaluation, Factors, Lagrangian
from .preconditioner import Preconditioner
from .rank import EigenvectorSearch, grown, pruned, unit_columns

ROUND = 40
"""The most steps between updates. It is also L-BFGS's memory."""
FALL, MISS_SHARE = 1e-5, 0.05
"""A round is solved once its decrease has fallen this far, or below this share of the miss."""
IDLE_ROUNDS = 200
"""The rounds in which the gap must fall tenfold. It only creeps if Ω has no room at all."""
NESTED = 8
"""A round counts as this many if each of its steps solves for an envelope by Newton's method."""
ENVELOPE = 15
"""The envelope's curvature over the penalty's. More saves rounds, and makes each of them harder."""
STEEP = 1e6
"""A feature with this many times the envelope's curvature calls for the envelope from the start."""
WORTHWHILE = {True: 6, False: 1000}
"""The same once rounds go unsolved, by whether the loss is quadratic and its envelope cheap."""


class InnerSolve(NamedTuple):
    """Where a round ended, twice what further steps would gain, and whether that is little."""

    factors: Factors
    at: Evaluation
    decrease: float
    solved: bool


def run_factored(
    problem: Problem, loss: ProfiledLoss, factors: Factors, multipliers: Array, monitor: Monitor
) -> None:
    """Minimise from these factors and the rows' multipliers, until the monitor is done."""
    constraints = ConstraintPenalty(problem, multipliers)
    lagrangian = Lagrangian(problem, loss, constraints)
    certificate, search = (
        Certificate(problem, lagrangian, monitor),
        EigenvectorSearch(len(factors.R)),
    )
    factors, level = factors.aligned(), 0.0
    milestone, idle, unsolved = np.inf, 0, 0
    lagrangian.loss = _eased(problem, lagrangian, factors, struggling=False)
    while True:
        # Multipliers that overshoot can drive U to 0. They need the level as a scale, to return.
        scale = max(lagrangian.scale(factors), level / 2, 1e-10 * problem.spread)
        constraints.set_scale(factors.R, scale)
        factors, at, decrease, solved = _round(lagrangian, factors, scale, monitor)
        level = at.level
        values, vectors = search.outside(lagrangian.spectrum(at), factors.R)
        gap = certificate.check(factors, at, np.hstack([unit_columns(factors.R), vectors]))
        if monitor.done:
            return
        effort = 1 if lagrangian.loss is loss or loss.is_quadratic else NESTED
        milestone, idle = (gap, 0) if 0 < gap < milestone / 10 else (milestone, idle + effort)
        if idle >= IDLE_ROUNDS and monitor.remaining > 1:
            monitor.max_iter = monitor.n_iter + 1
        constraints.update(at.constraints, solved)
        lagrangian.loss.refine(lagrangian.coefficients(factors)[1], gap)
        if not lagrangian.barrier:
            factors = pruned(factors, lagrangian.spectrum(at), level, scale)
        # Add the directions whose eigenvalue exceeds the level by more than its own error.
        error = np.sqrt((decrease + constraints.last_miss / constraints.stiffness) * scale)
        negligible = min(0.1 * monitor.allowed_excess(at.value), 1e-3 * scale)
        if (new := values - level > max(error, negligible)).any():
            factors = grown(lagrangian, factors, at.G, values[new] - level, vectors[:, new])
        unsolved += not solved
        if not solved and unsolved == 2 and lagrangian.loss is loss:
            lagrangian.loss = _eased(problem, lagrangian, factors, struggling=True)


def _round(lagrangian: Lagrangian, factors: Factors, scale: float, monitor: Monitor) -> InnerSolve:
    """Descend to the accuracy that the multipliers can use."""
    start = lagrangian.evaluate(factors)
    preconditioner = Preconditioner(lagrangian, factors, start, scale)
    first = 0.0
    for point in descend(
        lambda x: lagrangian.evaluate(factors.like(x)),
        factors.flatten(),
        preconditioner,
        max(min(ROUND, monitor.remaining), 1),
        start,
    ):
        monitor.n_iter += 1
        decrease = max(point.decrease, 0.0)
        first = first or decrease
        target = max(MISS_SHARE * lagrangian.constraints.miss(point.at.constraints), FALL * first)
        if decrease <= target:
            break
    return InnerSolve(factors.like(point.x).aligned(), point.at, decrease, decrease <= target)


def _eased(
    problem: Problem, lagrangian: Lagrangian, factors: Factors, struggling: bool
) -> ProfiledLoss:
    """The loss or, if its curvature is what makes the rounds hard, its envelope."""
    loss, W = lagrangian.loss, lagrangian.coefficients(factors)[1]
    rho = ENVELOPE * (lagrangian.lambda1 + lagrangian.lambda2 * factors.R.shape[1])
    h = loss.curvature(W, damping=0.1).diagonal()
    steep = h > STEEP * rho
    wanted = steep.any() or (struggling and h.sum() > WORTHWHILE[loss.is_quadratic] * rho)
    if not wanted or steps_per_factorisation(problem.data, loss.is_quadratic) > 1000:
        return loss
    # In a steep row, a rough start is worse than none, and it spoils every row's gradient.
    multipliers = np.zeros_like(W) if steep.any() else loss.evaluate(W)[1]
    return MoreauEnvelope(loss, W * ~steep[:, None], multipliers, np.full((len(W), 1), rho))
