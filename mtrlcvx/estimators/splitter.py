"""Splitters for scikit-learn, for three jobs: other rows of known tasks, later rows, new tasks."""

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import BaseCrossValidator

from ..data import Indices
from ..errors import InputError
from ..selection.folds import assign_folds, latest_rows
from ..tables.schema import Schema
from ..tables.times import row_times
from ..tables.values import Notation


class _KFold(BaseCrossValidator):
    def __init__(self, task_column: Hashable, n_splits: int = 5, random_state: int = 0) -> None:
        self.task_column = task_column
        self.n_splits = n_splits
        self.random_state = random_state

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def _folds(self, strata: Indices, units: str) -> Indices:
        """A fold for each row or task (the `units`), with every stratum shared out evenly."""
        folds = assign_folds(strata, self.n_splits, self.random_state)
        if len(folds) < self.n_splits:
            raise InputError(f"{len(folds)} {units} cannot fill {self.n_splits} folds.")
        return folds


class WithinTaskKFold(_KFold):
    """Shuffled folds that each hold an even part of every task and, for labels, of every class.

    A task with fewer rows than folds is absent from some test sets. A task with one row is
    absent from one training set.

    Parameters
    ----------
    task_column : name or position
        The column of X that names each row's task.
    n_splits : int
    random_state : int

    Examples
    --------
    >>> X = np.array([[0, 0.1], [0, 0.2], [1, 0.3], [1, 0.4]])
    >>> [X[test, 0].tolist() for _, test in WithinTaskKFold(0, n_splits=2).split(X)]
    [[0.0, 1.0], [0.0, 1.0]]
    """

    def _iter_test_indices(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Indices]:
        strata = Schema.task_labels(X, self.task_column).codes
        if np.ndim(y) == 1:
            classes, labels = pd.factorize(np.asarray(y), use_na_sentinel=False)
            strata = 2 * strata + classes if len(labels) == 2 else strata
        folds = self._folds(strata, "rows")
        return (np.flatnonzero(folds == number) for number in range(self.n_splits))


class NewTaskKFold(_KFold):
    """Shuffled folds of whole tasks, to judge predictions for tasks that training has not seen.

    Parameters
    ----------
    task_column : name or position
        The column of X that names each row's task.
    n_splits : int
    random_state : int

    Examples
    --------
    >>> X = np.array([[0, 0.1], [0, 0.2], [1, 0.3], [1, 0.4]])
    >>> sorted(X[test, 0].tolist() for _, test in NewTaskKFold(0, n_splits=2).split(X))
    [[0.0, 0.0], [1.0, 1.0]]
    """

    def _iter_test_indices(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Indices]:
        labels = Schema.task_labels(X, self.task_column)
        folds = self._folds(np.zeros(len(labels.names), dtype=np.intp), "tasks")[labels.codes]
        return (np.flatnonzero(folds == number) for number in range(self.n_splits))


class LatestRowsSplit(BaseCrossValidator):
    """One split, which trains on each task's earlier rows and tests on its latest.

    Rows of one time stay together, and a task with only one time is only trained on.

    Parameters
    ----------
    task_column : name, position or None
        None is for a matrix of targets, whose tasks all share the rows.
    time_column : name or position, optional
        It holds numbers or dates. By default, the rows are taken to be in the order of time.
    train_share : float
        The share of each task's rows to train on.
    dayfirst : bool, optional
        The order in a date such as 01/02/2024, if no date in the column shows it.

    Examples
    --------
    >>> X = pd.DataFrame({"patient": list("aaabb"), "visit": [3, 1, 2, 1, 2]})
    >>> [test.tolist() for _, test in LatestRowsSplit("patient", "visit").split(X)]
    [[0, 4]]
    """

    def __init__(
        self,
        task_column: Hashable,
        time_column: Hashable = None,
        train_share: float = 0.8,
        dayfirst: bool | None = None,
    ) -> None:
        self.task_column = task_column
        self.time_column = time_column
        self.train_share = train_share
        self.dayfirst = dayfirst

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return 1

    def _iter_test_masks(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Any]:
        time = row_times(X, self.time_column, Notation(None, self.dayfirst))
        task = np.zeros(len(time), dtype=np.intp)
        if self.task_column is not None:
            task = Schema.task_labels(X, self.task_column).codes
        yield latest_rows(task, time, self.train_share)
