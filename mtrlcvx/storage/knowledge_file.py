"""The knowledge file: statements about the tasks, as rows that a person edits in a spreadsheet.

A statement starts on the row that names its kind. One about many tasks continues on the rows
below, whose kind is empty.
"""

import csv
import dataclasses
import difflib
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from .. import knowledge
from ..errors import InputError, unknown
from ..records.calls import STATEMENTS
from ..tables.cells import as_text, escaped, name_key
from ..tables.formats import ReadOptions
from ..tables.formats.delimited import Delimited
from ..tables.matrices import from_entries
from ..tables.tables import Table
from ..tables.task_names import TaskNames
from ..terms.constraint import Constraint, OmegaTerm
from .atomic import atomic
from .kinds import KNOWLEDGE
from .table_file import SPREADSHEET_ENCODING, write_table

Cells: TypeAlias = dict[str, Any]
"""The filled cells of one row, by column: task names, numbers and text."""
Subject: TypeAlias = list[tuple[Any, ...]]
"""What a statement is about: for each of its rows, the cells of its layout's columns."""

TASKS = ("task1", "task2", "task3", "task4")
# A statement's numeric arguments. Each has a column of its name, filled on the first row.
SETTINGS = ("sign", "lower", "upper", "margin", "tolerance", "distance", "radius", "confidence")
TEXT_COLUMNS = ("kind", *TASKS, "cluster")
NUMBER_COLUMNS = ("value", *SETTINGS)
COLUMNS = (*TEXT_COLUMNS, *NUMBER_COLUMNS)
# Lin and Zhou (2016) write an order as Ω[i1, j1] ≥ Ω[i2, j2].
ALIASES = dict(zip(TASKS, ("i1", "j1", "i2", "j2"), strict=True))


def read_knowledge(
    path: str | PathLike[str],
    names: Iterable[Hashable] | None = None,
    options: ReadOptions | None = None,
) -> list[Constraint]:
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
        with table.locating_errors(row):
            cells |= {column: find(cells[column]) for column in TASKS if column in cells}
            if kind := _kind(cells.pop("kind", None)):
                statements.append((row, kind, []))
            elif not statements or not LAYOUTS[statements[-1][1]].continues:
                raise InputError("The kind is empty.")
            statements[-1][2].append(cells)
    found = []
    for row, kind, rows in statements:
        with table.locating_errors(row):
            found.append(_from_rows(kind, rows))
    return found


def write_knowledge(
    statements: Iterable[OmegaTerm], path: str | PathLike[str], *, overwrite: bool = False
) -> None:
    """Write built-in statements to a file that `read_knowledge` reads.

    Parameters
    ----------
    statements : list
        Such as `Order` and `Sign`. Your own constraints cannot be written.
    path : path
        Its extension chooses the format: .csv, .tsv or .xlsx.
    overwrite : bool
        Replace even a table that is not a knowledge file, or a workbook of several sheets.

    Examples
    --------
    >>> from mtrlcvx import Decay
    >>> path = getfixture("tmp_path") / "knowledge.csv"
    >>> write_knowledge([Decay(["May", "June", "July"])], path)
    >>> path.read_text("utf-8-sig").splitlines()[1:]
    ['decay,May,,,,', ',June,,,,', ',July,,,,']
    """
    KNOWLEDGE.check(path, overwrite)
    rows = [row for statement in statements for row in _as_rows(statement)]
    used = {"kind", *TASKS, "confidence"}.union(*rows)
    frame = pd.DataFrame(rows, columns=[name for name in COLUMNS if name in used], dtype=object)
    write_table(frame, path, SPREADSHEET_ENCODING)


def append_knowledge(statements: Iterable[OmegaTerm], path: str | PathLike[str]) -> None:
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
    rows = [row for statement in statements for row in _as_rows(statement)]
    for column in COLUMNS:
        if column not in position and any(column in row for row in rows):
            position[column] = len(header)
            header.append(column)
    if "kind" not in present and rows:  # The file was a bare list of orders, which must now say so.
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
    """For each of `COLUMNS` that the file has, the file's own spelling of it."""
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
        table.find("kind")  # This raises the error for a missing column.
    return present


def _filled_cells(table: Table) -> dict[int, Cells]:
    """By row number, the cells of each row that has any. A file without kinds holds orders."""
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
    """The kind that a cell names, whatever its letter case, spaces and hyphens."""
    if written is None:
        return None
    kinds = {kind.replace("-", ""): kind for kind in STATEMENTS}
    if (letters := "".join(filter(str.isalpha, written.casefold()))) not in kinds:
        raise unknown("kind", written, STATEMENTS)
    return kinds[letters]


def _spelled(cell: object, decimal: str | None) -> str:
    """A cell as text, with the file's decimal mark, and in a form that is never a formula."""
    return escaped(cell) if isinstance(cell, str) else str(cell).replace(".", decimal or ".")


@dataclass(frozen=True)
class RowLayout:
    """How one kind of statement is laid out in rows.

    Attributes
    ----------
    columns : tuple of str
        Those that say what the statement is about, such as the two tasks of a pair.
    arguments : callable
        From the cells of those columns to the statement's arguments.
    rows : callable
        From a statement to the cells of those columns.
    continues : bool
        The statement may take several rows.
    """

    columns: tuple[str, ...]
    arguments: Callable[[Subject], dict[str, object]]
    rows: Callable[[Any], Subject]
    continues: bool = True


def _cluster_arguments(rows: Subject) -> dict[str, object]:
    groups: dict[str, list[Hashable]] = {}
    for task, label in rows:
        groups.setdefault(label, []).append(task)
    return {"groups": list(groups.values())}


def _cluster_rows(clusters: knowledge.Clusters) -> Subject:
    return [(task, label) for label, group in enumerate(clusters.groups, 1) for task in group]


def _prior_arguments(rows: Subject) -> dict[str, object]:
    names = list(dict.fromkeys(task for row in rows for task in row[:2]))
    return {"prior": from_entries(rows, names)}


def _prior_rows(near: knowledge.NearPrior) -> Subject:
    """The whole diagonal, which names every task, and then the nonzero entries above it."""
    if (names := near.tasks) is None:
        raise InputError("A file names tasks, so give NearPrior its tasks=[...] to write it.")
    prior = np.asarray(near.prior).tolist()
    variances = [(name, name, prior[k][k]) for k, name in enumerate(names)]
    pairs = combinations(range(len(names)), 2)
    return variances + [(names[i], names[j], prior[i][j]) for i, j in pairs if prior[i][j]]


_TWO_PAIRS = RowLayout(
    TASKS,
    lambda rows: {"first": rows[0][:2], "second": rows[0][2:]},
    lambda statement: [(*statement.first, *statement.second)],
    continues=False,
)
_PAIR = RowLayout(
    TASKS[:2], lambda rows: {"pair": rows[0]}, lambda statement: [statement.pair], continues=False
)
_PAIRS = RowLayout(TASKS[:2], lambda rows: {"pairs": rows}, lambda ranking: list(ranking.pairs))
_TASK_LIST = RowLayout(
    TASKS[:1],
    lambda rows: {"tasks": [task for (task,) in rows] or None},
    lambda statement: [(task,) for task in statement.tasks or ()],
)

LAYOUTS = {
    "order": _TWO_PAIRS,
    "similar": _TWO_PAIRS,
    "sign": _PAIR,
    "bound": _PAIR,
    "independent": _PAIR,
    "must-link": _PAIR,
    "ranking": _PAIRS,
    "decay": _TASK_LIST,
    "equal-variances": _TASK_LIST,
    "clusters": RowLayout(("task1", "cluster"), _cluster_arguments, _cluster_rows),
    "near-prior": RowLayout((*TASKS[:2], "value"), _prior_arguments, _prior_rows),
}


def _as_rows(statement: OmegaTerm) -> list[Cells]:
    """The rows that a statement takes. Its kind and its settings are on the first."""
    kinds = {made: kind for kind, made in STATEMENTS.items()}
    if type(statement) not in kinds:
        raise InputError(f"Only built-in statements can be written to a file, not {statement!r}.")
    layout = LAYOUTS[kind := kinds[type(statement)]]
    rows = [dict(zip(layout.columns, row, strict=True)) for row in layout.rows(statement)] or [{}]
    for row in rows:
        row |= {column: as_text(row[column]) for column in TASKS if column in row}
    settings = {name: vars(statement).get(name) for name in SETTINGS}
    rows[0] |= {"kind": kind} | {name: x for name, x in settings.items() if x is not None}
    return rows


def _from_rows(kind: str, rows: list[Cells]) -> Constraint:
    """Build the statement that these rows lay out."""
    made, layout = STATEMENTS[kind], LAYOUTS[kind]
    defaults = {field.name: field.default for field in dataclasses.fields(made)}
    settings = {name: rows[0][name] for name in SETTINGS if name in defaults and name in rows[0]}
    required = [name for name in SETTINGS if defaults.get(name) is dataclasses.MISSING]
    about_all_tasks = made is knowledge.EqualVariances and len(rows) == 1 and "task1" not in rows[0]
    for problem in _faults(rows, () if about_all_tasks else layout.columns, settings, required):
        raise InputError(f"This {kind} statement {problem}.")
    subject = [] if about_all_tasks else [tuple(row[at] for at in layout.columns) for row in rows]
    try:
        return made(**layout.arguments(subject), **settings)
    except InputError as error:
        if layout.continues and len(rows) == 1:
            raise InputError(
                f"{error} On the rows that continue it, leave the kind empty."
            ) from error
        raise


def _faults(
    rows: list[Cells], columns: tuple[str, ...], settings: Cells, required: list[str]
) -> Iterator[str]:
    """What a statement's rows lack, or hold in excess, each as the end of a sentence."""
    yield from (f"needs a {name}" for name in required if name not in settings)
    for number, row in enumerate(rows, 1):
        where = f" on its row {number} of {len(rows)}" if len(rows) > 1 else ""
        yield from (f"needs a {name}{where}" for name in columns if name not in row)
        for name, cell in row.items():
            if name not in columns and settings.get(name) != cell:
                yield f"has no use for the {name} {as_text(cell)!r}{where}"
