"""Tell whether a W is the optimum, spoilt after it was found. None of this takes a solve."""

import numpy as np

from ..data import Array, Data
from ..errors import listing
from .nearby import CLOSE_MATCH, MATCH

MAX_MATCHED = 2000
"""Matching columns takes time in their number cubed."""


def rearranged(W: Array, best: Array, data: Data) -> str | None:
    """Whether W holds the optimum's numbers in other places."""
    from scipy.optimize import linear_sum_assignment
    from scipy.spatial.distance import cdist

    near = MATCH * np.linalg.norm(W - best)
    if W.shape == W.T.shape and np.linalg.norm(W.T - best) < near:
        return "W is transposed: its rows should be the features, and its columns the tasks."
    sides = ("tasks", data.names, W.T, best.T), ("features", data.feature_names, W, best)
    for kind, names, found, wanted in sides:
        if len(names) <= MAX_MATCHED:
            _, order = linear_sum_assignment(cdist(found, wanted, "sqeuclidean"))
            if np.linalg.norm(found - wanted[order]) < near:
                held = listing(names[at] for at in order)
                return f"It is the optimum with the {kind} in another order: {held}."
    return None


def rescaled(W: Array, best: Array) -> str | None:
    if not W.any() or np.count_nonzero(best) < 2:
        return None
    factor = np.vdot(W, best) / np.vdot(best, best)
    apart = min(np.linalg.norm(W - best), np.linalg.norm(W))
    if np.linalg.norm(W - factor * best) < CLOSE_MATCH * apart:
        return f"W is {factor:.5g} times the optimum's."
    return None


def rounded(W: Array, best: Array) -> str | None:
    """Whether W is the optimum to fewer decimals than `verify` allows for."""
    for decimals in range(6):
        if np.allclose(W.round(decimals), W, 1e-14, 0):
            unit = 10.0**-decimals
            if W.any() and 0.1 * unit < np.abs(W - best).max() < 0.6 * unit:
                return f"W is the optimum's, rounded to the nearest {unit:g}. Keep more digits."
            break
    return None
