"""Maxima of groups, hard and soft: Σ wᵢ φ(uᵢ), over equally long groups that follow each other.

The largest entry, the sum of the k largest, and CVXPY's `dotsort` are all Σ cⱼ u₍ⱼ₎, with the
entries and the coefficients sorted the same way. That is the support function of the permutations
of c. The soft maximum is log Σ exp uⱼ.

References
----------
Negrinho and Martins (2014), Orbit regularization.
Corless, Gonnet, Hare, Jeffrey and Knuth (1996), On the Lambert W function.
"""

from collections.abc import Hashable

import numpy as np
from scipy.special import wrightomega

from ..data import Array
from ..terms.proxes import simplex_threshold, sorted_prox
from .functions import NEWTON_STEPS, OverGroups


class SortedSum(OverGroups):
    """φ(u) = Σ cⱼ u₍ⱼ₎, with the entries sorted from the largest down, and c₁ ≥ c₂ ≥ …"""

    def __init__(self, weights: Array, coefficients: Array) -> None:
        self.weights, self.coefficients = weights, coefficients
        self._is_maximum = coefficients[0] > 0 and not coefficients[1:].any()

    @property
    def form(self) -> Hashable:
        return SortedSum, self.coefficients.tobytes()

    def value(self, u: Array) -> float:
        return float(self.summands(u).sum())

    def summands(self, u: Array) -> Array:
        return self.weights * (np.sort(self.groups(u))[:, ::-1] @ self.coefficients)

    def prox(self, v: Array, step: Array) -> Array:
        groups, steps = self.groups(v), self.weighted(step)
        if self._is_maximum:
            cap = simplex_threshold(groups, steps * self.coefficients[0])
            return np.minimum(groups, cap).ravel()
        return sorted_prox(groups, steps * self.coefficients).ravel()


class LogSumExp(OverGroups):
    """φ(u) = log Σ exp uⱼ. With `of_norms`, the prox keeps to u ≥ 0."""

    def __init__(self, weights: Array, of_norms: bool = False) -> None:
        self.weights, self.of_norms = weights, of_norms

    @property
    def form(self) -> Hashable:
        return LogSumExp, self.of_norms, len(self.weights)

    def value(self, u: Array) -> float:
        return float(self.summands(u).sum())

    def summands(self, u: Array) -> Array:
        return self.weights * _log_sum_exp(self.groups(u))[:, 0]

    def prox(self, v: Array, step: Array) -> Array:
        # With c = φ(u), the move mⱼ = vⱼ − uⱼ is t exp(uⱼ − c), and so Wright's ω(vⱼ + log t − c).
        # The moves sum to t. That sum falls with c and is convex, so Newton's steps from below are
        # safe. The start is below, since φ is convex and its gradient sums to 1.
        groups, t = self.groups(v), self.weighted(step)
        soft = _log_sum_exp(groups)
        c = soft - t * np.exp(groups.max(axis=1, keepdims=True) - soft)
        c = np.maximum(c, np.log(groups.shape[1]) if self.of_norms else _mean_bound(groups, t))
        for _ in range(NEWTON_STEPS):
            moves = wrightomega(groups + (np.log(t) - c))
            slopes = moves / (1 + moves)
            if self.of_norms:  # An entry that stops at 0 counts as t exp(−c).
                stopped = moves > groups
                moves, slopes = (np.where(stopped, t * np.exp(-c), x) for x in (moves, slopes))
            change = (moves.sum(axis=1, keepdims=True) - t) / slopes.sum(axis=1, keepdims=True)
            c = c + change
            if np.abs(change).max() <= 1e-6:
                break
        # The last step is taken on the linearisation, so that the moves sum to t exactly.
        u = groups - (moves - change * slopes)
        return (np.maximum(u, 0) if self.of_norms else u).ravel()


def _log_sum_exp(groups: Array) -> Array:
    largest = groups.max(axis=1, keepdims=True)
    return largest + np.log(np.exp(groups - largest).sum(axis=1, keepdims=True))


def _mean_bound(groups: Array, t: Array) -> Array:
    """A lower bound on φ at the prox, by Jensen's inequality. It is the tighter for a long step."""
    length = groups.shape[1]
    return groups.mean(axis=1, keepdims=True) - t / length + np.log(length)
