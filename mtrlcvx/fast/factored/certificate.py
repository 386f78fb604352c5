"""A feasible point and a lower bound for kMTRL, from the factors of an iterate.

    minimise  f(V + w₀1ᵀ) + (λ₁/2)‖V‖² + (λ₂/2) tr(VΩ⁻¹Vᵀ)  over Ω ⪰ 0 with tr Ω = 1,
    subject to ⟨Aᵢ, Ω⟩ ≥ cᵢ.

The point is the iterate, with Ω moved onto the constraints by `feasibility_restoration`.

For the bound, take affine minorants of the loss f and of the ridge, which sum to a + ⟨G, V⟩, and
any multipliers μ ≥ 0, with M = Σ μᵢAᵢ. At every feasible point the objective is at least

    a + μᵀc + ⟨G, V⟩ + (λ₂/2) tr(VΩ⁻¹Vᵀ) − ⟨M, Ω⟩.

This is least at V = −GΩ/λ₂, which leaves −⟨T, Ω⟩ with T = GᵀG/(2λ₂) + M. Over all Ω, the bound is

    a + μᵀc − λ_max(T).

A soft constraint adds its conjugate to μᵀc, and the shared component w₀ adds a bound of its own
(`fast.duality`). `Rows.rounding_cost` is subtracted, for rounding in the Aᵢ and cᵢ.

The coefficients of d features by K tasks are V + w₀1ᵀ, where all tasks share w₀. Ω is the K × K
covariance of V's columns. The weights are those of `KMTRL`.

References
----------
Burer and Monteiro (2005), Local minima and convergence in low-rank semidefinite programming.
Jansson, Chaykin and Keil (2007), Rigorous error bounds for the optimal value in semidefinite
programming.
"""

from collections.abc import Iterator

import numpy as np

from ...data import Array
from ...knowledge.rows import Rows
from ...models.problem import SHARED, Problem
from ...models.result import Result
from ...tolerances import ROUNDING, UNRESOLVED
from ..constraints.feasibility_restoration import restore
from ..duality import DAMPING, LowerBound, Minorant, assumed_radius, corrected_minorant, dual_bound
from ..large_units import inexact_rows
from ..loss import Linearization
from ..loss.cost_model import steps_per_factorisation
from ..loss.curvature import positive_diagonal
from ..loss.envelope import MoreauEnvelope
from ..monitor import Certificate, GapEstimate, Status
from ..numerics.spectrum import DENSE_UP_TO, Spectrum
from .lagrangian import Evaluation, Factors, Lagrangian, soft_cost

MANY_ROWS = 500
"""With more constraints than this, restoring feasibility is costly, and is tried less often."""
EXTRA_COLUMNS = 50
"""The rank that a run which was stopped early may add to R, to reach a feasible point."""
MAX_FULL_RANK = 1000
"""The most tasks for which a point may be given a K × K factor."""
MAX_SECOND_ORDER_FEATURES = 200
"""The second-order bound takes a d × d eigendecomposition, which is too costly beyond this."""
HEADROOM = 1e-3, 1e-4, 3e-5
"""How far below the level M is shrunk. Less loses less of μᵀc, but magnifies the error in G."""
POWER_STEPS = 400
"""Of the power method. More tighten the Collatz–Wielandt bound, and each is a sparse product."""


class Certifier:
    """Estimates the gap after every round, and proves it when it looks closed or at intervals."""

    def __init__(self, problem: Problem, lagrangian: Lagrangian) -> None:
        self.problem, self.lagrangian = problem, lagrangian
        self.loss = lagrangian.loss  # The engine may later replace its own by a Moreau envelope.

    def certify(
        self, factors: Factors, at: Evaluation, vectors: Array, status: Status
    ) -> Certificate:
        """An estimate, and perhaps a proof. `vectors` should nearly span T's top eigenvector."""
        lagrangian, rows = self.lagrangian, self.problem.knowledge.rows
        V, W = lagrangian.coefficients(factors)
        minorant = lagrangian.loss.linearize(W)
        loss = minorant.value if self.loss.primal_point(W) is W else self._loss_value(W)
        factors, objective = self._with_exact_rows(factors, W, self._objective(factors, V, loss))
        # Violations lower the objective, so add the first-order cost of removing them.
        hard = rows.confidence == 0
        objective -= at.constraints.multipliers[hard] @ at.constraints.slack[hard]
        dual = EigenvalueBound(lagrangian, at, minorant, V, vectors)
        shared = self._shared_bound(minorant, factors, W)
        estimate = GapEstimate(objective, dual.estimate + max(shared))
        looks_closed = self.problem.gap(*estimate) <= status.tol
        pause = 10 if len(rows) < MANY_ROWS else 1000
        is_due = status.n_iter >= 3 * status.last_certified + pause
        if not (looks_closed or is_due or status.is_last):
            return Certificate(None, estimate=estimate)
        if looks_closed and self._needs_correction(status.n_iter):
            slope = minorant.gradient - minorant.gradient.mean(axis=1, keepdims=True)
            rho = DAMPING * self._curvature(W)
            minorant, rounding = corrected_minorant(self.loss, W, slope, rho)
            dual = EigenvalueBound(lagrangian, at, minorant, V, vectors)
            shared = self._shared_bound(minorant, factors, W, rounding)
        allowed = self.problem.allowed_excess(objective, status.tol)
        proved = dual.proved(slack=0.05 * max(allowed, objective - estimate.bound))
        bound = max(proved + shared.proved, self.loss.floor), proved + shared.assumed
        return Certificate(self._feasible_point(factors, at, status), *bound, estimate)

    def _needs_correction(self, n_iter: int) -> bool:
        """Whether only the loss can absorb the gradient in w₀, at a cost that suits the run's."""
        common = self.lagrangian.common
        if common is None or common.weight:
            return False
        return steps_per_factorisation(self.problem.data, False) <= 3 * n_iter

    def _shared_bound(
        self, minorant: Linearization, factors: Factors, W: Array, rounding: Array | None = None
    ) -> LowerBound:
        """The least, over w₀, of ⟨∇f, w₀1ᵀ⟩ plus the ridge on w₀."""
        common, G = self.lagrangian.common, minorant.gradient
        if common is None or common.weight:
            return LowerBound(0.0 if common is None else -common.conjugate(G))
        # Any slope whose rows sum to 0 is a minorant of the constraint that the columns be equal.
        equal_columns = Minorant(0.0, G.mean(axis=1, keepdims=True) - G)
        radius = assumed_radius(W, self._curvature(W), self.problem.null_loss)
        rounding = self.loss.rounding(W) if rounding is None else rounding
        return dual_bound(
            minorant._replace(offset=0.0),
            [[equal_columns]],
            np.broadcast_to(factors.shared[:, None], (1, *W.shape)),
            -np.inf,
            radius,
            rounding.mean(axis=1, keepdims=True),
        )

    def _curvature(self, W: Array) -> Array:
        """The loss's curvature in each feature, as a column."""
        return positive_diagonal(self.loss.curvature(W, damping=0.1).diagonal())[:, None]

    def _loss_value(self, W: Array) -> float:
        return self.loss.linearize(self.loss.primal_point(W)).value

    def _objective(self, factors: Factors, V: Array, loss: float) -> float:
        soft = soft_cost(self.problem.knowledge, self.problem.soft_unit, factors.R)
        return loss + self.lagrangian.penalty(factors, V) + soft

    def _with_exact_rows(
        self, factors: Factors, W: Array, objective: float
    ) -> tuple[Factors, float]:
        """The factors and their objective, improved in the features that are in huge units.

        Under a Moreau envelope the loss has its own copy Z of W. Where the loss is very steep, even
        a tiny W − Z costs much, so those rows of W are replaced by Z's if the objective falls.
        """
        envelope = self.lagrangian.loss
        if not isinstance(envelope, MoreauEnvelope):
            return factors, objective
        Z = envelope.nearest(W)
        steep = inexact_rows(envelope.h, Z - W, np.abs(envelope.multipliers).max())
        if not steep.any():
            return factors, objective
        # A row that is mostly error is zeroed first, since cancellation would not survive a new R.
        kept = ~(steep & (np.abs(Z - W).max(axis=1) > np.abs(Z).max(axis=1)))
        shared = factors.shared * kept if factors.shared.size else factors.shared
        improved = Factors(factors.U * kept[:, None], factors.R, shared)
        improved = improved.plus((Z - W * kept[:, None]) * steep[:, None])
        V, W = self.lagrangian.coefficients(improved)
        lower = self._objective(improved, V, self._loss_value(W))
        return (improved, lower) if lower < objective else (factors, objective)

    def _feasible_point(self, factors: Factors, at: Evaluation, status: Status) -> Result:
        """The point, moved onto the constraints. If that fails, its objective is inf."""
        knowledge, (n_tasks, rank) = self.problem.knowledge, factors.R.shape
        R = restore(factors.R, knowledge)
        if R is None and status.is_last and not np.isfinite(status.objective):
            # The run was stopped early, perhaps below the rank that the constraints need.
            shape = n_tasks, min(n_tasks - rank, EXTRA_COLUMNS)
            extra = 0.1 * np.random.default_rng(0).normal(size=shape) / np.sqrt(n_tasks)
            R = restore(np.hstack([factors.R, extra]), knowledge, max_steps=100)
        if R is not None:
            factors = Factors(
                np.pad(factors.U, [(0, 0), (0, R.shape[1] - rank)]), R, factors.shared
            )
        V, W = self.lagrangian.coefficients(factors)
        moved = self.loss.primal_point(W) if n_tasks <= MAX_FULL_RANK else W
        if R is not None and moved is not W:
            # The loss needs this change exactly. It may leave Ω's range, so Ω gets full rank.
            shift = max(np.linalg.norm(moved - W) / (np.linalg.norm(V) + 1e-150), UNRESOLVED)
            definite = R @ R.T + min(shift, 1.0) / n_tasks * np.eye(n_tasks)
            if (R := restore(np.linalg.cholesky(definite), knowledge)) is not None:
                V, W = V + (moved - W), moved
                factors = Factors(np.linalg.solve(R, V.T).T, R, factors.shared)
        loss = self.loss.linearize(W)
        components = {self.lagrangian.component: V}
        if self.lagrangian.common is not None:
            components[SHARED] = factors.shared[:, None].repeat(n_tasks, axis=1)
        return Result(
            components,
            loss.intercepts,
            np.inf if R is None else self._objective(factors, V, loss.value),
            factor=factors.R,
            multipliers=at.constraints.multipliers,
        )


class EigenvalueBound:
    """a + μᵀc − λ_max(T), for a minorant of the loss and the ridge's minorant at V.

    Attributes
    ----------
    estimate : float
        It is cheap, and a little too high unless `vectors` span T's top eigenvector.
    second_order : float
        The bound for the changed G of `_second_order_cost`, or −inf. It needs no further proof.
    """

    def __init__(
        self,
        lagrangian: Lagrangian,
        at: Evaluation,
        minorant: Linearization,
        V: Array,
        vectors: Array,
    ) -> None:
        lambda1, constraints = lagrangian.lambda1, lagrangian.constraints
        G = minorant.gradient + lambda1 * V
        offset = minorant.offset - lambda1 / 2 * float(np.sum(V * V))

        def second_order(multipliers: Array) -> float:
            penalized = at.constraints._replace(multipliers=multipliers)
            spectrum = lagrangian.spectrum(at._replace(G=G, constraints=penalized))
            cost = _second_order_cost(spectrum, at.level, G, V, lambda1)
            return offset + constraints.dual_offset(penalized) - cost

        self.second_order, multipliers = -np.inf, at.constraints.multipliers
        if lambda1 and len(V) <= MAX_SECOND_ORDER_FEATURES and not lagrangian.barrier:
            self.second_order = second_order(multipliers)
            if self.second_order == -np.inf and V.shape[1] > DENSE_UP_TO and at.level > 0:
                shrunk = _shrunk_multipliers(constraints.rows, multipliers, at.level)
                self.second_order = max(map(second_order, shrunk))
        self.spectrum = lagrangian.spectrum(at._replace(G=G))
        self.offset = offset + constraints.dual_offset(at.constraints)
        self.rounding_cost = constraints.rows.rounding_cost(multipliers)
        self.barrier = lagrangian.barrier
        if self.barrier:
            self.top = _top_with_barrier(np.linalg.eigvalsh(self.spectrum.dense()), self.barrier)
        else:
            self.top = self.spectrum.estimate(vectors)
        self.estimate = max(self.offset - self.top, self.second_order)

    def proved(self, slack: float) -> float:
        """A valid bound. For a quicker proof, it may be about `slack` below the best."""
        bound = self.estimate
        if not self.barrier and self.second_order != self.estimate:
            top = self.spectrum.upper_bound(self.top, slack + ROUNDING * abs(self.top))
            bound = max(self.offset - top, self.second_order)
        # With huge multipliers, the bound is a small difference of huge numbers.
        return bound - self.rounding_cost - ROUNDING * (abs(self.offset) + abs(self.top))


def _second_order_cost(
    spectrum: Spectrum, level: float, G: Array, V: Array, lambda1: float
) -> float:
    """What the bound loses in place of λ_max(T), if G is changed by a Δ that makes T ⪯ level · I.

    The ridge's minorant takes up Δ, at the cost ⟨Δ, V⟩ + ‖Δ‖²/(2λ₁), to which the level is added.
    With S = level · I − M ≻ 0, the condition is GS⁻¹Gᵀ/(2λ₂) ⪯ I. So Δ rescales G along each
    eigenvector of that matrix, by the factor that costs least among those that meet the condition.

    With `level` the multiplier of tr Ω = 1, this errs by the square of the error in G, where
    λ_max(T) errs by the error itself.
    """
    relative = spectrum.relative_to(level)
    if relative is None:
        return np.inf
    values, vectors = np.linalg.eigh(relative)
    G, V = vectors.T @ G, vectors.T @ V
    linear, quadratic = np.vecdot(G, V), np.vecdot(G, G) / lambda1 + 1e-300
    # The small eigenvalues are inexact, so none counts as less than 1e-6 of the largest.
    largest_factor = 1 / np.sqrt(values.clip(1e-6 * values[-1] + 1e-300) + ROUNDING * values[-1])
    change = np.clip(-linear / quadratic, -1, largest_factor - 1)
    return level + float(change @ linear + change**2 @ quadratic / 2)


def _shrunk_multipliers(rows: Rows, multipliers: Array, level: float) -> Iterator[Array]:
    """Multipliers with M ≺ level · I, shrunk only near the tasks where that fails.

    Large multipliers lift an eigenvalue of M to the level, in a direction with few tasks and little
    of Ω's trace. For any x > 0, no eigenvalue exceeds the largest (|M|x)ₖ / xₖ (the
    Collatz–Wielandt bound), and the power method makes these ratios tight in each neighbourhood.
    """
    size, x = abs(rows.combination(multipliers) / level), np.ones(rows.n_tasks)
    for _ in range(POWER_STEPS):
        x = (size @ x + 0.3 * x).clip(1e-100, 1e200) / 1.3  # The shift damps the eigenvalue −1.
    ratios, worst = size @ x / x, np.zeros(len(rows))
    np.maximum.at(worst, rows.row, np.maximum(ratios[rows.first], ratios[rows.second]))
    for headroom in HEADROOM:
        yield multipliers / np.maximum(worst / (1 - headroom), 1)


def _top_with_barrier(values: Array, barrier: float) -> float:
    """The largest ⟨T, Ω⟩ − barrier · tr Ω⁻¹ over trace 1, from T's eigenvalues λ in rising order.

    It replaces λ_max(T) when ε > 0. Any multiplier ν > λ_max of the trace gives the upper bound
    ν − 2 Σ √(barrier · (ν − λ)). The best ν makes the eigenvalues √(barrier/(ν − λ)) of Ω sum to 1.
    """
    below, shift = values[-1] - values, barrier  # ν = λ_max + shift
    for _ in range(100):  # Newton's method on 1 / (tr Ω)², which is concave and nearly linear.
        variances = np.sqrt(barrier / (below + shift))
        trace = variances.sum()
        shift += (trace**3 - trace) * barrier / np.sum(variances**3)
        if abs(trace - 1) < 1e-10:
            break
    return float(values[-1] + shift - 2 * np.sum(np.sqrt(barrier * (below + shift))))
