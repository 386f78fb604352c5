"""Accelerated proximal gradient (FISTA), which needs nothing of the loss but its gradient.

To minimise f + g, for a smooth f and a g with a prox, it repeats

    x⁺ = prox_{g/L}(y − ∇f(y)/L),    t⁺ = (1 + √(1 + 4t²))/2,    y⁺ = x⁺ + (t − 1)/t⁺ · (x⁺ − x),

in a diagonal metric that gives each feature its own scale. The Lipschitz constant L is estimated
from successive gradients, and t is reset to 1 whenever the momentum points uphill.

References
----------
Beck and Teboulle (2009), A fast iterative shrinkage-thresholding algorithm.
O'Donoghue and Candès (2015), Adaptive restart for accelerated gradient schemes.
"""

from typing import NamedTuple

import numpy as np

from ...data import Array
from ..driver import Engine
from ..monitor import Certificate, Status
from .objective import CompositeObjective
from .penalties import Prox

LIPSCHITZ_DECAY = 0.97
"""The factor by which the estimate of L falls while no step contradicts it."""


class State(NamedTuple):
    """x, y, t and L, the last y with its gradient, and the iterations until a certificate."""

    x: Array
    y: Array
    t: float
    lipschitz: float
    previous: tuple[Array, Array] | None = None
    length: int = 5


class Iterate(NamedTuple):
    """The state after some iterations, and the last prox of each component."""

    state: State
    proxes: list[Prox]


class Fista(Engine[State, Iterate]):
    """A nonsmooth loss is replaced by its Moreau envelope, which `adapt` refines."""

    def __init__(self, objective: CompositeObjective, parts: Array) -> None:
        self.objective, self.start = objective, parts

    def init(self) -> State:
        return State(self.start, self.start, 1.0, float(len(self.start)))

    def step(self, state: State, status: Status) -> tuple[Iterate, int]:
        n_iter = max(min(state.length, status.remaining), 1)
        for _ in range(n_iter):
            state, proxes = self._iteration(state)
        return Iterate(state, proxes), n_iter

    def certify(self, iterate: Iterate, status: Status) -> Certificate:
        return self.objective.certify(iterate.proxes, status)

    def adapt(self, iterate: Iterate, status: Status) -> State:
        state = iterate.state._replace(length=min(8 + status.n_iter // 10, 50))
        if self.objective.loss.refine(state.x.sum(axis=0), status.last_excess):
            return state._replace(y=state.x, t=1.0, previous=None)
        return state

    def _iteration(self, state: State) -> tuple[State, list[Prox]]:
        objective, metric = self.objective, self.objective.metric
        x, y, t, lipschitz, previous, _ = state
        value, gradient = objective.loss.evaluate(y.sum(axis=0))
        gradient = gradient[None]
        if objective.has_smooth_terms:
            gradient = gradient + objective.smooth_gradient(y)
        if previous is not None:
            # The secant estimate ‖Δ∇f‖² / ⟨Δ∇f, Δy⟩, which is at most L by cocoercivity.
            change = gradient - previous[1]
            curvature = np.sum(change * (y - previous[0]))
            secant = np.sum(change * change / metric) / curvature if curvature > 0 else lipschitz
            if secant > 2 * lipschitz or value == np.inf:  # The last step was too long: retake it.
                (y, gradient), t = previous, 1.0
                secant = min(secant if value < np.inf else value, 10 * lipschitz)
            lipschitz = max(LIPSCHITZ_DECAY * lipschitz, secant)
        steps = 1 / (lipschitz * metric)
        x_next, proxes = objective.prox(y - steps * gradient, steps)
        moved = x_next - x
        if np.sum(metric * (y - x_next) * moved) > 0:
            t = 1.0
        t_next = (1 + np.sqrt(1 + 4 * t**2)) / 2
        y_next = x_next + (t - 1) / t_next * moved
        return State(x_next, y_next, t_next, lipschitz, (y, gradient)), proxes
