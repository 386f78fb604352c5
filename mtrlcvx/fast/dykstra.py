"""Project a matrix onto the task covariances that meet the knowledge, by Dykstra's method.

Each sweep projects onto {Ω ⪰ 0, tr Ω = 1}, and then onto the constraints, each with its
correction from the sweep before. The corrections are the constraints' multipliers and a sweep
is a step of ascent on the dual problem, so the steps can be lengthened and extrapolated.
"""

from typing import NamedTuple

import numpy as np

from ..data import Array
from ..terms.compiled import Knowledge
from .anderson import Anderson
from .halfspaces import row_step

MEMORY = 20


class Projection(NamedTuple):
    """R with Ω = RRᵀ, and how far Ω is from meeting the conditions of optimality."""

    factor: Array
    residual: float


def project_dykstra(matrix: Array, knowledge: Knowledge, tol: float, max_iter: int) -> Projection:
    sweep = _Sweep(matrix, knowledge)
    corrections, anderson = np.zeros(sweep.size), Anderson(sweep.size, MEMORY)
    pace, best = _Pace(), Projection(np.empty(0), np.inf)
    for _ in range(max_iter):
        R, gradient = sweep.gradient(corrections)
        if pace.changes(corrections, gradient, best.residual):
            anderson.reset()
        image = sweep.corrected(corrections - pace.length * gradient, pace.length)
        residual = float(np.abs(image - corrections).max(initial=0)) / pace.length
        if residual < best.residual:
            best = Projection(R, residual)
        if residual <= tol:
            break
        corrections = anderson.step(image, image - corrections)
    return best


def nearest_factor(matrix: Array) -> Array:
    """R for the Ω = RRᵀ with trace 1 that is nearest to a symmetric matrix."""
    values, vectors = np.linalg.eigh(matrix)
    values -= values[-1]  # Beside a huge eigenvalue, the trace of 1 would be lost in rounding.
    shift = np.max((np.cumsum(values[::-1]) - 1) / np.arange(1, len(values) + 1))
    kept = values > shift
    return vectors[:, kept] * np.sqrt(values[kept] - shift)


class _Sweep:
    """The corrections are one vector: the rows', and then a K × K matrix for each region."""

    def __init__(self, matrix: Array, knowledge: Knowledge) -> None:
        self.matrix, self.rows, self.regions = matrix, knowledge.rows, knowledge.regions
        self.size = len(self.rows) + len(self.regions) * matrix.size
        self.share = 1 / max(len(self.regions) + (len(self.rows) > 0), 1)
        self.row_step = row_step(self.rows, self.share)

    def gradient(self, corrections: Array) -> tuple[Array, Array]:
        """The Ω that the corrections lead to, as its factor, and the slope of the dual."""
        of_rows, of_regions = self._split(corrections)
        pushes = self.rows.combination(self.row_step.multipliers(of_rows)).toarray()
        R = nearest_factor(self.matrix + pushes + np.sqrt(self.share) * of_regions.sum(axis=0))
        omega = R @ R.T
        slopes = [np.sqrt(self.share) * omega.ravel()] * len(self.regions)
        return R, np.concatenate([self.row_step.slope(self.rows.slack(omega)), *slopes])

    def corrected(self, moved: Array, length: float) -> Array:
        """Each constraint's next correction: its projection's step, or a soft one's prox."""
        of_rows, of_regions = self._split(moved)
        parts, reach = [self.row_step.corrected(of_rows, length)], length * np.sqrt(self.share)
        for region, block in zip(self.regions, of_regions, strict=True):
            nearest = region.project(-block / reach)
            give = length * self.share / (region.confidence or np.inf)
            parts.append((block + reach * (nearest + nearest.T) / 2).ravel() / (1 + give))
        return np.concatenate(parts)

    def _split(self, vector: Array) -> tuple[Array, Array]:
        count = len(self.rows)
        return vector[:count], vector[count:].reshape(-1, *self.matrix.shape)


class _Pace:
    """The length of the steps. Where Ω has low rank it barely responds, and they must be long."""

    def __init__(self) -> None:
        self.length, self.limit, self.residual = 1.0, np.inf, np.inf
        self.period = 3
        self.curvatures: list[float] = []
        self.last: tuple[Array, Array] | None = None

    def changes(self, corrections: Array, gradient: Array, residual: float) -> bool:
        """Note the curvature along the last step, and now and then follow it."""
        last, self.last = self.last, (corrections, gradient)
        if last is not None:
            move, turn = corrections - last[0], gradient - last[1]
            self.curvatures.append(2 * move @ turn / max(move @ move, 1e-300))
        if len(self.curvatures) < self.period:
            return False
        if residual >= self.residual:  # A whole period brought nothing.
            self.limit = self.length / 3
        else:
            self.limit *= 1.2
        wanted = 1 / max(float(np.median(self.curvatures)), 0.1 / self.length)
        wanted = max(min(wanted, self.limit), 1.0)
        self.period = 3 if wanted > 9 * self.length else MEMORY
        self.curvatures, self.residual = [], residual
        if 0.5 < wanted / self.length < 2:
            return False
        self.length = wanted
        return True
