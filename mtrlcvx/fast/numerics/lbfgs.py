"""Preconditioned limited-memory BFGS, in its compact form."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ...data import Array

Function = Callable[[Array], tuple[float, Array]]


class Point(NamedTuple):
    x: Array
    decrease: float  # Twice the decrease that is expected beyond x.


def descend(
    function: Function,
    x: Array,
    precondition: Callable[[Array], Array],
    limit: int,
    start: tuple[float, Array] | None = None,
) -> Iterator[Point]:
    """Yield up to `limit` points. `start` is the function's value and gradient at x, if known.

    Each point is the one at which `function` was called last. SciPy's version cannot be used, as
    it takes no preconditioner and stops when the values, but not the gradients, drown in rounding.
    """
    moves, turns = np.empty((2, limit, x.size))
    inverse = np.zeros((limit, limit))  # Of the upper triangle of moves @ turns.T.
    bends = np.empty(limit)
    value, gradient = start or function(x)
    direction, n = -precondition(gradient), 0
    for _ in range(limit):
        moved, value, new_gradient = _line_search(function, x, value, gradient, direction)
        turn, gradient, x = new_gradient - gradient, new_gradient, x + moved
        if (bend := moved @ turn) > -1e-8 * (moved @ (gradient - turn)) > 0:
            inverse[:n, n] = inverse[:n, :n] @ (moves[:n] @ turn) / -bend
            moves[n], turns[n], bends[n], inverse[n, n] = moved, turn, bend, 1 / bend
            n += 1
        first = inverse[:n, :n] @ (moves[:n] @ gradient)
        direction = precondition(first @ turns[:n] - gradient)
        direction -= ((bends[:n] * first + turns[:n] @ direction) @ inverse[:n, :n]) @ moves[:n]
        yield Point(x, -float(gradient @ direction))
        if not moved.any():
            return


def _line_search(
    function: Function, x: Array, value: float, gradient: Array, direction: Array
) -> tuple[Array, float, Array]:
    """A step that meets Wolfe's conditions, where a change within rounding counts as a decrease."""
    start = float(gradient @ direction)
    low, low_slope, high, high_slope = 0.0, start, np.inf, 0.0
    step = 1.0
    for _ in range(25 if start < 0 else 0):
        new_value, new_gradient = function(x + step * direction)
        slope = float(new_gradient @ direction)
        falls = new_value <= value + 1e-4 * step * start + 1e-12 * abs(value)
        if falls and abs(slope) <= -0.9 * start:
            return step * direction, new_value, new_gradient
        if falls and slope < 0:
            low, low_slope = step, slope
        else:
            high, high_slope = step, slope
        if high == np.inf:
            step *= 3
        else:
            share = low_slope / (low_slope - high_slope) if high_slope > 0 else 0.3
            step = low + (high - low) * min(max(share, 0.1), 0.9)
    return low * direction, *function(x + low * direction)
