"""A primal–dual interior-point method for the hinge or a quantile with ℓ1-type penalties.

These problems are linear programs or nearly so, and a splitting is slow to get their last digits.
Such a loss is a linear function plus a multiple of |p − y|, so the objective is a sum of norms:

    minimise  Σ costᵢ (tiltᵢ rᵢ + slopeᵢ |rᵢ|) + Σ norms(part) + ridges,    r = X · Σ parts + b − y.

`norm_cones` turns each sum into a quadratic for one Newton step. The loss's has a block for each
task. A norm of entries adds to the diagonal, one of differences between neighbouring tasks adds a
band, and one of rows subtracts rank one for each feature. So the system is solved by a banded
Cholesky factorisation and Woodbury's identity, in a time that is linear in the rows and the tasks.

The steps are Mehrotra's predictor and corrector. The answer is one proximal step from the iterate,
which restores exact zeros, and `objective` certifies it like that of any other engine.

W holds the coefficients, of d features by K tasks, and the *parts* are the components of W.

References
----------
Andersen, Christiansen, Conn and Overton (2000), An efficient primal-dual interior-point method for
minimizing a sum of Euclidean norms.
Portnoy and Koenker (1997), The Gaussian hare and the Laplacian tortoise.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import LinAlgError, cholesky_banded, lapack

from ...data import Array
from ...models.problem import Problem
from ...models.result import Result
from ...terms import FusedTasks, HingeLoss, L1Norm, Quantile, RowMaxima, RowNorms, SquaredNorm
from ...tolerances import ROUNDING
from ..driver import Engine
from ..loss import RowLoss
from ..loss.cost_model import prefers_grams
from ..loss.curvature import GramCurvature, Solver
from ..monitor import Certificate, GapEstimate, Status
from .norm_cones import Direction, EuclideanNorms, MaximumNorms, NormCones
from .objective import CompositeObjective

ROWS_PER_FEATURE = 2
"""With fewer rows a task than this, a splitting needs few enough iterations to be the quicker."""
TO_BOUNDARY = 0.97
"""The share of the way to the cones' boundary that a step takes. More leaves the central path."""
MAX_STEPS = 80
"""The method needs 10 to 40. If it has not finished by now, rounding is in its way."""
STEP_RANGE = 1e3
"""How far the steps of the certificate's prox may be from a typical residual. Any step is right in
exact arithmetic, but a far shorter or longer one loses the subgradient's digits."""

POLYHEDRAL = L1Norm, FusedTasks, RowMaxima


def suits_sum_of_norms(problem: Problem) -> bool:
    """Whether the method applies, and is likely to be quicker than a splitting."""
    kinds = {type(term) for term in problem.terms}  # A subclass may be any function.
    if type(problem.loss) not in (HingeLoss, Quantile) or kinds.isdisjoint(POLYHEDRAL):
        return False
    data = problem.data.as_rows()
    is_tall = data.n_rows >= ROWS_PER_FEATURE * data.n_features * data.n_tasks
    applies = kinds <= {*POLYHEDRAL, RowNorms, SquaredNorm} and not problem.intercept_ridge
    return applies and is_tall and prefers_grams(data)


class _Norms(NamedTuple):
    """A penalty on one component, as the norms of the rows of a matrix V.

    V is the component itself, or else a column of its entries or of its `differences` by task.
    """

    component: int
    weight: float
    cones: type[NormCones]
    by_row: bool
    differences: bool

    def argument(self, parts: Array) -> Array:
        V = np.diff(parts[self.component]) if self.differences else parts[self.component]
        return V if self.by_row else V.reshape(-1, 1)

    def add_adjoint(self, U: Array, total: Array) -> None:
        U = U.reshape(total.shape[1], -1)
        total[self.component] += -np.diff(U, prepend=0, append=0) if self.differences else U


class State(NamedTuple):
    """The parts, the intercepts, and the cones: those of the loss, then each penalty's."""

    parts: Array
    b: Array
    cones: list[NormCones]
    n_steps: int = 0

    @property
    def gap(self) -> float:
        return sum(own.gap for own in self.cones)


class _Step(NamedTuple):
    """The change in each field of a `State`."""

    parts: Array
    b: Array
    cones: list[Direction]


class SumOfNorms(Engine[State, State]):
    """An iteration is one factorisation. The start is always W = 0, which is well centred."""

    def __init__(self, objective: CompositeObjective) -> None:
        loss = objective.loss
        assert isinstance(loss, RowLoss)
        self.objective, self.loss, self.design = objective, loss, loss.design
        self.lengths = self.design.broadcast(loss.lengths)
        left, right = (
            loss.loss.value(loss.y + way * self.lengths, loss.y) / self.lengths for way in (-1, 1)
        )
        self.tilts, self.slopes = (right - left) / 2, (right + left) / 2
        self.ridges = np.reshape([own.ridge for own in objective.penalties], (-1, 1, 1))
        self.norms = [
            _Norms(
                at,
                term.weight,
                EuclideanNorms if isinstance(term, RowNorms) else MaximumNorms,
                isinstance(term, RowNorms | RowMaxima),
                isinstance(term, FusedTasks),
            )
            for at, own in enumerate(objective.penalties)
            for term in own.terms
            if isinstance(term, (*POLYHEDRAL, RowNorms))
        ]

    def init(self) -> State:
        loss, problem = self.loss, self.objective.problem
        parts = np.zeros((len(self.ridges), *problem.shape))
        start = loss.scores(parts[0])
        residuals, weights = start.p - loss.y, loss.costs * self.slopes
        cones: list[NormCones] = [
            MaximumNorms.around(residuals[:, None], weights[:, None], self.lengths[:, None])
        ]
        # Steps are longest if every entry under a norm has about the same share of the gap.
        for term in self.norms:
            ones = np.ones((len(V := term.argument(parts)), 1))
            size = cones[0].gap / len(residuals) * V.shape[1] / term.weight
            cones.append(term.cones.around(V, term.weight * ones, size * ones))
        return State(parts, start.b, cones)

    @np.errstate(all="ignore")
    def step(self, state: State, status: Status) -> tuple[State, int]:
        try:
            following = self._predicted_and_corrected(state)
        except LinAlgError:
            following = None
        if following is None or not np.isfinite(following.gap + following.parts.sum()):
            return state._replace(n_steps=MAX_STEPS), 1
        return following, 1

    def certify(self, iterate: State, status: Status) -> Certificate:
        objective, loss, (parts, _, (rows, *cones), _) = self.objective, self.loss, iterate
        value = self.uncertified_point(iterate).objective
        estimate = GapEstimate(value, value - iterate.gap)
        if objective.problem.gap(*estimate) > 3 * status.tol and not status.is_last:
            return Certificate(None, estimate=estimate)
        # The Moreau envelope whose slopes at these scores are the multipliers.
        assert loss.smoothed is not None
        widths = (rows.slacks / rows.multipliers).sum(axis=0)[:, 0] / self.lengths
        steps = widths.clip(1 / STEP_RANGE, STEP_RANGE) * self.lengths / self.slopes
        slopes = self.tilts + self.slopes * rows.subgradient[:, 0]
        shifted = slopes - (self._scores(iterate) - loss.y) / steps
        loss.smooth_by(replace(loss.smoothed, multipliers=shifted, steps=steps))
        subgradients = self.ridges * parts
        for term, own in zip(self.norms, cones, strict=True):
            term.add_adjoint(own.weights * own.subgradient, subgradients)
        lengths = 1 / objective.metric
        proxes = objective.prox(parts + lengths * subgradients, lengths)[1]
        return objective.certify(proxes, status, parts.sum(axis=0))

    def adapt(self, iterate: State, status: Status) -> State:
        return iterate

    def is_exhausted(self, iterate: State) -> bool:
        is_resolved = iterate.gap < ROUNDING * self.objective.problem.null_loss
        return is_resolved or iterate.n_steps >= MAX_STEPS

    def uncertified_point(self, iterate: State) -> Result:
        loss, parts = self.loss, iterate.parts
        value = float(loss.costs @ loss.loss.value(self._scores(iterate), loss.y))
        return Result(
            dict(zip(self.objective.problem.components, parts, strict=True)),
            loss.shifted.restored(iterate.b, parts.sum(axis=0)),
            value + self.objective.penalty(parts),
        )

    def _scores(self, state: State) -> Array:
        return self.design.scores(state.parts.sum(axis=0)) + self.design.broadcast(state.b)

    def _predicted_and_corrected(self, state: State) -> State:
        h = state.cones[0].hessian[0][:, 0] + self.loss.least_curvature
        solve = self._factorised(h, state.cones[1:])
        predictor = self._newton(state, h, solve, [own.aim(0.0, None) for own in state.cones])
        centring = (self._moved(state, predictor, 1.0).gap / state.gap) ** 2
        mu = centring * state.gap / sum(float(np.vdot(c.weights, c.sizes)) for c in state.cones)
        aims = [own.aim(mu, way) for own, way in zip(state.cones, predictor.cones, strict=True)]
        return self._moved(state, self._newton(state, h, solve, aims), TO_BOUNDARY)

    def _newton(self, state: State, h: Array, solve: Solver, aims: Sequence[Array]) -> _Step:
        """Newton's step, with the intercepts eliminated. h is the curvature in each score."""
        design, intercepts, mass = self.design, self.loss.intercepts, self.design.sums(h)
        of_rows, *of_norms = (own.gradient(q) for own, q in zip(state.cones, aims, strict=True))
        first = self.loss.costs * self.tilts + of_rows[:, 0]
        in_b = design.sums(first)
        first = first + h * design.broadcast(intercepts.newton_step(in_b, mass))
        gradient = design.adjoint(first) + self.ridges * state.parts
        for term, U in zip(self.norms, of_norms, strict=True):
            term.add_adjoint(U, gradient)
        parts = -solve(gradient)
        scores = design.scores(parts.sum(axis=0))
        b = intercepts.newton_step(in_b + design.sums(h * scores), mass)
        changes = [
            (scores + design.broadcast(b))[:, None],
            *(t.argument(parts) for t in self.norms),
        ]
        steps = zip(state.cones, aims, changes, strict=True)
        return _Step(parts, b, [own.direction(aim, change) for own, aim, change in steps])

    def _moved(self, state: State, step: _Step, share: float) -> State:
        """After the whole step, or else after a share of the way to the cones' boundary."""
        pairs = list(zip(state.cones, step.cones, strict=True))
        primal = share / max(share, *(c.crowding(c.slacks, way.slacks) for c, way in pairs))
        dual = share / max(share, *(c.crowding(c.multipliers, w.multipliers) for c, w in pairs))
        if self.ridges.any():  # Stationarity then involves both.
            primal = dual = min(primal, dual)
        cones = [own.moved(way, primal, dual) for own, way in pairs]
        return State(
            state.parts + primal * step.parts, state.b + primal * step.b, cones, state.n_steps + 1
        )

    def _factorised(self, scores: Array, cones: Sequence[NormCones]) -> Solver:
        """A solver for B − EEᵀ, with the unknowns ordered by task, component and feature.

        `scores` is the curvature in each score, and `cones` are the penalties'.
        """
        hessians = GramCurvature.from_rows(self.design.data, scores, self.loss.intercepts).blocks
        n_parts, (n_features, n_tasks) = len(self.ridges), self.objective.problem.shape
        size, features = n_parts * n_features, np.arange(n_features)
        blocks = np.zeros((n_tasks, size, 2 * size))
        blocks[..., :size] = np.tile(hessians, (1, n_parts, n_parts))
        # Entry (k, i, m) of the band is B's in column i of task k, m places below the diagonal.
        places = np.arange(size)[:, None]
        band = blocks[:, places, places + np.arange(size + 1)]
        by_entry = band.reshape(n_tasks, n_parts, n_features, -1).transpose(3, 1, 2, 0)
        by_entry[0] += self.ridges
        columns = [np.empty((0, n_tasks, n_parts, n_features))]
        for term, own in zip(self.norms, cones, strict=True):
            h, e = own.hessian
            h, (diagonal, *_, below) = h.reshape(n_features, -1), by_entry[:, term.component]
            diagonal[:, : h.shape[1]] += h
            if term.differences:
                diagonal[:, 1:] += h
                below[:, :-1] -= h
            if e is not None:
                columns.append(np.zeros((n_features, n_tasks, n_parts, n_features)))
                columns[-1][features, :, term.component, features] = e
        by_entry[0] *= 1 + ROUNDING  # So that rounding leaves the system definite.
        E = np.concatenate(columns).reshape(-1, n_tasks * size).T
        solve = _banded_solver(band.reshape(-1, size + 1).T, E)
        order = n_tasks, n_parts, n_features
        return lambda V: (
            solve(V.transpose(2, 0, 1).reshape(-1, 1)).reshape(order).transpose(1, 2, 0)
        )


def _banded_solver(band: Array, E: Array) -> Solver:
    """For B = LLᵀ, given as its lower band, (B − EEᵀ)⁻¹ = L⁻ᵀ(I + F(I − FᵀF)⁻¹Fᵀ)L⁻¹, F = L⁻¹E."""
    factor = cholesky_banded(band, overwrite_ab=True, lower=True, check_finite=False)

    def substituted(V: Array, transpose: str = "N") -> Array:
        return lapack.dtbtrs(factor, V, uplo="L", trans=transpose)[0] if V.size else V

    F = substituted(E)
    middle = np.linalg.inv(np.eye(F.shape[1]) - F.T @ F)

    def solve(V: Array) -> Array:
        half = substituted(V)
        return substituted(half + F @ (middle @ (F.T @ half)), "T")

    return solve
