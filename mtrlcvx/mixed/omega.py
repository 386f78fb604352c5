"""The tasks' correlation matrix Ω, from a kernel or as the user knows it.

It has a unit diagonal, so that relating two tasks inflates the variance of neither. It is held as
ΦΦᵀ, for a Φ of limited rank, plus the diagonal that this leaves out (Snelson and Ghahramani, 2006).
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..data import Array, Frame, TaskIndex, as_matrix
from ..data.arrays import dense
from ..data.tasks import ordered_by_labels
from ..errors import InputError, listing
from .kernel import JITTER, Kernel, Kernels
from .posterior import Prior


class Budget(NamedTuple):
    """Limits on the random effects through Ω, of which there are rank × random slopes.

    `unknowns` limits their number, and `work` the number of rows times its square. More keeps more
    of Ω, and takes longer.
    """

    unknowns: int
    work: float

    def rank(self, n_rows: int, n_varying: int) -> int:
        unknowns = min(self.unknowns, np.sqrt(self.work / n_rows))
        return max(int(unknowns / n_varying), FEWEST_COLUMNS)


SMOOTH, KNOWN = Budget(600, 2e9), Budget(2000, 2e10)
"""A smooth kernel loses little at a low rank. A known matrix, such as a kinship, may need more."""
FEWEST_COLUMNS = 8
"""The rank that a `Budget` allows however many rows and slopes there are."""


class FromAttributes:
    """Ω as a kernel on the tasks' coordinates, with a rate (1/length scale) per attribute."""

    def __init__(self, coordinates: Sequence[Array], rank: int) -> None:
        self.kernels, self.n_rates = Kernels(coordinates, rank), len(coordinates)

    def at_rates(self, rates: Array) -> tuple[Kernel | None, Array, Array]:
        """The kernel, Φ, and the diagonal that it leaves out."""
        kernel, factor = self.kernels.at_rates(rates)
        return kernel, factor, left_out(factor)

    def derivatives(self, prior: Prior) -> Array:
        """The derivatives of Φ in the logarithm of each rate."""
        assert prior.kernel is not None
        return self.kernels.derivatives(prior.kernel, prior.factor)


@dataclass
class Known:
    """An Ω with nothing to estimate: ΦΦᵀ for Φ = `factor`, plus the diagonal `unexplained`.

    A `kernel`, if there is one, gives new tasks their rows of Φ.
    """

    factor: Array
    unexplained: Array
    kernel: Kernel | None = None
    n_rates = 0

    def at_rates(self, rates: Array) -> tuple[Kernel | None, Array, Array]:
        return self.kernel, self.factor, self.unexplained

    def derivatives(self, prior: Prior) -> Array:
        return np.zeros((0, *self.factor.shape))


TaskCovariance = FromAttributes | Known


class Rowless(NamedTuple):
    """The tasks that a known Ω names but that have no rows, and their rows of Φ."""

    names: list[Hashable]
    factor: Array
    unexplained: Array


def left_out(factor: Array) -> Array:
    """What the diagonal of ΦΦᵀ lacks of 1. It is either positive throughout, or 0."""
    lacking = (1 - np.vecdot(factor, factor)).clip(JITTER)
    return lacking * (lacking.max(initial=0) > 10 * JITTER)


def from_matrix(given: object, names: Sequence[Hashable], rank: int) -> tuple[Known, Rowless]:
    """Check a user's covariance of the tasks, and factorise its correlations."""
    labelled, labels = ordered_by_labels(given, None, "omega")
    matrix = dense(as_matrix(labelled, "omega"))
    labels = list(labels if isinstance(given, Frame) and labels is not None else names)
    if labels == list(range(len(names))) and not set(names) <= set(labels):
        labels = list(names)  # Axes that are merely numbered follow the tasks.
    if matrix.shape != (len(labels),) * 2:
        raise InputError(
            f"omega must have a row and a column for each of {len(labels)} tasks, but its shape is "
            f"{matrix.shape}. Label it, as a DataFrame, to name tasks that have no rows."
        )
    index = TaskIndex(labels)
    if missing := [name for name in names if name not in index]:
        raise InputError(f"omega has no row for task {listing(missing)}.")
    if not (matrix.diagonal() > 0).all():
        raise InputError("omega must be a covariance, with a positive diagonal, not distances.")
    matrix = matrix / np.sqrt(np.outer(matrix.diagonal(), matrix.diagonal()))
    if not np.allclose(matrix, matrix.T, atol=1e-6):
        raise InputError("omega must be symmetric.")
    seen = index.positions(names)
    values, vectors = np.linalg.eigh(matrix[np.ix_(seen, seen)])
    # A matrix that was saved with two or three digits has slightly negative eigenvalues.
    if values[0] < -0.01 * np.sqrt(len(seen)) or np.abs(matrix).max() > 1.001:
        raise InputError("omega must be positive semidefinite, as a covariance is.")
    # Eigenvectors of one eigenvalue have no order, so they are kept or dropped together.
    floor = max(values[-rank - 1] * (1 + 1e-9) if rank < len(values) else 0, -2 * values[0], 1e-9)
    kept = values > floor if values[-1] > floor else np.arange(len(values)) >= len(values) - rank
    factor = matrix[:, seen] @ (vectors[:, kept] / np.sqrt(values[kept]))
    factor /= np.linalg.norm(factor, axis=1, keepdims=True).clip(1)
    others = np.setdiff1d(np.arange(len(labels)), seen)
    rowless = Rowless([labels[at] for at in others], factor[others], left_out(factor[others]))
    return Known(factor[seen], left_out(factor[seen])), rowless
