"""The roles of a file's columns: task, target, weight, exposure, trials or feature."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import pandas as pd

from ..data import Array
from ..errors import InputError, listing
from .cells import texts
from .tables import Table


class Roles:
    """The columns in each role, found from the command's options and checked for conflicts.

    A *long* table has one target, and columns that name each row's task. A *wide* one has a target
    column for each task. Each argument may hold names, several names with commas, or patterns such
    as ``q_*``. The features are all columns without another role, unless `features` lists them.
    """

    def __init__(
        self,
        table: Table,
        target: Sequence[str] = (),
        task: Sequence[str] = (),
        weight: Sequence[str] = (),
        features: Sequence[str] = (),
        exclude: Sequence[str] = (),
        categorical: Sequence[str] = (),
        exposure: Sequence[str] = (),
        trials: Sequence[str] = (),
    ) -> None:
        self.targets, self.tasks, self.weights = map(table.select, (target, task, weight))
        self.categorical, self.excluded = table.select(categorical), table.select(exclude)
        self.exposure, self.trials = table.select(exposure), table.select(trials)
        parts = [*self.tasks, *self.weights, *self.exposure, *self.trials, *self.targets]
        chosen = table.select(features) or [name for name in table.columns if name not in parts]
        self.features = [name for name in chosen if name not in self.excluded]
        self.used = parts + self.features
        columns = listing(table.columns)
        if not self.targets:
            raise InputError(
                f"Name the column to predict with --target. {table.path} has {columns}."
            )
        if self.tasks and len(self.targets) > 1:
            raise InputError(
                "Give either --task and one target, or one target for each task and no --task."
            )
        if len(self.weights) > 1:
            raise InputError(f"--weight takes one column, not {listing(self.weights)}.")
        if len(sizes := self.exposure + self.trials) > 1:
            raise InputError(f"Give one column of exposure or of trials, not {listing(sizes)}.")
        if twice := [name for name, uses in Counter(self.used).items() if uses > 1]:
            raise InputError(f"The column {listing(twice)} cannot play two parts.")
        if not self.features and not self.tasks:
            raise InputError(
                f"No column of {table.path} is left to be a feature: it has {columns}."
            )

    def describe(self) -> str:
        """A sentence that says what is predicted from what."""
        if self.tasks:
            layout = f"{self.targets[0]!r} for each {' and '.join(map(repr, self.tasks))}"
        elif len(self.targets) > 1:
            layout = f"{listing(self.targets, 5)}, a task each,"
        else:
            layout = f"{self.targets[0]!r} as one task, since no --task is given,"
        return f"Predicting {layout} from {listing(self.features) or 'the task alone'}."


def with_tasks_as_text(
    frames: Iterable[pd.DataFrame], tasks: Sequence[str], fill_down: bool
) -> Iterator[pd.DataFrame]:
    """Yield each chunk with its task columns as text, and NaN for an empty cell.

    With `fill_down`, an empty cell takes the task above it, also across chunks.
    """
    above: dict[str, str] = {}
    for frame in frames:
        frame = frame.copy(deep=False)
        for name in tasks:
            text = texts(frame[name])
            frame[name] = text.mask(text == "")
            if fill_down:
                frame[name] = frame[name].ffill().fillna(above.get(name, float("nan")))
                above[name] = frame[name].iloc[-1]
        yield frame


def is_subtotal(tasks: pd.Series) -> Array:
    """Mask a spreadsheet's subtotal rows: "Subtotal", or one "north Total" beside "north"."""
    uses, labels = tasks.value_counts().to_dict(), []
    for label in (label for label in uses if "total" in label.lower()):
        group = re.sub(r"(?i)\b(sub-?)?total\b", "", label).strip(" :")
        if (group in uses and uses[label] == 1) or re.fullmatch(r"(?i)sub-?total:?", label):
            labels.append(label)
    return tasks.isin(labels).to_numpy()
