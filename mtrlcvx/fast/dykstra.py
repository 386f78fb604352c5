"""Project a matrix onto the task covariances that meet the knowledge, by Dykstra's method.

Each sweep projects onto {Ω ⪰ 0, tr Ω = 1}, and then onto all constraints side by side, each with
its correction from the sweep before. The corrections are the constraints' multipliers and a sweep
is a step of ascent on the dual problem, so the steps can be lengthened and extrapolated.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit

from ..data import Array
from ..terms.compiled import Knowledge
from ..terms.constraint import SOFT_WIDTH
from .anderson import Anderson

MEMORY = 20


class Projection(NamedTuple):
    """R with Ω = RRᵀ, and how far Ω is from meeting the conditions of optimality."""

    factor: Array
    residual: float


def project_dykstra(matrix: Array, knowledge: Knowledge, tol: float, max_iter: int) -> Projection:
    sweep = _Sweep(matrix, knowledge)
    corrections, anderson = np.zeros(len(sweep.scales)), Anderson(len(sweep.scales), MEMORY)
    pace, best = _Pace(), Projection(np.empty(0), np.inf)
    for _ in range(max_iter):
        R, gradient = sweep.gradient(corrections)
        if pace.changes(corrections, gradient, best.residual):
            anderson.reset()
        image = sweep.corrected(corrections, gradient, pace.length)
        residual = float(np.abs((image - corrections) / sweep.scales).max(initial=0)) / pace.length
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
    """The corrections are one vector, rows first, scaled so that a step of length 1 is safe."""

    def __init__(self, matrix: Array, knowledge: Knowledge) -> None:
        self.matrix, self.rows, self.regions = matrix, knowledge.rows, knowledge.regions
        rows, count = self.rows, len(knowledge.rows)
        row, i, j, half = rows.mirrored
        entries, column = np.unique(i * len(matrix) + j, return_inverse=True)
        self.sizes = np.where(rows.sizes > 1e-300, rows.sizes, 1.0)
        sizes = np.abs(half) / self.sizes[row]
        A = sparse.csr_array((sizes, (row, column)), shape=(count, len(entries)))
        overlaps = (A @ A.sum(axis=0)).clip(1e-3)
        shares = np.concatenate([1 / overlaps, np.ones(len(self.regions) * matrix.size)])
        self.scales = np.sqrt(shares / max(len(self.regions) + (count > 0), 1))
        self.row_scales = self.scales[:count] / self.sizes

    def gradient(self, corrections: Array) -> tuple[Array, Array]:
        """The Ω that the corrections lead to, as its factor, and the slope of the dual."""
        count = len(self.rows)
        pushes = (self.scales * corrections)[count:].reshape(-1, *self.matrix.shape).sum(axis=0)
        pushes += self.rows.combination(self.row_scales * corrections[:count]).toarray()
        R = nearest_factor(self.matrix + pushes)
        omega = R @ R.T
        values = [self.rows.slack(omega) / self.sizes, *[omega.ravel()] * len(self.regions)]
        return R, self.scales * np.concatenate(values)

    def corrected(self, corrections: Array, gradient: Array, length: float) -> Array:
        """Each constraint's next correction: its projection's step, or a soft one's prox."""
        moved, count = corrections - length * gradient, len(self.rows)
        parts = [np.where(self.rows.equality, moved[:count], moved[:count].clip(0))]
        if (soft := np.flatnonzero(self.rows.confidence)).size:
            parts[0][soft] = self._soft_rows(moved[soft], soft, length)
        blocks = moved[count:].reshape(-1, *self.matrix.shape)
        for region, block in zip(self.regions, blocks, strict=True):
            reach = length * self.scales[-1]
            nearest = region.project(-block / reach)
            yields = length * self.scales[-1] ** 2 / (region.confidence or np.inf)
            parts.append((block + reach * (nearest + nearest.T) / 2).ravel() / (1 + yields))
        return np.concatenate(parts)

    def _soft_rows(self, moved: Array, soft: Array, length: float) -> Array:
        """Find by bisection the correction that equals the penalty's slope at its own slack."""
        scales, width = self.row_scales[soft], SOFT_WIDTH / len(self.matrix)
        most = self.rows.confidence[soft] * width / scales
        low, span = np.zeros(len(soft)), most
        for _ in range(60):
            span = span / 2
            slack = (low + span - moved) / (length * scales)
            low += span * (low + span < most * expit(-slack / width))
        return low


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
            move, turn = corrections - last[0], (gradient - last[1]) * (corrections != 0)
            self.curvatures.append(turn @ turn / max(move @ turn, 1e-300))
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
