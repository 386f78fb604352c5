"""Choosing penalties by cross-validation, or on a validation set.

`tune` makes the folds, `Trials` scores a setting of the penalties on them, and either a given grid
or a search from `penalty_search` says which settings to try.

W holds the coefficients, with a row for each of d features and a column for each of K tasks.
"""

import math
import warnings
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..data import Data, TaskData, TaskStatistics
from ..errors import ConvergenceWarning, InputError, listing
from ..models import AnyModel, MixedModel, Model
from ..models.mixed import penalised
from ..solving import Solution
from ..solving.scaling import Scaling
from ..solving.solve import solve_quietly
from .choice import Choice
from .folds import CrossValidation, Fold, make_folds
from .metrics import Metric, Predicted, as_cost, as_metric, default_metric
from .own_metric import MetricFunction
from .path import Grid, PathStep, Settings, as_statistics_if_faster, grid_steps, solve_along
from .penalty_search import penalty_grids, search_from_strong, search_from_typical
from .progress import Progress, Reporter, reporting
from .streaming import FoldedStatistics
from .workers import Workers, workers

Source: TypeAlias = Data | FoldedStatistics
"""What can be tuned on: rows, sufficient statistics, or statistics gathered fold by fold."""

TRIAL_TOL, QUICK_TOL = 1e-5, 1e-3
"""Trial fits only rank the settings, so they stop at a wider duality gap than the final fit."""
QUICK_HELD_OUT = 22_000
"""With this many observations held out, further folds hardly change what is chosen."""


def tune(
    model: AnyModel,
    data: Source,
    *,
    grid: Grid | None = None,
    cv: CrossValidation = None,
    validation: Data | None = None,
    metric: str | MetricFunction | None = None,
    scaling: Scaling | None = None,
    n_jobs: int | None = None,
    progress: Progress = False,
    seed: int = 0,
    quick: bool = False,
    **options: Any,
) -> Choice:
    """Set the model's unset penalties to the values that predict held-out rows best.

    Parameters
    ----------
    model : Model
        Penalties that it sets are kept, unless `grid` names them.
    data : TaskData, TaskStatistics or FoldedStatistics
        The training data. `TaskStatistics` cannot be split, so they need `validation`.
    grid : dict, optional
        Try every combination of these values, instead of searching.
    cv : int, or pairs of training and test rows, optional
        The number of folds, each with a part of every task. The default is 5. If W has over 200,000
        entries, it uses only enough of the 5 to hold out 1,000 observations.
    validation : TaskData, optional
        Fit to all of `data` and score on this, instead of cross-validating.
    metric : str or callable, optional
        As for `score`. By default the model's own loss, and "blend" for a matrix of labels.
        A function is minimised or maximised, whichever favours perfect predictions.
    scaling : Scaling, optional
        Applied to the data before every fit. By default the data is used as it is.
    n_jobs : int, optional
        The number of folds to fit at once, on joblib's active backend, which may be Dask's.
    progress : bool or callable
        Show a bar, or call this with a few words after each fit.
    seed : int
        Seeds the assignment of rows to folds.
    quick : bool
        Start from typical values, and use fewer and less accurate fits. It is only for MTRL or
        kMTRL with a shared component and no penalty set.
    **options
        Passed to `solve`.

    Returns
    -------
    Choice
        The `model` with its penalties set, and the table of `trials`.

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> X = np.random.default_rng(0).normal(size=(40, 3))
    >>> data = mx.TaskData.from_matrix(X, X[:, :2])
    >>> tune(mx.L21(), data, grid={"alpha": [0.01, 0.1, 1.0]}).model.alpha
    0.01
    """
    whole, model = whole_data(model, data), penalised(model)
    scaling = scaling or Scaling.identity(whole)
    if grid is None and not model.unset:
        return Choice(model, scaling)
    measure = as_metric(
        metric or default_metric(model, whole), model.loss_term, validation or whole
    )
    folds = scaled_folds(model, data, scaling, cv, validation, seed)
    if quick and cv is None:
        folds = folds[: math.ceil(QUICK_HELD_OUT / folds[0].test.n_rows)]
        options |= {"tol": QUICK_TOL}
    with workers(n_jobs) as run, reporting(progress) as report:
        trials = Trials(model, folds, measure, {"tol": TRIAL_TOL} | options, run, report)
        if quick:
            best = search_from_typical(penalty_grids(model, scaling.apply(whole)), trials.cost)
        elif grid is None:
            best = search_from_strong(penalty_grids(model, scaling.apply(whole)), trials.cost)
        else:
            best = _best_of_grid(model, grid, trials)
    if trials.refusal and not trials.rows:
        raise trials.refusal
    if failed := sum(not row["converged"] for row in trials.rows):
        warnings.warn(
            f"At {failed} of the {len(trials.rows)} settings tried, a fit stopped before it "
            "converged, so the penalties may not be the best.",
            ConvergenceWarning,
            stacklevel=2,
        )
    return Choice(model.replace(**best), scaling, trials.rows)


def check_model(model: object) -> None:
    if not isinstance(model, Model | MixedModel):
        raise InputError(f"Expected a model, such as MTRL(), not {model!r}.")


def whole_data(model: AnyModel, data: Source) -> Data:
    """Check the two arguments, and return the data that a final fit uses."""
    check_model(model)
    if not isinstance(data, TaskData | TaskStatistics | FoldedStatistics):
        raise InputError(f"Expected TaskData or statistics, not a {type(data).__name__}.")
    return data.whole if isinstance(data, FoldedStatistics) else data


def scaled_folds(
    model: Model,
    data: Source,
    scaling: Scaling,
    cv: CrossValidation,
    validation: Data | None,
    seed: int,
) -> list[Fold]:
    """The folds, scaled and ready to fit. It is an error if there is none."""
    folds = [
        Fold(scaling.apply(as_statistics_if_faster(model, fold.train)), scaling.apply(fold.test))
        for fold in unscaled_folds(model, data, cv, validation, seed)
    ]
    if not folds:
        if isinstance(cv, Iterable):
            raise InputError(
                "Every split in cv holds out only whole tasks, which cannot be scored. Pass a "
                "number of folds, or WithinTaskKFold."
            )
        raise InputError(
            "No task has a row to spare for cross-validation (1 sample each, or 1 of each class). "
            f"Set {listing(model.unset) or 'the penalties'} yourself."
        )
    return folds


def unscaled_folds(
    model: Model, data: Source, cv: CrossValidation, validation: Data | None, seed: int
) -> Iterable[Fold]:
    """The validation set as a single fold, or else the folds of cross-validation."""
    if validation is not None:
        train = whole_data(model, data)
        if whole_data(model, validation).feature_names != train.feature_names:
            raise InputError(
                "The validation data must have the training data's features, in order."
            )
        return [Fold(train, validation)]
    if isinstance(data, TaskStatistics):
        raise InputError(
            "TaskStatistics cannot be divided into folds. Pass validation data, or gather the "
            "rows with FoldedStatistics.from_chunks."
        )
    return data.folds() if isinstance(data, FoldedStatistics) else make_folds(data, cv, seed)


def _best_of_grid(model: Model, grid: Grid, trials: "Trials") -> Settings:
    steps = grid_steps(model, grid)
    return steps[np.argmin(trials.costs(steps, total=len(steps) * len(trials.folds)))].point


class FoldScores(NamedTuple):
    """One fold's scores along a path, whether each fit converged, and the last solution."""

    scores: list[float]
    converged: list[bool]
    last: Solution


class Trials:
    """Cross-validates settings of the penalties, and records each as a row of `rows`.

    `starts` holds each fold's solution at the best setting so far, as a warm start for the next.
    """

    def __init__(
        self,
        model: Model,
        folds: list[Fold],
        metric: Metric,
        options: Settings,
        run: Workers,
        report: Reporter,
    ) -> None:
        self.model, self.folds, self.metric, self.options = model, folds, metric, options
        self.run, self.report = run, report
        self.starts: list[Solution | None] = [None] * len(folds)
        self.lowest = np.inf
        self.refusal: InputError | None = None
        self.rows: list[dict[str, Any]] = []

    def cost(self, point: Settings) -> float:
        """The held-out cost of one setting, in a search whose length is not known beforehand.

        The search does not know which values of a term's parameter are feasible, or keep the term
        convex. A setting that is refused has the cost inf, and its error is kept in `refusal`.
        """
        try:
            return self.costs([PathStep(point)], total=None)[0]
        except InputError as error:
            if not point.keys() & self.model.term_parameters:
                raise
            self.refusal = error
            return np.inf

    def costs(self, steps: Sequence[PathStep], total: int | None) -> list[float]:
        """The held-out cost at each step of a path. The progress bar counts to `total`."""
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
            self.rows.append(step.point | {str(self.metric): value, "converged": certified})
        costs = [as_cost(value, self.metric) for value in scores]
        # A search goes on from its best point, so that is the nearest start for what follows.
        if costs[-1] <= self.lowest:
            self.lowest, self.starts = costs[-1], [fold_scores.last for fold_scores in by_fold]
        return costs

    def _mean_scores(self, by_fold: list[FoldScores]) -> list[float]:
        """Average over the folds in which the metric is defined, weighted by held-out size."""
        scores = np.array([fold_scores.scores for fold_scores in by_fold])
        defined = ~np.isnan(scores).any(axis=1)
        if not defined.any():
            raise InputError(
                f"The held-out rows are too few to give {str(self.metric)!r}: no task has two "
                "different targets among them. Use fewer folds, or another metric."
            )
        sizes = np.array([fold.test.mass.sum() for fold in self.folds])
        return np.average(scores[defined], axis=0, weights=sizes[defined]).tolist()


def _score_path(
    model: Model,
    fold: Fold,
    steps: Sequence[PathStep],
    start: Solution | None,
    metric: Metric,
    options: Settings,
) -> FoldScores:
    """Solve along a path on a fold's training rows, and score each fit on its held-out rows."""
    scores, converged = [], []
    for solution in solve_along(
        partial(solve_quietly, data=fold.train, **options), model, steps, start
    ):
        scores.append(Predicted.by(solution, fold.test, model.loss).score(metric))
        converged.append(solution.converged)
    return FoldScores(scores, converged, solution)
