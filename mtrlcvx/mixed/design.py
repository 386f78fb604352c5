"""The scaled rows, laid out for the mixed model equations.

Each task's rows are cut into batches of one length, and its last batch is padded with zeros. So the
sums of products of all tasks are one stacked matrix product, however the tasks differ in size.

A category with few levels has its indicators among the dense columns. One with many is held as a
level for each row. That changes how the equations are solved, and not the model.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..data import Array, Indices, Mask, Matrix, TaskData
from ..data.arrays import dense
from .posterior import Features

MAX_DENSE_LEVELS, MAX_DENSE_INTERACTION = 50, 12
"""Up to these many levels, a category's effects and its interactions with the task are solved for
densely, which spares the overhead of sparse matrices but takes time cubic in the levels."""
USUAL_EXTENT, EXTENT_POWER = 1.5, 1.5
"""A task's features count as large past this multiple of the typical root mean square. At 1, rows
that are missing for a reason would change the prior of their task, and bias the fixed effects. The
excess counts to this power. More guards against wild slopes in large tasks, and hides real ones."""


class Levels(NamedTuple):
    """A random effect with one unknown for each level, of which a row has at most one.

    Attributes
    ----------
    codes, values : arrays
        Each padded row's level, and 1 or, if it has none, 0.
    features, tasks : arrays or None
        Each level's indicator among the features and, for an interaction, its task. The effect of
        a shared design's row has neither.
    """

    codes: Indices
    values: Array
    size: int
    features: Indices | None = None
    tasks: Indices | None = None


class Design:
    """The rows in C batches of m.

    Parameters
    ----------
    data : TaskData
        The scaled rows.
    features : Features
    varying, interacting : array and mask
        The features with a random slope, and the indicators that interact with the task.
    row_effect : bool
        Whether each row of a shared design has a random effect.
    summarise : bool
        Whether the targets and weights are final, up to a factor for each task. A batch may then be
        replaced by fewer rows that have the same sums of products.

    Attributes
    ----------
    columns, local : arrays
        The features of `X`, and those of `Z`, which have an unknown in each task.
    X, Z, y, weights : arrays of C × m, the first two with a further axis
    task : array of C
    levels : list of Levels
        The random effects that are held sparsely.
    """

    def __init__(
        self,
        data: TaskData,
        features: Features,
        varying: Indices,
        interacting: Mask,
        row_effect: bool = False,
        summarise: bool = False,
    ) -> None:
        n_levels = np.bincount(features.column + 1)[features.column + 1] * features.is_indicator
        self.columns = np.flatnonzero(n_levels <= MAX_DENSE_LEVELS)
        few = n_levels <= MAX_DENSE_INTERACTION
        self.local = np.append(varying, np.flatnonzero(interacting & few))
        main, cells = n_levels > MAX_DENSE_LEVELS, interacting & ~few
        summarise = summarise and not (row_effect or main.any() or cells.any())
        self.n_tasks, self.n_features, self.row_tasks = data.n_tasks, data.n_features, data.task
        self._cut(data, len(self.columns) + 1 if summarise else data.n_rows)

        rows = data.origin if data.shared_design else np.arange(data.n_rows)
        self.X = self.padded(dense(data.X[:, self.columns])[rows])
        self.y, self.weights = self.padded(data.y), self.padded(data.weights)
        self.levels: list[Levels] = []
        for column in np.unique(features.column[main | cells]):
            at = np.flatnonzero(features.column == column)
            codes, values = (part[rows] for part in level_codes(data.X[:, at]))
            if main[at].any():
                self._add_levels(codes, values, len(at), at)
            if cells[at].any():
                pairs, codes = np.unique(data.task * len(at) + codes, return_inverse=True)
                self._add_levels(codes, values, len(pairs), at[pairs % len(at)], pairs // len(at))
        if row_effect:
            self._add_levels(rows, np.ones(len(rows)), data.X.shape[0])
        if summarise and self.y.shape[1] > len(self.columns) + 1:
            joined = np.dstack([self.X, self.y]) * np.sqrt(self.weights)[:, :, None]
            triangles = np.asarray(np.linalg.qr(joined, mode="r"))
            self.X, self.y = triangles[:, :, :-1].copy(), triangles[:, :, -1].copy()
            self.weights = np.ones_like(self.y)
        self.Z = self.X.take(np.searchsorted(self.columns, self.local), axis=2)

    def padded(self, values: Array) -> Array:
        """Values for each of the data's rows, in batches."""
        result = np.zeros((len(self.task) * self._length, *values.shape[1:]), values.dtype)
        result[self._places] = values
        return result.reshape(len(self.task), self._length, *values.shape[1:])

    def unpadded(self, values: Array) -> Array:
        """The inverse of `padded`, for one value a row."""
        return values.ravel()[self._places]

    def by_task(self, values: Array) -> Array:
        """Sum the batches' values within each task."""
        if len(self.task) == self.n_tasks:
            return values
        sums = self._summing @ values.reshape(len(values), -1)
        return sums.reshape(self.n_tasks, *values.shape[1:])

    def by_batch(self, values: Array) -> Array:
        """Repeat the tasks' values for each of their batches."""
        return values if len(values) in (1, len(self.task)) else values.take(self.task, axis=0)

    def log_extents(self, n_varying: int) -> Array:
        """For each task, the log of how far its varying features exceed the usual size, or 0."""
        squares = self.by_task((self.weights[:, None] @ self.Z[:, :, :n_varying] ** 2)[:, 0])
        logarithms = np.log(squares.sum(axis=1) / squares[:, 0]) / 2
        return EXTENT_POWER * (logarithms - logarithms.mean() - np.log(USUAL_EXTENT)).clip(0)

    def _cut(self, data: TaskData, longest_kept: int) -> None:
        """Choose the batches' length for the least estimated work, and lay the rows out in them.

        Short batches waste less on padding, and long ones less on each task's matrices.
        """
        lengths = np.unique(np.ceil(data.counts.max() * 0.7 ** np.arange(25))).astype(int)
        n_batches = -(-data.counts // lengths[:, None])
        work = np.minimum(lengths, longest_kept) + len(self.local) + 4 + 0.05 * lengths
        best = np.argmin(n_batches.sum(axis=1) * work)
        self._length, ends = int(lengths[best]), np.append(0, n_batches[best].cumsum())
        self.task = np.arange(data.n_tasks).repeat(n_batches[best])
        self._places = np.arange(data.n_rows) + (ends[:-1] * self._length - data.starts)[data.task]
        self._summing = sparse.csr_array((np.ones(ends[-1]), np.arange(ends[-1]), ends))

    def _add_levels(self, codes: Indices, values: Array, size: int, *owners: Indices) -> None:
        padded = self.padded(codes).ravel(), self.padded(values).ravel()
        self.levels.append(Levels(*padded, size, *owners))


def level_codes(indicators: Matrix) -> tuple[Indices, Array]:
    """Each row's level, from a category's indicators, and 1 or, if it has none, 0."""
    n_levels = indicators.shape[1]
    codes = indicators @ np.arange(n_levels, dtype=float)
    return codes.round().astype(int), indicators @ np.ones(n_levels)
