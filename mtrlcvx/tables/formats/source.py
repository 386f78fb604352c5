"""The interface that each format's reader offers, and helpers that the readers share."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

import pandas as pd

from ...errors import InputError
from ..cells import as_text, name_key

HEADER_SEARCH_ROWS = 50
"""The rows searched for the header. More allow a longer preamble, and take longer to read."""

Grid = Sequence[Sequence[object]]
"""A file's cells row by row, including any rows above the header."""


class Source(ABC):
    """An open file: its header, and the rows below it."""

    header: list[str]
    n_rows: int
    """The number of rows. It may be an estimate, since they have not been read."""
    notes: Sequence[str] = ()

    def check(self, frame: pd.DataFrame, columns: Sequence[int]) -> None:  # noqa: B027
        """Raise an error if reading has silently lost data in these columns of a chunk."""

    @abstractmethod
    def frames(
        self, columns: Sequence[int], text: Collection[int], decimal: str | None, n_rows: int
    ) -> Iterator[pd.DataFrame]:
        """Yield at least these columns, `n_rows` rows at a time.

        Columns are labelled by position, and rows by their number in the file. Columns in `text`
        keep their spelling. Others may be parsed as floats with the mark `decimal`.
        """


class InMemory(Source):
    """A format that can only be read whole."""

    def __init__(self, header: Sequence[object], body: pd.DataFrame) -> None:
        self.header, self.n_rows = list(map(as_text, header)), len(body)
        self.body = body.set_axis(range(len(header)), axis="columns")

    def frames(
        self, columns: Sequence[int], text: Collection[int], decimal: str | None, n_rows: int
    ) -> Iterator[pd.DataFrame]:
        return (self.body.iloc[at : at + n_rows] for at in range(0, len(self.body), n_rows))


def locate_header(grids: Mapping[str, Grid], expect: Collection[str]) -> tuple[str, int]:
    """Find the header among several readings of a file, one for each separator or sheet.

    It is the row with the most expected names, and among those the one with the most words. Returns
    the key of its grid and its position there.
    """
    wanted = set(map(name_key, expect))

    def likeness(place: tuple[str, int]) -> tuple[int, int]:
        names = set(map(name_key, grids[place[0]][place[1]]))
        words = [name for name in names if re.match(r"[^\W\d]", name)]
        return len(names & wanted), len(words)

    places = [(way, row) for way, grid in grids.items() for row in range(len(grid))]
    if not places:
        raise InputError("The file holds no table.")
    return max(places, key=likeness)


def visible_entries(folder: Path) -> list[Path]:
    """What a folder holds, in natural order (task2 before task10), without hidden or marker files.

    Those are the likes of .DS_Store and _SUCCESS.
    """
    entries = [each for each in folder.iterdir() if not re.match(r"\.|_[^=]*$", each.name)]
    return sorted(entries, key=lambda each: re.sub(r"\d+", lambda n: n[0].zfill(20), each.name))
