"""Working sets: where the penalties set whole rows of W to 0, solve on the few other features.

Each step solves the problem restricted to a working set, and certifies the result on all features.
The next set has the features in use, and those that a proximal gradient step would move furthest
from 0.

W holds the coefficients, with a row for each of d features and a column for each of K tasks.

References
----------
Johnson and Guestrin (2015), Blitz: a principled meta-algorithm for scaling sparse optimization.
Massias, Gramfort and Salmon (2018), Celer: a fast solver for the Lasso with dual extrapolation.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...data import Array, Indices, Mask
from ...models import Problem
from ...terms.protocols import Norm
from ..driver import Engine
from ..loss import Linearization, profile_loss
from ..monitor import Certificate, Monitor, Status
from .objective import CompositeObjective
from .penalties import onto_domains

FIRST_SIZE, GROWTH = 250, 3
"""A set may have this many features, or this many times those in use. Larger sets save rounds."""
LOOKAHEAD = 1.04
"""Features that would enter under a gradient this much steeper are taken along, to save a round."""
MAX_SHARE = 0.8
"""A working set with more than this share of the features saves nothing."""


class State(NamedTuple):
    """The parts, the features to solve on next, and the gap to reach on them.

    `tightening` is the factor on the run's tolerance for a set that holds every candidate.
    """

    parts: Array
    features: Indices = np.empty(0, dtype=int)
    tol: float = 0.0
    tightening: float = 2.5


class Iterate(NamedTuple):
    """The solution on one working set, the gradient in all features there, and the next set.

    `is_complete` tells that the next set holds every feature that would enter.
    """

    parts: Array
    is_feasible: bool
    minorant: Linearization
    gradient: Array
    features: Indices
    is_complete: bool
    tightening: float


def suits_working_sets(problem: Problem) -> bool:
    """Whether there are many features, a smooth loss, and a norm over rows on each component."""
    selects = all(term.rowwise for term in problem.terms) and all(
        any(isinstance(term, Norm) for term in terms) for terms in problem.components.values()
    )
    wide = problem.data.n_features > FIRST_SIZE
    return selects and wide and problem.has_smooth_loss


class WorkingSets(Engine[State, Iterate]):
    """`solve` minimises a restricted problem from given parts, and its iterations are counted."""

    def __init__(
        self, problem: Problem, parts: Array, solve: Callable[[Problem, Array, Monitor], None]
    ) -> None:
        self.problem, self.start, self.solve = problem, parts.copy(), solve
        for part, terms in zip(self.start, problem.components.values(), strict=True):
            if part.any():  # A warm start need not meet the constraints.
                part[...] = onto_domains(terms, part, problem.null_loss)
        self.whole = CompositeObjective(problem, profile_loss(problem, few_passes=True), self.start)
        self.steps = 1 / self.whole.metric

    def init(self) -> State:
        """The first set is empty, so that the first step only looks at the start."""
        return State(self.start)

    def step(self, state: State, status: Status) -> tuple[Iterate, int]:
        whole, parts, is_feasible, n_iter = self.whole, state.parts, True, 0
        if state.features.size:
            small = self.problem.with_features(state.features)
            inner = Monitor(small, state.tol, status.remaining, min_iter=1)
            self.solve(small, parts[:, state.features], inner)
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
        following = self._next_set(parts, gradient)
        return Iterate(parts, is_feasible, minorant, gradient, *following, state.tightening), n_iter

    def certify(self, iterate: Iterate, status: Status) -> Certificate:
        whole, parts, minorant = self.whole, iterate.parts, iterate.minorant
        point = whole.point(parts, minorant)
        point.objective = point.objective if iterate.is_feasible else np.inf
        trial, proxes = whole.prox(parts - self.steps * iterate.gradient, self.steps)
        is_entering = _in_use(trial) & ~_in_use(parts)
        if not status.n_iter and iterate.is_complete and is_entering.any() and not status.is_last:
            return Certificate(point)  # The start is not optimal, and `adapt` has no use for a gap.
        return whole.with_bound(point, proxes, parts.sum(axis=0), minorant, status)

    def adapt(self, iterate: Iterate, status: Status) -> State:
        # The restricted gap is not quite the whole one, so each try at the finish asks for more.
        tightening = iterate.tightening / (3 if iterate.is_complete else 1)
        tol = tightening * status.tol
        if not iterate.is_complete:  # A rough solution tells enough about which features to take.
            tol = max(0.1 * status.gap, tol / 3)
        return State(iterate.parts, iterate.features, tol, tightening)

    def is_exhausted(self, iterate: Iterate) -> bool:
        return len(iterate.features) > MAX_SHARE * self.problem.data.n_features

    def _next_set(self, parts: Array, gradient: Array) -> tuple[Indices, bool]:
        """The features, and whether they are all that would enter."""
        trial = self.whole.prox(parts - (LOOKAHEAD * self.steps) * gradient, self.steps)[0]
        in_use = _in_use(parts)
        sizes = self.whole.metric[..., 0] * np.einsum("cjk,cjk->cj", trial, trial)
        priority = np.where(in_use, np.inf, sizes.sum(axis=0))
        candidates = max(int(np.count_nonzero(priority)), 1)
        size = min(max(int(GROWTH * in_use.sum()), FIRST_SIZE), candidates)
        return np.sort(np.argpartition(-priority, size - 1)[:size]), size == candidates


def _in_use(parts: Array) -> Mask:
    """The features that are not 0 in all components and tasks."""
    return np.asarray(parts.any(axis=(0, 2)))
