"""Proximal Newton, for a loss with two derivatives.

At the current W₀, with the loss's gradient G and its Hessian H, each round roughly minimises

    ⟨G, W − W₀⟩ + ⟨W − W₀, H(W − W₀)⟩/2 + Σ penalties(part),    W = Σ parts,

by Douglas–Rachford `splitting`, and then takes a backtracking line search towards the result. H is
damped as in the method of Levenberg and Marquardt, and more in the rows where the last model was
wrong. The squared loss is its own model, so it needs no line search, and its factorisation is kept
for as long as ρ suits.

W holds the coefficients, with a row for each of d features and a column for each of K tasks.

References
----------
Lee, Sun and Saunders (2014), Proximal Newton-type methods for minimizing composite functions.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from ...data import Array
from .. import douglas_rachford as dr
from ..driver import Engine
from ..loss.curvature import Curvature
from ..monitor import Certificate, Status
from .objective import CompositeObjective
from .splitting import MEMORY, Operator, Proxes, Rho, RhoRule

ROUND = 15
"""The most iterations in an early round. More solve each model better, and delay the next one."""
GOOD_ROUND = 20.0
"""A warm start keeps its ρ for as long as each round divides the gap by this. Less saves
factorisations, and stays longer with a poor ρ."""
MAX_HALVINGS, MAX_DAMPING = 30, 1e4
"""Limits on the line search, and on the damping of H that follows a shortened step."""
DAMPING_DECAY = 16
"""The damping falls by this factor after a full step. More saves rounds, and risks a bad one."""


class Expansion(NamedTuple):
    """The parts at which the loss is expanded, with its value and gradient there."""

    parts: Array
    value: float
    gradient: Array


class State(NamedTuple):
    """The model, the splitting that minimises it, and a factor ≤ 1 on the residual to aim for."""

    expansion: Expansion
    rho: Rho
    operator: Operator
    splitting: dr.State
    damping: float = 1.0
    forcing: float = 1.0


class Iterate(NamedTuple):
    """A round, with the state and the gap from which it started."""

    state: State
    gap_before: float
    round: dr.Round[Proxes]


class ProximalNewton(Engine[State, Iterate]):
    """An iteration is one of the splitting, and a step is a round of them."""

    def __init__(self, objective: CompositeObjective, parts: Array) -> None:
        self.objective, self.loss, self.rule = objective, objective.loss, RhoRule(objective, parts)
        self.start, self.is_warm = self._expansion(parts), bool(parts.any())
        # At the optimum this is the penalties' subgradient, so it is nearly right at a warm start.
        self.multipliers = -self.start.gradient - objective.smooth_gradient(parts)

    def certify_start(self, status: Status) -> Certificate:
        """From one short proximal gradient step. It may show that a warm start needs no more."""
        steps = 0.1 / self.objective.metric
        proxes = self.objective.prox(self.start.parts + steps * self.multipliers, steps)[1]
        return self.objective.certify(proxes, status)

    def init(self) -> State:
        curvature = self.objective.first_curvature
        pair = dr.PrimalDual(self.start.parts, self.multipliers * self.is_warm)
        rho = self.rule.warm(pair, curvature) if self.is_warm else self.rule.first()
        return self._restarted(self.start, curvature, rho, pair)

    def step(self, state: State, status: Status) -> tuple[Iterate, int]:
        # The gap falls with the residual, so aim just past the point where it should close.
        least = 1e-3 if self.loss.is_quadratic else 0.03
        reduction = state.forcing * np.clip(0.5 * status.tol / max(status.gap, 1e-300), least, 0.5)
        parts, _, gradient = state.expansion
        operator = partial(state.operator, parts.sum(axis=0), gradient)
        limit = min(ROUND + status.n_iter // 8, status.remaining)
        round_ = dr.iterate(operator, state.splitting, limit, reduction)
        return Iterate(state, status.gap, round_), round_.n_iter

    def certify(self, iterate: Iterate, status: Status) -> Certificate:
        last = iterate.round.last
        return self.objective.certify(last.of_penalties, status, last.solved)

    def adapt(self, iterate: Iterate, status: Status) -> State:
        state, gap_before, round_ = iterate
        # Where a round gains nothing, the residual hides a slow direction: ask more of the next.
        stuck = status.gap > 0.9 * gap_before and status.n_iter > 100
        forcing = max(state.forcing / 30, 1e-9) if stuck else min(3 * state.forcing, 1.0)
        if self.loss.refine(round_.last.solved, status.last_excess):
            state = state._replace(expansion=self._expansion(state.expansion.parts))
        pair = state.operator.primal_dual(round_.v, round_.last)
        if not self.loss.is_quadratic:
            return self._after_line_search(state, round_, pair)._replace(forcing=forcing)
        # Several components can drift apart under a poor ρ, and the gap shows that only later.
        suits = self.is_warm and len(pair.x) == 1 and status.gap < gap_before / GOOD_ROUND
        return self._after_exact_model(state, round_, pair, suits)._replace(forcing=forcing)

    def _after_exact_model(
        self, state: State, round_: dr.Round[Proxes], pair: dr.PrimalDual, suits: bool
    ) -> State:
        """Factorise again unless ρ `suits`, or no component's would change by a factor of 2."""
        expansion, curvature = self._expansion(pair.x), self.objective.first_curvature
        rho = state.rho if suits else self.rule.balanced(state.rho, pair, curvature)
        if np.mean(np.log2(rho.values / state.rho.values) ** 2, axis=(1, 2)).max() > 1:
            return self._restarted(expansion, curvature, rho, pair)
        return State(expansion, state.rho._replace(reference=pair), state.operator, round_.state)

    def _after_line_search(
        self, state: State, round_: dr.Round[Proxes], pair: dr.PrimalDual
    ) -> State:
        last = round_.last
        target = self.objective.with_exact_rows(last.parts, last.solved, last.of_penalties)
        expansion, halvings = self._backtrack(state.expansion, target)
        damping = state.damping / DAMPING_DECAY
        if halvings:
            damping = min(max(5 * state.damping, 1.0), MAX_DAMPING)
        curvature = self.loss.next_curvature(expansion.parts.sum(axis=0), damping)
        if halvings:  # The model was poor, so neither its minimiser nor its movement is used.
            rho, pair = state.rho, pair._replace(x=expansion.parts)
        else:
            rho = self.rule.balanced(state.rho, pair, curvature)
        return self._restarted(expansion, curvature, rho, pair)._replace(damping=damping)

    def _backtrack(self, start: Expansion, target: Array) -> tuple[Expansion, int]:
        """Halve the step towards the model's minimiser until the true objective falls."""
        before = start.value + self.objective.penalty(start.parts)
        for halvings in range(MAX_HALVINGS):
            trial = self._expansion(start.parts + (target - start.parts) / 2**halvings)
            if trial.value + self.objective.penalty(trial.parts) <= before + 1e-7 * abs(before):
                break
        return trial, halvings

    def _expansion(self, parts: Array) -> Expansion:
        return Expansion(parts, *self.loss.evaluate(parts.sum(axis=0)))

    def _restarted(
        self, expansion: Expansion, curvature: Curvature, rho: Rho, pair: dr.PrimalDual
    ) -> State:
        operator = Operator(self.objective, curvature, rho.values, corrected=True)
        return State(expansion, rho, operator, dr.start(*operator.flat_start(pair), MEMORY))
