"""Solve many scalar equations at once, as a prox does that has one multiplier for each group.

References
----------
Dekker (1969), Finding a zero by means of successive linear interpolation.
"""

from collections.abc import Callable

import numpy as np

from ..data import Array

TOLERANCE, SECANT_STEPS, MAX_STEPS = 1e-12, 8, 120
"""The relative change at which a root is accepted. After `SECANT_STEPS`, every other step bisects,
so that `MAX_STEPS` narrow any bracket to machine precision."""
GROWTH = 8.0
"""A bisection lengthens x by at most this factor, since `high` may be far above the root."""


class FallingRoots:
    """Roots of decreasing functions, by the secant method inside a bracket (Dekker, 1969).

    Each call starts from the roots of the last one.
    """

    def __init__(self) -> None:
        self._last = np.zeros(0)

    def last(self, size: int) -> Array:
        """The roots of the last call, or zeros if it had another size."""
        return self._last if len(self._last) == size else np.zeros(size)

    def __call__(
        self,
        function: Callable[[Array], Array],
        high: Array,
        rounding: Array | float = 0.0,
        guess: Array | None = None,
        at_zero: Array | None = None,
    ) -> Array:
        """The x in [0, high] where function(x) = 0, for a function that falls in each entry.

        Entries with high = 0 give 0, whatever the function says there. A value within
        `rounding` counts as 0. Where the last call found no root, the search starts at the `guess`.
        The values `at_zero` give its first step a slope.
        """
        guess = high / 2 if guess is None else guess
        low, floor, last = np.zeros_like(high), 2e-3 * TOLERANCE * guess, self.last(len(high))
        x = np.where((last > 0) & (last < high), last, guess)
        settled, before = high <= 0, None
        with np.errstate(all="ignore"):
            for count in range(MAX_STEPS):
                if settled.all():
                    break
                value = function(x)
                if (settled := settled | (np.abs(value) <= rounding)).all():
                    break
                low, high = np.where(value >= 0, x, low), np.where(value <= 0, x, high)
                if before is None:
                    trial = x + np.sign(value) * (1e-3 * x + 1e9 * floor)
                    if at_zero is not None:
                        chord = x * at_zero / (at_zero - value)
                        trial = np.where(np.abs(chord - x) > 1e-8 * x, chord, trial)
                else:
                    trial = x - value * (x - before[0]) / (value - before[1])
                # A step that is lost in rounding lands on an end of the bracket.
                small = np.abs(trial - x) <= TOLERANCE * x + floor
                if count < SECANT_STEPS or count % 2:
                    kept = small | ((trial > low) & (trial < high))
                else:
                    kept = small
                trial = np.where(kept, trial, np.minimum((low + high) / 2, GROWTH * x))
                before, x = (x, value), np.where(settled, x, trial)
                settled = settled | small | (high - low <= TOLERANCE * x + floor)
        self._last = x
        return x
