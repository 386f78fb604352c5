"""Splitting rows into training and held-out sets.

Random splits and folds are stratified by task, and also by class for binary or one-hot labels,
so that every task has rows to train on. To judge forecasts, hold out each task's latest rows
instead, and to judge predictions for new tasks, whole tasks.

An *observation* is one target value. A row of the input gives several if the design is shared by
the tasks, or if it counts successes and failures. They are always held out together.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from numbers import Real
from typing import NamedTuple, TypeAlias, cast

import numpy as np

from ..data import Array, ArrayLike, Data, Indices, TaskData
from ..data.arrays import Mask, as_vector
from ..errors import InputError, check_whole, unknown

N_FOLDS = 5  # More folds train on more of the rows, and cost more fits.
# If W has more entries than the first number, fits are costly. Then only as many folds are used as
# it takes to hold out the second number of observations.
COSTLY_COEFFICIENTS, ENOUGH_HELD_OUT = 200_000, 1000

Split: TypeAlias = Callable[[TaskData], tuple[TaskData, TaskData]]
"""Divides data into a training set and a test set."""
CrossValidation: TypeAlias = int | Iterable[Sequence[ArrayLike]] | None
"""A number of folds, pairs of training and test row numbers, or None for the default."""


class Fold(NamedTuple):
    """Training data with every task, and held-out data with those that have rows to spare."""

    train: Data
    test: Data


def split_tasks(data: TaskData, train_share: float, seed: int = 0) -> tuple[TaskData, TaskData]:
    """Draw the same share of every task's rows for training, and keep the rest for testing.

    Each task trains on at least one row and, with binary labels, on each class that it has. A task
    with no row left over is absent from the test data. A shared design is split by row.

    Parameters
    ----------
    data : TaskData
        The rows to split.
    train_share : float
        The share to train on, between 0 and 1.
    seed : int
        Seeds the draw.

    Returns
    -------
    train, test : TaskData

    Examples
    --------
    >>> data = TaskData.from_rows(np.eye(10), np.arange(10), ["a"] * 5 + ["b"] * 5)
    >>> train, test = split_tasks(data, 0.6)
    >>> train.counts, test.counts
    (array([3, 3]), array([2, 2]))
    """
    check_share(train_share)
    groups, unit = _sampling_units(data)
    sizes = np.bincount(groups)
    rank = _shuffled_positions(groups, seed) - (np.cumsum(sizes) - sizes)[groups]
    split = _hold_out(data, (rank >= np.maximum(np.round(train_share * sizes), 1)[groups])[unit])
    if split is None:
        raise InputError(f"With train_share={train_share}, no row is left for testing.")
    return split


def splits_for(
    data: TaskData,
    hold_out: str,
    time: ArrayLike | None,
    train_share: float,
    n_splits: int,
    seed: int,
) -> list[Split]:
    """The splits of `compare`, which hold out random "rows", the "latest" rows or whole "tasks".

    Each is a function to be called when it is needed, since a split copies the rows.
    """
    if hold_out not in (ways := ("rows", "latest", "tasks")):
        raise unknown("value of hold_out", hold_out, ways)
    if time is not None and hold_out != "latest":
        raise InputError("A time serves only to hold out the latest rows.")
    if hold_out == "rows":
        return [
            partial(split_tasks, train_share=train_share, seed=seed + n) for n in range(n_splits)
        ]
    if hold_out == "tasks":
        masks = list(whole_tasks(data.task, train_share, n_splits, seed))
    else:
        task = data.task * (not data.shared_design)
        masks = [latest_rows(task, _times(data, time), train_share)]
    return [partial(_split_by_mask, held=held) for held in masks]


def make_folds(data: TaskData, cv: CrossValidation, seed: int) -> Iterator[Fold]:
    """The folds that `cv` describes, except any that would hold nothing out.

    Row numbers in `cv` refer to the user's input, before `TaskData` sorted it by task.
    """
    if cv is None:
        costly = data.n_features * data.n_tasks > COSTLY_COEFFICIENTS
        enough = math.ceil(N_FOLDS * ENOUGH_HELD_OUT / data.n_rows) if costly else N_FOLDS
        return itertools.islice(make_folds(data, N_FOLDS, seed), enough)
    if isinstance(cv, Iterable) and not isinstance(cv, str):
        masks = ((np.isin(data.origin, train), np.isin(data.origin, test)) for train, test in cv)
        splits = (_hold_out(data, ~train, test) for train, test in masks)
    else:
        groups, unit = _sampling_units(data)
        # `assign_folds` refuses anything but a whole number.
        fold = assign_folds(groups, cast(int, cv), seed)[unit]
        splits = (_hold_out(data, fold == number) for number in np.unique(fold))
    return (Fold(*split) for split in splits if split is not None)


def assign_folds(groups: Indices, n_folds: int, seed: int) -> Indices:
    """Give each row a fold number at random, so that every group is divided evenly."""
    check_whole(n_folds, "The number of folds", 2)
    return _shuffled_positions(groups, seed) % n_folds


def _times(data: TaskData, time: ArrayLike | None) -> Array:
    """Each observation's time as a number. By default it is its row number in the input."""
    if time is None:
        return data.origin.astype(float)
    if (time := np.asarray(time)).dtype.kind in "mM":
        time = (time - time[0]) / np.timedelta64(1, "s")
    # The input may end in rows that were dropped for having no target or no weight.
    n_rows = max(np.size(time), data.origin.max() + 1)
    return as_vector(time, "time", n_rows)[data.origin]


def _split_by_mask(data: TaskData, held: Mask) -> tuple[TaskData, TaskData]:
    """The rows outside and inside the mask, without those of weight 0."""
    return data.subset(~held & (data.weights > 0)), data.subset(held & (data.weights > 0))


def _shuffled_positions(groups: Indices, seed: int) -> Indices:
    """Each row's position when rows are sorted by group, and at random within it."""
    return np.argsort(np.lexsort([np.random.default_rng(seed).random(len(groups)), groups]))


def _strata(data: TaskData) -> Indices:
    """Each observation's stratum: its task and, if the target has two values, its class."""
    labels = np.unique(data.y)
    return 2 * data.task + (data.y > labels[0]) if len(labels) == 2 else data.task


def _sampling_units(data: TaskData) -> tuple[Indices, Indices]:
    """The stratum of each sampling unit, and the unit of each observation.

    A unit is the observations that come from one row of the input.
    """
    _, first, unit = np.unique(data.origin, return_index=True, return_inverse=True)
    if _is_one_hot(data):
        classes = np.empty(len(first), dtype=np.intp)
        classes[unit[data.y > 0]] = data.task[data.y > 0]
        return classes, unit
    if data.shared_design:
        return np.zeros(len(first), dtype=np.intp), unit
    if len(first) < data.n_rows:  # A row's successes and its failures are two observations.
        return data.task[first], unit
    return _strata(data), np.arange(data.n_rows)


def _is_one_hot(data: TaskData) -> bool:
    """Whether the tasks are classes: each row is a label in several tasks, and 1 in exactly one."""
    if not np.isin(data.y, (-1, 0, 1)).all():
        return False
    present = (counts := np.bincount(data.origin)) > 0
    ones, n_classes = np.bincount(data.origin, data.y > 0)[present], counts.max()
    in_several_tasks = len(np.unique(data.task[data.origin == data.origin[0]])) > 1
    return in_several_tasks and bool((ones == 1).all() and (counts[present] == n_classes).all())


def _hold_out(
    data: TaskData, held: Mask, scored: Mask | None = None
) -> tuple[TaskData, TaskData] | None:
    """Hold out the rows in `held`, except in a stratum that would have no training row left.

    The test set may be narrowed further to `scored`. If it is empty, the result is None.
    """
    strata = _strata(data)
    held = held & (np.bincount(strata, data.weights * ~held) > 0)[strata]
    if _is_one_hot(data):
        held = ~np.isin(data.origin, data.origin[~held])
    scored = (held if scored is None else held & scored) & (data.weights > 0)
    return (data.take(~held), data.subset(scored)) if scored.any() else None


def check_share(train_share: object) -> None:
    if not isinstance(train_share, Real) or not 0 < float(train_share) < 1:
        raise InputError(f"train_share must lie between 0 and 1, not {train_share!r}.")


def latest_rows(task: Indices, time: Array, train_share: float) -> Mask:
    """Mask the rows to hold out: in each task, those after its earliest `train_share`.

    Rows of one time stay together. Each task trains on its first time and is tested on its last,
    unless it has only one.

    Examples
    --------
    >>> latest_rows(np.array([0, 0, 0, 1, 1, 2]), np.array([3, 1, 2, 5, 6, 1]), 0.8)
    array([ True, False, False, False,  True, False])
    """
    check_share(train_share)
    if (missing := np.isnan(time)).any():
        raise InputError(f"{missing.sum():,} of the rows have no time, so cannot be put in order.")
    counts = np.bincount(task)
    starts, in_order = np.cumsum(counts) - counts, time[np.lexsort([time, task])]
    n_trained = np.minimum(np.round(train_share * counts).astype(int), counts - 1)
    held = (time >= in_order[starts + n_trained][task]) & (time > in_order[starts][task])
    if not held.any():
        raise InputError("No task has rows at two different times, so none has later ones.")
    return held


def whole_tasks(task: Indices, train_share: float, n_splits: int, seed: int) -> Iterator[Mask]:
    """Yield a mask for each split, which holds out a share 1 − `train_share` of the tasks.

    The tasks are shuffled once, and each split takes the next ones, wrapping around at the end. So
    no task is held out twice before all have been held out once.

    Examples
    --------
    >>> sum(whole_tasks(np.arange(10), 0.8, 5, seed=0))
    array([1, 1, 1, 1, 1, 1, 1, 1, 1, 1])
    """
    check_share(train_share)
    if (n_tasks := task.max() + 1) < 2:
        raise InputError("Holding out whole tasks takes at least two of them.")
    place = np.random.default_rng(seed).permutation(n_tasks)[task]
    size = np.clip(np.round((1 - train_share) * n_tasks, 6), 1, n_tasks - 1)
    for split in range(n_splits):
        yield np.round(place - split * size, 6) % n_tasks < size
