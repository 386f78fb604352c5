"""Type inference: deciding whether a column holds numbers, dates, durations or categories.

Every cell counts, and the rows may come in chunks. If all filled cells parse as one kind, the
column has that kind. If at least half look like it but some do not parse, the first of those is an
error, so that a typo cannot turn numbers into categories. Any other column is categorical.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..data import Array
from ..errors import InputError, count
from .cells import CellError, as_texts, distinct, is_missing, refuse_formula_errors
from .column import Column
from .dates import day_is_first, is_ambiguous
from .task_names import NO_VALUE
from .values import (
    AMBIGUOUS,
    Kind,
    Notation,
    as_floats,
    parse,
    plain_numbers,
    stored_kind,
    unreadable,
)

# Text with more distinct values is taken for an identifier even if they repeat, and left out. It
# bounds the memory that counting them takes.
MAX_LEVELS = 100_000
# The kinds in order of precedence. A date comes first, as 20240131 is also a number.
KINDS: tuple[Kind, ...] = ("date", "number", "duration")
HOW_TO_DECLARE = "give it the dtype 'category' or, in a command, add --categorical {!r}."


class MixedChunks(InputError):
    """A categorical column of which some chunks were parsed as numbers, so that 007 became 7.

    A reader of files catches this, and reads the column again as text.
    """

    column: Hashable


@dataclass
class _Tally:
    """How well a column's cells fit one kind.

    Attributes
    ----------
    n_alike, n_read : int
        The cells that look like this kind, and those that parse as it.
    total, mass : float
        The weighted sum of the parsed values and the sum of their weights, for the mean.
    fault : CellError or None
        The error for the first filled cell that did not parse.
    """

    n_alike: int = 0
    n_read: int = 0
    total: float = 0.0
    mass: float = 0.0
    fault: CellError | None = None

    def add(self, total: float, mass: float, n_read: int, n_alike: int) -> None:
        self.n_read += n_read
        self.n_alike += n_alike
        self.total += total
        self.mass += float(mass)


class ColumnProfile:
    """Running counts for one column. The conclusion does not depend on how the rows are chunked.

    Attributes
    ----------
    n_rows, n_filled, n_typed : int
        All cells, those that are not missing, and those whose dtype gave their kind.
    levels : dict
        The total weight of each distinct text, in case the column proves categorical.
    declared : CategoricalDtype or None
        The column's dtype, if the user made it categorical or named it as a grouping factor.
    notes, warnings : lists of str
        What was concluded, and what was left out or imputed.
    """

    def __init__(self, name: Hashable, notation: Notation, is_category: bool = False) -> None:
        self.name, self.notation = name, notation
        self.n_rows = self.n_filled = self.n_typed = 0
        self.tallies: dict[Kind, _Tally] = defaultdict(_Tally)
        self.levels: dict[str, float] = defaultdict(float)
        self.notes: list[str] = []
        self.warnings: list[str] = []
        self.declared: pd.CategoricalDtype | None = pd.CategoricalDtype() if is_category else None
        # Chunks with dates such as 01/02/2024 wait until a later one shows if the day is first.
        self._ambiguous_chunks: list[tuple[pd.Series, list[str], Array, Array]] = []

    def add(self, values: pd.Series, weights: Array) -> None:
        """Count one chunk of the column."""
        self.n_rows += len(values)
        if self.declared is None and (kind := stored_kind(values)) is not None:
            numbers = as_floats(values, kind)
            if kind != "number" or not _may_be_dates(numbers):
                self._add_typed(numbers, kind, weights)
                return
        codes, cells = distinct(values)
        text, counts, mass = as_texts(cells), np.bincount(codes), np.bincount(codes, weights)
        refuse_formula_errors(cells, text)
        if isinstance(values.dtype, pd.CategoricalDtype):
            self.declared = values.dtype
        if self.declared is not None or len(self.levels) <= MAX_LEVELS:
            for level, share in zip(text, mass.tolist(), strict=True):
                self.levels[level or NO_VALUE] += share
        if self.declared is None:
            self.notation = self.notation.otherwise(Notation(dayfirst=day_is_first(text)))
            if self.notation.dayfirst is None and any(map(is_ambiguous, text)):
                self._ambiguous_chunks.append((cells, text, counts, mass))
            else:
                self._add_text(cells, text, counts, mass)

    def add_numbers(self, n_rows: int, total: float, mass: float) -> None:
        """Count a chunk of numbers with no gap, from their weighted sum and their total weight."""
        self.n_rows += n_rows
        self._count_typed("number", n_rows, total, mass)

    def kind(self) -> Kind:
        """The column's kind, by the rule at the top of this module."""
        while self._ambiguous_chunks:
            self._add_text(*self._ambiguous_chunks.pop(0))
        if self.declared is not None:
            return "category"
        for kind in KINDS:
            # Yes and no parse as numbers without looking like them, and so stay categorical.
            if 2 * self.tallies[kind].n_alike >= self.tallies[kind].n_read == self.n_filled > 0:
                return kind
        kind = max(reversed(KINDS), key=lambda kind: self.tallies[kind].n_alike)
        if 2 * self.tallies[kind].n_alike < self.n_filled:
            return "category"
        if self.n_filled:
            mixed = InputError(f"Column {self.name!r} holds a {kind} in only some of its chunks.")
            raise self.tallies[kind].fault or mixed
        return "number"

    def conclude(self) -> Column | None:
        """The column's encoding, or None if it is left out of the features."""
        try:
            kind = self.kind()
        except CellError as error:
            if error.problem == AMBIGUOUS:
                raise
            hint = f"If the column holds categories, {HOW_TO_DECLARE.format(self.name)}"
            raise CellError(error.row, self.name, error.value, f"{error.problem} {hint}") from None
        if kind == "category":
            return self._categories()
        if not (tally := self.tallies[kind]).mass:
            return self._left_out("it is empty.")
        if kind != "number" or self.n_filled > self.n_typed:
            reading = "numbers" if kind == "number" else "a number of days"
            self.notes.append(f"Column {self.name!r} is read as {reading}.")
        if n_missing := self.n_rows - self.n_filled:
            self.warnings.append(
                f"Column {self.name!r} lacks {count(n_missing, 'value')}. Its mean stands in, "
                "and a further feature marks those rows."
            )
        mean = tally.total / tally.mass
        return Column(self.name, kind, mean, n_missing > 0, **self.notation._asdict())

    def _add_typed(self, numbers: Array, kind: Kind, weights: Array) -> None:
        """Count a chunk whose dtype gives its kind, so that nothing needs parsing."""
        if (missing := np.isnan(numbers)).any():
            self.levels[NO_VALUE] += float(weights[missing].sum())
            numbers, weights = numbers[~missing], weights[~missing]
        self._count_typed(kind, len(numbers), float(weights @ numbers), weights.sum())

    def _count_typed(self, kind: Kind, n_cells: int, total: float, mass: float) -> None:
        self.n_filled += n_cells
        self.n_typed += n_cells
        self.tallies[kind].add(total, mass, n_cells, n_cells)

    def _add_text(self, cells: pd.Series, text: list[str], counts: Array, mass: Array) -> None:
        """Try each kind on a chunk's distinct cells, which have these counts and weights."""
        filled = ~is_missing(text)
        self.n_filled += int(counts[filled].sum())
        for kind in KINDS:
            numbers, alike = parse(cells, text, kind, self.notation)
            tally, read = self.tallies[kind], np.isfinite(numbers)
            total = float(mass[read] @ numbers[read])
            tally.add(total, mass[read].sum(), counts[read].sum(), counts[alike].sum())
            if tally.fault is None and (unread := filled & ~read).any():
                tally.fault = unreadable(cells, unread, kind, self.notation)

    def _categories(self) -> Column | None:
        """The column as a category, or None if it is constant or looks like an identifier."""
        if self.n_typed:
            error = MixedChunks(
                f"Column {self.name!r} holds categories, but some chunks store them as numbers. "
                "Give it the dtype 'category' or str in every chunk."
            )
            error.column = self.name
            raise error
        if (n_levels := len(self.levels)) == 1:
            return self._left_out("it holds only one value.")
        mostly_distinct = n_levels > max(self.n_rows / 2, 10) or n_levels == self.n_rows > 3
        if self.declared is None and (n_levels > MAX_LEVELS or mostly_distinct):
            how_many = f"more than {MAX_LEVELS:,}" if n_levels > MAX_LEVELS else n_levels
            return self._left_out(
                f"with {how_many} different values in {self.n_rows:,} rows, it looks like an "
                f"identifier. To keep it, {HOW_TO_DECLARE.format(self.name)}",
            )
        self.notes.append(f"Column {self.name!r} is read as categories, with {n_levels} levels.")
        levels, total = sorted(self.levels), sum(self.levels.values())
        column = Column(self.name, "category", levels=levels)
        column.shares = [self.levels[level] / total for level in levels]
        if self.declared is not None and self.declared.ordered:
            column.order = [at for at in as_texts(self.declared.categories) if at in self.levels]
        return column

    def _left_out(self, reason: str) -> Column | None:
        self.warnings.append(f"Column {self.name!r} is left out: {reason}")
        return None


def add_chunk(profiles: Sequence[ColumnProfile], table: pd.DataFrame, weights: Array) -> None:
    """Count one chunk of each profile's column."""
    places, numbers = plain_numbers(table, [profile.name for profile in profiles])
    totals, mass = (weights @ numbers).tolist(), float(weights.sum())
    plain = {at: column for column, at in enumerate(places.tolist())}
    for at, profile in enumerate(profiles):
        column = plain.get(at)
        if column is None or profile.declared is not None or _may_be_dates(numbers[:, column]):
            profile.add(table[profile.name], weights)
        else:
            profile.add_numbers(len(table), totals[column], mass)


def _may_be_dates(numbers: Array) -> bool:
    """Whether the numbers lie where dates such as 20240131, or 20240131235959, do."""
    if numbers[0] < 1900_01_01:
        return False
    least, most = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
    return any(1900_01_01 <= least / unit <= most / unit < 2100_00_00 for unit in (1, 1e6))
