"""Douglas–Rachford splitting for a quadratic plus penalties, with Anderson acceleration.

Each iteration takes the penalties' prox, and solves a linear system for each task. So it is
indifferent to how the features are correlated. Terms with only a gradient are a third operator.

References
----------
Lions and Mercier (1979), Splitting algorithms for the sum of two nonlinear operators.
Davis and Yin (2017), A three-operator splitting scheme and its optimization applications.
"""

from functools import partial

import numpy as np

from ...data import Array
from ..loss.curvature import Curvature
from ..numerics.anderson import Anderson
from .objective import CompositeObjective
from .penalties import PenaltySum

FIRST_LEVEL = 0.2
"""The first ρ, as a share of the loss's curvature."""


class Splitting:
    """The iteration for one quadratic model of the loss. Arrays are stacked by component.

    Attributes
    ----------
    parts, multipliers : arrays
        The result of the last prox, and the penalties' subgradient there.
    solved : array of d × K
        The result of the last linear system. It meets the sum of `parts` in the limit.
    centre, gradient : arrays of d × K
        Where the model is expanded, and its gradient there.
    contrast : float
        How far the ρ of a row or an entry may differ from that of its component.
    refined : bool
        The centre follows the iterates, so that the linear system need not be solved exactly.
    """

    contrast, refined = 5.0, True
    centre: Array
    gradient: Array

    def __init__(self, objective: CompositeObjective, parts: Array, multipliers: Array) -> None:
        self.objective, self.parts, self.multipliers = objective, parts, multipliers
        self.floor = _smoothness(objective, parts)
        # Far above the penalty's own curvature, the best ρ grows as the root of the loss's.
        self.metric = np.minimum(objective.metric, np.sqrt(objective.metric * objective.cap))
        self.level = np.full(
            (len(parts), 1, 1), FIRST_LEVEL
        )  # Each component's ρ, in its own metric.
        self.rho = np.maximum(self.level * self.metric, self.floor)
        self.past: tuple[Array, Array] | None = None

    def factorise(self, curvature: Curvature) -> None:
        """Restart the iteration with the current ρ."""
        self.steps = 1 / self.rho
        self.joint = 1 / self.steps.sum(axis=0)
        self.shares = self.steps * self.joint
        self.solve = curvature.solver(self.joint, self.refined)
        self.state, self.weights = self._first_state()
        self.anderson = Anderson(self.state.size)

    def iterate(self, fall: float, limit: int) -> int:
        """Iterate until the residual has fallen by a factor. Return the number of iterations."""
        target, count = -1.0, 0
        while count < max(limit, 1):
            count += 1
            state = self.state
            change = self._change(state)
            residual = self.weights * change
            self.state = self.anderson.step(state + change, residual)
            size = float(residual @ residual)
            if size <= target:
                break
            if count == 1:
                target = size * fall**2
        self.multipliers = self.rho * (
            state[: self.parts.size].reshape(self.parts.shape) - self.parts
        )
        return count

    def rebalance(self, curvature: Curvature, always: bool = True) -> None:
        """Set ρ to how much more the multipliers have changed than the parts since the last call.

        That is done for each component and then, where its terms allow, for each row or entry: a
        coefficient that stays at 0 is held there, and a free one is let go. Then factorise
        again, unless that is optional and ρ has hardly changed.
        """
        past, self.past = self.past, (self.parts, self.multipliers)
        moved, changed = self.past if past is None else np.subtract(self.past, past)
        metric, old = self.metric, self.rho
        primal = np.sum(old * moved**2, axis=(1, 2), keepdims=True) + 1e-150
        dual = np.sum(changed**2 / old, axis=(1, 2), keepdims=True) + 1e-150
        ratio = np.sqrt(dual / primal).clip(1e-2, 1e2) ** (1 if past is None else 0.5)
        level = np.clip(self.level * ratio, 1e-30, 1e30)
        rho = level * metric
        if past is not None:
            contrasts = map(
                partial(self._contrast, curvature), self.objective.penalties, rho * moved, changed
            )
            rho = rho * np.array(np.broadcast_arrays(*contrasts, metric[0])[:-1])
        rho = np.maximum(rho, self.floor)
        if always or np.mean(np.log(rho / old) ** 2, axis=(1, 2)).max() > np.log(2) ** 2:
            self.level, self.rho = level, rho
            self.factorise(curvature)

    def _contrast(
        self, curvature: Curvature, own: PenaltySum, moved: Array, changed: Array
    ) -> Array:
        """The factor on a component's ρ, for each row or entry that may have its own."""
        if not own.rowwise or not own.proximal:
            return np.ones(1)
        primal, dual = moved**2, changed**2
        if not own.entrywise or curvature.is_uniform:
            primal, dual = primal.sum(axis=1, keepdims=True), dual.sum(axis=1, keepdims=True)
        tiny = 1e-6 * (primal + dual).mean() + 1e-300
        return np.sqrt((dual + tiny) / (primal + tiny)).clip(1 / self.contrast, self.contrast)

    def _first_state(self) -> tuple[Array, Array]:
        """The flat state for `parts` and `multipliers`, and its weights in the metric."""
        weights = np.broadcast_to(np.sqrt(self.rho), self.parts.shape)
        return (self.parts + self.steps * self.multipliers).ravel(), weights.ravel()

    def _change(self, state: Array) -> Array:
        """One plain iteration, as the change that it makes to the state."""
        objective, state = self.objective, state.reshape(self.parts.shape)
        self.parts, self.proxes = objective.prox(state, self.steps)
        change = self.parts - state
        if objective.has_smooth_terms:
            change -= self.steps * objective.smooth_gradient(self.parts)
        reflected = (self.parts + change).sum(axis=0)
        self.solved = self.centre + self.solve(
            self.joint * (reflected - self.centre) - self.gradient
        )
        change += self.shares * (self.solved - reflected)
        return change.ravel()


def _smoothness(objective: CompositeObjective, parts: Array) -> Array:
    """Each component's curvature in its gradient-only terms, below which ρ must not go."""
    if not objective.has_smooth_terms:
        return np.zeros((len(parts), 1, 1))
    base = objective.smooth_gradient(parts)
    length = 1e-3 * np.sqrt(objective.problem.spread / objective.metric.mean())
    probe = np.random.default_rng(0).normal(size=parts.shape)
    for _ in range(20):
        probe /= np.linalg.norm(probe, axis=(1, 2), keepdims=True) + 1e-150
        probe = (objective.smooth_gradient(parts + length * probe) - base) / length
    return 0.7 * np.linalg.norm(probe, axis=(1, 2), keepdims=True)
