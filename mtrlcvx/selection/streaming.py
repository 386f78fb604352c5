"""Cross-validation for rows that do not fit in memory."""

import functools
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..data import Data, TaskData, TaskIndex, TaskStatistics
from ..errors import InputError, check_whole
from .folds import N_FOLDS, Fold

FIRST_ROWS = -1
"""The fold number of each task's first row, which is never held out."""


@dataclass
class FoldedStatistics:
    """The sufficient statistics of each fold of a stream of rows, for the squared loss.

    `choose` and `tune` take it in place of `TaskData`. Each task's first row is always trained
    on, and its others go to the folds in turn, however the stream is cut into chunks.

    Attributes
    ----------
    first_rows : TaskStatistics
        Of each task's first row.
    parts : list of TaskStatistics
        Of the rows that each fold holds out.
    shared_design : bool
        Whether the tasks are the columns of a target matrix.
    counts : Counter
        Each task's number of rows.

    Examples
    --------
    >>> chunks = (TaskData.from_rows([[x]], [2 * x], ["a"]) for x in range(7))
    >>> folded = FoldedStatistics.from_chunks(chunks, n_folds=2)
    >>> folded.whole.mass, [fold.test.mass for fold in folded.folds()]
    (array([7.]), [array([3.]), array([3.])])
    """

    first_rows: TaskStatistics
    parts: list[TaskStatistics]
    shared_design: bool
    counts: Counter[Hashable]

    @classmethod
    def from_chunks(cls, chunks: Iterable[TaskData], n_folds: int = N_FOLDS) -> Self:
        """Accumulate chunks of rows. A chunk may hold any of the tasks, in any order."""
        check_whole(n_folds, "The number of folds", 2)
        seen: Counter[Hashable] = Counter()
        parts: dict[int, TaskStatistics] = {}
        for chunk in chunks:
            chunk = chunk if chunk.weights.all() else chunk.take(chunk.weights > 0)
            earlier = np.array([seen[name] for name in chunk.names])
            seen.update(dict(zip(chunk.names, chunk.counts.tolist(), strict=True)))
            rank = np.arange(chunk.n_rows) + (earlier - chunk.starts)[chunk.task]
            fold = np.where(rank == 0, FIRST_ROWS, rank % n_folds)
            for number in np.unique(fold).tolist():
                part = TaskStatistics.from_data(chunk.subset(fold == number))
                parts[number] = parts[number].merge(part) if number in parts else part
        if not parts:
            raise InputError("There are no chunks of rows.")
        unit = seen.total() / sum(p.mass.sum() for p in parts.values())
        first_rows, *others = (_reweighted(parts[number], unit) for number in sorted(parts))
        return cls(first_rows, others, chunk.shared_design, seen)

    @functools.cached_property
    def whole(self) -> TaskStatistics:
        """The statistics of all rows."""
        return self._merged(self.parts)

    def in_order(self, names: Sequence[Hashable]) -> Self:
        """The same with the tasks in another order."""
        positions = TaskIndex(self.first_rows.names).positions(names)
        return replace(self, first_rows=self.first_rows.take_tasks(positions))

    def folds(self) -> list[Fold]:
        """For each part, the statistics of all other rows to train on, and its own to test on."""
        return [
            Fold(self._merged([other for other in self.parts if other is not part]), part)
            for part in self.parts
        ]

    def _merged(self, parts: list[TaskStatistics]) -> TaskStatistics:
        return functools.reduce(TaskStatistics.merge, parts, self.first_rows)


def has_target_matrix(data: Data | FoldedStatistics) -> bool:
    """Whether the tasks are the columns of a target matrix, which may differ in their units."""
    return isinstance(data, TaskData | FoldedStatistics) and data.shared_design


def _reweighted(part: TaskStatistics, unit: float) -> TaskStatistics:
    """The statistics with every weight multiplied by `unit`, which gives them a mean of 1."""
    sums = ("mass", "scatter", "cross", "y_scatter")
    return replace(part, **{name: unit * getattr(part, name) for name in sums})
