"""kMTRL by the method of Burer and Monteiro: an augmented Lagrangian on the factors of Ω.

    minimise  loss(V + w₀1ᵀ) + (λ₁/2)‖V‖² + (λ₂/2) tr(Ω⁻¹(VᵀV + εI))

over V, w₀ and the Ω ⪰ 0 of trace 1 that meet linear constraints sᵢ(Ω) ≥ 0. With Ω = RRᵀ and V = URᵀ
for a thin R, each round

1. takes preconditioned L-BFGS steps on the `lagrangian` in U, R and w₀;
2. estimates the duality gap, and proves it if it looks closed;
3. updates the multipliers, μᵢ ← max(μᵢ − σᵢsᵢ, 0);
4. adds or drops columns of R.

For step 4, let G be the gradient in V of the loss and the ridge, and −M that of the constraints'
terms in Ω. At the optimum, R's columns are top eigenvectors of T = GᵀG/(2λ₂) + M, and their
eigenvalue, the *level*, is the multiplier of tr Ω = 1. So an eigenvector above the level is a
missing column, and a column below it is surplus.

The coefficients of d features by K tasks are V + w₀1ᵀ, where all tasks share w₀. Ω is the K × K
covariance of V's columns. The weights are those of `KMTRL`.

References
----------
Burer and Monteiro (2003), A nonlinear programming algorithm for solving semidefinite programs via
low-rank factorization.
Journée, Bach, Absil and Sepulchre (2010), Low-rank optimization on the cone of positive
semidefinite matrices.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...data import Array
from ...models.problem import SHARED, Problem
from ...models.result import Result
from ...terms import SquaredNuclearNorm
from ...terms.covariance import closed_form_factor
from ..driver import Engine
from ..large_units import overwhelming_rows
from ..loss import ProfiledLoss
from ..loss.cost_model import steps_per_factorisation
from ..loss.envelope import MoreauEnvelope
from ..monitor import Certificate, Monitor, Status
from ..numerics.lbfgs import descend
from ..numerics.spectrum import Spectrum
from ..proximal.engines import first_parts, run_engine
from .certificate import Certifier
from .lagrangian import ConstraintPenalty, Evaluation, Factors, Lagrangian, ridge_on_related
from .preconditioner import Preconditioner

ROUND = 40
"""The most steps between updates of the multipliers. It is also L-BFGS's memory."""
REDUCTION, RESIDUAL_SHARE = 1e-5, 0.05
"""A round is solved once its Newton decrement has fallen by this factor, or below this share of the
constraints' residual. Further accuracy would be lost at the next update of the multipliers."""
IDLE_ROUNDS = 200
"""The rounds in which the gap must fall tenfold. It fails to where the constraints leave Ω no
interior point, so that no multipliers exist."""
NESTED = 8
"""A round counts as this many if each of its steps solves for an envelope by Newton's method."""
ENVELOPE = 15
"""The envelope's curvature over the penalty's. More saves rounds, and makes each of them harder."""
WORTH_AN_ENVELOPE = {True: 6, False: 1000}
"""Once rounds go unsolved, a loss with this many times the envelope's curvature is replaced by it.
The key tells whether the loss is quadratic, which makes its envelope cheap."""
NEW_COLUMNS = 8
"""The most columns that a round adds. More reach a high rank sooner, and lengthen the search."""
ROUGH_STEPS = 15
"""The iterations without the constraints, which only have to show the rank."""


class State(NamedTuple):
    """Where a round starts. The multipliers and σ are in the engine's `lagrangian`.

    Attributes
    ----------
    seeds : array of K × NEW_COLUMNS
        Where the search for missing eigenvectors starts.
    last_gap, idle_rounds
        The absolute gap when it last fell tenfold, and the rounds since.
    """

    factors: Factors
    seeds: Array
    level: float = 0.0
    last_gap: float = np.inf
    idle_rounds: int = 0
    unsolved_rounds: int = 0


class Iterate(NamedTuple):
    """Where the round from `state` ended.

    Attributes
    ----------
    scale : float
        The size of T's top eigenvalues.
    decrement : float
        Twice what further steps would gain. If that is little enough, the round is `solved`.
    values, vectors : arrays
        T's top eigenvalues and eigenvectors outside the span of R.
    """

    state: State
    factors: Factors
    at: Evaluation
    scale: float
    decrement: float
    solved: bool
    values: Array
    vectors: Array


class FactoredEngine(Engine[State, Iterate]):
    """An iteration is one of L-BFGS, and a step is a round of them."""

    def __init__(
        self, problem: Problem, loss: ProfiledLoss, factors: Factors, multipliers: Array
    ) -> None:
        self.problem, self.loss, self.start = problem, loss, factors.aligned()
        self.lagrangian = Lagrangian(problem, loss, ConstraintPenalty(problem, multipliers))
        self.certifier = Certifier(problem, self.lagrangian)
        self.lagrangian.loss = self._loss_or_envelope(self.start, struggling=False)
        self.random = np.random.default_rng(0)

    def init(self) -> State:
        return State(self.start, np.zeros((len(self.start.R), NEW_COLUMNS)))

    def step(self, state: State, status: Status) -> tuple[Iterate, int]:
        lagrangian, constraints, start = self.lagrangian, self.lagrangian.constraints, state.factors
        # Multipliers that overshoot can drive U to 0. They need the level as a scale, to return.
        scale = max(lagrangian.scale(start), state.level / 2, 1e-10 * self.problem.null_loss)
        constraints.set_scale(start.R, scale)
        at = lagrangian.evaluate(start)
        limit = 1 if state.idle_rounds >= IDLE_ROUNDS else max(min(ROUND, status.remaining), 1)
        n_iter, first = 0, 0.0
        for point in descend(
            lambda x: lagrangian.evaluate(start.like(x)),
            start.flatten(),
            Preconditioner(lagrangian, start, at, scale),
            limit,
            at,
        ):
            n_iter, at, decrement = n_iter + 1, point.at, max(point.decrease, 0.0)
            first = first or decrement
            target = max(RESIDUAL_SHARE * constraints.residual(at.constraints), REDUCTION * first)
            if solved := decrement <= target:
                break
        factors = start.like(point.x).aligned()
        outside = self._eigenpairs_outside(factors.R, lagrangian.spectrum(at), state.seeds)
        return Iterate(state, factors, at, scale, decrement, solved, *outside), n_iter

    def certify(self, iterate: Iterate, status: Status) -> Certificate:
        vectors = np.hstack([_unit_columns(iterate.factors.R), iterate.vectors])
        return self.certifier.certify(iterate.factors, iterate.at, vectors, status)

    def adapt(self, iterate: Iterate, status: Status) -> State:
        lagrangian, state, gap = self.lagrangian, iterate.state, status.last_excess
        effort = 1 if lagrangian.loss is self.loss or self.loss.is_quadratic else NESTED
        last_gap, idle_rounds = state.last_gap, state.idle_rounds + effort
        if 0 < gap < last_gap / 10:
            last_gap, idle_rounds = gap, 0
        lagrangian.constraints.update(iterate.at.constraints, iterate.solved)
        lagrangian.loss.refine(lagrangian.coefficients(iterate.factors)[1], gap)
        factors = self._with_new_rank(iterate, status.tol)
        unsolved_rounds = state.unsolved_rounds + (not iterate.solved)
        if not iterate.solved and unsolved_rounds == 2 and lagrangian.loss is self.loss:
            lagrangian.loss = self._loss_or_envelope(factors, struggling=True)
        seeds = np.hstack([iterate.vectors, state.seeds[:, len(iterate.values) :]])
        return State(factors, seeds, iterate.at.level, last_gap, idle_rounds, unsolved_rounds)

    def is_exhausted(self, iterate: Iterate) -> bool:
        return iterate.state.idle_rounds >= IDLE_ROUNDS

    def uncertified_point(self, iterate: Iterate) -> Result:
        W = self.lagrangian.coefficients(iterate.factors)[1]
        return Result({"W": W}, np.empty(0), factor=iterate.factors.R)

    def _eigenpairs_outside(
        self, R: Array, spectrum: Spectrum, seeds: Array
    ) -> tuple[Array, Array]:
        """By block Krylov steps. Noise in the seeds lets them find directions that are new."""
        if R.shape[1] == len(R):
            return np.empty(0), np.empty((len(R), 0))
        noise = 1e-2 * self.random.normal(size=seeds.shape) / np.sqrt(len(R))
        return spectrum.outside(_unit_columns(R), seeds + noise, depth=5)

    def _with_new_rank(self, iterate: Iterate, tol: float) -> Factors:
        """Drop surplus columns, and add the eigenvectors that are clearly above the level."""
        lagrangian, constraints = self.lagrangian, self.lagrangian.constraints
        factors, at, scale = iterate.factors, iterate.at, iterate.scale
        if not lagrangian.barrier:
            factors = _pruned(factors, lagrangian.spectrum(at), at.level, scale)
        unconverged = iterate.decrement + constraints.last_residual / constraints.strength
        error = np.sqrt(unconverged * scale)  # About that of the eigenvalues.
        negligible = min(0.1 * self.problem.allowed_excess(at.value, tol), 1e-3 * scale)
        excess = iterate.values - at.level
        if (new := excess > max(error, negligible)).any():
            return _grown(lagrangian, factors, at.G, excess[new], iterate.vectors[:, new])
        return factors

    def _loss_or_envelope(self, factors: Factors, struggling: bool) -> ProfiledLoss:
        """The loss or, if its curvature is what makes the rounds hard, its Moreau envelope."""
        loss, lagrangian = self.loss, self.lagrangian
        W = lagrangian.coefficients(factors)[1]
        rho = ENVELOPE * (lagrangian.lambda1 + lagrangian.lambda2 * factors.R.shape[1])
        h = loss.curvature(W, damping=0.1).diagonal()
        huge = overwhelming_rows(h, rho)
        wanted = huge.any() or (struggling and h.sum() > WORTH_AN_ENVELOPE[loss.is_quadratic] * rho)
        if not wanted or steps_per_factorisation(self.problem.data, loss.is_quadratic) > 1000:
            return loss
        # In such a row, a rough start is worse than none, and it spoils every row's gradient.
        multipliers = np.zeros_like(W) if huge.any() else loss.evaluate(W)[1]
        return MoreauEnvelope(loss, W * ~huge[:, None], multipliers, np.full((len(W), 1), rho))


def first_factors(
    problem: Problem, loss: ProfiledLoss, monitor: Monitor, start: Result | None
) -> tuple[Factors, Array]:
    """The factors and the constraints' multipliers: from `start` if it suits this λ₂.

    Otherwise they come from a rough solve without the constraints, which the monitor records.
    """
    assert problem.omega is not None
    name = problem.omega.component
    lambda2, multipliers, level = problem.omega.weight, np.zeros(len(problem.knowledge.rows)), 0.0
    if start is not None and start.factor is not None and name in start.components:
        factors = _factors_of(problem, start, start.factor)
        multipliers = multipliers if start.multipliers is None else start.multipliers
        V = start.components[problem.omega.component]
        # At an optimum, −⟨gradient, V⟩ / 2 and λ₂‖U‖² / 2 are equal. Multipliers scale alike.
        level = -np.sum(V * (loss.evaluate(start.W)[1] + ridge_on_related(problem) * V)) / 2
        if level / 2 < lambda2 * np.sum(factors.U**2) / 2 < 2 * level:
            return factors, multipliers
    # A rough solution without the constraints shows the rank, and costs only a few steps.
    unconstrained = SquaredNuclearNorm(lambda2)
    plain = problem.with_omega_replaced(unconstrained)
    rough = Monitor(plain, 1e-2, max(min(ROUGH_STEPS, monitor.max_iter - 1), 1))
    run_engine(plain, loss, first_parts(problem, start), rough)
    monitor.n_iter += rough.n_iter
    result = rough.result()
    # Constraints and ε only raise the optimum, so its bound holds.
    monitor.record(Certificate(replace(result, objective=np.inf), rough.lower_bound))
    rescale = unconstrained.value(result.components[name]) / level if level > 0 else 0.0
    return _factors_of(problem, result, None), multipliers * rescale


def _factors_of(problem: Problem, result: Result, R: Array | None) -> Factors:
    assert problem.omega is not None
    V, epsilon = result.components[problem.omega.component], problem.omega.epsilon
    if R is None or (epsilon and R.shape[1] < len(R)):
        R = closed_form_factor(V, epsilon)
    shared = np.empty(0)
    if SHARED in problem.components:
        shared = result.components.get(SHARED, np.zeros(problem.shape))[:, 0]
    return Factors(np.linalg.lstsq(R, V.T)[0].T, R, shared)


def _pruned(factors: Factors, spectrum: Spectrum, level: float, scale: float) -> Factors:
    """Drop the columns that are both tiny and below the level. `scale` is the eigenvalues' size."""
    U, R, shared = factors
    weights = np.vecdot(R.T, R.T)
    values = np.vecdot(R.T, spectrum.times(R).T) / weights.clip(1e-300)
    shortfall = np.clip((level - values) / scale, 0, 1)
    kept = weights > np.maximum(1e-4 * shortfall**2 * weights[0], 1e-20)
    return Factors(U[:, kept], R[:, kept] / np.linalg.norm(R[:, kept]), shared)


def _grown(
    lagrangian: Lagrangian, factors: Factors, G: Array, excess: Array, vectors: Array
) -> Factors:
    """Add directions whose eigenvalues exceed the level, with about the best weight."""
    U, R, shared = factors
    shares, columns = excess / excess.sum(), -G @ vectors / lagrangian.lambda2

    def mixed(weight: float) -> Factors:
        old, new = np.sqrt(1 - weight), np.sqrt(weight * shares)
        return Factors(
            np.hstack([old * U, new * columns]), np.hstack([old * R, new * vectors]), shared
        )

    # This is a straight line in the convex problem, with a known derivative, so a parabola fits it.
    before, derivative, weight = lagrangian.evaluate(factors).value, shares @ excess, 0.1
    for _ in range(4):
        curved = lagrangian.evaluate(mixed(weight)).value - before + derivative * weight
        best = derivative * weight**2 / (2 * curved) if curved > 0 else weight
        if best > 0.3 * weight:
            break
        weight = max(best, 1e-3 * weight)
    return mixed(min(2 * best, 0.3)).aligned()


def _unit_columns(R: Array) -> Array:
    return R / np.linalg.norm(R, axis=0).clip(1e-300)
