"""From the factors to what the monitor takes: a feasible point, and a bound."""

import numpy as np

from ...data import Array
from ...models.problem import SHARED, Problem
from ...models.result import Result
from ...tolerances import UNRESOLVED
from ..constraints.feasibility_restoration import restore
from ..large_units import inexact_rows
from ..loss import Linearization
from ..loss.cost_model import steps_per_factorisation
from ..loss.curvature import positive_diagonal
from ..loss.envelope import MoreauEnvelope
from ..monitor import Certificate, GapEstimate, Status
from ..proximal.certificate import LowerBound, Tangent, assumed_reach, dual_bound
from .dual import DualBound
from .lagrangian import Evaluation, Factors, Lagrangian, soft_cost

MANY_ROWS = 500
"""With more rows than this, restoring feasibility is dear, and waits for a long run."""
EXTRA_COLUMNS, MAX_FULL_RANK = 50, 1000


class Certifier:
    """Estimates the gap after every round. It proves it if it looks closed, and now and then."""

    def __init__(self, problem: Problem, lagrangian: Lagrangian) -> None:
        self.problem, self.lagrangian = problem, lagrangian
        self.loss = lagrangian.loss  # The true one, also once the engine works on its envelope.

    def certify(
        self, factors: Factors, at: Evaluation, vectors: Array, status: Status
    ) -> Certificate:
        """An estimate, and perhaps a proof. `vectors` nearly span the dual's top eigenvector."""
        lagrangian, rows = self.lagrangian, self.problem.knowledge.rows
        V, W = lagrangian.coefficients(factors)
        plane = lagrangian.loss.linearize(W)
        value = plane.value if self.loss.primal_point(W) is W else self._value(W)
        factors, objective = self._mended(factors, W, self._objective(factors, V, value))
        # Violations lower the objective. Unpriced, they would make every gap look closed.
        hard = rows.confidence == 0
        objective -= at.constraints.multipliers[hard] @ at.constraints.slack[hard]
        dual = DualBound(lagrangian, at, plane, V, vectors)
        estimate = dual.estimate + max(self._shared(plane, factors, W))
        gap = self.problem.gap(objective, estimate)
        pause = 10 if len(rows) < MANY_ROWS else 1000
        overdue = status.n_iter >= 3 * status.last_certified + pause
        if gap <= status.tol or overdue or status.is_last:
            if self._needs_correction(status.n_iter) and gap <= status.tol:
                centred = plane.gradient - plane.gradient.mean(axis=1, keepdims=True)
                W = self.loss.prox(W, centred, 1e-10 * self._h(W))
                dual = DualBound(lagrangian, at, plane := self.loss.linearize(W), V, vectors)
            allowed = self.problem.allowed_excess(objective, status.tol)
            slack = 0.05 * max(allowed, objective - estimate)
            proved, shared = dual.proved(slack), self._shared(plane, factors, W)
            bound = max(proved + shared.proved, self.loss.floor), proved + shared.assumed
            point = self._feasible_point(factors, at, status)
            return Certificate(point, *bound, GapEstimate(objective, estimate))
        return Certificate(None, estimate=GapEstimate(objective, estimate))

    def _needs_correction(self, n_iter: int) -> bool:
        """Without a ridge on w₀, only the loss can absorb the gradient in it."""
        common = self.lagrangian.common
        if common is None or common.weight:
            return False
        return steps_per_factorisation(self.problem.data, False) <= 3 * n_iter

    def _shared(self, plane: Linearization, factors: Factors, W: Array) -> LowerBound:
        """The least of ⟨gradient, w₀1ᵀ⟩ plus w₀'s ridge."""
        common, G = self.lagrangian.common, plane.gradient
        if common is None or common.weight:
            return LowerBound(0.0 if common is None else -common.conjugate(G))
        tangent = Tangent(0.0, G.mean(axis=1, keepdims=True) - G)
        reach = assumed_reach(W, self._h(W), self.problem.null_loss)
        rounding = self.loss.rounding(W).mean(axis=1, keepdims=True)
        part = np.broadcast_to(factors.shared[:, None], (1, *W.shape))
        return dual_bound(plane._replace(offset=0.0), [[tangent]], part, -np.inf, reach, rounding)

    def _h(self, W: Array) -> Array:
        return positive_diagonal(self.loss.curvature(W, damping=0.1).diagonal())[:, None]

    def _value(self, W: Array) -> float:
        return self.loss.linearize(self.loss.primal_point(W)).value

    def _objective(self, factors: Factors, V: Array, loss: float) -> float:
        soft = soft_cost(self.problem.knowledge, self.problem.soft_unit, factors.R)
        return loss + self.lagrangian.penalty(factors, V) + soft

    def _mended(self, factors: Factors, W: Array, objective: float) -> tuple[Factors, float]:
        """Take the rows that the envelope leaves far up the loss's walls from the walls' foot."""
        envelope = self.lagrangian.loss
        if not isinstance(envelope, MoreauEnvelope):
            return factors, objective
        Z = envelope.nearest(W)
        steep = inexact_rows(envelope.h, Z - W, np.abs(envelope.multipliers).max())
        if not steep.any():
            return factors, objective
        # A row that is mostly error is made anew, so that moving R later does not bring that back.
        anew = steep & (np.abs(Z - W).max(axis=1) > np.abs(Z).max(axis=1))
        shared = factors.shared * ~anew if factors.shared.size else factors.shared
        mended = Factors(factors.U * ~anew[:, None], factors.R, shared)
        mended = mended.plus((Z - W * ~anew[:, None]) * steep[:, None])
        V, W = self.lagrangian.coefficients(mended)
        better = self._objective(mended, V, self._value(W))
        return (mended, better) if better < objective else (factors, objective)

    def _feasible_point(self, factors: Factors, at: Evaluation, status: Status) -> Result:
        """The point, moved onto the constraints. If that fails, its objective is inf."""
        knowledge = self.problem.knowledge
        R = restore(factors.R, knowledge)
        if R is None and status.is_last and not np.isfinite(status.objective):
            # Stopped early, perhaps below the rank that the constraints need.
            n_tasks, rank = factors.R.shape
            extra = np.random.default_rng(0).normal(
                size=(n_tasks, min(n_tasks - rank, EXTRA_COLUMNS))
            )
            R = restore(np.hstack([factors.R, 0.1 * extra / np.sqrt(n_tasks)]), knowledge, 100)
        if R is not None:
            U = np.pad(factors.U, [(0, 0), (0, R.shape[1] - factors.U.shape[1])])
            factors = Factors(U, R, factors.shared)
        V, W = self.lagrangian.coefficients(factors)
        if (
            R is not None
            and (mended := self.loss.primal_point(W)) is not W
            and len(R) <= MAX_FULL_RANK
        ):
            # This change must survive to the last digit, so Ω gets a little room in all directions.
            room = max(np.linalg.norm(mended - W) / (np.linalg.norm(V) + 1e-150), UNRESOLVED)
            roomy = np.linalg.cholesky(R @ R.T + min(room, 1.0) / len(R) * np.eye(len(R)))
            if (R := restore(roomy, knowledge)) is not None:
                V, W = V + (mended - W), mended
                factors = Factors(np.linalg.solve(R, V.T).T, R, factors.shared)
        loss = self.loss.linearize(W)
        components = {self.lagrangian.component: V}
        if self.lagrangian.common is not None:
            components[SHARED] = factors.shared[:, None].repeat(V.shape[1], axis=1)
        return Result(
            components,
            loss.intercepts,
            np.inf if R is None else self._objective(factors, V, loss.value),
            factor=factors.R,
            multipliers=at.constraints.multipliers,
        )
