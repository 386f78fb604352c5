"""Deciding what a column is, from its values in one or more chunks."""

from collections import Counter
from collections.abc import Hashable

import numpy as np
import pandas as pd

from ..data import Array
from ..errors import InputError
from .columns import Column, as_days, as_levels, count, parse_numbers, place, tell

MAX_LEVELS = 1000
DATES = ("datetime64", "datetime", "date", "timedelta64")


class Survey:
    """Running counts for one column."""

    def __init__(self, name: Hashable) -> None:
        self.name = name
        self.n_rows = self.n_numbers = self.n_words = 0
        self.total = self.mass = 0.0
        self.levels: Counter[str] = Counter()
        self.first_word = ""
        self.is_date = self.is_declared_category = False

    def add(self, values: pd.Series, weights: Array) -> None:
        self.n_rows += len(values)
        if isinstance(values.dtype, pd.CategoricalDtype):
            self.is_declared_category = True
            self._add_levels(values, weights)
        elif pd.api.types.infer_dtype(values) in DATES:
            self.is_date = True
            self._add_numbers(as_days(values), weights)
        else:
            numbers, words = parse_numbers(values)
            self._add_numbers(numbers, weights)
            self.n_words += int(words.sum())
            if words.any() and not self.first_word:
                self.first_word = place(values, words)
            if values.dtype.kind not in "biuf":
                self._add_levels(values, weights)

    def conclude(self, notes: list[str]) -> Column | None:
        """The column, or None if it is left out. What was decided is added to `notes`."""
        if self.is_declared_category or self.n_words > self.n_numbers:
            return self._categories(notes)
        if self.n_words:
            raise InputError(
                f"{self.first_word}, but most of the column is numbers. Correct it or, if these "
                "are categories, give the column the dtype 'category'."
            )
        if not self.mass:
            notes.append(tell(f"Column {self.name!r} is left out: it is empty."))
            return None
        if self.is_date or self.levels:
            reading = "a number of days" if self.is_date else "numbers, although it is text"
            notes.append(f"Column {self.name!r} is read as {reading}.")
        if n_missing := self.n_rows - self.n_numbers:
            notes.append(
                tell(
                    f"Column {self.name!r} lacks {count(n_missing, 'value')}. Its mean stands in, "
                    "and a further feature marks those rows."
                )
            )
        mean = self.total / self.mass
        return Column(self.name, "date" if self.is_date else "number", mean, flagged=n_missing > 0)

    def _add_numbers(self, numbers: Array, weights: Array) -> None:
        if (missing := np.isnan(numbers)).any():
            numbers, weights = numbers[~missing], weights[~missing]
        self.n_numbers += len(numbers)
        self.total += float(weights @ numbers)
        self.mass += float(weights.sum())

    def _add_levels(self, values: pd.Series, weights: Array) -> None:
        if len(self.levels) <= MAX_LEVELS:
            codes, levels = as_levels(values)
            for level, mass in zip(levels, np.bincount(codes, weights).tolist(), strict=True):
                self.levels[level] += mass

    def _categories(self, notes: list[str]) -> Column | None:
        n_levels = len(self.levels)
        if n_levels == 1:
            notes.append(tell(f"Column {self.name!r} is left out: it holds only one value."))
            return None
        mostly_distinct = n_levels > max(self.n_rows / 2, 10) or n_levels == self.n_rows > 3
        if n_levels > MAX_LEVELS or (mostly_distinct and not self.is_declared_category):
            how_many = f"more than {MAX_LEVELS:,}" if n_levels > MAX_LEVELS else n_levels
            notes.append(
                tell(
                    f"Column {self.name!r} is left out: with {how_many} different values in "
                    f"{self.n_rows:,} rows, it looks like an identifier."
                )
            )
            return None
        notes.append(f"Column {self.name!r} is read as categories, with {n_levels} levels.")
        levels, total = sorted(self.levels), self.levels.total()
        shares = [self.levels[level] / total for level in levels]
        return Column(self.name, "category", levels=levels, shares=shares)
