"""Scoring settings of a model's penalties on held-out data."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError
from ..models import Model
from ..solving import Solution
from ..solving.solve import solve_quietly
from .folds import Fold
from .metrics import as_cost, score
from .path import PathStep, Settings, follow
from .progress import Reporter
from .workers import Workers


class FoldScores(NamedTuple):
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
        run: Workers,
        report: Reporter,
    ) -> None:
        self.model, self.folds, self.metric, self.options = model, folds, metric, options
        self.run, self.report = run, report
        self.starts: list[Solution | None] = [None] * len(folds)
        self.lowest = np.inf
        self.rows: list[dict[str, Any]] = []

    def cost(self, point: Settings) -> float:
        """Try one more point of a search, whose length is not known."""
        return self.costs([PathStep(point)], total=None)[0]

    def costs(self, steps: Sequence[PathStep], total: int | None) -> list[float]:
        """Follow a path on every fold. `total` is the number of fits to report."""
        jobs = (
            partial(_score_path, self.model, fold, steps, start, self.metric, self.options)
            for fold, start in zip(self.folds, self.starts, strict=True)
        )
        by_fold: list[FoldScores] = []
        for fold_scores in self.run(jobs):
            by_fold.append(fold_scores)
            done = len(self.rows) * len(self.folds) + len(by_fold) * len(steps)
            self.report("tuning, fit", done, total)
        scores = self._mean_scores(by_fold)
        converged = np.all([fold_scores.converged for fold_scores in by_fold], axis=0).tolist()
        for step, value, certified in zip(steps, scores, converged, strict=True):
            self.rows.append(step.point | {self.metric: value, "converged": certified})
        costs = [as_cost(value, self.metric) for value in scores]
        # A search goes on from its best point, so that is the nearest start for what follows.
        if costs[-1] <= self.lowest:
            self.lowest, self.starts = costs[-1], [fold_scores.last for fold_scores in by_fold]
        return costs

    def _mean_scores(self, by_fold: list[FoldScores]) -> list[float]:
        scores = np.array([fold_scores.scores for fold_scores in by_fold])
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
    steps: Sequence[PathStep],
    start: Solution | None,
    metric: str,
    options: Settings,
) -> FoldScores:
    scores, converged = [], []
    for solution in follow(partial(solve_quietly, data=fold.train, **options), model, steps, start):
        scores.append(score(solution, fold.test, metric, model.loss))
        converged.append(solution.converged)
    return FoldScores(scores, converged, solution)
