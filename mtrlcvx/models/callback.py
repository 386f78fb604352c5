"""What a callback sees of an algorithm, step by step."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from ..data import Array


class Iterate(NamedTuple):
    """The state after one step.

    Attributes
    ----------
    iteration : int
        The sweep of a projection, or the round of Algorithm 1 of Lin and Zhou (2016), from 1.
    step : str
        What was just done, such as "eigenvalues" or "order 2".
    omega : array
        A copy of Ω. Between two projections it need not be a covariance.
    W : array or None
        The coefficients, in that algorithm.
    """

    iteration: int
    step: str
    omega: Array
    W: Array | None = None


Callback: TypeAlias = Callable[[Iterate], object]
