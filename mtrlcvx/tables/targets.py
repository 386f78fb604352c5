"""The targets and the weights of a file's rows."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from .cells import cell_error, texts
from .inference import ColumnProfile
from .roles import Roles
from .values import Notation, as_floats

# Enough values to tell classes from measurements, and few enough to hold.
MAX_CLASSES = 100


class Targets:
    """Show it every chunk with `add`. Only then does it know whether the target is words."""

    def __init__(self, roles: Roles, notation: Notation) -> None:
        self.roles, self.notation = roles, notation
        self.seen: dict[Hashable, None] = {}
        self._profile = ColumnProfile(roles.targets[0], notation)

    def add(self, frame: pd.DataFrame) -> None:
        if is_single := len(self.roles.targets) == 1:
            self._profile.add(frame[self._profile.name], np.ones(len(frame)))
        for name in self.roles.targets:
            if len(self.seen) <= MAX_CLASSES:
                values = frame[name] if is_single else self._typed(frame[name])
                self.seen |= dict.fromkeys(values.dropna().unique()[: MAX_CLASSES + 1].tolist())

    @property
    def values(self) -> pd.Series:
        """The distinct values, or some more than `MAX_CLASSES` of them."""
        return self._typed(pd.Series(list(self.seen), dtype=object)).dropna().drop_duplicates()

    def weights(self, frame: pd.DataFrame) -> pd.Series | None:
        names = self.roles.weights
        return as_amounts(frame[names[0]], "a weight", self.notation) if names else None

    def with_weights(
        self, frame: pd.DataFrame
    ) -> tuple[pd.Series | pd.DataFrame, pd.Series | None]:
        """y and the weights. Counts become rates, weighted by their exposure or trials."""
        y = pd.DataFrame({name: self._typed(frame[name]) for name in self.roles.targets})
        weights = self.weights(frame)
        for name in self.roles.exposure + self.roles.trials:
            sizes = as_amounts(frame[name], "a number", self.notation)
            y = _rates(y, sizes, at_most_1=bool(self.roles.trials))
            weights = sizes if weights is None else weights * sizes
        return (y if y.shape[1] > 1 else y.iloc[:, 0]), weights

    def _typed(self, values: pd.Series) -> pd.Series:
        if (kind := self._profile.kind()) == "category":
            return texts(values)
        return pd.Series(as_floats(values, kind, self.notation), values.index, name=values.name)


def as_amounts(values: pd.Series, what: str, notation: Notation) -> pd.Series:
    amounts = as_floats(values, usual=notation)
    if not (amounts >= 0).all():
        raise cell_error(values, ~(amounts >= 0), f"is not {what} of 0 or more.")
    return pd.Series(amounts, values.index, name=values.name)


def _rates(counts: pd.DataFrame, sizes: pd.Series, at_most_1: bool) -> pd.DataFrame:
    """Counts for each unit of exposure, or successes for each trial."""
    for _, values in counts.items():
        if values.dtype.kind != "f":
            raise cell_error(values, values.notna().to_numpy(), "is not a count.")
        faults = {
            "is negative, which no count is.": values < 0,
            f"cannot be counted where {sizes.name!r} is 0.": (values > 0) & (sizes == 0),
            f"is more than the trials in {sizes.name!r}.": (values > sizes) & at_most_1,
        }
        for problem, at_fault in faults.items():
            if at_fault.any():
                raise cell_error(values, at_fault.to_numpy(), problem)
    return counts.div(sizes.mask(sizes == 0, 1), axis="index")
