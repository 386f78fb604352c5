"""The scaled rows, laid out for the mixed model equations.

Each task's rows are cut into batches of one length, and its last batch is padded with zeros. So the
sums of products of all tasks are one stacked matrix product, however the tasks differ in size.

A category with few levels has its indicators among the dense columns. One with many is held as a
level for each row, and one that is constant within tasks may be held as a row for each task. That
changes how the equations are solved, and not the model.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..data import Array, Indices, Mask, Matrix, TaskData
from ..data.arrays import dense
from .elimination import Pattern
from .posterior import Features

MAX_DENSE_LEVELS, MAX_DENSE_INTERACTION = 50, 12
"""Up to these many levels, a category's effects and its interactions with the task are solved for
densely, which spares the overhead of sparse matrices but takes time cubic in the levels."""
MAX_REPEATED = 8
"""Up to these many task-level features are repeated in each row, which takes fewer calls."""
FEW_ROWS = 0.6
"""If no task has more rows than this share of the random slopes, each has an unknown for each row
instead. That takes a smaller factorisation, but a further one for its prior."""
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


class Layout(NamedTuple):
    """Where the equations of the tasks' l unknowns and of P terms of `Levels` are stored.

    Attributes
    ----------
    pattern : Pattern
    codes : array of n × P
        Each padded row's levels, numbered through all terms.
    own, diagonal : arrays of K × l × l, and of the number of levels
        The positions of each task's block, and of each level's own entry.
    across, among : arrays of n × P × l, and of n × P(P + 1)/2
        Those of the entries between a row's levels and its task, and between its levels.
    """

    pattern: Pattern
    codes: Indices
    own: Indices
    diagonal: Indices
    across: Indices
    among: Indices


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
    columns, cells : arrays
        The features whose shared effects are dense unknowns, and the indicators that have an
        unknown in each task.
    X, task_values : arrays of C × m × its number of features, and of K × the rest
        The first of `columns` for each row, and the others for each task.
    slopes, Z : arrays of C × m × q and of C × m × l
        The varying features, and the design of each task's own unknowns: its slopes, and `cells`.
    basis : array of K × r × q, or None
        Orthonormal rows that span each task's varying features. The rows see no other part of the
        slopes, so `Z` has only their r coordinates in it. Without a basis, r = q.
    n_slopes : int
        r.
    y, weights : arrays of C × m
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
        few = n_levels <= MAX_DENSE_INTERACTION
        main, cells = n_levels > MAX_DENSE_LEVELS, interacting & ~few
        self.cells, is_attribute = np.flatnonzero(interacting & few), features.attribute >= 0
        if len(varying) > 1 and not (row_effect or cells.any() or (main & ~is_attribute).any()):
            main[:] = (
                False  # Any sparse level would spoil the form that makes Ω cheap to work with.
            )
        has_levels = row_effect or main.any() or cells.any()
        by_task = (features.is_task_level | is_attribute) & ~main
        by_task &= by_task.sum() > MAX_REPEATED and not has_levels
        by_row = np.flatnonzero(~main & ~by_task)
        self.columns = np.append(by_row, np.flatnonzero(by_task))
        q, most_rows = len(varying), int(data.counts.max())
        self.n_slopes = most_rows if most_rows <= FEW_ROWS * q else q
        summarise = summarise and not has_levels
        self.n_tasks, self.n_features, self.row_tasks = data.n_tasks, data.n_features, data.task
        self._cut(data, len(by_row) + 1 if summarise else data.n_rows)

        rows = data.origin if data.shared_design else np.arange(data.n_rows)
        X = dense(data.X[:, by_row])[rows]
        self.X, self.y, self.weights = map(self.padded, (X, data.y, data.weights))
        self.task_values = dense(data.X[rows[data.starts]][:, by_task])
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
        if summarise and self.y.shape[1] > len(by_row) + 1:
            joined = np.dstack([self.X, self.y]) * np.sqrt(self.weights)[:, :, None]
            triangles = np.asarray(np.linalg.qr(joined, mode="r"))
            self.X, self.y = triangles[:, :, :-1].copy(), triangles[:, :, -1].copy()
            self.weights = np.ones_like(self.y)
        varying, of_cells = np.searchsorted(by_row, varying), np.searchsorted(by_row, self.cells)
        self.slopes = self.Z = self.X.take(varying, axis=2)
        self.basis: Array | None = None
        if self.n_slopes < q:
            stacked = np.zeros((data.n_tasks, self.n_slopes, q))
            stacked[data.task, np.arange(data.n_rows) - data.starts[data.task]] = X[:, varying]
            self.basis = np.ascontiguousarray(np.linalg.qr(stacked.mT)[0].mT)
            self.Z = self.slopes @ self.by_batch(self.basis).mT
        self.Z = np.dstack([self.Z, self.X.take(of_cells, axis=2)])

    @cached_property
    def layout(self) -> Layout:
        sizes = np.array([self.n_tasks, *(term.size for term in self.levels)])
        tasks, width = self.task.repeat(self._length), self.Z.shape[2]
        groups = np.column_stack([np.where(t.values != 0, t.codes, -1) for t in self.levels])
        widths = np.append(width, np.ones(len(self.levels), int))
        pattern = Pattern(np.column_stack([tasks, groups]), sizes, widths)
        own = np.arange(self.n_tasks * width).reshape(-1, width)
        codes = groups.clip(0) + sizes[1:].cumsum() - sizes[1:]
        levels, unknowns = np.arange(own.size, pattern.spare), own.size + codes
        first, second = np.triu_indices(len(self.levels))
        return Layout(
            pattern,
            codes,
            pattern.positions(own[:, :, None], own[:, None]),
            pattern.positions(levels, levels),
            pattern.positions(unknowns[:, :, None], own[tasks, None]),
            pattern.positions(unknowns[:, first], unknowns[:, second]),
        )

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

    def log_extents(self) -> Array:
        """For each task, the log of how far its varying features exceed the usual size, or 0."""
        squares = self.by_task((self.weights[:, None] @ self.slopes**2)[:, 0])
        logarithms = np.log(squares.sum(axis=1) / squares[:, 0]) / 2
        return EXTENT_POWER * (logarithms - logarithms.mean() - np.log(USUAL_EXTENT)).clip(0)

    def _cut(self, data: TaskData, longest_kept: int) -> None:
        """Choose the batches' length for the least estimated work, and lay the rows out in them.

        Short batches waste less on padding, and long ones less on each task's matrices.
        """
        lengths = np.unique(np.ceil(data.counts.max() * 0.7 ** np.arange(25))).astype(int)
        n_batches = -(-data.counts // lengths[:, None])
        work = (
            np.minimum(lengths, longest_kept) + self.n_slopes + len(self.cells) + 4 + 0.05 * lengths
        )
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
