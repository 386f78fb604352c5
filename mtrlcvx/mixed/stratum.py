"""The rows of some tasks, laid out for stacked matrix products.

Each task's rows are cut into batches of one length, and its last batch is padded with zeros. So the
sums of products of all tasks are one stacked matrix product, however the tasks differ in size.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..data import Array, Indices, Mask, TaskData
from ..data.arrays import dense
from .elimination import Pattern

FEW_ROWS = 0.6
"""If no task has more rows than this share of the random slopes, each has an unknown for each row
instead. That takes a smaller factorisation, but a further one for its prior."""


class Roles(NamedTuple):
    """The features that are held densely.

    Attributes
    ----------
    by_row, by_task : arrays
        Those whose shared effects are dense unknowns. They have a value for each row, or each task.
    varying, cells : arrays
        Those of `by_row` that have a random slope, and the indicators with an unknown in each task.
    """

    by_row: Indices
    by_task: Indices
    varying: Indices
    cells: Indices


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


class Stratum:
    """The rows of K tasks, in C batches of m. The parameters are those of `Design`.

    Attributes
    ----------
    X, task_values : arrays of C × m × the number of `Roles.by_row`, and K × that of `Roles.by_task`
    slopes, Z : arrays of C × m × q and of C × m × l
        The varying features, and the design of each task's own unknowns: its slopes, and its cells.
    basis : array of K × r × q, or None
        Orthonormal rows that span each task's varying features. The rows see no other part of the
        slopes, so `Z` has only their r coordinates in it. Without a basis, r = q.
    n_slopes : int
        r.
    y, weights : arrays of C × m
    task, places : arrays
        Each batch's task, and each row's place among the padded ones.
    levels : list of Levels
        The random effects that are held sparsely.
    """

    def __init__(self, data: TaskData, roles: Roles, summarise: bool) -> None:
        self.roles, self.n_tasks, n_columns = roles, data.n_tasks, len(roles.by_row)
        q, most_rows = len(roles.varying), int(data.counts.max())
        self.n_slopes = most_rows if most_rows <= FEW_ROWS * q else q
        self.levels: list[Levels] = []
        self._cut(data, n_columns + 1 if summarise else data.n_rows)

        rows = data.origin if data.shared_design else np.arange(data.n_rows)
        X = dense(data.X[:, roles.by_row])[rows]
        self.X, self.y, self.weights = map(self._padded, (X, data.y, data.weights))
        self.task_values = dense(data.X[rows[data.starts]][:, roles.by_task])
        if summarise and self._length > n_columns + 1:
            joined = np.dstack([self.X, self.y]) * np.sqrt(self.weights)[:, :, None]
            triangles = np.asarray(np.linalg.qr(joined, mode="r"))
            self.X, self.y = triangles[:, :, :-1].copy(), triangles[:, :, -1].copy()
            self.weights = np.ones_like(self.y)
        varying, cells = (np.searchsorted(roles.by_row, at) for at in (roles.varying, roles.cells))
        self.slopes = self.Z = self.X if q == n_columns else self.X.take(varying, axis=2)
        self.basis: Array | None = None
        if self.n_slopes < q:
            stacked = np.zeros((data.n_tasks, self.n_slopes, q))
            stacked[data.task, np.arange(data.n_rows) - data.starts[data.task]] = X[:, varying]
            self.basis = np.ascontiguousarray(np.linalg.qr(stacked.mT)[0].mT)
            self.Z = self.slopes @ self.by_batch(self.basis).mT
        if cells.size:
            self.Z = np.dstack([self.Z, self.X.take(cells, axis=2)])

    def add_levels(self, codes: Indices, values: Array, size: int, *owners: Indices) -> None:
        """Add a term of `Levels`, from its codes and values for each row."""
        padded = self._padded(codes).ravel(), self._padded(values).ravel()
        self.levels.append(Levels(*padded, size, *owners))

    @cached_property
    def layout(self) -> Layout:
        """The layout with the least work for the grouped unknowns alone."""
        return self._layout(None)

    @cached_property
    def local_layout(self) -> Layout:
        """The layout whose root is the levels that tasks share."""
        return self._layout(np.array([True, *(term.tasks is not None for term in self.levels)]))

    @cached_property
    def local_places(self) -> tuple[Indices, Indices, int]:
        """The grouped unknowns that belong to one task, a place for each in a stack with a block
        for each batch, and the length of a block. A level of an interaction goes by its first row.
        """
        width, size = self.Z.shape[2], self._length
        length = width + size * sum(term.tasks is not None for term in self.levels)
        firsts = np.searchsorted(self.task, np.arange(self.n_tasks))
        places, offset = [(length * firsts[:, None] + np.arange(width)).ravel()], width
        for term in self.levels:
            if term.tasks is None:
                places.append(np.full(term.size, -1))
            else:
                batches, rows = np.divmod(np.unique(term.codes, return_index=True)[1], size)
                places.append(length * batches + offset + rows)
                offset += size
        joined = np.concatenate(places)
        return np.flatnonzero(joined >= 0), joined[joined >= 0], length

    def _layout(self, before_root: Mask | None) -> Layout:
        sizes = np.array([self.n_tasks, *(term.size for term in self.levels)])
        tasks, width = self.task.repeat(self._length), self.Z.shape[2]
        groups = np.column_stack([np.where(t.values != 0, t.codes, -1) for t in self.levels])
        widths = np.append(width, np.ones(len(self.levels), int))
        pattern = Pattern(np.column_stack([tasks, groups]), sizes, widths, before_root)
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

    def by_task(self, values: Array) -> Array:
        """Sum the batches' values within each task."""
        if len(self.task) == self.n_tasks:
            return values
        sums = self._summing @ values.reshape(len(values), -1)
        return sums.reshape(self.n_tasks, *values.shape[1:])

    def by_batch(self, values: Array) -> Array:
        """Repeat the tasks' values for each of their batches."""
        return values if len(values) in (1, len(self.task)) else values.take(self.task, axis=0)

    def _cut(self, data: TaskData, longest_kept: int) -> None:
        """Choose the batches' length for the least estimated work, and lay the rows out in them.

        Short batches waste less on padding, and long ones less on each task's matrices.
        """
        lengths = np.unique(np.ceil(data.counts.max() * 0.7 ** np.arange(25))).astype(int)
        n_batches = -(-data.counts // lengths[:, None])
        work = (
            np.minimum(lengths, longest_kept)
            + self.n_slopes
            + len(self.roles.cells)
            + 4
            + 0.05 * lengths
        )
        best = np.argmin(n_batches.sum(axis=1) * work)
        self._length, ends = int(lengths[best]), np.append(0, n_batches[best].cumsum())
        self.task = np.arange(data.n_tasks).repeat(n_batches[best])
        self.places = np.arange(data.n_rows) + (ends[:-1] * self._length - data.starts)[data.task]
        self._summing = sparse.csr_array((np.ones(ends[-1]), np.arange(ends[-1]), ends))

    def _padded(self, values: Array) -> Array:
        result = np.zeros((len(self.task) * self._length, *values.shape[1:]), values.dtype)
        result[self.places] = values
        return result.reshape(len(self.task), self._length, *values.shape[1:])
