"""A cross-validation splitter for scikit-learn that keeps every task in every training set."""

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import BaseCrossValidator

from ..data import Indices
from ..errors import InputError
from ..selection.folds import deal
from ..tables.schema import Schema


class WithinTaskKFold(BaseCrossValidator):
    """Shuffled folds that each hold an even part of every task and, for labels, of every class.

    A task with fewer rows than folds is absent from some test sets. A task with one row is
    absent from one training set.

    Examples
    --------
    >>> X = np.array([[0, 0.1], [0, 0.2], [1, 0.3], [1, 0.4]])
    >>> [X[test, 0].tolist() for _, test in WithinTaskKFold(0, n_splits=2).split(X)]
    [[0.0, 1.0], [0.0, 1.0]]
    """

    def __init__(self, task_column: Hashable, n_splits: int = 5, random_state: int = 0) -> None:
        self.task_column = task_column
        self.n_splits = n_splits
        self.random_state = random_state

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def _iter_test_indices(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Indices]:
        strata = Schema.task_labels(X, self.task_column).codes
        if np.ndim(y) == 1:
            classes, labels = pd.factorize(np.asarray(y), use_na_sentinel=False)
            strata = 2 * strata + classes if len(labels) == 2 else strata
        folds = deal(strata, self.n_splits, self.random_state)
        if len(folds) < self.n_splits:
            raise InputError(f"{len(folds)} rows cannot fill {self.n_splits} folds.")
        return (np.flatnonzero(folds == number) for number in range(self.n_splits))
