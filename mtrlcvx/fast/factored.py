"""kMTRL on the factors of Ω: rounds of quasi-Newton steps, multiplier updates and rank changes."""

import numpy as np
from scipy.optimize import brentq

from ..data import Array
from ..models.problem import SHARED, Answer, Problem
from .certificate import unabsorbed
from .fit import Cut, Fit
from .lagrangian import Factors, Lagrangian
from .lbfgs import descend
from .monitor import Monitor
from .multipliers import Multipliers, soft_cost
from .preconditioner import Preconditioner
from .restore import restore
from .spectrum import Spectrum

ROUND = 40
NEW_COLUMNS = 6


class Factored:
    """The state of the method between rounds."""

    def __init__(
        self, problem: Problem, fit: Fit, factors: Factors, multipliers: Multipliers
    ) -> None:
        self.problem, self.fit, self.multipliers = problem, fit, multipliers
        self.lagrangian = Lagrangian(problem, fit, multipliers)
        self.factors = factors.aligned()
        self.random = np.random.default_rng(0)
        self.seeds = self.random.normal(size=(problem.data.n_tasks, NEW_COLUMNS))
        self.level = 0.0
        self._rescale()

    def run(self, monitor: Monitor) -> None:
        while True:
            solved = self._descend(monitor)
            spectrum = Spectrum(self._scaled_slope(), self.multipliers.matrix)
            values, vectors = self._directions_outside(spectrum)
            gap = self._certify(monitor, spectrum, vectors)
            if monitor.done:
                return
            kept = self._worth_keeping(spectrum)
            self.multipliers.update(solved)
            self.fit.tighten(gap)
            U, R, shared = self.factors
            self.factors = Factors(U[:, kept], R[:, kept] / np.linalg.norm(R[:, kept]), shared)
            self._grow(values, vectors, monitor)

    def _rescale(self) -> None:
        """Refresh `level`, the scale of everything that acts on Ω."""
        U, R, _ = self.factors
        lagrangian, multipliers = self.lagrangian, self.multipliers
        level = lagrangian.lambda2 * np.vdot(U, U) / 2
        if lagrangian.barrier:
            level += lagrangian.barrier * np.sum(1 / np.vecdot(R.T, R.T))
        soft = multipliers.weights.sum() + sum(multipliers.region_weights) * multipliers.width**2
        self.level = float(max(level, 0.3 * soft, 1e-10 * self.problem.spread))
        multipliers.set_scale(R, self.level)

    def _descend(self, monitor: Monitor) -> bool:
        """One round. Tell whether it reached the accuracy that the multipliers can use."""
        self._rescale()
        lagrangian, factors = self.lagrangian, self.factors
        self.value = lagrangian.evaluate(factors)[0]
        self.curvature = self.fit.curvature()
        precondition = Preconditioner(lagrangian, self.curvature, factors, self.level)
        wanted = 0.3 * monitor.tol * abs(self.value)
        solved, first = False, None
        for x, decrease in descend(
            lambda x: lagrangian.evaluate(factors.like(x)),
            factors.flatten(),
            precondition,
            max(min(ROUND, monitor.remaining), 1),
        ):
            monitor.n_iter += 1
            first = first or decrease
            # The certificate is of first order: it errs by about √(decrease · level).
            enough = min(1e-3 * wanted**2 / self.level, 1e-2 * first)
            if solved := decrease <= max(0.03 * self.multipliers.miss(), 1e-5 * first, enough):
                break
        self.factors = factors.like(x).aligned()
        self.decrease = max(decrease, 0.0)
        return solved

    def _scaled_slope(self) -> Array:
        return self.lagrangian.slope / np.sqrt(2 * self.lagrangian.lambda2)

    def _directions_outside(self, spectrum: Spectrum) -> tuple[Array, Array]:
        """The most promising directions that Ω does not have yet, and their eigenvalues."""
        R = self.factors.R
        if R.shape[1] == len(R):
            return np.empty(0), np.empty((len(R), 0))
        seeds = self.seeds + 1e-2 * self.random.normal(size=self.seeds.shape) / np.sqrt(len(R))
        values, vectors = spectrum.outside(_unit_columns(R), seeds, depth=5)
        self.seeds[:, : len(values)] = vectors
        return values, vectors

    def _certify(self, monitor: Monitor, spectrum: Spectrum, outside: Array) -> float:
        """Record a feasible point and a bound, when they might end the run. Estimate the gap."""
        lagrangian, factors = self.lagrangian, self.factors
        V, W = lagrangian.coefficients(factors)
        cut = self.fit.cut(W)
        slope = cut.slope + lagrangian.lambda1 * V
        spectrum = Spectrum(slope / np.sqrt(2 * lagrangian.lambda2), spectrum.M)
        offset = self._dual_offset(cut, V)
        if lagrangian.barrier:
            top = _top_with_barrier(np.linalg.eigvalsh(spectrum.dense()), lagrangian.barrier)
        else:
            top = spectrum.estimate(np.hstack([_unit_columns(factors.R), outside]))
        multipliers = self.multipliers
        hard = multipliers.rows.confidence == 0
        objective = self._objective(factors, V, cut)
        gap = objective - multipliers.force[hard] @ multipliers.slack[hard] - (offset - top)
        close = self.problem.gap(objective, objective - gap) <= monitor.tol
        overdue = monitor.n_iter >= 2 * (monitor.history[-1][0] if monitor.history else 0) + 200
        if close or overdue or monitor.out_of_time:
            if not lagrangian.barrier:
                top = spectrum.upper_bound(top, 0.05 * monitor.tol * objective + 1e-14 * abs(top))
            monitor.record(self._feasible_answer(monitor), offset - top)
            lagrangian.evaluate(factors)
        elif monitor.progress is not None:
            monitor.progress(monitor.n_iter, self.problem.gap(objective, objective - gap))
        return float(gap)

    def _objective(self, factors: Factors, V: Array, cut: Cut) -> float:
        soft = soft_cost(self.problem.knowledge, self.problem.soft_unit, factors.R)
        return cut.value + self.lagrangian.penalty(factors, V) + soft

    def _dual_offset(self, cut: Cut, V: Array) -> float:
        """The bound, but for the eigenvalue that minimising over V and Ω takes from it."""
        lagrangian = self.lagrangian
        offset = cut.offset - lagrangian.lambda1 / 2 * float(np.sum(V * V))
        if (common := lagrangian.common) is not None:
            shared = self.factors.shared[:, None]
            if common.weights.all():
                offset -= common.conjugate(cut.slope)
            else:
                mismatch = cut.slope.sum(axis=1, keepdims=True) + common.weights[:, None] * shared
                diagonal = self.curvature.diagonal()[:, None] * V.shape[1]
                diagonal = np.where(diagonal > 0, diagonal, diagonal.mean() or 1.0)
                offset += float(np.sum(mismatch * shared)) - common.value(shared)
                offset -= unabsorbed(mismatch, shared, diagonal, self.problem.spread)
        return offset + self.multipliers.dual_offset()

    def _feasible_answer(self, monitor: Monitor) -> Answer:
        """The current point, moved onto the constraints. If that fails, its objective is inf."""
        factors, knowledge = self.factors, self.problem.knowledge
        R = restore(factors.R, knowledge)
        if R is None and monitor.out_of_time and not np.isfinite(monitor.objective):
            # Stopped early, perhaps below the rank that the constraints need.
            n_tasks, rank = factors.R.shape
            extra = self.random.normal(size=(n_tasks, min(n_tasks - rank, 50)))
            R = restore(np.hstack([factors.R, 0.1 * extra / np.sqrt(n_tasks)]), knowledge, 100)
        if R is not None:
            U = np.pad(factors.U, [(0, 0), (0, R.shape[1] - factors.U.shape[1])])
            factors = Factors(U, R, factors.shared)
        feasible, R = R is not None, factors.R
        V, W = self.lagrangian.coefficients(factors)
        cut = self.fit.cut(W)
        objective = self._objective(factors, V, cut)
        components = {self.problem.related: V}
        if self.lagrangian.common is not None:
            components[SHARED] = np.repeat(factors.shared[:, None], len(R), axis=1)
        force, normals = self.multipliers.force, self.multipliers.normals
        objective = objective if feasible else np.inf
        return Answer(components, cut.intercepts, objective, 0.0, R, force, normals)

    def _worth_keeping(self, spectrum: Spectrum) -> Array:
        """Columns of R that are not both tiny and shrinking."""
        R = self.factors.R
        weights = np.vecdot(R.T, R.T)
        if self.lagrangian.barrier:
            return weights > 0
        values = np.vecdot(R.T, spectrum.times(R).T) / weights.clip(1e-300)
        shortfall = (self.lagrangian.level - values) / self.level
        return weights > np.maximum(1e-4 * shortfall.clip(0, 1) ** 2 * weights[0], 1e-20)

    def _grow(self, values: Array, vectors: Array, monitor: Monitor) -> None:
        """Add the directions whose eigenvalue exceeds the level by more than its own error."""
        lagrangian = self.lagrangian
        error = np.sqrt(
            (self.decrease + self.multipliers.last_miss / self.multipliers.stiffness) * self.level
        )
        excess = values - lagrangian.level
        promising = excess > max(error, min(0.1 * monitor.tol * abs(self.value), 1e-3 * self.level))
        if not promising.any():
            return
        excess, vectors = excess[promising], vectors[:, promising]
        shares = excess / excess.sum()
        columns = -lagrangian.slope @ vectors / lagrangian.lambda2
        U, R, shared = self.factors

        def grown(weight: float) -> Factors:
            old, new = np.sqrt(1 - weight), np.sqrt(weight * shares)
            return Factors(
                np.hstack([old * U, new * columns]), np.hstack([old * R, new * vectors]), shared
            )

        # This mixes two feasible points of the convex problem, so a parabola fits the value.
        before, slope, weight = lagrangian.evaluate(self.factors)[0], shares @ excess, 0.1
        for _ in range(4):
            bend = lagrangian.evaluate(grown(weight))[0] - before + slope * weight
            best = slope * weight**2 / (2 * bend) if bend > 0 else weight
            if best > 0.3 * weight:
                break
            weight = max(best, 1e-3 * weight)
        self.factors = grown(min(2 * best, 0.3)).aligned()


def _unit_columns(R: Array) -> Array:
    return R / np.linalg.norm(R, axis=0).clip(1e-300)


def _top_with_barrier(values: Array, barrier: float) -> float:
    """The largest ⟨T, Ω⟩ − barrier · tr Ω⁻¹ over trace 1, bounded through the trace's multiplier."""
    below = values[-1] - values
    shift = brentq(
        lambda s: np.sum(np.sqrt(barrier / (below + s))) - 1,
        0.99 * barrier,
        1.01 * barrier * len(values) ** 2,
        xtol=1e-12 * barrier,
    )
    return float(values[-1] + shift - 2 * np.sum(np.sqrt(barrier * (below + shift))))
