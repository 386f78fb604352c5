"""kMTRL on the factors of Ω: rounds of quasi-Newton steps, multiplier updates and rank changes."""

import numpy as np

from ...data import Array
from ...models.problem import SHARED, Problem, Result
from ..constraints.feasibility_restoration import restore
from ..loss.cost_model import steps_per_factorisation
from ..loss.envelope import MoreauEnvelope
from ..loss.profiled import Linearization, ProfiledLoss
from ..monitor import Monitor
from ..numerics.lbfgs import descend
from ..numerics.spectrum import Spectrum
from .augmented import Multipliers, soft_cost
from .dual import DualBound
from .lagrangian import Factors, Lagrangian
from .preconditioner import Preconditioner
from .rank import EigenvectorSearch, grown, pruned, unit_columns

ROUND = 40
SOFTENED_STIFFNESS = 15
IDLE_ROUNDS = 200
"""The rounds in which the gap must fall tenfold. It only creeps if Ω has no room at all."""


class Factored:
    """The state of the method between rounds.

    Attributes
    ----------
    scale : float
        The size of the eigenvalues that compete for Ω's trace, and so of all forces on Ω.
    decrease : float
        Twice what further steps would have gained when the last round ended.
    """

    def __init__(self, problem: Problem, fit: ProfiledLoss, factors: Factors, force: Array) -> None:
        self.problem, self.multipliers = problem, Multipliers(problem, force)
        self.lagrangian = Lagrangian(problem, fit, self.multipliers)
        self.factors, self.scale = factors.aligned(), 0.0

    def run(self, monitor: Monitor) -> None:
        lagrangian, scout, unsolved = (
            self.lagrangian,
            EigenvectorSearch(self.problem.data.n_tasks),
            0,
        )
        milestone, idle = np.inf, 0
        while True:
            solved = self._descend(monitor)
            slope = lagrangian.slope / np.sqrt(2 * lagrangian.lambda2)
            spectrum = Spectrum(slope, self.multipliers.matrix)
            values, vectors = scout.search(spectrum, self.factors.R)
            gap = self._certify(monitor, vectors)
            if monitor.done:
                return
            milestone, idle = (gap, 0) if 0 < gap < milestone / 10 else (milestone, idle + 1)
            if idle == IDLE_ROUNDS:
                monitor.max_iter = monitor.n_iter + 1
            if not lagrangian.barrier:
                self.factors = pruned(self.factors, spectrum, lagrangian.level, self.scale)
            self.multipliers.update(solved, negligible=(0.03 * gap) ** 2 / self.scale)
            lagrangian.fit.refine(gap)
            self._grow(values - lagrangian.level, vectors, monitor.tol)
            unsolved += not solved
            if not solved and unsolved == 2:
                self._soften()

    def _descend(self, monitor: Monitor) -> bool:
        """One round. Tell whether it reached the accuracy that the multipliers can use."""
        lagrangian, factors = self.lagrangian, self.factors
        self._rescale()
        start = lagrangian.evaluate(factors)
        self.value, self.curvature = start[0], lagrangian.fit.curvature(damping=0.1)
        # The certificate is of first order: it errs by about √(decrease · scale).
        enough = 1e-2 * (monitor.tol * self.value) ** 2 / self.scale
        first = 0.0
        for point in descend(
            lambda x: lagrangian.evaluate(factors.like(x)),
            factors.flatten(),
            Preconditioner(lagrangian, self.curvature, factors, self.scale),
            max(min(ROUND, monitor.remaining), 1),
            start,
        ):
            monitor.n_iter += 1
            self.decrease = max(point.decrease, 0.0)
            first = first or self.decrease
            floor = max(1e-5 * first, min(enough, 1e-2 * first))
            target = max(self.multipliers.useful_accuracy(), floor)
            if self.decrease <= target:
                break
        self.factors = factors.like(point.x).aligned()
        return self.decrease <= target

    def _rescale(self) -> None:
        (U, R, _), lagrangian = self.factors, self.lagrangian
        scale = lagrangian.lambda2 * np.vdot(U, U) / 2
        if lagrangian.barrier:
            scale += lagrangian.barrier * np.sum(1 / np.vecdot(R.T, R.T))
        soft = 0.3 * self.multipliers.soft_weight
        # Multipliers that overshoot can drive U to 0. They need the scale that they had to return.
        self.scale = float(max(scale, soft, self.scale / 2, lagrangian.level / 2))
        self.scale = max(self.scale, 1e-10 * self.problem.spread)
        self.multipliers.set_scale(R, self.scale)

    def _certify(self, monitor: Monitor, outside: Array) -> float:
        """Estimate the absolute gap. Prove it if it looks closed, and now and then in any case."""
        lagrangian, factors, multipliers = self.lagrangian, self.factors, self.multipliers
        V, W = lagrangian.coefficients(factors)
        cut = lagrangian.fit.linearize(W)
        vectors = np.hstack([unit_columns(factors.R), outside])
        bound = DualBound(lagrangian, cut, V, factors.shared, vectors)
        hard = multipliers.rows.confidence == 0
        price_of_violations = -multipliers.force[hard] @ multipliers.slack[hard]
        objective = self._objective(factors, V, cut) + price_of_violations
        gap = self.problem.gap(objective, bound.estimate)
        # Restoring feasibility is dear with many rows, so then it waits for a long run.
        pause = 10 if len(multipliers.rows) < 500 else 1000
        overdue = monitor.n_iter >= 3 * (monitor.history[-1][0] if monitor.history else 0) + pause
        if gap <= monitor.tol or overdue or monitor.out_of_time:
            slack = 0.05 * max(monitor.tol, gap) * abs(objective)
            monitor.record(self._feasible_answer(monitor), bound.proved(slack))
            lagrangian.evaluate(factors)
        elif monitor.progress is not None:
            monitor.progress(monitor.n_iter, gap)
        return float(objective - bound.estimate)

    def _objective(self, factors: Factors, V: Array, cut: Linearization) -> float:
        soft = soft_cost(self.problem.knowledge, self.problem.soft_unit, factors.R)
        return cut.value + self.lagrangian.penalty(factors, V) + soft

    def _feasible_answer(self, monitor: Monitor) -> Result:
        """The current point, moved onto the constraints. If that fails, its objective is inf."""
        factors, knowledge = self.factors, self.problem.knowledge
        R = restore(factors.R, knowledge)
        if R is None and monitor.out_of_time and not np.isfinite(monitor.objective):
            # Stopped early, perhaps below the rank that the constraints need.
            n_tasks, rank = factors.R.shape
            extra = np.random.default_rng(0).normal(size=(n_tasks, min(n_tasks - rank, 50)))
            R = restore(np.hstack([factors.R, 0.1 * extra / np.sqrt(n_tasks)]), knowledge, 100)
        if R is not None:
            U = np.pad(factors.U, [(0, 0), (0, R.shape[1] - factors.U.shape[1])])
            factors = Factors(U, R, factors.shared)
        V, W = self.lagrangian.coefficients(factors)
        cut = self.lagrangian.fit.linearize(W)
        objective = np.inf if R is None else self._objective(factors, V, cut)
        assert self.problem.omega is not None
        components = {self.problem.omega.component: V}
        if self.lagrangian.common is not None:
            components[SHARED] = factors.shared[:, None].repeat(V.shape[1], axis=1)
        force, normals = self.multipliers.force, self.multipliers.normals
        return Result(components, cut.intercepts, objective, 0.0, factors.R, force, normals)

    def _grow(self, excess: Array, vectors: Array, tol: float) -> None:
        """Add the directions whose eigenvalue exceeds the level by more than its own error."""
        unsettled = self.decrease + self.multipliers.last_miss / self.multipliers.stiffness
        negligible = min(0.1 * tol * abs(self.value), 1e-3 * self.scale)
        promising = excess > max(np.sqrt(unsettled * self.scale), negligible)
        if promising.any():
            self.factors = grown(
                self.lagrangian, self.factors, excess[promising], vectors[:, promising]
            )

    def _soften(self) -> None:
        """Cap the loss's curvature, if that is what makes the rounds so hard."""
        lagrangian, fit = self.lagrangian, self.lagrangian.fit
        rank = self.factors.R.shape[1]
        rho = SOFTENED_STIFFNESS * (lagrangian.lambda1 + lagrangian.lambda2 * rank)
        stiff = self.curvature.diagonal().sum() > 6 * rho
        if stiff and fit.is_quadratic and steps_per_factorisation(self.problem.data, True) < 1000:
            lagrangian.fit = MoreauEnvelope(fit, lagrangian.coefficients(self.factors)[1], rho)
