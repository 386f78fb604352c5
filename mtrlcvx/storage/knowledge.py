"""The knowledge file: statements about the tasks, as rows that a person edits in a spreadsheet.

A statement starts on the row that names its kind. One about many tasks continues on the rows
below, whose kind is empty.
"""

import csv
import difflib
from collections.abc import Callable, Hashable, Iterable
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from ..errors import InputError, unknown
from ..tables.cells import escaped, name_key
from ..tables.formats import ReadOptions
from ..tables.formats.delimited import Delimited
from ..tables.tables import Table
from ..tables.task_names import TaskNames
from .kinds import KNOWLEDGE
from .staging import atomic
from .statements import KINDS, SETTINGS, TASKS, Cells, as_rows, continues, from_rows
from .writing import SPREADSHEET_ENCODING, write_table

TEXT_COLUMNS = ("kind", *TASKS, "cluster")
NUMBER_COLUMNS = ("value", *SETTINGS)
COLUMNS = (*TEXT_COLUMNS, *NUMBER_COLUMNS)
# The paper writes an order as Ω[i1, j1] ≥ Ω[i2, j2].
ALIASES = dict(zip(TASKS, ("i1", "j1", "i2", "j2"), strict=True))


def read_knowledge(
    path: str | PathLike[str],
    names: Iterable[Hashable] | None = None,
    options: ReadOptions | None = None,
) -> list[Any]:
    """Read statements from a CSV, TSV or Excel file.

    Parameters
    ----------
    path : path
    names : list, optional
        The tasks of the data. With them, names that are not text are matched, and an unknown
        task is an error that gives its row. Without them, every name is text.
    options : ReadOptions, optional
        The sheet, decimal mark and encoding, where the file leaves them open.

    Examples
    --------
    >>> from mtrlcvx import Order
    >>> path = getfixture("tmp_path") / "knowledge.csv"
    >>> write_knowledge([Order(("a", "b"), ("a", "c"), confidence=0.5)], path)
    >>> path.read_text("utf-8-sig").splitlines()
    ['kind,task1,task2,task3,task4,confidence', 'order,a,b,a,c,0.5']
    >>> read_knowledge(path) == [Order(("a", "b"), ("a", "c"), confidence=0.5)]
    True
    """
    table = _open(path, options)
    find: Callable[[str], Hashable] = str if names is None else TaskNames(names).find
    statements: list[tuple[int, str, list[Cells]]] = []
    for row, cells in _filled_cells(table).items():
        with table.at(row):
            cells |= {column: find(cells[column]) for column in TASKS if column in cells}
            if kind := _kind(cells.pop("kind", None)):
                statements.append((row, kind, []))
            elif not statements or not continues(statements[-1][1]):
                raise InputError("The kind is empty.")
            statements[-1][2].append(cells)
    knowledge = []
    for row, kind, rows in statements:
        with table.at(row):
            knowledge.append(from_rows(kind, rows))
    return knowledge


def write_knowledge(
    statements: Iterable[Any], path: str | PathLike[str], *, overwrite: bool = False
) -> None:
    """Write built-in statements to a CSV, TSV or Excel file. See `read_knowledge`.

    Any other table, or a workbook of several sheets, is replaced only with `overwrite`.
    """
    KNOWLEDGE.check(path, overwrite)
    rows = [row for statement in statements for row in as_rows(statement)]
    used = {"kind", *TASKS, "confidence"}.union(*rows)
    frame = pd.DataFrame(rows, columns=[name for name in COLUMNS if name in used], dtype=object)
    write_table(frame, path, SPREADSHEET_ENCODING)


def append_knowledge(statements: Iterable[Any], path: str | PathLike[str]) -> None:
    """Add statements to a CSV or TSV file, keeping the rows and columns that it has."""
    if not Path(path).exists():
        write_knowledge(statements, path)
        return
    table = _open(path)
    if not isinstance(source := table.source, Delimited):
        raise InputError(f"Statements can be added only to a CSV or TSV file, not to {path}.")
    grid = source.rows(source.separator)
    header, present = grid[source.header_row], _columns(table)
    position = {column: source.header.index(written) for column, written in present.items()}
    rows = [row for statement in statements for row in as_rows(statement)]
    for column in COLUMNS:
        if column not in position and any(column in row for row in rows):
            position[column] = len(header)
            header.append(column)
    if "kind" not in present and rows:
        for row in _filled_cells(table):
            grid[row - 1] += [""] * (position["kind"] - len(grid[row - 1])) + ["order"]
    for cells in rows:
        spelled = {position[name]: _spelled(cell, table.decimal) for name, cell in cells.items()}
        grid.append([spelled.get(at, "") for at in range(len(header))])
    with atomic(path) as new, new.open("w", encoding=SPREADSHEET_ENCODING, newline="") as file:
        csv.writer(file, delimiter=source.separator, lineterminator="\n").writerows(grid)


def _open(path: str | PathLike[str], options: ReadOptions | None = None) -> Table:
    return Table(path, [*COLUMNS, *ALIASES.values()], options)


def _columns(table: Table) -> dict[str, str]:
    """The file's own spelling of each of our columns that it has."""
    found = {name: table.get(name) or table.get(ALIASES.get(name, name)) for name in COLUMNS}
    present = {name: written for name, written in found.items() if written}
    absent = [name for name in COLUMNS if name not in present]
    # Other columns are the person's notes, but a misspelt confidence would make a statement hard.
    for written in set(table.columns) - set(present.values()):
        if near := difflib.get_close_matches(name_key(written), absent, n=1, cutoff=0.8):
            raise InputError(
                f"{table.path}: rename the column {written!r} if it means {near[0]!r}."
            )
    if "kind" not in present and not present.keys() >= set(TASKS):
        table.find("kind")
    return present


def _filled_cells(table: Table) -> dict[int, Cells]:
    """The cells of each row that has any, by our column names."""
    present = _columns(table)
    text = [present[name] for name in TEXT_COLUMNS if name in present]
    frame = table.read(text, [present[name] for name in NUMBER_COLUMNS if name in present])
    default = {} if "kind" in present else {"kind": "order"}
    frame = frame.where(frame != "").rename(columns={old: new for new, old in present.items()})
    rows = {
        row: {name: cell for name, cell in cells.items() if pd.notna(cell)}
        for row, cells in frame.to_dict("index").items()
    }
    return {row: default | cells for row, cells in rows.items() if cells}


def _kind(written: str | None) -> str | None:
    if written is None:
        return None
    kinds = {kind.replace("-", ""): kind for kind in KINDS}
    if (letters := "".join(filter(str.isalpha, written.casefold()))) not in kinds:
        raise unknown("kind", written, KINDS)
    return kinds[letters]


def _spelled(cell: Any, decimal: str | None) -> str:
    return escaped(cell) if isinstance(cell, str) else str(cell).replace(".", decimal or ".")
