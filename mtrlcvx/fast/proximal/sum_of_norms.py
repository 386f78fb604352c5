"""A primal–dual interior-point method for the hinge or a quantile with ℓ1-type penalties.

These problems are linear programs or nearly so, and a splitting is slow to get their last digits.
Such a loss is a linear function plus a multiple of |p − y|, so the objective is a sum of norms:

    minimise  Σ costᵢ (tiltᵢ rᵢ + slopeᵢ |rᵢ|) + Σ norms(part) + ridges,    r = X · Σ parts + b − y.

`epigraphs` turns each sum into a quadratic for one Newton step. The loss's has a block for each
task. A norm of entries adds to the diagonal, one of differences between neighbouring tasks adds a
band, and one of rows subtracts rank one for each feature. So the system is solved by a banded
Cholesky factorisation and Woodbury's identity, in a time that is linear in the rows and the tasks.

The steps are those of `numerics.predictor_corrector`. The answer is one proximal step from the
iterate, which restores exact zeros, and `objective` certifies it like that of any other engine.

W holds the coefficients, of d features by K tasks, and the *parts* are the components of W.

References
----------
Portnoy and Koenker (1997), The Gaussian hare and the Laplacian tortoise.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky_banded, lapack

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
from ..numerics.cone_algebra import Cones, Scaling, joined
from ..numerics.predictor_corrector import NewtonStep, Point, following
from .epigraphs import Epigraphs, EuclideanNorms, MaximumNorms, Quadratic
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
    """A penalty on one component, as the norms of the columns of a matrix V.

    V is the component's transpose, or else a row of its entries or of its `differences` by task.
    """

    component: int
    weight: float
    kind: type[Epigraphs]
    by_row: bool
    differences: bool

    def argument(self, parts: Array) -> Array:
        V = np.diff(parts[self.component]) if self.differences else parts[self.component]
        return V.T if self.by_row else V.reshape(1, -1)

    def by_feature(self, U: Array, n_features: int) -> Array:
        """An array of V's shape, with a row for each feature again."""
        return U.T if self.by_row else U.reshape(n_features, -1)

    def add_adjoint(self, U: Array, total: Array) -> None:
        U = self.by_feature(U, total.shape[1])
        total[self.component] += -np.diff(U, prepend=0, append=0) if self.differences else U


class State(NamedTuple):
    """A point whose x holds the parts and then the intercepts. The loss's cones come first."""

    point: Point
    gap: float
    n_steps: int = 0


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
        self.shape = len(self.ridges), *objective.problem.shape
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
        loss, parts = self.loss, np.zeros(self.shape)
        start = loss.scores(parts[0])
        rows = MaximumNorms(1, loss.costs * self.slopes, self.lengths)
        self.epigraphs: list[Epigraphs] = [rows]
        starts = [rows.around((start.p - loss.y)[None])]
        # Steps are longest if every entry under a norm has about the same share of the gap.
        share = np.mean(rows.weights * (np.abs(start.p - loss.y) + rows.sizes))
        for term in self.norms:
            length, count = (V := term.argument(parts)).shape
            weights = np.full(count, term.weight)
            self.epigraphs.append(own := term.kind(length, weights, share * length / weights))
            starts.append(own.around(V))
        self.cones = Cones(*zip(*(own.run() for own in self.epigraphs), strict=True))
        s, z = map(joined, zip(*starts, strict=True))
        return State(Point(joined([parts, start.b]), np.zeros(0), s, z), self.cones.gap(s, z))

    def step(self, state: State, status: Status) -> tuple[State, int]:
        newton, is_linear = partial(self._newton, state.point), not self.ridges.any()
        point = following(self.cones, state.point, newton, TO_BOUNDARY, is_linear=is_linear)
        if point is None:
            return state._replace(n_steps=MAX_STEPS), 1
        return State(point, self.cones.gap(point.s, point.z), state.n_steps + 1), 1

    def certify(self, iterate: State, status: Status) -> Certificate:
        objective, loss, (x, _, s, z) = self.objective, self.loss, iterate.point
        value = self.uncertified_point(iterate).objective
        estimate = GapEstimate(value, value - iterate.gap)
        if objective.problem.gap(*estimate) > 3 * status.tol and not status.is_last:
            return Certificate(None, estimate=estimate)
        # The Moreau envelope whose slopes at these scores are the multipliers.
        assert loss.smoothed is not None
        parts, multipliers = self._unpacked(x)[0], self.cones.split(z)
        of_rows, *of_norms = (
            own.adjoint(run)[1] for own, run in zip(self.epigraphs, multipliers, strict=True)
        )
        widths = (self.cones.split(s)[0] / multipliers[0]).reshape(2, -1).sum(axis=0) / self.lengths
        steps = widths.clip(1 / STEP_RANGE, STEP_RANGE) * self.lengths / self.slopes
        slopes = self.tilts + self.slopes * of_rows[0]
        shifted = slopes - (self._scores(x) - loss.y) / steps
        loss.smooth_by(replace(loss.smoothed, multipliers=shifted, steps=steps))
        subgradients = self.ridges * parts
        for term, U in zip(self.norms, of_norms, strict=True):
            term.add_adjoint(term.weight * U, subgradients)
        lengths = 1 / objective.metric
        proxes = objective.prox(parts + lengths * subgradients, lengths)[1]
        return objective.certify(proxes, status, parts.sum(axis=0))

    def adapt(self, iterate: State, status: Status) -> State:
        return iterate

    def is_exhausted(self, iterate: State) -> bool:
        is_resolved = iterate.gap < ROUNDING * self.objective.problem.null_loss
        return is_resolved or iterate.n_steps >= MAX_STEPS

    def uncertified_point(self, iterate: State) -> Result:
        loss, (parts, b) = self.loss, self._unpacked(iterate.point.x)
        value = float(loss.costs @ loss.loss.value(self._scores(iterate.point.x), loss.y))
        return Result(
            dict(zip(self.objective.problem.components, parts, strict=True)),
            loss.shifted.restored(b, parts.sum(axis=0)),
            value + self.objective.penalty(parts),
        )

    def _unpacked(self, x: Array) -> tuple[Array, Array]:
        """The parts and the intercepts."""
        size = math.prod(self.shape)
        return x[:size].reshape(self.shape), x[size:]

    def _scores(self, x: Array) -> Array:
        parts, b = self._unpacked(x)
        return self.design.scores(parts.sum(axis=0)) + self.design.broadcast(b)

    def _newton(self, point: Point, scaling: Scaling) -> NewtonStep:
        """Newton's step, with the intercepts eliminated."""
        design, intercepts = self.design, self.loss.intercepts
        sums = [Quadratic(*pair) for pair in zip(self.epigraphs, scaling.runs, strict=True)]
        h = sums[0].h[0] + self.loss.least_curvature  # The curvature in each score.
        solve, mass = self._factorised(h, sums[1:]), design.sums(h)

        def step(aim: Array, gap: float) -> Point:
            aims = zip(sums, self.cones.split(aim), strict=True)
            rises, (of_rows, *of_norms) = zip(*(own.at_rest(q) for own, q in aims), strict=True)
            first = self.loss.costs * self.tilts + of_rows[0]
            in_b = design.sums(first)
            first = first + h * design.broadcast(intercepts.newton_step(in_b, mass))
            gradient = design.adjoint(first) + self.ridges * self._unpacked(point.x)[0]
            for term, U in zip(self.norms, of_norms, strict=True):
                term.add_adjoint(U, gradient)
            parts = -solve(gradient)
            scores = design.scores(parts.sum(axis=0))
            b = intercepts.newton_step(in_b + design.sums(h * scores), mass)
            changes = [(scores + design.broadcast(b))[None]]
            changes += [term.argument(parts) for term in self.norms]
            ds = joined(
                [own.slacks(*rest) for own, *rest in zip(sums, rises, changes, strict=True)]
            )
            return Point(joined([parts, b]), point.y, ds, aim - point.z - scaling.squared(ds))

        return step

    def _factorised(self, scores: Array, sums: Sequence[Quadratic]) -> Solver:
        """A solver for B − EEᵀ, with the unknowns ordered by task, component and feature.

        `scores` is the curvature in each score, and `sums` are the penalties.
        """
        hessians = GramCurvature.from_rows(self.design.data, scores, self.loss.intercepts).blocks
        n_parts, n_features, n_tasks = self.shape
        size, features = n_parts * n_features, np.arange(n_features)
        blocks = np.zeros((n_tasks, size, 2 * size))
        blocks[..., :size] = np.tile(hessians, (1, n_parts, n_parts))
        # Entry (k, i, m) of the band is B's in column i of task k, m places below the diagonal.
        places = np.arange(size)[:, None]
        band = blocks[:, places, places + np.arange(size + 1)]
        by_entry = band.reshape(n_tasks, n_parts, n_features, -1).transpose(3, 1, 2, 0)
        by_entry[0] += self.ridges
        columns = [np.empty((0, n_tasks, n_parts, n_features))]
        for term, own in zip(self.norms, sums, strict=True):
            h = term.by_feature(own.h, n_features)
            diagonal, *_, below = by_entry[:, term.component]
            diagonal[:, : h.shape[1]] += h
            if term.differences:
                diagonal[:, 1:] += h
                below[:, :-1] -= h
            if own.e is not None:
                columns.append(np.zeros((n_features, n_tasks, n_parts, n_features)))
                columns[-1][features, :, term.component, features] = own.e.T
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
