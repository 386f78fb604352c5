"""Keep Ω's factor at the rank of the optimum.

At the optimum, the columns of R span top eigenvectors of T = GᵀG/(2λ₂) + M, with the eigenvalue
`Evaluation.level`. A direction with a larger eigenvalue is missing; one with a smaller is surplus.
"""

import numpy as np

from ...data import Array
from ..numerics.spectrum import Spectrum
from .lagrangian import Factors, Lagrangian

NEW_COLUMNS = 8


class EigenvectorSearch:
    """Looks for the top eigenvectors outside R's columns, from where it looked last."""

    def __init__(self, n_tasks: int) -> None:
        self.random = np.random.default_rng(0)
        self.seeds = np.zeros((n_tasks, NEW_COLUMNS))

    def outside(self, spectrum: Spectrum, R: Array) -> tuple[Array, Array]:
        if R.shape[1] == len(R):
            return np.empty(0), np.empty((len(R), 0))
        noise = 1e-2 * self.random.normal(size=self.seeds.shape) / np.sqrt(len(R))
        values, vectors = spectrum.outside(unit_columns(R), self.seeds + noise, depth=5)
        self.seeds[:, : len(values)] = vectors
        return values, vectors


def pruned(factors: Factors, spectrum: Spectrum, level: float, scale: float) -> Factors:
    """Drop the columns that are both tiny and shrinking. `scale` is the eigenvalues' size."""
    U, R, shared = factors
    weights = np.vecdot(R.T, R.T)
    values = np.vecdot(R.T, spectrum.times(R).T) / weights.clip(1e-300)
    shortfall = np.clip((level - values) / scale, 0, 1)
    kept = weights > np.maximum(1e-4 * shortfall**2 * weights[0], 1e-20)
    return Factors(U[:, kept], R[:, kept] / np.linalg.norm(R[:, kept]), shared)


def grown(
    lagrangian: Lagrangian, factors: Factors, G: Array, excess: Array, vectors: Array
) -> Factors:
    """Add directions whose eigenvalues exceed the level, with about the best weight."""
    U, R, shared = factors
    shares, columns = excess / excess.sum(), -G @ vectors / lagrangian.lambda2

    def mixed(weight: float) -> Factors:
        old, new = np.sqrt(1 - weight), np.sqrt(weight * shares)
        return Factors(
            np.hstack([old * U, new * columns]), np.hstack([old * R, new * vectors]), shared
        )

    # This is a straight line in the convex problem, with a known derivative, so a parabola fits it.
    before, derivative, weight = lagrangian.evaluate(factors).value, shares @ excess, 0.1
    for _ in range(4):
        curved = lagrangian.evaluate(mixed(weight)).value - before + derivative * weight
        best = derivative * weight**2 / (2 * curved) if curved > 0 else weight
        if best > 0.3 * weight:
            break
        weight = max(best, 1e-3 * weight)
    return mixed(min(2 * best, 0.3)).aligned()


def unit_columns(R: Array) -> Array:
    return R / np.linalg.norm(R, axis=0).clip(1e-300)
