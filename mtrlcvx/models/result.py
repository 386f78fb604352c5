"""What every route hands back."""

from dataclasses import dataclass, field

import numpy as np

from ..data import Array


@dataclass
class Result:
    """A point that a route returns, with what the route knows about it.

    Attributes
    ----------
    factor : array of K × r, or None
        R with Ω = RRᵀ.
    multipliers : array, or None
        One for each of the knowledge's rows.
    totals : array, or None
        Each constraint's multipliers, summed, from a route that does not use the rows.
    variables : dict
        The values of the variables that the terms made, by name.
    history : list
        (iteration, objective, lower bound) at each check.
    assumption : str
        What `lower_bound` rests on. It is empty if the bound is a proof.
    stationary : bool
        The problem is not convex, and no point is better under the majorant that touches here.
    """

    components: dict[str, Array]
    b: Array
    objective: float = np.inf
    lower_bound: float = -np.inf
    factor: Array | None = None
    multipliers: Array | None = None
    totals: Array | None = None
    variables: dict[str, Array] = field(default_factory=dict)
    n_iter: int = 0
    assumption: str = ""
    stationary: bool = False
    history: list[tuple[int, float, float]] = field(default_factory=list)

    @property
    def W(self) -> Array:
        return np.sum(list(self.components.values()), axis=0)
