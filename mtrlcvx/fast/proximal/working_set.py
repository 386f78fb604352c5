"""Working sets: where the penalties set whole rows of W to 0, solve on the few other features.

Each step solves the problem restricted to a working set, and certifies the result on all features.
The next set has the features in use, and those that a proximal gradient step would move furthest
from 0. Along a path, the first set comes from a forecast of the gradient, so that a solve usually
passes over all features only once. That is the idea of the sequential strong rule.

W holds the coefficients, with a row for each of d features and a column for each of K tasks.

References
----------
Johnson and Guestrin (2015), Blitz: a principled meta-algorithm for scaling sparse optimization.
Massias, Gramfort and Salmon (2018), Celer: a fast solver for the Lasso with dual extrapolation.
Tibshirani et al. (2012), Strong rules for discarding predictors in lasso-type problems.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...data import Array, Indices, Mask
from ...data.memory import remembering
from ...models import Problem
from ...models.result import Screening
from ...terms.protocols import Norm
from ..driver import Engine
from ..loss import Linearization, profile_loss
from ..monitor import Certificate, Monitor, Status
from ..numerics.linear import nonzero_rows
from .objective import CompositeObjective
from .penalties import onto_domains

FIRST_SIZE, GROWTH = 250, 3
"""A set may have this many features, or this many times those in use. Larger sets save rounds."""
LOOKAHEAD = 1.04
"""Features that would enter under a gradient this much steeper are taken along, to save a round."""
MAX_SHARE = 0.8
"""A working set with more than this share of the features saves nothing."""
FIRST_TIGHTENING = 0.8
"""The share of the tolerance that the first set to hold every candidate is solved to."""

Solver = Callable[[Problem, Array, Monitor], None]
"""It minimises a problem from given parts, and leaves the result in the monitor."""


class State(NamedTuple):
    """The parts, the features to solve on next, and the gap to reach on them.

    That is `tightening` times the run's tolerance, unless there is a `rough_tol`.
    """

    parts: Array
    features: Indices = np.empty(0, dtype=int)
    tightening: float = 3 * FIRST_TIGHTENING
    rough_tol: float = 0.0


@dataclass
class Iterate:
    """The solution on one working set, and the gradient in all features there.

    `following` is the next set and whether it holds every feature that would enter, once known.
    """

    parts: Array
    is_feasible: bool
    minorant: Linearization
    gradient: Array
    tightening: float
    following: tuple[Indices, bool] | None = None


def suits_working_sets(problem: Problem) -> bool:
    """Whether there are many features, a smooth loss, and a norm over rows on each component."""
    selects = all(term.rowwise for term in problem.terms) and all(
        any(isinstance(term, Norm) for term in terms) for terms in problem.components.values()
    )
    wide = problem.data.n_features > FIRST_SIZE
    return selects and wide and problem.has_smooth_loss


def solve_on(
    features: Indices, problem: Problem, parts: Array, solve: Solver, tol: float, limit: int
) -> Monitor:
    """The record of a solve on some features, which starts from their rows of `parts`."""
    with remembering(None):  # What a path knows of all features is not to be displaced.
        small = problem.with_features(features)
        solve(small, parts[:, features], monitor := Monitor(small, tol, limit, min_iter=1))
    return monitor


class WorkingSets(Engine[State, Iterate]):
    """`solve` minimises a restricted problem from given parts, and its iterations are counted."""

    def __init__(
        self,
        problem: Problem,
        parts: Array,
        solve: Solver,
        forecast: Screening | None = None,
    ) -> None:
        self.problem, self.start, self.solve, self.forecast = problem, parts.copy(), solve, forecast
        for part, terms in zip(self.start, problem.components.values(), strict=True):
            if (used := nonzero_rows(part)).any():  # A warm start need not meet the constraints.
                part[used] = onto_domains(terms, part[used], problem.null_loss)
        diagonal = forecast.curvature if forecast and problem.loss.quadratic else None
        loss = profile_loss(problem, few_passes=True)
        self.whole = CompositeObjective(problem, loss, self.start, diagonal)
        self.steps = 1 / self.whole.metric

    def init(self) -> State:
        """Without a forecast the first set is empty, and the first step only looks at the start."""
        if self.forecast is not None:
            features, is_complete = self._next_set(self.start, self.forecast.gradient)
            if is_complete and not self._saves_nothing(len(features)):
                return State(self.start, features, FIRST_TIGHTENING)
        return State(self.start)

    def step(self, state: State, status: Status) -> tuple[Iterate, int]:
        whole, parts, is_feasible, n_iter = self.whole, state.parts, True, 0
        if state.features.size:
            tol = state.rough_tol or state.tightening * status.tol
            inner = solve_on(state.features, self.problem, parts, self.solve, tol, status.remaining)
            parts, is_feasible, n_iter = (
                np.zeros_like(parts),
                inner.objective < np.inf,
                inner.n_iter,
            )
            parts[:, state.features] = list(inner.result().components.values())
        minorant = whole.loss.linearize(parts.sum(axis=0))
        gradient = minorant.gradient[None]
        if whole.has_smooth_terms:
            gradient = gradient + whole.smooth_gradient(parts)
        return Iterate(parts, is_feasible, minorant, gradient, state.tightening), n_iter

    def certify(self, iterate: Iterate, status: Status) -> Certificate:
        whole, parts, minorant = self.whole, iterate.parts, iterate.minorant
        point = whole.point(parts, minorant)
        point.objective = point.objective if iterate.is_feasible else np.inf
        trial, proxes = whole.prox(parts - self.steps * iterate.gradient, self.steps)
        if not status.n_iter and not status.is_last:
            is_entering = _in_use(trial) & ~_in_use(parts)
            if is_entering.any() and self._following(iterate)[1]:
                return Certificate(point)  # It is not optimal, and `adapt` has no use for a gap.
        return whole.with_bound(point, proxes, parts.sum(axis=0), minorant, status)

    def adapt(self, iterate: Iterate, status: Status) -> State:
        features, is_complete = self._following(iterate)
        # The restricted gap is not quite the whole one, so each try at the finish asks for more.
        if is_complete:
            return State(iterate.parts, features, iterate.tightening / 3)
        # A rough solution tells enough about which features to take.
        rough_tol = max(0.1 * status.gap, iterate.tightening * status.tol / 3)
        return State(iterate.parts, features, iterate.tightening, rough_tol)

    def is_exhausted(self, iterate: Iterate) -> bool:
        may_be = self._saves_nothing(_largest_size(_in_use(iterate.parts)))
        return may_be and self._saves_nothing(len(self._following(iterate)[0]))

    def _saves_nothing(self, size: int) -> bool:
        return size > MAX_SHARE * self.problem.data.n_features

    def _following(self, iterate: Iterate) -> tuple[Indices, bool]:
        iterate.following = iterate.following or self._next_set(iterate.parts, iterate.gradient)
        return iterate.following

    def _next_set(self, parts: Array, gradient: Array) -> tuple[Indices, bool]:
        """The features, and whether they are all that would enter."""
        trial = self.whole.prox(parts - (LOOKAHEAD * self.steps) * gradient, self.steps)[0]
        in_use = _in_use(parts)
        sizes = self.whole.metric[..., 0] * np.einsum("cjk,cjk->cj", trial, trial)
        priority = np.where(in_use, np.inf, sizes.sum(axis=0))
        candidates = max(int(np.count_nonzero(priority)), 1)
        size = min(_largest_size(in_use), candidates)
        return np.sort(np.argpartition(-priority, size - 1)[:size]), size == candidates


def _largest_size(in_use: Mask) -> int:
    return max(int(GROWTH * in_use.sum()), FIRST_SIZE)


def _in_use(parts: Array) -> Mask:
    """The features that are not 0 in all components and tasks."""
    return np.asarray(nonzero_rows(parts).any(axis=0))
