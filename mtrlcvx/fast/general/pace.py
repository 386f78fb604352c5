"""Between two steps of a splitting: Anderson's extrapolation, and now and then a new ρ."""

from collections.abc import Callable

import numpy as np

from ...data import Array
from ..numerics.anderson import Anderson
from .nodes import Movement

FIRST_ADAPTATION, PERIOD, SLOWDOWN = 9, 15, 1.3
"""A change of ρ costs factorisations and Anderson's memory, so it comes ever more rarely."""
SMALL_STATE = 10_000
"""Below this size, a longer memory in Anderson's method costs less than the steps that it saves."""


class Pace:
    """`adapt` gets the movement, and whether it is the first. It gives a new ρ, or None."""

    def __init__(self, rho: Array, adapt: Callable[[Movement, bool], Array | None]) -> None:
        self.rho, self.weights, self.adapt = rho, np.sqrt(rho), adapt
        self.anderson = Anderson(len(rho), memory=20 if len(rho) < SMALL_STATE else 10)
        self.count, self.next_adaptation = 0, float(FIRST_ADAPTATION)
        self.past: tuple[Array, Array] | None = None

    def next_state(self, state: Array, first: Array, second: Array) -> Array:
        """From the results of the first proxes and of the second, at this state."""
        self.count += 1
        if self.count >= self.next_adaptation:
            self.next_adaptation = max(self.count + PERIOD, self.count * SLOWDOWN)
            multipliers = self.rho * (state - first)
            past, self.past = self.past, (first, multipliers)
            rho = self.adapt(Movement.between(past, self.past, self.rho), past is None)
            if rho is not None:
                self.rho, self.weights = rho, np.sqrt(rho)
                self.anderson.reset()
                return first + multipliers / rho
        change = second - first
        return self.anderson.step(state + change, self.weights * change)
