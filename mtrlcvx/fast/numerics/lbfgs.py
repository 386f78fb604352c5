"""Preconditioned limited-memory BFGS, in its compact form.

The rows of S and Y are the past steps and changes of the gradient g. R is the upper triangle of
SYᵀ, D is its diagonal, and the preconditioner P is the initial inverse Hessian. The direction is

    q − SᵀR⁻ᵀ(Da + Yq),  with a = R⁻¹Sg and q = P(Yᵀa − g).

SciPy's version takes no preconditioner, and stops once changes in the value are lost in rounding,
although the gradient is then still accurate.

References
----------
Byrd, Nocedal and Schnabel (1994), Representations of quasi-Newton matrices and their use in limited
memory methods.
"""

from collections.abc import Callable, Iterator
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from ...data import Array

Evaluation = TypeVar("Evaluation", bound=tuple[Any, ...])
"""What the function returns: a tuple that begins with the value and the gradient."""


class Point(NamedTuple, Generic[Evaluation]):
    """An iterate of `descend`."""

    x: Array
    at: Evaluation  # What the function returned there.
    decrease: float  # The squared Newton decrement: twice the decrease that is still expected.


def descend(
    function: Callable[[Array], Evaluation],
    x: Array,
    precondition: Callable[[Array], Array],
    limit: int,
    start: Evaluation | None = None,
) -> Iterator[Point[Evaluation]]:
    """Yield up to `limit` iterates from x, and keep every step in memory.

    `start` is what the function returns at x, if that is known.
    """
    moves, changes = np.empty((2, limit, x.size))
    inverse = np.zeros((limit, limit))  # R⁻¹
    curvatures = np.empty(limit)
    value, gradient = (start or function(x))[:2]
    direction, n = -precondition(gradient), 0
    for _ in range(limit):
        moved, at = _line_search(function, x, value, gradient, direction)
        change, value, gradient, x = at[1] - gradient, at[0], at[1], x + moved
        # A pair without positive curvature would make the inverse Hessian indefinite.
        if (curvature := moved @ change) > -1e-8 * (moved @ (gradient - change)) > 0:
            inverse[:n, n] = inverse[:n, :n] @ (moves[:n] @ change) / -curvature
            moves[n], changes[n] = moved, change
            curvatures[n], inverse[n, n] = curvature, 1 / curvature
            n += 1
        first = inverse[:n, :n] @ (moves[:n] @ gradient)
        direction = precondition(first @ changes[:n] - gradient)
        second = (curvatures[:n] * first + changes[:n] @ direction) @ inverse[:n, :n]
        direction -= second @ moves[:n]
        yield Point(x, at, -float(gradient @ direction))
        if not moved.any():
            return


def _line_search(
    function: Callable[[Array], Evaluation],
    x: Array,
    value: float,
    gradient: Array,
    direction: Array,
) -> tuple[Array, Evaluation]:
    """A step that meets the strong Wolfe conditions, by bracketing and the secant method.

    An increase within rounding error counts as a sufficient decrease.
    """
    start = float(gradient @ direction)
    low, low_derivative, high, high_derivative = 0.0, start, np.inf, 0.0
    step = 1.0
    for _ in range(25 if start < 0 else 0):
        at = function(x + step * direction)
        derivative = float(at[1] @ direction)
        falls = at[0] <= value + 1e-4 * step * start + 1e-12 * abs(value)
        if falls and abs(derivative) <= -0.9 * start:
            return step * direction, at
        if falls and derivative < 0:
            low, low_derivative = step, derivative
        else:
            high, high_derivative = step, derivative
        if high == np.inf:
            step *= 3
        else:
            share = (
                low_derivative / (low_derivative - high_derivative) if high_derivative > 0 else 0.3
            )
            step = low + (high - low) * min(max(share, 0.1), 0.9)
    return low * direction, function(x + low * direction)
