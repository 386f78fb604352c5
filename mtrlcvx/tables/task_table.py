"""A task table, which has a row of attributes for each task, and its join to the main table."""

from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import compress

import pandas as pd

from ..errors import InputError, listing
from .labels import task_labels
from .roles import with_tasks_as_text
from .tables import Table
from .task_names import TaskNames
from .values import Notation, as_floats


def read_task_table(table: Table, tasks: Sequence[str], text: Iterable[str] = ()) -> pd.DataFrame:
    """Read the attributes, indexed by the task that the columns `tasks` name.

    A column is parsed as numbers if it can be, unless `text` lists it.
    """
    keys = [table.find(name) for name in tasks]
    frame = table.read(text=table.columns)
    frame = frame.mask(frame == "").dropna(how="all")
    attributes = frame.drop(columns=keys)
    if attributes.empty:
        raise InputError(f"{table.path} must have a row for each task, and more than its name.")
    with table.locating_errors():
        labels = task_labels([frame[name] for name in keys])
    for row in frame.index[pd.Series(labels.codes).duplicated()]:
        raise InputError(f"{table.path}, row {row}: this task already has a row.")
    for name in set(attributes) - set(map(table.get, text)):
        # Other columns stay text, and the schema infers their type as for the main table.
        with suppress(InputError):
            attributes[name] = as_floats(attributes[name], usual=Notation(table.decimal))
    return attributes.set_axis(labels.names)


class JoinedTable(Table):
    """The left join of a table with its tasks' attributes, made a chunk at a time.

    A column that the table already has is not replaced. A task without attributes gets NaN.
    """

    def __init__(self, table: Table, tasks: Sequence[str], attributes: pd.DataFrame) -> None:
        vars(self).update(vars(table))  # Take over the open file, and do not open it again.
        self._tasks = [table.find(name) for name in tasks]
        self._names = TaskNames(attributes.index, table.options.dayfirst)
        self.attributes = attributes.infer_objects()
        lacking = [name for name in attributes if not table.get(name)]
        self._added = self.attributes[lacking].reset_index(drop=True)
        self.columns = [*table.columns, *self._added]
        self._unmatched: set[Hashable] = set()

    def decimal_in(self, names: Iterable[str]) -> str | None:
        return super().decimal_in(name for name in names if name not in self._added)

    def chunks(
        self, names: Sequence[str], text: Collection[str], decimal: str | None, widening: float = 1
    ) -> Iterator[pd.DataFrame]:
        own = list(dict.fromkeys([*self._tasks, *(n for n in names if n not in self._added)]))
        frames = super().chunks(own, {*self._tasks, *text} & {*own}, decimal, widening)
        for frame in with_tasks_as_text(frames, self._tasks, self.options.fill_down):
            named = frame[self._tasks].dropna()
            labels = task_labels([named[name] for name in self._tasks])
            at = self._names.positions(labels.names)
            lost = [name for name in compress(labels.names, at < 0) if name not in self._unmatched]
            if lost and self._added.columns.isin(names).any():
                self._unmatched.update(lost)
                self.notes.add(
                    f"Warning: no task table has a row for {listing(lost)}, so those attributes "
                    "count as missing. Give them with --task-table."
                )
            added = self._added.reindex(at[labels.codes]).set_axis(named.index)
            yield frame.join(added)[list(names)]
