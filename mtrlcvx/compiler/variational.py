"""Penalties that are a minimum of weighted squares, and their prox.

    φ(u) = min Σ wᵢ(‖uᵢ‖²/θᵢ + κᵢθᵢ)    over  lowerᵢ ≤ θᵢ ≤ upperᵢ,  least_s ≤ Σ aᵢθᵢ ≤ most_s

The uᵢ are groups of entries, and the *budgets* s are on disjoint sets of groups. This is the family
of Micchelli, Morales and Pontil for a box with budgets. It has the k-support and box norms, the
reverse Huber function, the exclusive lasso and their group forms.

For given θ, the prox with the step t is uᵢ = vᵢθᵢ/(θᵢ + 2wᵢtᵢ), and what is left to minimise is
Σ wᵢ(‖vᵢ‖²/(θᵢ + 2wᵢtᵢ) + κᵢθᵢ). Within a budget wᵢκᵢ must be a multiple of aᵢ. Then

    θᵢ = clip(α‖vᵢ‖√(wᵢ/aᵢ) − 2wᵢtᵢ)

for one α. The budget's sum is piecewise linear in α, so a search among its breakpoints is exact.

References
----------
Micchelli, Morales and Pontil (2013), Regularizers for structured sparsity.
McDonald, Pontil and Stamos (2016), New perspectives on k-support and cluster norms.
"""

from typing import NamedTuple

import numpy as np

from ..data import Array, Indices
from ..terms.proxes import row_norms
from .functions import OverGroups

TINY = 1e-100
"""A group of zeros counts as this long, so that it takes up what a budget must spend."""


class Budgets(NamedTuple):
    """least ≤ Σ coefficients · θ[members] ≤ most, a row for each. The coefficients are above 0."""

    members: Indices
    coefficients: Array
    least: Array
    most: Array


class Variational(OverGroups):
    """φ, with the `prices` κ ≥ 0. Where κ is 0, `upper` must be finite."""

    def __init__(self, prices: Array, lower: Array, upper: Array, budgets: Budgets, length: int):
        self.weights, self.prices, self.lower, self.upper = (
            np.ones(len(prices)),
            prices,
            lower,
            upper,
        )
        self.budgets, self.entrywise = budgets, length == 1

    def value(self, u: Array) -> float:
        theta, lengths = self.best(u), row_norms(self.groups(u))
        return float(self.weights @ (lengths**2 / np.maximum(theta, TINY) + self.prices * theta))

    def prox(self, v: Array, step: Array) -> Array:
        shifts = 2 * self.weighted(step)[:, 0]
        theta = self.best(v, shifts)
        return (self.groups(v) * (theta / (theta + shifts))[:, None]).ravel()

    def best(self, v: Array, shifts: Array | None = None) -> Array:
        """The θ that minimises Σ w(‖v‖²/(θ + shift) + κθ)."""
        lengths = np.maximum(row_norms(self.groups(v)), TINY)
        shifts = np.zeros(len(lengths)) if shifts is None else shifts
        with np.errstate(divide="ignore"):
            theta = np.clip(lengths / np.sqrt(self.prices) - shifts, self.lower, self.upper)
        at, a, least, most = self.budgets
        spent = np.vecdot(a, theta[at])
        if (missed := (spent < least) | (spent > most)).any():
            at, a, wanted = at[missed], a[missed], np.clip(spent, least, most)[missed]
            slopes, upper = lengths[at] * np.sqrt(self.weights[at] / a), self.upper[at]
            upper = np.minimum(upper, wanted[:, None] / a)
            theta[at] = _spending(wanted, a, slopes, shifts[at], self.lower[at], upper)
        return theta


def _spending(
    wanted: Array, a: Array, slopes: Array, shifts: Array, lower: Array, upper: Array
) -> Array:
    """For each row, the θ = clip(α · slopes − shifts) with Σ aθ = `wanted`."""
    breakpoints = np.sort(np.hstack([(lower + shifts) / slopes, (upper + shifts) / slopes]))
    # The ends are 0 and ∞, at which θ is at its limits whatever the rounding.
    breakpoints[:, 0], breakpoints[:, -1] = 0, np.inf
    first = np.arange(len(wanted)) * (count := breakpoints.shape[1])
    breakpoints = breakpoints.ravel()

    def theta_at(places: Indices) -> Array:
        return np.minimum(np.maximum(breakpoints[places, None] * slopes - shifts, lower), upper)

    low, high = first, first + count - 1
    for _ in range((count - 2).bit_length()):
        middle = (low + high) // 2
        is_short = np.vecdot(a, theta_at(middle)) < wanted
        low, high = np.where(is_short, middle, low), np.where(is_short, high, middle)
    below, above = theta_at(low), theta_at(high)
    share = (wanted - np.vecdot(a, below)) / np.maximum(np.vecdot(a, above - below), TINY)
    return below + np.clip(share, 0, 1)[:, None] * (above - below)
