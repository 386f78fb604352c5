"""The fit of several classes: binary fits of pairs of them, with pairwise coupling."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import log_softmax

from ..data import Array, Indices, Matrix, TaskData
from ..data.arrays import dense
from ..mixed.relatedness import check_size
from ..models import AnyModel, MixedModel
from ..records.schema import OneVsOneRecord
from ..solving.task_order import require_no_term_by_position
from .base import NEW_TASK, Fit, LinearFit

N_TREES = 3
"""The pairs for each class. With more, the probabilities gain little, and each takes a fit."""


@dataclass(eq=False)
class OneVsOneFit(Fit):
    """Scores a row with the log-probability of each class. The classes are 0, 1, 2 and so on.

    With zₐᵦ the log odds of class b against class a, the probability of a is proportional to
    1 / (1 + Σᵦ exp zₐᵦ), summed over the other classes. This is exact if the pairs agree with one
    softmax (Price, Knerr, Personnaz and Dreyfus, 1995).

    A mixed model of many classes fits only pairs that resemble each other, three for each class.
    The log-probabilities are then those whose differences fit the zₐᵦ best, by least squares.

    Attributes
    ----------
    tasks : list
        All tasks. A pair knows only those that showed one of its two classes.
    n_classes : int
    pairs : dict
        For classes a < b, the fit whose score is positive for b.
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
        """Let `fit_pair` fit the model to the rows of pairs of classes, as −1 and +1."""
        pairs, chosen = {}, list(combinations(range(n_classes), 2))
        if isinstance(model, MixedModel) and n_classes > 2 * N_TREES:
            chosen = _neighbouring_pairs(data, n_classes)
        for a, b in chosen:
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
        if len(self.pairs) < math.comb(self.n_classes, 2):
            found = np.column_stack([self._log_odds(fit, X, tasks) for fit in self.pairs.values()])
            blocks = np.array_split(found, len(found) * self.n_classes**2 // 4_000_000 + 1)
            return np.vstack([_coupled(np.array(list(self.pairs)), block) for block in blocks])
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
            "pair_classes": list(self.pairs),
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


def _neighbouring_pairs(data: TaskData, n_classes: int) -> list[tuple[int, int]]:
    """Successive minimum spanning trees of the classes, by their rows' mean features and tasks.

    Classes that are far apart are told apart through those between them. One reference class for
    all would not do: its log odds against two distant classes say little about their boundary.
    """
    from scipy.sparse.csgraph import minimum_spanning_tree
    from scipy.spatial.distance import pdist, squareform

    classes = data.y.astype(np.intp)
    shares = data.weights / np.bincount(classes, data.weights).clip(1e-300)[classes]
    members = sparse.csr_array(
        (shares, (classes, np.arange(data.n_rows))), (n_classes, data.n_rows)
    )
    sd = np.sqrt(data.feature_moments()[1])
    features = dense(members @ data.X) / np.where(sd > 0, sd, np.inf)
    tasks = sparse.csr_array((shares, (classes, data.task)), (n_classes, data.n_tasks)).toarray()
    distances = squareform(pdist(np.hstack([features, np.sqrt(tasks)])) + 1)  # 0 is no edge.
    pairs: list[tuple[int, int]] = []
    for _ in range(N_TREES):
        first, second = np.sort(minimum_spanning_tree(distances).nonzero(), axis=0)
        distances[first, second] = distances[second, first] = 0
        pairs += zip(first.tolist(), second.tolist(), strict=True)
    return sorted(pairs)


def _coupled(pairs: Indices, log_odds: Array) -> Array:
    """The log-probabilities whose differences best fit each row's log odds of these pairs.

    A pair weighs less where its log odds are large, which its rows hardly tell, and where neither
    of its classes is likely, so that it is extrapolated. The latter takes a few rounds.
    """
    identity = sparse.eye_array(pairs.max() + 1, format="csr")
    differences, size = identity[pairs[:, 1]] - identity[pairs[:, 0]], identity.shape[0]
    ones = np.ones((1, size))
    outer = sparse.kron(differences, ones, "csr") * sparse.kron(ones, differences, "csr")

    def fitted(weights: Array) -> Array:
        laplacians = (weights @ outer).reshape(-1, size, size) + 1  # The 1 fixes their sum at 0.
        return np.linalg.solve(laplacians, (weights * log_odds @ differences)[..., None])[..., 0]

    trust = 1 / (1 + log_odds.clip(-100, 100) ** 2 / 4)
    scores = fitted(trust)
    for _ in range(4):
        either = np.exp(log_softmax(scores, axis=1))[:, pairs].sum(axis=2)
        scores = (scores + fitted(trust * (either + 1e-3))) / 2
    return log_softmax(scores, axis=1)


def _rows_of(data: TaskData, a: int, b: int) -> TaskData:
    """The rows of two classes, labelled −1 and +1."""
    rows = data.subset(np.isin(data.y, (a, b)) & (data.weights > 0))
    return replace(rows, y=np.where(rows.y == b, 1.0, -1.0))
