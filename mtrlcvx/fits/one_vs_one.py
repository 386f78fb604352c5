"""The fit of several classes: a binary fit for each pair of them, with pairwise coupling."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Self

import numpy as np
from scipy.special import log_softmax

from ..data import Array, Indices, Matrix, TaskData
from ..mixed.relatedness import check_size
from ..models import AnyModel
from ..records.schema import OneVsOneRecord
from ..solving.task_order import require_no_term_by_position
from .base import NEW_TASK, Fit, LinearFit


@dataclass(eq=False)
class OneVsOneFit(Fit):
    """Scores a row with the log-probability of each class. The classes are 0, 1, 2 and so on.

    With zₐᵦ the log odds of class b against class a, the probability of a is proportional to
    1 / (1 + Σᵦ exp zₐᵦ), summed over the other classes. This is exact if the pairs agree with one
    softmax (Price, Knerr, Personnaz and Dreyfus, 1995).

    Attributes
    ----------
    tasks : list
        All tasks. A pair knows only those that showed one of its two classes.
    n_classes : int
    pairs : dict
        For each two classes a < b, the fit whose score is positive for b.
    """

    tasks: list[Hashable]
    n_classes: int
    pairs: dict[tuple[int, int], LinearFit]

    @classmethod
    def train(
        cls,
        model: AnyModel,
        data: TaskData,
        n_classes: int,
        fit_pair: Callable[[TaskData], LinearFit],
    ) -> Self:
        """Let `fit_pair` fit the model to the rows of each two classes, as −1 and +1."""
        pairs = {}
        for a, b in combinations(range(n_classes), 2):
            if (rows := _rows_of(data, a, b)).n_tasks < data.n_tasks:
                reason = "A task has no rows in some pair of classes"
                require_no_term_by_position(model, data, reason)
            pairs[a, b] = fit_pair(rows)
        return cls(list(data.names), n_classes, pairs)

    @property
    def names(self) -> Sequence[Hashable]:
        return self.tasks

    @property
    def linear_fits(self) -> Sequence[LinearFit]:
        return list(self.pairs.values())

    @property
    def predicts_new_tasks(self) -> bool:
        return all(pair.predicts_new_tasks for pair in self.pairs.values())

    def scores(self, X: Matrix, tasks: Indices) -> Array:
        log_denominators = np.zeros((len(tasks), self.n_classes))
        for (a, b), pair in self.pairs.items():
            log_odds = self._log_odds(pair, X, tasks)
            log_denominators[:, a] = np.logaddexp(log_denominators[:, a], log_odds)
            log_denominators[:, b] = np.logaddexp(log_denominators[:, b], -log_odds)
        return log_softmax(-log_denominators, axis=1)

    def relatedness(self, tasks: Indices) -> Array:
        """The mean over the pairs. A pair counts a task that it does not know as unrelated."""
        check_size(len(tasks))
        total = np.zeros((len(tasks), len(tasks)))
        for pair in self.pairs.values():
            in_pair = pair.positions(self.tasks)[tasks]
            known = in_pair != NEW_TASK
            total[np.ix_(known, known)] += pair.relatedness(in_pair[known])
        np.fill_diagonal(total, len(self.pairs))
        return total / len(self.pairs)

    def with_tasks(self, data: TaskData) -> Self:
        shown = set(data.y[data.weights > 0].tolist())
        pairs = {
            ab: pair.with_tasks(_rows_of(data, *ab)) if shown.intersection(ab) else pair
            for ab, pair in self.pairs.items()
        }
        return replace(self, tasks=[*self.tasks, *data.names], pairs=pairs)

    def to_state(self) -> OneVsOneRecord:
        return {
            "kind": "one-vs-one",
            "tasks": self.tasks,
            "n_classes": self.n_classes,
            "pairs": [pair.to_state() for pair in self.pairs.values()],
        }

    def _log_odds(self, pair: LinearFit, X: Matrix, tasks: Indices) -> Array:
        is_new = tasks == NEW_TASK
        in_pair = np.where(is_new, NEW_TASK, pair.positions(self.tasks)[tasks])
        # In a known task that showed neither class, both are unlikely, and even odds will do.
        scored = is_new | (in_pair != NEW_TASK) | pair.predicts_new_tasks
        log_odds = np.zeros(len(tasks))
        log_odds[scored] = pair.log_odds_scale * pair.scores(X[scored], in_pair[scored])
        return log_odds


def _rows_of(data: TaskData, a: int, b: int) -> TaskData:
    """The rows of two classes, labelled −1 and +1."""
    rows = data.subset(np.isin(data.y, (a, b)) & (data.weights > 0))
    return replace(rows, y=np.where(rows.y == b, 1.0, -1.0))
