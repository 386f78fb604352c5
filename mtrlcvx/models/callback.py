"""What a callback sees of an algorithm, step by step."""

from collections.abc import Callable
from typing import NamedTuple, Self, TypeAlias

from ..data import Array
from ..terms.covariance import closed_form_factor
from .omega import Omega
from .result import Result


class Iterate(NamedTuple):
    """The state after one step.

    Attributes
    ----------
    iteration : int
        The sweep of a projection, or the round of Algorithm 1 of Lin and Zhou (2016), from 1.
        On the fast route, the iterations taken so far.
    step : str
        What was just done, such as "eigenvalues" or "order 2". On the fast route, "check".
    omega : array or None
        A copy of Ω, if the model has one. Between two projections it need not be a covariance.
    W : array or None
        A copy of the coefficients, unless Ω is only being projected.
    """

    iteration: int
    step: str
    omega: Array | None
    W: Array | None = None

    @classmethod
    def at_check(cls, iteration: int, point: Result, omega: Omega | None) -> Self:
        """A point of the fast route. An engine that minimises Ω out has its closed form."""
        R = point.factor
        if R is None and omega is not None:
            R = closed_form_factor(omega.oriented(point.components[omega.component]), omega.epsilon)
        return cls(iteration, "check", None if R is None else R @ R.T, point.W)


Callback: TypeAlias = Callable[[Iterate], object]
