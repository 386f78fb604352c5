"""The scaled rows, laid out for the mixed model equations.

A category with few levels has its indicators among the dense columns. One with many is held as a
level for each row, and one that is constant within tasks may be held as a row for each task. If
there are many random slopes, the tasks are sorted into strata by their number of rows, and a large
stratum is cut into several. All that changes how the equations are solved, and not the model.
"""

import math

import numpy as np
from scipy import sparse

from ..data import Array, Indices, Mask, Matrix, TaskData
from .posterior import Features
from .stratum import FEW_ROWS, Roles, Stratum

MAX_DENSE_LEVELS, MAX_DENSE_INTERACTION = 50, 12
"""Up to these many levels, a category's effects and its interactions with the task are solved for
densely, which spares the overhead of sparse matrices but takes time cubic in the levels."""
MAX_REPEATED = 8
"""Up to these many task-level features are repeated in each row, which takes fewer calls."""
STRATUM_WORK = 3e6
"""Tasks with few rows get a stratum of their own if their number times the cube of the number of
slopes is above this. Below it, the further calls cost more than they save."""
STRATUM_ENTRIES = 1_000_000
"""A stratum is cut into parts whose arrays have about these many entries. That bounds the memory
for intermediate results, and keeps them in the cache."""
USUAL_EXTENT, EXTENT_POWER = 1.5, 1.5
"""A task's features count as large past this multiple of the typical root mean square. At 1, rows
that are missing for a reason would change the prior of their task, and bias the fixed effects. The
excess counts to this power. More guards against wild slopes in large tasks, and hides real ones."""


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
    columns : array
        The features whose shared effects are dense unknowns.
    strata, members : lists of Stratum, and of the positions of their tasks
        There is one if any levels are held sparsely, since those can tie all tasks together.
    y, weights : arrays of C × m
        The padded rows of each stratum in turn.
    task : array of C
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
        if not _are_labels(data.X, n_levels > MAX_DENSE_INTERACTION):
            n_levels[:] = 0
        few, is_attribute = n_levels <= MAX_DENSE_INTERACTION, features.attribute >= 0
        main, cells = n_levels > MAX_DENSE_LEVELS, interacting & ~few
        # Sparse levels spoil the form that makes Ω cheap, so attributes alone do not bring them in.
        main &= len(varying) == 1 or row_effect or (cells | main & ~is_attribute).any()
        has_levels = row_effect or (main | cells).any()
        by_task = (features.is_task_level | is_attribute) & ~main & ~interacting
        by_task &= by_task.sum() > MAX_REPEATED and not has_levels
        by_row, local = np.flatnonzero(~main & ~by_task), np.flatnonzero(interacting & few)
        roles = Roles(by_row, np.flatnonzero(by_task), varying, local)
        self.columns = np.append(roles.by_row, roles.by_task)
        self.n_tasks, self.n_features, self.row_tasks = data.n_tasks, data.n_features, data.task
        self.members = [np.arange(data.n_tasks)]
        if not has_levels:
            entries = (data.counts + len(varying)) * len(by_row)
            self.members = [
                some
                for tasks in _by_size(data, len(varying))
                for some in np.split(tasks, _cuts(entries[tasks]))
            ]
        parts = [data] if len(self.members) == 1 else map(data.take_tasks, self.members)
        self.strata = [Stratum(part, roles, summarise and not has_levels) for part in parts]
        self._join()

        rows = data.origin if data.shared_design else np.arange(data.n_rows)
        add_levels = self.strata[0].add_levels
        for column in np.unique(features.column[main | cells]):
            at = np.flatnonzero(features.column == column)
            codes, values = (part[rows] for part in level_codes(data.X[:, at]))
            if main[at].any():
                add_levels(codes, values, len(at), at)
            if cells[at].any():
                pairs, codes = np.unique(data.task * len(at) + codes, return_inverse=True)
                add_levels(codes, values, len(pairs), at[pairs % len(at)], pairs // len(at))
        if row_effect:
            add_levels(rows, np.ones(len(rows)), data.X.shape[0])

    def padded(self, values: Array) -> Array:
        """A value for each of the data's rows, as C × m. The rows must not be summarised."""
        result = np.zeros(self.y.size)
        result[self._places] = values
        return result.reshape(self.y.shape)

    def unpadded(self, values: Array) -> Array:
        """The inverse of `padded`."""
        return values.ravel()[self._places]

    def split(self, values: Array) -> list[Array]:
        """An array of C × m, in the batches of each stratum."""
        pairs = zip(self._spans, self.strata, strict=True)
        return [values.ravel()[span].reshape(stratum.y.shape) for span, stratum in pairs]

    def joined(self, parts: list[Array]) -> Array:
        """The inverse of `split`."""
        return np.concatenate(parts, axis=None).reshape(-1, self._length)

    def by_task(self, values: Array) -> Array:
        """Sum a value for each of the C batches within each task."""
        return np.bincount(self.task, values, self.n_tasks)

    def in_task_order(self, parts: list[Array]) -> Array:
        """Join an array for each stratum, with a row for each of its tasks."""
        return parts[0] if len(parts) == 1 else np.concatenate(parts)[self._order]

    def log_extents(self) -> Array:
        """For each task, the log of how far its varying features exceed the usual size, or 0."""
        parts = [each.by_task(np.vecmat(each.weights, each.slopes**2)) for each in self.strata]
        squares = self.in_task_order(parts)
        logarithms = np.log(squares.sum(axis=1) / squares[:, 0]) / 2
        return EXTENT_POWER * (logarithms - logarithms.mean() - np.log(USUAL_EXTENT)).clip(0)

    def _join(self) -> None:
        """Put the strata's padded rows one after another, in batches that divide all of theirs."""
        self._length = math.gcd(*(stratum.y.shape[1] for stratum in self.strata))
        self.y = self.joined([stratum.y for stratum in self.strata])
        self.weights = self.joined([stratum.weights for stratum in self.strata])
        self._order = np.argsort(np.concatenate(self.members))
        self._places, self._spans, tasks, end = np.empty_like(self.row_tasks), [], [], 0
        for stratum, members in zip(self.strata, self.members, strict=True):
            self._places[np.isin(self.row_tasks, members)] = end + stratum.places
            self._spans.append(slice(end, end := end + stratum.y.size))
            tasks.append(members[stratum.task].repeat(stratum.y.shape[1] // self._length))
        self.task = np.concatenate(tasks)


def _by_size(data: TaskData, n_slopes: int) -> list[Indices]:
    """The tasks of each stratum. The limits on their rows double, until a basis is of no use."""
    members, is_left, limit = [], np.ones(data.n_tasks, bool), 4
    while limit <= FEW_ROWS * n_slopes:
        tasks = np.flatnonzero(is_left & (data.counts <= limit))
        if len(tasks) * n_slopes**3 > STRATUM_WORK:
            members.append(tasks)
            is_left[tasks] = False
        limit *= 2
    return [*members, np.flatnonzero(is_left)] if is_left.any() else members


def _cuts(entries: Indices) -> Indices:
    """Where to cut a run of tasks with these numbers of entries."""
    return 1 + np.flatnonzero(np.diff((entries.cumsum() - entries) // STRATUM_ENTRIES))


def _are_labels(X: Matrix, indicators: Mask) -> bool:
    """Whether these columns hold only 0 and 1. In the rows that stand for streamed statistics they
    do not, so no row has one level, and every category is solved for densely."""
    block = X[:, np.flatnonzero(indicators)]
    return bool(np.isin(block.data if sparse.issparse(block) else block, (0, 1)).all())


def level_codes(indicators: Matrix) -> tuple[Indices, Array]:
    """Each row's level, from a category's indicators, and 1 or, if it has none, 0."""
    n_levels = indicators.shape[1]
    codes = indicators @ np.arange(n_levels, dtype=float)
    return codes.round().astype(int), indicators @ np.ones(n_levels)
