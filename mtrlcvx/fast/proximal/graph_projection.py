"""Graph projection splitting, for a loss that has a prox and no derivatives, such as the hinge.

    minimise  Σ costsᵢ ℓ(zᵢ, yᵢ) + Σ penalties(part)    subject to  z = X · Σ parts + b

Douglas–Rachford splitting alternates the proxes of the loss and the penalties with a weighted
projection onto the equation, which is a linear system for each task. Its vector v has an entry for
each coefficient, which `splitting` handles, and then one for each row, which `fast.score_splitting`
handles.

References
----------
Parikh and Boyd (2014), Block splitting for distributed optimization.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from ...data import Array
from .. import douglas_rachford as dr
from ..driver import Engine
from ..loss import RowLoss
from ..monitor import Certificate, Status
from ..score_splitting import MAX_DAMPING, ScoreProx, ScoreSplitting
from .objective import CompositeObjective
from .splitting import ENTRY_RANGE, MEMORY, Operator, Proxes, Rho, RhoRule

ROUND = 12
"""The iterations between two early certificates."""
MAX_ENTRY_RANGE = 30
"""The coefficients' ρ may vary more as the rows' does. More than this holds on to wrong zeros."""


class JointProxes(NamedTuple):
    """One iteration, in the coefficients and in the scores."""

    change: Array
    coefficients: Proxes
    scores: ScoreProx


class State(NamedTuple):
    """The splitting, and the iteration after which ρ is next changed."""

    rho: Rho
    operator: Operator
    splitting: dr.State
    next_balancing: float


class Iterate(NamedTuple):
    """A round, and the state from which it started."""

    state: State
    round: dr.Round[JointProxes]


class GraphProjection(Engine[State, Iterate]):
    """A step is a round of iterations with one ρ."""

    def __init__(self, objective: CompositeObjective, parts: Array) -> None:
        assert isinstance(objective.loss, RowLoss)
        self.objective, self.start, self.rule = objective, parts, RhoRule(objective, parts)
        self.scores = ScoreSplitting(objective.loss, parts.sum(axis=0))
        self.origin = np.zeros(parts.shape[1:])

    def init(self) -> State:
        pair = dr.PrimalDual(self.start, np.zeros_like(self.start))
        return self._restarted(self.rule.first(), pair, self.scores.start, 0.0)

    def step(self, state: State, status: Status) -> tuple[Iterate, int]:
        limit = min(ROUND + status.n_iter // 20, status.remaining)
        round_ = dr.iterate(partial(self._iteration, state.operator), state.splitting, limit, 0.0)
        return Iterate(state, round_), round_.n_iter

    def certify(self, iterate: Iterate, status: Status) -> Certificate:
        _, coefficients, scores = iterate.round.last
        self.scores.prepare_certificate(scores)
        return self.objective.certify(coefficients.of_penalties, status, coefficients.solved)

    def adapt(self, iterate: Iterate, status: Status) -> State:
        state, round_ = iterate
        if status.n_iter < state.next_balancing:
            return state._replace(splitting=round_.state)
        _, coefficients, scores = round_.last
        self.objective.loss.refine(coefficients.solved, np.inf)
        damping = self.scores.reweigh(scores, status.overall_gap)
        entry_range = np.clip(MAX_DAMPING / damping, ENTRY_RANGE, MAX_ENTRY_RANGE)
        pair = state.operator.primal_dual(round_.v[: self.start.size], coefficients)
        rho = self.rule.balanced(state.rho, pair, self.scores.curvature, entry_range)
        v = self.scores.v(scores.z, scores.subgradient)
        return self._restarted(rho, pair, v, 1.1 * status.n_iter)

    def _iteration(self, operator: Operator, v: Array) -> JointProxes:
        scores = self.scores.prox(v[self.start.size :])
        gradient = self.scores.gradient(scores.reflected)
        coefficients = operator(self.origin, gradient, v[: self.start.size])
        projected = self.scores.scores(coefficients.solved, scores.reflected)
        change = np.append(coefficients.change, projected - scores.z)
        return JointProxes(change, coefficients, scores)

    def _restarted(
        self, rho: Rho, pair: dr.PrimalDual, v_of_scores: Array, next_balancing: float
    ) -> State:
        operator = Operator(self.objective, self.scores.curvature, rho.values, corrected=False)
        v, flat_rho = operator.flat_start(pair)
        first = dr.start(np.append(v, v_of_scores), np.append(flat_rho, self.scores.rho), MEMORY)
        return State(rho, operator, first, next_balancing)
