"""From the options that name a file and its columns, to its rows."""

from collections.abc import Iterable
from pathlib import Path

from ..errors import InputError
from ..tables.dataset import Dataset
from ..tables.formats import ReadOptions
from ..tables.matlab import MatlabDataset, is_matlab
from ..tables.roles import Roles
from ..tables.table_dataset import TableDataset
from ..tables.tables import Table
from .options import Columns, DataOptions, FileOptions


def open_dataset(source: DataOptions) -> Dataset:
    """Open the training rows."""
    if is_matlab(source.table):
        for name in filter(vars(source).get, vars(Columns())):
            raise InputError(f"A .mat file has no columns, so --{name} does not apply to it.")
        dataset = matlab_from(source.table, source)
        if dataset.rows.y is None:
            raise InputError("Name the features and then the targets, as in --variables X,Y.")
        return dataset
    parts = {name: getattr(source, name) or () for name in vars(Columns())}
    expected = [*parts["task"], *parts["target"], *parts["features"]]
    table = table_from(source.table, expected + listed(expected), source)
    return TableDataset(table, Roles(table, **parts))


def table_from(path: Path, expected: Iterable[str], options: FileOptions) -> Table:
    if options.decimal not in (None, ".", ","):
        raise InputError(f"--decimal must be a point or a comma, not {options.decimal!r}.")
    try:
        "a".encode(options.encoding)
    except LookupError:
        raise InputError(f"{options.encoding!r} is not the name of an encoding.") from None
    reading = ReadOptions(
        options.sheet, options.decimal, options.encoding, options.dayfirst, options.fill_down
    )
    return Table(path, list(expected), reading)


def matlab_from(path: Path, options: FileOptions) -> MatlabDataset:
    variables = listed(filter(None, [options.variables]))
    if len(variables) > 3:
        raise InputError(
            "--variables takes the features, the targets, and perhaps the rows' tasks."
        )
    return MatlabDataset(path, variables)


def listed(entries: Iterable[str]) -> list[str]:
    """Split an option's values at their commas."""
    return [name.strip() for entry in entries for name in entry.split(",")]
