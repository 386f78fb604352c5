"""The steps of the default model's fit that need held-out rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..data import TaskData, TaskIndex
from ..hierarchy.convex import model_of, solve_model
from ..hierarchy.fit import FittedHierarchy
from ..hierarchy.gaussian import Prior
from ..solving import Solution
from .folds import Fold, make_folds
from .metrics import predictions, score
from .pattern_search import pattern_search
from .shared_noise import shares_noise

STRIDE, MAX_STRIDES = 2.0, 10
"""Held-out rows move a standard deviation by this factor, at most this many times."""
FOLD_TOL = 1e-3
NO_WEIGHT = 1e-6
"""More lets held-out rows shape the fit, and less keeps a quantile from converging."""


def is_misled(fitted: FittedHierarchy) -> bool:
    """Whether the tasks share noise, which the marginal likelihood mistakes for signal."""
    data, posterior = fitted.design.data, fitted.posterior
    if not data.shared_design or data.n_tasks == 1 or not posterior.loss.residual:
        return False
    return shares_noise(data, fitted.design.scores(fitted.point.coefficients(posterior.prior)))


def new_task_folds(data: TaskData, splits: Sequence[Any]) -> list[Fold]:
    """The folds, if every split holds out only whole tasks. Otherwise there are none.

    Those tasks stay in training with next to no weight, so their attributes alone predict them.
    """
    folds = []
    for split in splits:
        train, test = (np.isin(data.origin, rows) & (data.weights > 0) for rows in split)
        if not (train.any() and test.any()) or np.isin(data.task[test], data.task[train]).any():
            return []
        weights = data.weights * np.where(train, 1, NO_WEIGHT)
        folds.append(Fold(replace(data, weights=weights), data.subset(test)))
    return folds


def cross_validated(
    fitted: FittedHierarchy, folds: list[Fold], departures: bool = True
) -> tuple[FittedHierarchy, list[dict[str, Any]]]:
    """Widen or narrow the prior of the common slopes, and perhaps the departures', as folds say."""
    prior, loss = fitted.posterior.prior, fitted.posterior.loss
    tried: dict[tuple[int, ...], dict[str, Any]] = {}

    def widened(strides: Sequence[int]) -> Prior:
        common, own = STRIDE ** np.array(strides)
        slopes = np.append(prior.common[0], common * prior.common[1:])
        return replace(prior, common=slopes, own=own * prior.own, related=own * prior.related)

    def cost(strides: tuple[int, ...]) -> float:
        if strides not in tried:
            fits = [_solved(fitted, widened(strides), fold.train) for fold in folds]
            scores = [
                score(fit, fold.test, loss.metric, loss)
                for fit, fold in zip(fits, folds, strict=True)
            ]
            tried[strides] = {
                **dict(zip(("common", "departures"), (STRIDE**n for n in strides), strict=True)),
                loss.metric: float(np.average(scores, weights=[f.test.mass.sum() for f in folds])),
                "converged": all(fit.converged for fit in fits),
            }
        return float(tried[strides][loss.metric])

    # Shared noise can leave a local minimum far from the best, so the walk starts from a scan.
    start = min(((n, 0) for n in range(0, -MAX_STRIDES, -3)), key=cost)
    moves = [(-1, 0), (0, -1)] if departures else [(-1, 0)]
    best = pattern_search(cost, start, moves, lambda at: max(map(abs, at)) <= MAX_STRIDES)
    draft = replace(fitted.posterior, prior=widened(best))
    return FittedHierarchy.at_mode(draft, fitted.design), list(tried.values())


def quantile_offset(fitted: FittedHierarchy, seed: int) -> float:
    """A quantile that is fitted to few rows a task is too near the middle for new rows.

    This is the shift that makes it hold on held-out ones.
    """
    posterior, data = fitted.posterior, fitted.design.data
    residuals, weights, kept = [np.zeros(1)], [np.full(1, 1e-9)], [np.ones(1)]
    for train, test in make_folds(data, None, seed):
        assert isinstance(test, TaskData)
        residuals.append(test.y - predictions(_solved(fitted, posterior.prior, train), test))
        weights.append(test.weights)
        kept.append(
            (train.mass / data.mass)[TaskIndex(data.names).positions(test.names)][test.task]
        )
    every, weight = np.concatenate(residuals), np.concatenate(weights)
    shift = np.quantile(every, posterior.loss.q, weights=weight, method="inverted_cdf")
    # It falls as one over a task's rows, of which a fold has fewer.
    return float(shift * np.concatenate(kept).mean())


def _solved(fitted: FittedHierarchy, prior: Prior, train: Any) -> Solution:
    """The fit to a fold, each of whose rows weighs against the prior as it does in the whole."""
    whole, posterior = fitted.design.data, fitted.posterior
    model = model_of(prior, posterior.loss, posterior.unit, whole)
    model.alpha *= whole.mass.sum() / train.mass.sum()
    return solve_model(model, train, prior.varying, tol=FOLD_TOL)
