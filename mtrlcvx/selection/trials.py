"""Scoring settings of a model's penalties on held-out data."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed

from ..errors import InputError
from ..models import Model
from ..solving import Solution
from .folds import Fold
from .metrics import as_cost, score
from .path import Settings, Step, follow, solve_quietly


class Outcome(NamedTuple):
    """One fold's scores along a path, whether each fit converged, and the last solution."""

    scores: list[float]
    converged: list[bool]
    last: Solution


class Trials:
    """The folds, the solutions to start their next fits from, and a record of every trial."""

    def __init__(
        self,
        model: Model,
        folds: list[Fold],
        metric: str,
        options: Settings,
        parallel: Parallel,
        report: Callable[[str, int, int | None], None],
    ) -> None:
        self.model, self.folds, self.metric, self.options = model, folds, metric, options
        self.parallel, self.report = parallel, report
        self.starts: list[Solution | None] = [None] * len(folds)
        self.lowest = np.inf
        self.rows: list[dict[str, Any]] = []

    def cost(self, point: Settings) -> float:
        """Try one more point of a search, whose length is not known."""
        return self.costs([Step(point)], total=None)[0]

    def costs(self, steps: Sequence[Step], total: int | None) -> list[float]:
        """Follow a path on every fold. `total` is the number of fits to report."""
        jobs = (
            delayed(_score_path)(self.model, fold, steps, start, self.metric, self.options)
            for fold, start in zip(self.folds, self.starts, strict=True)
        )
        outcomes: list[Outcome] = []
        for outcome in self.parallel(jobs):
            outcomes.append(outcome)
            done = len(self.rows) * len(self.folds) + len(outcomes) * len(steps)
            self.report("tuning, fit", done, total)
        scores = self._mean_scores(outcomes)
        converged = np.all([outcome.converged for outcome in outcomes], axis=0).tolist()
        for step, value, certified in zip(steps, scores, converged, strict=True):
            self.rows.append(step.point | {self.metric: value, "converged": certified})
        costs = [as_cost(value, self.metric) for value in scores]
        # A search goes on from its best point, so that is the nearest start for what follows.
        if costs[-1] <= self.lowest:
            self.lowest, self.starts = costs[-1], [outcome.last for outcome in outcomes]
        return costs

    def _mean_scores(self, outcomes: list[Outcome]) -> list[float]:
        scores = np.array([outcome.scores for outcome in outcomes])
        defined = ~np.isnan(scores).any(axis=1)
        if not defined.any():
            raise InputError(
                f"The held-out rows are too few to give {self.metric!r}: no task has two different "
                "targets among them. Use fewer folds, or another metric."
            )
        sizes = np.array([fold.test.mass.sum() for fold in self.folds])
        return np.average(scores[defined], axis=0, weights=sizes[defined]).tolist()


def _score_path(
    model: Model,
    fold: Fold,
    steps: Sequence[Step],
    start: Solution | None,
    metric: str,
    options: Settings,
) -> Outcome:
    scores, converged = [], []
    for solution in follow(partial(solve_quietly, data=fold.train, **options), model, steps, start):
        scores.append(score(solution, fold.test, metric))
        converged.append(solution.converged)
    return Outcome(scores, converged, solution)
