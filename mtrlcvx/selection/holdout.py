"""Which rows to hold out when the job is to predict the future, or tasks that are new."""

from collections.abc import Iterator
from numbers import Real
from typing import Any

import numpy as np

from ..data import Array, Indices
from ..data.arrays import Mask
from ..errors import InputError


def check_share(train_share: Any) -> None:
    if not isinstance(train_share, Real) or not 0 < float(train_share) < 1:
        raise InputError(f"train_share must lie between 0 and 1, not {train_share!r}.")


def latest_rows(task: Indices, time: Array, train_share: float) -> Mask:
    """Each task's rows after its first `train_share`.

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
    """For each split, the rows of the next tasks in one shuffled circle of them.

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
