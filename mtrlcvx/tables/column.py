"""One column of a schema, and its encoding as numeric features.

A number, date or duration is one feature, with mean imputation and, if training had missing values,
an indicator of them. A category is one-hot encoded.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from ..data import Matrix
from ..errors import count, listing, tell
from ..records.schema import ColumnRecord
from .cells import MISSING, as_text, as_texts, distinct, texts
from .task_names import NO_VALUE, TaskNames
from .values import Kind, Notation, as_floats

# With more levels the indicators are sparse: slower to compute with, but one entry for each row.
MAX_DENSE_LEVELS = 50


@dataclass
class Column:
    """What training found out about one input column.

    Attributes
    ----------
    mean : float
        The training mean, which is imputed for a missing value. A category has none.
    flagged : bool
        Training had missing values, so a second feature indicates them.
    levels, shares : lists
        For a category: its values, sorted, and their shares of the training rows. Each level has an
        indicator feature, except that two levels need only one.
    order : list
        The levels of an ordered category, from the lowest. It is empty for any other column.
    decimal, dayfirst
        The `Notation` of the training cells, which is assumed where new cells are ambiguous.
    """

    name: Hashable
    kind: Kind = "number"
    mean: float = 0.0
    flagged: bool = False
    levels: list[str] = field(default_factory=list)
    shares: list[float] = field(default_factory=list)
    order: list[str] = field(default_factory=list)
    decimal: str | None = None
    dayfirst: bool | None = None

    @classmethod
    def from_state(cls, record: ColumnRecord) -> Self:
        """The inverse of `to_state`."""
        return cls(
            name=record["name"],
            kind=record["kind"],
            mean=record["fill_value"],
            flagged=record["has_missing_indicator"],
            levels=record["levels"],
            shares=record["level_shares"],
            order=record["level_order"],
            decimal=record["decimal_mark"],
            dayfirst=record["dayfirst"],
        )

    def to_state(self) -> ColumnRecord:
        """The fields that a model file keeps."""
        return {
            "name": self.name,
            "kind": self.kind,
            "fill_value": self.mean,
            "has_missing_indicator": self.flagged,
            "levels": list(self.levels),
            "level_shares": list(self.shares),
            "level_order": list(self.order),
            "decimal_mark": self.decimal,
            "dayfirst": self.dayfirst,
        }

    @property
    def feature_names(self) -> list[Hashable]:
        if self.kind == "category":
            return [f"{self.name}={level}" for level in self.levels[self._first_level :]]
        return [self.name, f"{self.name}={NO_VALUE}"] if self.flagged else [self.name]

    @property
    def notation(self) -> Notation:
        return Notation(self.decimal, self.dayfirst)

    @property
    def is_sparse(self) -> bool:
        return len(self.levels) > MAX_DENSE_LEVELS

    @property
    def had_missing(self) -> bool:
        return self.flagged or NO_VALUE in self.levels

    def is_empty(self, values: pd.Series) -> bool:
        """Whether every value is missing."""
        markers = {""} if self.kind == "category" else MISSING
        return as_text(values.iloc[0]) in markers and bool(texts(values).isin(markers).all())

    def encode(self, values: pd.Series, dense: bool) -> Matrix:
        """The features, with a row for each value. A category's are sparse unless `dense`."""
        if self.kind == "category":
            return self._indicators(values, dense)
        # Model files of format 1 recorded a duration's kind as "date".
        kind = "duration" if self.kind == "date" and values.dtype.kind == "m" else self.kind
        numbers = as_floats(values, kind, self.notation, near=self.mean)
        missing = np.isnan(numbers)
        if not self.flagged and not missing.any():
            return numbers[:, None]
        if not self.flagged:
            tell(
                f"Column {self.name!r} lacks {count(missing.sum(), 'value')}, and had none missing "
                "in training. Its training mean is used."
            )
        filled = np.where(missing, self.mean, numbers)
        return np.column_stack([filled, missing]) if self.flagged else filled[:, None]

    @property
    def _first_level(self) -> int:
        """The first level that has a feature. Of exactly two, the first is the reference."""
        return int(len(self.levels) == 2)

    def _indicators(self, values: pd.Series, dense: bool) -> Matrix:
        """One-hot rows. An unseen level gets the training shares, and so the average effect."""
        codes, cells = distinct(values)
        found = [text or NO_VALUE for text in as_texts(cells)]
        # Levels are matched across spellings as the names of tasks are, so 7 finds 007.
        position = TaskNames(self.levels).positions(found)
        if unseen := [found[at] for at in np.flatnonzero(position < 0)]:
            tell(
                f"Column {self.name!r} holds {listing(unseen)}, which training did not see. "
                "Such rows get the average of the known categories."
            )
        # An unseen level has the position −1, which selects the last row.
        table = sparse.vstack([sparse.eye_array(len(self.levels)), [self.shares]], format="csr")
        table = table[:, self._first_level :]
        return (table.toarray() if dense else table)[position[codes]]
