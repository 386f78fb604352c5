"""What a solver returns, before `solve` adds names and makes a `Solution` of it."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..data import Array


class SplittingState(NamedTuple):
    """Where ADMM ended, so that a solve of a nearby problem can resume there.

    Attributes
    ----------
    layout, curvature, units
        What the entries stand for, the loss's curvature in each feature, and the units of W.
    x, multipliers, rho : flat arrays
        The copies of the variables, their multipliers and their penalty parameters.
    cone_scales : array or None
        The metric of the cone that ties the covariance to the coefficients.
    """

    layout: tuple[object, ...]
    curvature: Array
    units: Array
    x: Array
    multipliers: Array
    rho: Array
    cone_scales: Array | None


class Screening(NamedTuple):
    """What working sets last saw of all features, from which a path guesses its next set.

    Attributes
    ----------
    gradient, curvature : arrays
        The gradient of the smooth terms in each component, and the loss's curvature by feature.
    is_forecast : bool
        A path has carried it on to the next solve, on the same data. Only then is it used.
    """

    gradient: Array
    curvature: Array
    is_forecast: bool = False


@dataclass
class Result:
    """A point of a `Problem`, with its objective and a lower bound on the optimum.

    Attributes
    ----------
    components : dict
        The d × K matrices that sum to W, by name.
    b : array of K
        The intercepts.
    factor : array of K × r, or None
        R with Ω = RRᵀ, where Ω is the covariance of the K tasks.
    multipliers : array, or None
        A Lagrange multiplier for each linear constraint on Ω, in the order of `Knowledge.rows`.
    totals : array, or None
        For each term on Ω, the sum of its multipliers' magnitudes, where `multipliers` does not
        list them one by one.
    variables : dict
        The values of the auxiliary variables that the terms made, by name.
    history : list
        (iteration, objective, lower bound) at each check.
    assumption : str
        What `lower_bound` rests on. It is empty if the bound is a proof.
    is_disputed : bool
        The user's own expressions contradict this point, and `assumption` says how.
    stationary : bool
        The problem is not convex, and this point minimises the convex majorant that is tight here.
    state : SplittingState, Screening or None
        Where the general engine or the working sets ended, if they found this point.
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
    is_disputed: bool = False
    stationary: bool = False
    history: list[tuple[int, float, float]] = field(default_factory=list)
    state: SplittingState | Screening | None = None

    @property
    def W(self) -> Array:
        return np.sum(list(self.components.values()), axis=0)
