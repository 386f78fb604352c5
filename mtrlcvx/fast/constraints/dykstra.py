"""Project a matrix onto the task covariances that meet the knowledge, by Dykstra's method.

Each sweep projects onto {Ω ⪰ 0, tr Ω = 1}, and then onto the constraints, each with its
correction from the sweep before. The corrections are the constraints' multipliers and a sweep
is a step of ascent on the dual problem, so the steps can be lengthened and extrapolated.

References
----------
Boyle and Dykstra (1986), A method for finding projections onto the intersection of convex sets in
Hilbert spaces.
"""

from typing import NamedTuple

import numpy as np

from ...data import Array
from ...knowledge.compiled import Knowledge
from ...models.callback import Callback, Iterate
from ...terms.proxes import simplex_threshold
from ..numerics.anderson import Anderson
from .halfspaces import row_step

MEMORY, MAX_LENGTH = 20, 1e12


class Projection(NamedTuple):
    """R with Ω = RRᵀ, and how far Ω is from meeting the conditions of optimality."""

    factor: Array
    residual: float


class _Point(NamedTuple):
    """Corrections, the Ω that they lead to, minus the dual there, and its smooth gradient."""

    corrections: Array
    factor: Array
    value: float
    gradient: Array
    shifted: Array  # The matrix plus the corrections.


def project_dykstra(
    matrix: Array, knowledge: Knowledge, tol: float, max_iter: int, callback: Callback | None = None
) -> Projection:
    """Sweep until the residual is at most `tol`. A sweep that worsens the dual is taken back."""
    sweep = _Sweep(matrix, knowledge)
    anderson, pace = Anderson(sweep.size, MEMORY), _Pace()
    point, change, residual = sweep.run(np.zeros(sweep.size), 1.0), None, np.inf
    if callback:
        callback(Iterate(1, "eigenvalues", point.factor @ point.factor.T))
    for n_iter in range(2, max_iter + 2):
        length = pace.length
        plain = point.corrections - length * point.gradient
        moved = plain if change is None else anderson.step(plain, change)
        trial, change = sweep.run(moved, length), None
        if trial.value <= point.value + sweep.rounding or (moved is plain and length == 1):
            pace.follow(trial.corrections - point.corrections, trial.gradient - point.gradient)
            if callback:
                corrected = point.factor @ point.factor.T + trial.shifted - point.shifted
                callback(Iterate(n_iter, "constraints", corrected))
                callback(Iterate(n_iter, "eigenvalues", trial.factor @ trial.factor.T))
            point, change = trial, trial.corrections - length * trial.gradient - moved
            if (residual := float(np.abs(change).max(initial=0)) / length) <= tol:
                break
        elif moved is plain:
            pace.shorten()
        if change is None or pace.length != length:
            anderson.reset()
            change = None
    return Projection(point.factor, residual)


def nearest_factor(matrix: Array) -> Array:
    """R for the Ω = RRᵀ with trace 1 that is nearest to a symmetric matrix."""
    values, vectors = np.linalg.eigh(matrix)
    values -= values[-1]  # Beside a huge eigenvalue, the trace of 1 would be lost in rounding.
    shift = simplex_threshold(values, 1.0)
    kept = values > shift
    return vectors[:, kept] * np.sqrt(values[kept] - shift)


class _Sweep:
    """The corrections are one vector: the rows', and then a K × K matrix for each region."""

    def __init__(self, matrix: Array, knowledge: Knowledge) -> None:
        self.matrix, self.rows, self.regions = matrix, knowledge.rows, knowledge.regions
        self.size = len(self.rows) + len(self.regions) * matrix.size
        self.share = 1 / max(len(self.regions) + (len(self.rows) > 0), 1)
        self.row_step = row_step(self.rows, self.share)

    def run(self, moved: Array, length: float) -> _Point:
        """Project onto the constraints, and with their corrections onto {Ω ⪰ 0, tr Ω = 1}."""
        count, root = len(self.rows), np.sqrt(self.share)
        corrections, value = self.row_step.corrected(moved[:count], length)
        multipliers, parts = self.row_step.multipliers(corrections), [corrections]
        shifted = self.matrix + self.rows.combination(multipliers).toarray()
        blocks = moved[count:].reshape(-1, *self.matrix.shape)
        for region, block in zip(self.regions, blocks, strict=True):
            nearest = region.project(-block / (length * root))
            give = self.share / (region.confidence or np.inf)
            part = (block + length * root * (nearest + nearest.T) / 2) / (1 + length * give)
            value += float(np.vdot(part, give / 2 * part - root * nearest))
            shifted += root * part
            parts.append(part.ravel())
        R = nearest_factor(shifted)
        omega = R @ R.T
        value += float(np.vdot(shifted - omega / 2, omega) - multipliers @ self.rows.bound)
        self.rounding = 1e-14 * float(np.linalg.norm(shifted))
        gradients = [
            self.row_step.gradient(self.rows.slack(omega)),
            *[root * omega.ravel()] * len(blocks),
        ]
        return _Point(np.concatenate(parts), R, value, np.concatenate(gradients), shifted)


class _Pace:
    """The length of the steps. Where Ω has low rank it barely responds, and they must be long."""

    def __init__(self) -> None:
        self.length, self.period = 1.0, 3
        self.curvatures: list[float] = []

    def follow(self, move: Array, turn: Array) -> None:
        """Note the curvature along a move, and now and then lengthen the steps to suit it."""
        self.curvatures.append(float(move @ turn) / max(float(move @ move), 1e-300))
        if len(self.curvatures) >= self.period:
            growth = 0.5 / max(self.length * float(np.median(self.curvatures)), 0.05)
            self.curvatures, self.period = [], 3 if growth > 9 else MEMORY
            if growth > 2:
                self.length = min(growth * self.length, MAX_LENGTH)

    def shorten(self) -> None:
        self.length, self.curvatures, self.period = max(self.length / 3, 1.0), [], MEMORY
