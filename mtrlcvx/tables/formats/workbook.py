"""Reading one sheet of an Excel or OpenDocument workbook."""

from collections.abc import Collection, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import python_calamine as calamine

from ...errors import InputError, listing, unknown
from .source import HEADER_SEARCH_ROWS, Grid, InMemory, locate_header

MAX_WORKBOOK_BYTES = 100_000_000
"""A workbook is read whole, and takes many times its compressed size in memory."""


class Workbook(InMemory):
    """The named sheet, or else the visible one whose header best matches the expected names.

    A merged cell's value is copied to all the cells that it covers.
    """

    def __init__(self, path: Path, expect: Collection[str], name: str | None) -> None:
        if path.stat().st_size > MAX_WORKBOOK_BYTES:
            raise InputError(f"{path} is over {MAX_WORKBOOK_BYTES // 10**6} MB. Save it as CSV.")
        self.path, has_merges = path, path.suffix.lower() != ".ods"
        try:
            with path.open("rb") as file, calamine.load_workbook(file) as book:
                grids = [
                    s for s in book.sheets_metadata if s.typ == calamine.SheetTypeEnum.WorkSheet
                ]
                if name is not None and name not in (titles := [sheet.name for sheet in grids]):
                    raise unknown("sheet", name, titles)
                shown = calamine.SheetVisibleEnum.Visible
                visible = [sheet.name for sheet in grids if sheet.visible == shown]
                sheets = {
                    title: book.get_sheet_by_name(title, load_merged_cells=has_merges)
                    for title in ([name] if name else visible)
                }
        except calamine.CalamineError as error:
            if _has_password(path):
                raise InputError(f"{path} has a password. Save it without one.") from error
            raise InputError(f"{path} is damaged, or is not a workbook.") from error
        tops = {title: _cells(sheet, HEADER_SEARCH_ROWS) for title, sheet in sheets.items()}
        self.sheet, top = locate_header(tops, expect)
        others = listing(title for title in sheets if title != self.sheet)
        self.notes = [f"Read the sheet {self.sheet!r}{f', and not {others}' if others else ''}."]
        grid = np.array(_cells(sheets[self.sheet]), dtype=object)
        for (i, j), (last_i, last_j) in sheets[self.sheet].merged_cell_ranges if has_merges else ():
            # A wide cell that is alone in its row is a heading or a footnote.
            in_body = top < i < len(grid) and j < grid.shape[1]
            if in_body and (last_j == j or pd.notna(grid[i]).sum() > 1):
                grid[i : last_i + 1, j : last_j + 1] = grid[i, j]
        body = pd.DataFrame(grid[top + 1 :], range(top + 2, len(grid) + 1), dtype=object)
        self._empty = body.isna()
        super().__init__(
            grid[top].tolist(), body.mask(body == "").dropna(how="all").infer_objects()
        )

    def check(self, frame: pd.DataFrame, columns: Sequence[int]) -> None:
        """Refuse a formula that has no stored value, which would pass for a missing value.

        Libraries that write formulas do not compute them. Only openpyxl shows such a cell's
        formula, and it is slow, so it is consulted only for columns with empty cells.
        """
        columns = [at for at in columns if self._empty[at].any()]
        if not columns or self.path.suffix.lower() not in (".xlsx", ".xlsm"):
            return
        import openpyxl

        gaps, first = self._empty.to_numpy(), self._empty.index[0]
        with closing(openpyxl.load_workbook(self.path, read_only=True)) as book:
            rows = book[self.sheet].iter_rows(first, self._empty.index[-1], 1, max(columns) + 1)
            for row, (cells, empty) in enumerate(zip(rows, gaps, strict=False), first):
                for at in (at for at in columns if empty[at] and cells[at].data_type == "f"):
                    raise InputError(
                        f"{self.path}, row {row}, column {self.header[at]!r}: this formula has no "
                        "stored value. Open the workbook in a spreadsheet program, and save it."
                    )
        self._empty.loc[:, columns] = False


def _has_password(path: Path) -> bool:
    """Calamine tells this only from a path. Reading uses an open file, whose name may mislead."""
    try:
        calamine.load_workbook(path).close()
    except (calamine.CalamineError, OSError) as error:
        return isinstance(error, calamine.PasswordError)
    return False


def _cells(sheet: calamine.CalamineSheet, limit: int | None = None) -> Grid:
    """The first `limit` rows, with None for an empty cell and an error as its text."""
    rows = sheet.to_python(False, limit, preserve_errors=True, empty_as_none=True)
    error = calamine.CellError
    return [[cell.value if type(cell) is error else cell for cell in row] for row in rows]
