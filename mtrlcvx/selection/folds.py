"""Splitting observations within tasks, so that every task is trained on."""

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ..data import Data, Indices, TaskData
from ..data.moments import Mask
from ..errors import InputError, check_whole
from .holdout import check_share

N_FOLDS = 5
# With a larger W, only as many of the folds are used as it takes to hold out enough observations.
COSTLY_COEFFICIENTS, ENOUGH_HELD_OUT = 200_000, 1000


class Fold(NamedTuple):
    """Training data with every task, and held-out data with those that have rows to spare."""

    train: Data
    test: Data


def split_tasks(data: TaskData, train_share: float, seed: int = 0) -> tuple[TaskData, TaskData]:
    """Draw the same share of every task's rows for training, and keep the rest for testing.

    Each task trains on at least one row and, with binary labels, on each class that it has. A
    task with no row left over is absent from the test data. A shared design is split by row.

    Examples
    --------
    >>> data = TaskData.from_rows(np.eye(10), np.arange(10), ["a"] * 5 + ["b"] * 5)
    >>> train, test = split_tasks(data, 0.6)
    >>> train.counts, test.counts
    (array([3, 3]), array([2, 2]))
    """
    check_share(train_share)
    groups, unit = _units(data)
    sizes = np.bincount(groups)
    rank = _shuffled_positions(groups, seed) - (np.cumsum(sizes) - sizes)[groups]
    split = _hold_out(data, (rank >= np.maximum(np.round(train_share * sizes), 1)[groups])[unit])
    if split is None:
        raise InputError(f"With train_share={train_share}, no row is left for testing.")
    return split


def make_folds(data: TaskData, cv: Any, seed: int) -> Iterator[Fold]:
    """`cv` is as for `tune`. Given rows are counted as in the input."""
    if cv is None:
        costly = data.n_features * data.n_tasks > COSTLY_COEFFICIENTS
        enough = math.ceil(N_FOLDS * ENOUGH_HELD_OUT / data.n_rows) if costly else N_FOLDS
        return itertools.islice(make_folds(data, N_FOLDS, seed), enough)
    if isinstance(cv, Iterable) and not isinstance(cv, str):
        masks = ((np.isin(data.origin, train), np.isin(data.origin, test)) for train, test in cv)
        splits = (_hold_out(data, ~train, test) for train, test in masks)
    else:
        groups, unit = _units(data)
        fold = deal(groups, cv, seed)[unit]
        splits = (_hold_out(data, fold == number) for number in np.unique(fold))
    return (Fold(*split) for split in splits if split is not None)


def deal(groups: Indices, n_folds: Any, seed: int) -> Indices:
    """Give each row a fold, spreading every group evenly over them."""
    check_whole(n_folds, "The number of folds", 2)
    return _shuffled_positions(groups, seed) % n_folds


def _shuffled_positions(groups: Indices, seed: int) -> Indices:
    """Each row's position when rows are sorted by group, and at random within it."""
    return np.argsort(np.lexsort([np.random.default_rng(seed).random(len(groups)), groups]))


def _strata(data: TaskData) -> Indices:
    """The tasks, each divided in two if the targets are labels."""
    labels = np.unique(data.y)
    return 2 * data.task + (data.y > labels[0]) if len(labels) == 2 else data.task


def _units(data: TaskData) -> tuple[Indices, Indices]:
    """The group of each unit that is drawn as a whole, and the unit of each observation."""
    if not data.shared_design:
        return _strata(data), np.arange(data.n_rows)
    rows, unit = np.unique(data.origin, return_inverse=True)
    return np.zeros(len(rows), dtype=np.intp), unit


def _hold_out(
    data: TaskData, held: Mask, scored: Mask | None = None
) -> tuple[TaskData, TaskData] | None:
    """Split by a mask, except for strata that would be left without training rows."""
    strata = _strata(data)
    held = held & (np.bincount(strata, data.weights * ~held) > 0)[strata]
    scored = (held if scored is None else held & scored) & (data.weights > 0)
    return (data.take(~held), data.subset(scored)) if scored.any() else None
