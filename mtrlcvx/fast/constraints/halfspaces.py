"""The step of Dykstra's method that projects onto the rows.

Its corrections are the rows' multipliers, in coordinates where a step of length 1 is safe.
"""

import numpy as np
from scipy import sparse
from scipy.linalg import cholesky, solve_triangular

from ...data import Array, Indices, Matrix
from ...knowledge.feasibility import divisors
from ...knowledge.rows import Rows
from ...terms.constraint import SOFT_WIDTH
from ...terms.soft import SoftPenalty
from .feasibility_restoration import solve_bounded

MAX_JOINT_ROWS = 500


class SideBySide:
    """Project onto each row apart, and shorten the step of a row that overlaps others."""

    def __init__(self, rows: Rows, share: float) -> None:
        self.rows = rows
        A = abs(_unit_rows(rows))
        self.scales = np.sqrt(share / (A @ A.sum(axis=0)).clip(1e-3)) / divisors(rows)

    def multipliers(self, corrections: Array) -> Array:
        return self.scales * corrections

    def gradient(self, slack: Array) -> Array:
        return self.scales * slack

    def corrected(self, moved: Array, length: float) -> tuple[Array, float]:
        """The next corrections, and the soft rows' conjugate penalty there."""
        corrections, cost = np.where(self.rows.equality, moved, moved.clip(0)), 0.0
        if (soft := np.flatnonzero(self.rows.confidence)).size:
            corrections[soft], cost = self._soft(moved[soft], soft, length)
        return corrections, cost

    def _soft(self, moved: Array, soft: Indices, length: float) -> tuple[Array, float]:
        """Find by bisection each penalty's multiplier."""
        scales, size = self.scales[soft], self.rows.n_tasks
        penalty = SoftPenalty(self.rows.confidence[soft] * (SOFT_WIDTH / size) ** 2, size)
        multipliers = np.zeros(len(soft))
        for span in 0.5 ** np.arange(1, 53):
            trial = multipliers + span * penalty.steepest
            slack = (trial / scales - moved) / (length * scales)
            multipliers = np.where(trial < penalty.multipliers(slack), trial, multipliers)
        return multipliers / scales, -penalty.offset(multipliers)


class Jointly:
    """Project onto all hard rows at once. Side by side, a chain of m rows takes m times longer."""

    def __init__(self, rows: Rows, share: float) -> None:
        self.rows = rows
        A = _unit_rows(rows)
        # The added diagonal keeps redundant rows apart. It only shortens the steps a little.
        self.gram = ((A @ A.T).toarray() + 1e-3 * np.eye(len(rows))) / share
        self.root = cholesky(self.gram)
        self.inverse = solve_triangular(self.root, np.eye(len(rows))) / divisors(rows)[:, None]

    def multipliers(self, corrections: Array) -> Array:
        return self.inverse @ corrections

    def gradient(self, slack: Array) -> Array:
        return slack @ self.inverse

    def corrected(self, moved: Array, length: float) -> tuple[Array, float]:
        return self.root @ solve_bounded(self.gram, moved @ self.root, self.rows.equality), 0.0


def row_step(rows: Rows, share: float) -> SideBySide | Jointly:
    """The better step for these rows. `share` is their part in a sweep."""
    joint = 0 < len(rows) <= MAX_JOINT_ROWS and not rows.confidence.any()
    return (Jointly if joint else SideBySide)(rows, share)


def _unit_rows(rows: Rows) -> Matrix:
    """Each Aᵢ over its size, flattened, on the entries of Ω that some row touches."""
    row, i, j, half = rows.mirrored
    entries, column = np.unique(i * rows.n_tasks + j, return_inverse=True)
    values = half / divisors(rows)[row]
    return sparse.csr_array((values, (row, column)), shape=(len(rows), len(entries)))
