"""Task names, and what every data container knows about its tasks."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Hashable, Iterable
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np

from ..errors import InputError, UnknownTaskError, listing, unknown
from .arrays import Array, Indices
from .duck_types import Frame, Indexed, NumpyLike, Shaped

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
        raise UnknownTaskError(*unknown("task", name, self).args)

    def positions(self, labels: Names) -> Indices:
        """Look up many names at once."""
        return np.fromiter(map(self.__getitem__, plain(labels)), dtype=np.intp)


class Unscaled(NamedTuple):
    """The data before each row x became (x − centre) · factors and each y, y / target_scale."""

    data: "Tasks"
    centre: Array
    factors: Array
    target_scale: Array


class Tasks(ABC):
    """What is known of K tasks on d features, from their rows or from sufficient statistics.

    Below, an observation has the features x, the target y and the weight w, and ȳ is the weighted
    mean target of its task.

    Attributes
    ----------
    has_rows : bool
        Whether the rows themselves are kept. Only the squared loss can do without them.
    names, feature_names : tuple
        The names of the tasks and of the features.
    mass : array of K
        Each task's total weight Σw, which is its number of rows unless rows are weighted.
    unscaled : Unscaled or None
        What standardised data was made from, if a term of the model needs the original units.
    """

    has_rows: ClassVar[bool]
    names: tuple[Hashable, ...]
    feature_names: tuple[Hashable, ...]
    mass: Array
    unscaled: Unscaled | None = None

    @property
    def n_tasks(self) -> int:
        return len(self.names)

    @property
    def n_features(self) -> int:
        return len(self.feature_names)

    def task_scale(self, weighting: str) -> Array:
        """The factor on each task's summed loss: 1/nₖ for "tasks", and K/N for "rows".

        nₖ is the `mass` of task k, and N that of all tasks.
        """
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
        """Each task's effective sample size (Σw)² / Σw² (Kish, 1965). Statistics know only Σw."""
        return self.mass

    @abstractmethod
    def without_offsets(self, targets: bool) -> tuple[Self, Array, Array]:
        """The data less any large offsets in X and, with `targets`, in y; and those two offsets.

        An offset is a level that dwarfs a column's variation, as in timestamps. The offsets have
        one row for all tasks, or one for each.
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


def plain(labels: object) -> list[Any]:
    """A column of labels as a list of Python values, which print as the user wrote them."""
    if isinstance(labels, Shaped) and len(labels.shape) > 1:
        raise InputError(f"Expected one column of names, not an array of shape {labels.shape}.")
    if not isinstance(labels, Iterable):
        raise InputError(f"Expected a list of names, not {labels!r}.")
    if isinstance(labels, NumpyLike):
        return labels.tolist()
    return [label.item() if isinstance(label, np.generic) else label for label in labels]


def as_names(names: object, count: int, kind: str) -> tuple[Hashable, ...]:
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


def ordered_by_labels(
    matrix: object, names: Names | None, what: str
) -> tuple[object, Names | None]:
    """A matrix over the tasks with its rows and columns in the order of `names`, and the names.

    Only a DataFrame has labels, and its columns stand in for `names` that are None. An axis that
    is merely numbered from 0 follows the other axis or, if both are so, the names.
    """
    if not isinstance(matrix, Frame):
        return matrix, names
    columns = plain(matrix.columns)
    numbered = list(range(len(columns)))
    axes = plain(matrix.index) if isinstance(matrix, Indexed) else numbered, columns
    labelled = [axis for axis in axes if axis != numbered]
    if not labelled or len(matrix) != len(columns):
        return matrix, columns if names is None else names
    if set(labelled[0]) != set(numbered):
        axes = labelled[0], labelled[-1]
    wanted = as_names(axes[1] if names is None else names, len(columns), "task")
    places = [TaskIndex(axis) for axis in axes]
    for side, place in zip(("row", "column"), places, strict=True):
        if missing := [name for name in wanted if name not in place]:
            raise InputError(
                f"{what} has no {side} labelled {listing(missing)}: its {side}s are "
                f"{listing(place)}. To match them by position, pass its .to_numpy()."
            )
    return np.asarray(matrix)[np.ix_(*(place.positions(wanted) for place in places))], wanted
