"""Reading a symmetric matrix over the tasks: a covariance Ω, or the edge weights of a graph."""

from collections.abc import Hashable, Iterable, Sequence
from itertools import compress
from os import PathLike

import numpy as np
import pandas as pd

from ..errors import InputError
from .cells import as_text
from .tables import Table
from .task_names import TaskNames, first_spellings

Entry = tuple[Hashable, Hashable, float]


def from_entries(entries: Iterable[Entry], names: Sequence[Hashable]) -> pd.DataFrame:
    """Fill a symmetric matrix from (task, task, value). Entries that are not given are 0."""
    position = {name: at for at, name in enumerate(names)}
    matrix = np.full((len(names), len(names)), np.nan)
    for first, second, value in entries:
        i, j = position[first], position[second]
        if not np.isnan(matrix[i, j]) and not np.isclose(matrix[i, j], value, atol=0):
            raise InputError(f"({first}, {second}) is given both {matrix[i, j]:g} and {value:g}.")
        matrix[i, j] = matrix[j, i] = value
    return pd.DataFrame(np.nan_to_num(matrix), index=names, columns=names)


def read_matrix(
    path: str | PathLike[str], names: Sequence[Hashable], may_name_others: bool = False
) -> pd.DataFrame:
    """Read a square table headed by task names, or a list with task1, task2 and value.

    With `may_name_others`, a name that is not among `names` is a further task.
    """
    table = Table(path, ["task1", "task2", *map(as_text, names)])
    is_list = bool(table.get("task1"))
    if may_name_others:
        if is_list:
            cells = table.read(["task1", "task2"]).to_numpy().ravel().tolist()
        else:  # As many columns as there are rows, which may have names of their own before them.
            cells = table.columns[-len(table.read(table.columns[:1])) :]
        listed = first_spellings(list(dict.fromkeys(cells)), None)
        others = TaskNames(names).positions(listed) < 0
        names = [*names, *compress(listed, others)]
    return (_from_edge_list if is_list else _from_square_table)(table, TaskNames(names))


def _from_edge_list(table: Table, tasks: TaskNames) -> pd.DataFrame:
    """A row for each entry. Without a column "value" or "weight", every entry is 1."""
    value = table.get("value") or table.get("weight")
    frame = table.read(["task1", "task2"], [value] if value else [])
    entries = []
    for row, cells in frame.to_dict("index").items():
        with table.locating_errors(row):
            weight = cells[value] if value else 1.0
            if np.isnan(weight):
                raise InputError(f"The {value} is missing.")
            entries.append((tasks.find(cells["task1"]), tasks.find(cells["task2"]), weight))
    return from_entries(entries, tasks.names)


def _from_square_table(table: Table, tasks: TaskNames) -> pd.DataFrame:
    """The last K columns. An empty cell is 0.

    The rows are in the order of the headings, unless a column before them names every task.
    """
    table.name_row_labels("(task)")
    columns = table.columns[-len(tasks.names) :]
    matrix = table.read(numbers=columns).fillna(0.0)
    if matrix.shape != (len(tasks.names), len(tasks.names)):
        raise InputError(
            f"{table.path} must have a row and a column for each of {len(tasks.names)} tasks, "
            f"but it has {len(matrix)} rows and {len(columns)} columns."
        )
    names = [tasks.find(column) for column in columns]
    values, wanted = matrix.to_numpy(), tasks.positions(names)
    for column in table.columns[: -len(columns)]:
        places = tasks.positions(table.read([column])[column].tolist())
        if set(places) == set(range(len(names))):
            aligned = values[np.argsort(places)[wanted]]
            # Row numbers may look like the tasks' names, but would not give a symmetric matrix.
            if np.abs(aligned - aligned.T).max() <= np.abs(values - values.T).max():
                return pd.DataFrame(aligned, index=names, columns=names)
    return pd.DataFrame(values, index=names, columns=names)
