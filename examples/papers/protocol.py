"""Lin and Zhou's protocol: splitting, scaling and tuning. No penalty ever sees a test row."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

import mtrlcvx as mx
from mtrlcvx.data import Array, TaskIndex

WEIGHTS = [1e-3, 1e-2, 1e-1]
GRID = {"lambda1": WEIGHTS, "lambda2": [0, *WEIGHTS, 1, 10, 100, 1000]}
EPSILON = 1e-8
"""The paper's algorithm needs the ε of Eq. 8, whose value the paper does not give."""

# Such penalties leave no task a slope or an intercept of its own.
POOLED_RIDGE = mx.Ridge(1e6, weighting="rows", shared=mx.Shared(intercept=1e6))


class Split:
    """Rows to fit, rows to choose penalties on, and rows to report.

    `train_share` of each task's `known` rows are for training, and the others for validation.
    """

    def __init__(
        self,
        known: mx.TaskData,
        test: mx.TaskData,
        train_share: float,
        seed: int,
        metric: str = "task_rmse",
    ) -> None:
        self.known, self.test, self.seed, self.metric = known, test, seed, metric
        self.train, self.validation = mx.split_tasks(known, train_share, seed)

    @classmethod
    def draw(
        cls,
        data: mx.TaskData,
        train: float,
        validation: float,
        seed: int,
        metric: str = "task_rmse",
    ) -> Self:
        """Take these shares of each task's rows. The rest are the test rows."""
        known, test = mx.split_tasks(data, train + validation, seed)
        return cls(known, test, train / (train + validation), seed, metric)

    def tune(self, model: mx.Model, grid: Any = None) -> mx.Model:
        """The best of the grid on the validation rows or, without one, of an open search."""
        settings = {"grid": grid, "validation": self.validation, "metric": self.metric}
        return mx.tune(model, self.train, **settings).model

    def fit(self, model: mx.Model, grid: Any = None) -> mx.Solution:
        return mx.solve(self.tune(model, grid), self.train)

    def error(self, solution: mx.Solution) -> float:
        return mx.score(solution, self.test, self.metric)

    @cached_property
    def mtrl(self) -> mx.KMTRL:
        """MTRL with the best penalties of the paper's grid, ready to take knowledge."""
        return mx.KMTRL(**self.tune(mx.MTRL(), GRID).get_params())

    @cached_property
    def reference(self) -> mx.Solution:
        """The paper's "ground truth" for real data: MTRL on all rows but the test rows."""
        return mx.solve(mx.MTRL(0.01, 0.01), self.known)


Method = Callable[[Split], mx.Solution]


def tuned(model: mx.Model, grid: Any = None) -> Method:
    return lambda split: split.fit(model, grid)


def our_default(split: Split) -> mx.Solution:
    """What a user gets by setting nothing. It sees only the training rows."""
    return mx.choose(split.train, seed=split.seed).solve(split.train)


def mtrl_optimum(split: Split) -> mx.Solution:
    return mx.solve(split.mtrl, split.train)


def mtrl_by_paper(split: Split) -> mx.Solution:
    model = split.mtrl.replace(epsilon=EPSILON)
    with paper_may_fall_short():
        return mx.solve(model, split.train, method="paper")


YARDSTICKS = {"our default": our_default, "pooled ridge": tuned(POOLED_RIDGE)}


@contextmanager
def paper_may_fall_short() -> Iterator[None]:
    """The paper's algorithm is expected to miss the optimum. Any other solver still warns."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The paper's algorithm", mx.ConvergenceWarning)
        yield


def authors_split(data: mx.TaskData, train: float, validation: float, seed: int) -> Split:
    """Split, and z-score within each task as the authors' code does.

    The features are scaled over all rows, and the targets over all but the test rows.
    """
    blocks = [data.X] if data.shared_design else np.split(data.X, data.starts[1:])
    data = replace(data, X=np.vstack([zscore(X) for X in blocks]))
    known, test = mx.split_tasks(data, train + validation, seed)
    targets = pd.Series(known.y).groupby(known.task)
    mean, spread = targets.mean().to_numpy(), targets.std().to_numpy()
    spread = np.where(spread > 0, spread, 1)

    def scaled(part: mx.TaskData) -> mx.TaskData:
        task = TaskIndex(known.names).positions(part.names)[part.task]
        return replace(part, y=(part.y - mean[task]) / spread[task])

    return Split(scaled(known), scaled(test), train / (train + validation), seed)


def zscore(X: Array) -> Array:
    """Standardise each column. A constant one becomes 0."""
    spread = X.std(axis=0, ddof=1)
    return (X - X.mean(axis=0)) / np.where(spread > 1e-12, spread, np.inf)
