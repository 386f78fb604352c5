"""The Douglas–Rachford operator for a quadratic plus penalties, and the choice of its ρ.

The problem is to minimise q(Σ parts) + Σ g(part) + Σ s(part), where

    q(W) = ⟨gradient, W − centre⟩ + ⟨W − centre, H(W − centre)⟩/2,

each g has a prox, and each s only a gradient. One iteration, with the third operator of Davis and
Yin for s, is

    x = prox_g(v),    z = prox_q(2x − v − ∇s(x)/ρ),    v ← v + (z − x).

The prox of q is a linear system for each task, so the iteration is indifferent to how the features
are correlated. `newton` uses it on the loss's second-order model, and `graph_projection` on a
least-squares fit to the scores. `fast.douglas_rachford` runs the loop.

W holds the coefficients, with a row for each of d features and a column for each of K tasks.
The *parts* are the components whose sum is W, and the *metric* is the loss's curvature by feature.

References
----------
Davis and Yin (2017), A three-operator splitting scheme and its optimization applications.
"""

from typing import NamedTuple

import numpy as np

from ...data import Array
from ..douglas_rachford import Movement, PrimalDual
from ..loss.curvature import Curvature
from .objective import CompositeObjective
from .penalties import PenaltySum, Prox

FIRST_LEVEL = 0.2
"""The first ρ, as a share of the loss's curvature."""
RIDGE_RANGE = 100.0
"""A weak ridge lowers the first ρ by at most this factor, which keeps the system well-posed."""
ENTRY_RANGE = 5.0
"""The usual limit on the factor between the ρ of a row or an entry and that of its component."""
WARM_RANGE = 30.0, 3.0
"""At a warm start, how far a row's ρ may lie below its component's, and how far above. A higher ρ
would hold back the rows that are about to leave 0."""
MEMORY = 10
"""The steps that Anderson's method uses. Rounds are short, so more would seldom be filled."""


class Proxes(NamedTuple):
    """One iteration: z − x, x, each component's prox, and the linear system's solution Σ z."""

    change: Array
    parts: Array
    of_penalties: list[Prox]
    solved: Array


class Operator:
    """The iteration for one H and one ρ. It factorises H + diag(1 / Σ ρ⁻¹) once.

    If the caller moves the centre along with the iterates, errors of the linear system are
    `corrected` by the next gradient, and it may be solved in single precision.
    """

    def __init__(
        self, objective: CompositeObjective, curvature: Curvature, rho: Array, corrected: bool
    ) -> None:
        self.objective, self.rho, self.steps = objective, rho, 1 / rho
        self.shape = (len(rho), *objective.problem.shape)
        self.joint = 1 / self.steps.sum(axis=0)  # The ρ that acts on the sum of the parts.
        self.shares = self.steps * self.joint
        self.solve = curvature.solver(self.joint, corrected)

    def __call__(self, centre: Array, gradient: Array, v: Array) -> Proxes:
        objective, v = self.objective, v.reshape(self.shape)
        parts, proxes = objective.prox(v, self.steps)
        change = parts - v
        if objective.has_smooth_terms:
            change -= self.steps * objective.smooth_gradient(parts)
        reflected = (parts + change).sum(axis=0)
        solved = centre + self.solve(self.joint * (reflected - centre) - gradient)
        change += self.shares * (solved - reflected)
        return Proxes(change.ravel(), parts, proxes, solved)

    def flat_start(self, pair: PrimalDual) -> tuple[Array, Array]:
        """The flat v and ρ with which the iteration goes on from these parts and multipliers."""
        return pair.v(self.rho).ravel(), np.broadcast_to(self.rho, self.shape).ravel()

    def primal_dual(self, v: Array, last: Proxes) -> PrimalDual:
        """The parts and multipliers of the iteration at v."""
        return PrimalDual(last.parts, self.rho * (v.reshape(self.shape) - last.parts))


class Rho(NamedTuple):
    """ρ, each component's `level` in units of the metric, and the pair at the last balancing."""

    values: Array
    level: Array
    reference: PrimalDual | None = None


class RhoRule:
    """ρ = a level for each component × the loss's curvature × a factor for each row or entry."""

    def __init__(self, objective: CompositeObjective, parts: Array) -> None:
        self.penalties, self.least = objective.penalties, _least_rho(objective, parts)
        self.metric = objective.scales.for_splitting(objective.metric)

    def first(self) -> Rho:
        level = np.full((len(self.metric), 1, 1), FIRST_LEVEL)
        rho = level * self.metric
        for own, values in zip(self.penalties, rho, strict=True):
            if own.ridge and not own.proximal:  # With its curvature for ρ, the first z is exact.
                values[...] = np.maximum(own.ridge, values / RIDGE_RANGE)
        return Rho(np.maximum(rho, self.least), level)

    def warm(self, start: PrimalDual, curvature: Curvature) -> Rho:
        """For a start near the optimum, a ρ of about ‖multipliers‖/‖part‖ for each row.

        That is the curvature of a row's norm in every direction but the row's own.
        """
        rho, (below, above) = self.balanced(self.first(), start, curvature), WARM_RANGE
        movement = Movement.between(None, start, rho.values)
        factors = [
            np.ones(1) if own.entrywise else _entry_factors(own, movement.at(c), True, below)
            for c, own in enumerate(self.penalties)
        ]
        stacked = np.array(np.broadcast_arrays(*factors, self.metric[0])[:-1])
        return rho._replace(values=np.maximum(rho.values * stacked.clip(max=above), self.least))

    def balanced(
        self, old: Rho, now: PrimalDual, curvature: Curvature, entry_range: float = ENTRY_RANGE
    ) -> Rho:
        """The ρ under which the parts and their multipliers would have moved about equally."""
        movement = Movement.between(old.reference, now, old.values)
        damping = 1.0 if old.reference is None else 0.5
        ratios = [movement.at(c).ratio(damping, 100**damping) for c in range(len(old.level))]
        level = np.clip(old.level * np.reshape(ratios, (-1, 1, 1)), 1e-30, 1e30)
        rho = level * self.metric
        if old.reference is not None:
            # Each entry's movement at the new level, in the units of the multipliers.
            primal, dual = movement.primal * (rho**2 / old.values), movement.dual * old.values
            factors = [
                _entry_factors(own, Movement(*moved), curvature.is_uniform, entry_range)
                for own, *moved in zip(self.penalties, primal, dual, strict=True)
            ]
            rho = rho * np.array(np.broadcast_arrays(*factors, self.metric[0])[:-1])
        return Rho(np.maximum(rho, self.least), level, now)


def _entry_factors(own: PenaltySum, movement: Movement, is_uniform: bool, limit: float) -> Array:
    """The factor on a component's ρ, for each row or entry whose prox can take its own step.

    Tasks with one Hessian (`is_uniform`) keep one ρ, so that they share one factorisation.
    """
    if not own.rowwise or not own.proximal:
        return np.ones(1)
    if not own.entrywise or is_uniform:
        movement = Movement(*(moved.sum(axis=1, keepdims=True) for moved in movement))
    return movement.entry_ratios(1.0, limit)


def _least_rho(objective: CompositeObjective, parts: Array) -> Array:
    """Davis and Yin's iteration needs ρ > L/2, for the Lipschitz constant L of ∇s.

    L is estimated for each component by the power method on differences of the gradient. That
    errs low, so the result is 0.7 times the estimate.
    """
    if not objective.has_smooth_terms:
        return np.zeros((len(parts), 1, 1))
    base = objective.smooth_gradient(parts)
    length = 1e-3 * np.sqrt(objective.problem.null_loss / objective.metric.mean())
    vector = np.random.default_rng(0).normal(size=parts.shape)
    for _ in range(20):
        vector /= np.linalg.norm(vector, axis=(1, 2), keepdims=True) + 1e-150
        vector = (objective.smooth_gradient(parts + length * vector) - base) / length
    return 0.7 * np.linalg.norm(vector, axis=(1, 2), keepdims=True)
