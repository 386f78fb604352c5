"""What every format provides: a header, and the rows below it."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from ...errors import InputError
from ..cells import as_text, name_key

HEADER_SEARCH_ROWS = 50

Grid = list[list[Any]]


class Source(ABC):
    header: list[str]
    n_rows: int
    """Estimated without reading them."""
    notes: Sequence[str] = ()

    def check(self, frame: pd.DataFrame, columns: Sequence[int]) -> None:  # noqa: B027
        """Object if a frame whose columns will be used has lost some of the file's contents."""

    @abstractmethod
    def frames(
        self, columns: Sequence[int], text: Collection[int], decimal: str | None, n_rows: int
    ) -> Iterator[pd.DataFrame]:
        """Yield at least these columns, labelled by position and indexed by row number.

        Columns in `text` keep every digit. Others may come as floats, where that is faster.
        """


class InMemory(Source):
    """A format that can only be read whole."""

    def __init__(self, header: Sequence[Any], body: pd.DataFrame) -> None:
        self.header, self.n_rows = list(map(as_text, header)), len(body)
        self.body = body.set_axis(range(len(header)), axis="columns")

    def frames(
        self, columns: Sequence[int], text: Collection[int], decimal: str | None, n_rows: int
    ) -> Iterator[pd.DataFrame]:
        return (self.body.iloc[at : at + n_rows] for at in range(0, len(self.body), n_rows))


def locate_header(grids: dict[str, Grid], expect: Collection[str]) -> tuple[str, int]:
    """Among ways to see a file, find the row with the most expected names, then the most words."""
    wanted = set(map(name_key, expect))

    def likeness(place: tuple[str, int]) -> tuple[int, int]:
        names = set(map(name_key, grids[place[0]][place[1]]))
        words = [name for name in names if re.match(r"[^\W\d]", name)]
        return len(names & wanted), len(words)

    places = [(way, row) for way, grid in grids.items() for row in range(len(grid))]
    if not places:
        raise InputError("The file holds no table.")
    return max(places, key=likeness)


def visible_files(folder: Path, pattern: str) -> list[Path]:
    """A folder's files, with task2 before task10, and without such as .DS_Store or _SUCCESS."""
    files = [
        file
        for file in folder.glob(pattern)
        if file.is_file()
        and not any(re.match(r"\.|_[^=]*$", part) for part in file.relative_to(folder).parts)
    ]
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), str(file)))
