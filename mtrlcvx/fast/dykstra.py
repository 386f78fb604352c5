"""Project a matrix onto the task covariances that meet the knowledge, by Dykstra's method.

Each sweep projects onto {Ω ⪰ 0, tr Ω = 1}, and then onto every constraint at once, each with its
own correction from the sweep before. The corrections are the constraints' multipliers, and a sweep
is a step of ascent on the dual problem, which is what allows Anderson acceleration.
"""

import numpy as np

from ..data import Array


def nearest_factor(matrix: Array) -> Array:
    """R for the Ω = RRᵀ with trace 1 that is nearest to a symmetric matrix."""
    values, vectors = np.linalg.eigh(matrix)
    shift = np.max((np.cumsum(values[::-1]) - 1) / np.arange(1, len(values) + 1))
    kept = values > shift
    return vectors[:, kept] * np.sqrt(values[kept] - shift)
