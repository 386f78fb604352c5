"""Task names, and what every data container knows about its tasks."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Hashable, Iterable
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np

from ..errors import InputError, listing, unknown
from .arrays import Array, Indices

TaskName: TypeAlias = Hashable
Names: TypeAlias = Iterable[Hashable]
"""The names of tasks or features as a user may pass them: a list, an array or a pandas Index."""


class TaskIndex(dict[Hashable, int]):
    """The position of each task, by name. An unknown name is an error that suggests the nearest.

    Examples
    --------
    >>> TaskIndex(["north", "south"])["south"]
    1
    """

    def __init__(self, names: Iterable[Hashable] = ()) -> None:
        super().__init__((name, position) for position, name in enumerate(names))

    def __missing__(self, name: Hashable) -> int:
        raise unknown("task", name, self)

    def positions(self, labels: Any) -> Indices:
        """Look up many names at once."""
        return np.fromiter((self[label] for label in plain(labels)), dtype=np.intp)


class Tasks(ABC):
    """The one interface of rows and of sufficient statistics."""

    has_rows: ClassVar[bool]  # Without them, only the squared loss can be had.
    names: tuple[Hashable, ...]
    feature_names: tuple[Hashable, ...]
    mass: Array  # Each task's total row weight: its number of rows, unless rows are weighted.

    @property
    def n_tasks(self) -> int:
        return len(self.names)

    @property
    def n_features(self) -> int:
        return len(self.feature_names)

    def task_scale(self, weighting: str) -> Array:
        """The factor on each task's summed loss: 1/nₖ for "tasks", and K/N for "rows"."""
        return 1 / (self.mass if weighting == "tasks" else np.full(self.n_tasks, self.mass.mean()))

    @property
    @abstractmethod
    def n_rows(self) -> int:
        """The number of observations, over all tasks, that `as_rows` gives."""

    @property
    @abstractmethod
    def n_entries(self) -> int:
        """The number of feature values that those observations store."""

    @property
    @abstractmethod
    def is_uniform(self) -> bool:
        """Whether all tasks have the same rows and weights, so that one Gram matrix serves."""

    @property
    def effective_counts(self) -> Array:
        """The number of equally weighted rows that would tell as much about each task."""
        return self.mass

    @abstractmethod
    def without_offsets(self, targets: bool) -> tuple[Self, Array, Array]:
        """The data less any large offsets in X and, with `targets`, in y; and those offsets.

        They have one row, or one for each task.
        """

    @abstractmethod
    def target_moments(self) -> tuple[Array, Array]:
        """Each task's mean target, and Σw(y − ȳ)²."""

    @abstractmethod
    def feature_moments(self) -> tuple[Array, Array, Array]:
        """Each feature's mean, variance and share of non-zero entries, over all tasks."""

    @abstractmethod
    def cross_products(self) -> Array:
        """The d × K matrix whose column k is Σw·x(y − ȳ) over task k."""

    @abstractmethod
    def squared_errors(self, W: Array, b: Array) -> Array:
        """Each task's Σw(x·wₖ + bₖ − y)²."""

    @abstractmethod
    def take_tasks(self, tasks: Indices) -> Self:
        """Only the tasks at some positions, in that order."""

    @abstractmethod
    def take_features(self, features: Indices) -> Self:
        """Only the features at some positions, in that order."""


def plain(labels: Any) -> list[Any]:
    """Labels as Python values, which print and serialise as the user wrote them."""
    if getattr(labels, "ndim", 1) > 1:
        raise InputError(f"Expected one column of names, not an array of shape {labels.shape}.")
    if not isinstance(labels, Iterable):
        raise InputError(f"Expected a list of names, not {labels!r}.")
    if hasattr(labels, "tolist"):
        return labels.tolist()
    return [label.item() if isinstance(label, np.generic) else label for label in labels]


def as_names(names: Any, count: int, kind: str) -> tuple[Hashable, ...]:
    """Check a list of task or feature names. The default is 0 to count − 1."""
    if names is None:
        return tuple(range(count))
    names = tuple(plain(names))
    if len(names) != count:
        raise InputError(f"There are {count} {kind}s but {len(names)} {kind} names.")
    for name in names:
        if not isinstance(name, Hashable):
            raise InputError(f"Expected the name of one {kind}, not {name!r}.")
    if len(set(names)) < count:
        repeated = [name for name, times in Counter(names).items() if times > 1]
        raise InputError(f"These {kind} names are repeated: {listing(repeated)}.")
    return names
