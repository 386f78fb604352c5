"""Opening the table that a command's options name, and deciding whether to stream its rows."""

import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from ..errors import InputError, listing
from ..estimators.regressor import require_streamable
from ..tables.dataset import Dataset
from ..tables.formats import ReadOptions
from ..tables.matlab import MatlabDataset, is_matlab
from ..tables.roles import Roles
from ..tables.table_dataset import MAX_CELLS_IN_MEMORY, SMALL_CELLS, TableDataset
from ..tables.tables import Table
from ..tables.task_table import JoinedTable, read_task_table
from .choosing import has_words, loss_for, named_columns
from .options import Columns, DataOptions, FileOptions

# Streaming keeps a Gram matrix XᵀX for each task. About this many copies of their entries, or sums,
# are held, for the folds of cross-validation and for all rows.
COPIES = 7


def open_dataset(source: DataOptions) -> Dataset:
    """Open the training rows, joined to the task table if one is given."""
    if is_matlab(source.table):
        for name in filter(vars(source).get, [*vars(Columns()), "task_attributes", "task_table"]):
            name = name.replace("_", "-")
            raise InputError(f"A .mat file has no columns, so --{name} does not apply to it.")
        dataset = matlab_from(source.table, source)
        if dataset.rows.y is None:
            raise InputError("Name the features and then the targets, as in --variables X,Y.")
        return dataset
    parts = {name: getattr(source, name) or () for name in vars(Columns())}
    expected = [*parts["task"], *parts["target"], *parts["features"]]
    table = table_from(source.table, expected + split_at_commas(expected), source)
    named = named_columns(source.task_attributes)
    if source.task_table:
        tasks, text = table.select(parts["task"]), split_at_commas(parts["categorical"])
        attributes = task_table_from(source.task_table, tasks, source, text)
        if twice := list(filter(table.get, attributes)):
            raise InputError(f"Both tables have the column {listing(twice)}. Keep it in one.")
        table = JoinedTable(table, tasks, attributes)
        named = named or list(attributes)
    if parts["features"]:
        parts["features"] = [*parts["features"], *named]
    return TableDataset(table, Roles(table, **parts))


def attributes_for(source: DataOptions, dataset: Dataset) -> str | list[str] | None:
    """--task-attributes as the estimators' parameter `task_attributes`."""
    if (named := named_columns(source.task_attributes)) and isinstance(dataset, TableDataset):
        return dataset.table.select(named)
    return None if "none" in (source.task_attributes or ()) else "auto"


def task_table_from(
    path: Path,
    tasks: list[str],
    options: FileOptions,
    text: list[str],
    wanted: Sequence[Hashable] = (),
) -> pd.DataFrame:
    """Read the file of --task-table, whose columns `tasks` name the task.

    Columns in `text` are not parsed as numbers. Given `wanted`, only those columns are kept, and
    under those spellings.
    """
    if not tasks:
        raise InputError("A task table needs a long table, with --task, for its rows to match.")
    table = table_from(path, tasks, replace(options, sheet=None))
    attributes = read_task_table(table, tasks, text)
    if not wanted:
        return attributes
    return attributes.rename(columns={table.get(str(n)): str(n) for n in wanted}).filter(
        [*map(str, wanted)]
    )


def table_from(path: Path, expected: Iterable[str], options: FileOptions) -> Table:
    """Check the reading options, and open a table whose header should hold `expected`."""
    if options.decimal not in (None, ".", ","):
        raise InputError(f"--decimal must be a point or a comma, not {options.decimal!r}.")
    try:
        "a".encode(options.encoding)
    except LookupError:
        raise InputError(f"{options.encoding!r} is not the name of an encoding.") from None
    for entry in options.missing or ():
        if re.fullmatch(r"-?\d+,\d+", entry):
            raise InputError(
                f"--missing {entry} could be one number or two. Write a decimal point, or give "
                "each value its own --missing."
            )
    missing = tuple(dict.fromkeys(split_at_commas(options.missing or ())))
    reading = ReadOptions(
        options.sheet,
        options.decimal,
        options.encoding,
        options.dayfirst,
        options.fill_down,
        missing,
    )
    return Table(path, list(expected), reading)


def matlab_from(path: Path, options: FileOptions) -> MatlabDataset:
    """Open a .mat file, or a folder of them, with the variables that --variables names."""
    if options.missing:
        raise InputError("--missing does not apply to a .mat file.")
    variables = split_at_commas(filter(None, [options.variables]))
    if len(variables) > 3:
        raise InputError(
            "--variables takes the features, the targets, and perhaps the rows' tasks."
        )
    return MatlabDataset(path, variables)


def split_at_commas(entries: Iterable[str]) -> list[str]:
    """Split an option's values at their commas."""
    return [name.strip() for entry in entries for name in entry.split(",")]


def should_stream(dataset: Dataset, loss: object, asked: bool | None) -> bool:
    """Whether to fit from per-task Gram matrices, gathered by chunks, and not hold the rows.

    Only the squared loss allows it. `asked` is --stream. Without it, a table is streamed if it is
    large and its encoded rows would take more memory than the matrices. A `loss` of None is still
    to be chosen from the targets.
    """
    if asked is False or not isinstance(dataset, TableDataset):
        return False
    # A target with two values will get the logistic loss, so its rows are worth keeping.
    dataset.keeps_labels = loss is None and not asked
    if (
        loss not in (None, "squared")
        or has_words(targets := dataset.target_values)
        or (loss or loss_for(targets)) != "squared"
    ):
        if asked:
            raise InputError("Only the squared loss, on a target of numbers, can be streamed.")
        return False
    n_cells, n_sums = dataset.n_cells, len(dataset.names) * len(dataset.schema.names) ** 2
    if not asked and n_cells <= min(max(SMALL_CELLS, COPIES * n_sums), MAX_CELLS_IN_MEMORY):
        return False
    remedy = ", or leave out --stream" if n_cells <= MAX_CELLS_IN_MEMORY else ""
    require_streamable(n_sums, f"Choose fewer --features{remedy}.")
    return True
