"""A Parquet file, or a folder of them, read a batch at a time however large its row groups are."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

import pandas as pd
import pandas.core.arrays.arrow.extension_types  # Tells Arrow of periods and intervals.
import pyarrow
import pyarrow.parquet

from ...errors import InputError, listing
from ..cells import as_text
from .source import Source, visible_entries

NO_KEY = "__HIVE_DEFAULT_PARTITION__"  # How a partition's folder spells a missing value.
# Table formats whose folders also keep superseded files, each with the log that tells which.
VERSIONED = {"Delta": "_delta_log", "Hudi": ".hoodie", "Iceberg": "metadata/*.metadata.json"}


class Parquet(Source):
    """Parquet files with the same columns, read one after another.

    With Hive partitioning, a folder such as shop=007 gives its files a further column, as text.
    """

    def __init__(self, path: Path) -> None:
        self.files = list(_files_in(path, {}))
        if not self.files:
            raise InputError(f"The folder {path} holds no Parquet or .mat file.")
        self.path, self.n_rows, self._names = path, 0, list[str]()
        for file in self.files:
            with _open(file) as opened:
                names = list(opened.schema_arrow.names)
                self.n_rows += opened.metadata.num_rows
                for name, index in _range_indexes(opened).items():
                    if len(index) == opened.metadata.num_rows:
                        names.append(name)
                    else:  # pandas gives each partition the range of the whole table.
                        self.notes = [f"Left out the index {name!r}: {path} lacks its values."]
            names += [key for key in self._partition_keys(file) if key not in names]
            self._names = self._names or names
            if odd := set(names) ^ set(self._names):
                raise InputError(f"{self.files[0]} and {file} differ in the column {listing(odd)}.")
        # pandas stores an index that has no name as a column with this one.
        self.header = [re.sub(r"^__index_level_\d+__$", "", as_text(name)) for name in self._names]

    def frames(
        self, columns: Sequence[int], text: Collection[int], decimal: str | None, n_rows: int
    ) -> Iterator[pd.DataFrame]:
        first_row = 1
        for file in self.files:
            with _open(file) as opened:
                keys, held = self._partition_keys(file), set(opened.schema_arrow.names)
                stored = [self._names[at] for at in columns if self._names[at] in held]
                indexes, start = _range_indexes(opened), first_row
                # Each thread would keep memory of its own, so the peak would grow with the machine.
                for batch in opened.iter_batches(n_rows, columns=stored, use_threads=False):
                    rows = slice(first_row - start, first_row - start + batch.num_rows)
                    implied = {name: index[rows] for name, index in indexes.items()} | keys
                    parts = {
                        at: _series(batch[name], at in text) if name in held else implied[name]
                        for at in columns
                        for name in [self._names[at]]
                    }
                    frame = pd.DataFrame(parts, range(batch.num_rows), copy=False)
                    frame.index += first_row
                    first_row += len(frame)
                    yield frame

    def _partition_keys(self, file: Path) -> dict[str, str]:
        """The column names and values that the folders above a file spell out."""
        folders = (part.partition("=") for part in file.relative_to(self.path).parent.parts)
        return {key: unquote(value).replace(NO_KEY, "") for key, sign, value in folders if sign}


def _files_in(path: Path, seen: dict[Path, Path]) -> Iterator[Path]:
    """The files at or below a path, through any links. `seen` has those met, by their real path."""
    if (first := seen.setdefault(path.resolve(), path)) != path:
        raise InputError(f"{first} and {path} are linked, so their rows would be read twice.")
    if not path.is_dir():
        yield path
        return
    table = path.resolve()
    while "=" in table.name or table.name == "data":  # A part of a table has its log further up.
        _refuse_versioned(table)
        table = table.parent
    _refuse_versioned(table)
    for entry in visible_entries(path):
        yield from _files_in(entry, seen)


def _refuse_versioned(folder: Path) -> None:
    for name, log in VERSIONED.items():
        if any(folder.glob(log)):
            raise InputError(
                f"{folder} is a table of {name}, whose files include rows that were since changed "
                "or deleted. Export its current rows as plain Parquet."
            )


def _range_indexes(file: pyarrow.parquet.ParquetFile) -> dict[str, pd.RangeIndex]:
    """A named index that counts in even steps, which pandas keeps only in the file's metadata."""
    schema = file.schema_arrow
    return {
        str(index["name"]): pd.RangeIndex(index["start"], index["stop"], index["step"])
        for index in (schema.pandas_metadata or {}).get("index_columns", ())
        if isinstance(index, dict) and index["name"] not in (None, *schema.names)
    }


def _series(array: pyarrow.Array, exact: bool) -> pd.Series:
    """An Arrow column for pandas. With `exact`, integers beside nulls do not become floats."""
    series = array.to_pandas(integer_object_nulls=exact, date_as_object=False)
    return series.map(str, na_action="ignore") if pyarrow.types.is_nested(array.type) else series


@contextmanager
def _open(path: Path) -> Iterator[pyarrow.parquet.ParquetFile]:
    with path.open("rb") as file:
        try:
            yield pyarrow.parquet.ParquetFile(file, pre_buffer=False, buffer_size=2**20)
        except (pyarrow.ArrowInvalid, OSError) as error:
            raise InputError(
                f"{path} is damaged, or is not a Parquet file. A folder may hold only Parquet "
                "files, or .mat files."
            ) from error
