"""The steps of a mixed model's fit that use held-out rows.

The marginal likelihood sets the prior's standard deviations. Cross-validation then rescales them
if the user gives `cv`, or if the tasks share noise, which the likelihood takes to be independent.
For a quantile, held-out residuals also shift the intercepts.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..data import Data, TaskData, TaskIndex
from ..hierarchy.convex import model_of, solve_model
from ..hierarchy.fit import FittedHierarchy
from ..hierarchy.gaussian import Prior
from ..models import MixedModel
from ..solving import Solution
from ..terms import Quantile
from ..terms.spectral import spectral_norm
from .folds import Fold, make_folds
from .metrics import predictions, score
from .pattern_search import pattern_search
from .tune import Source, scaled_folds

STEP, MAX_STEPS = 2.0, 10
"""Cross-validation moves a standard deviation by this factor, at most this many times."""
FOLD_TOL = 1e-3
"""Fits to folds only rank the settings, so they stop at this wide a gap."""
HELD_OUT_WEIGHT = 1e-6
"""The factor on the rows of a task that is held out whole. More lets them shape the fit, and less
keeps a quantile from converging."""
CHANCE_ALLOWANCE = 1.1
"""A small sample's top eigenvalue may pass its asymptotic limit by about this factor. Less would
cross-validate needlessly, and more would miss shared noise."""


def adjusted_on_held_out_rows(
    fitted: FittedHierarchy, model: MixedModel, data: Source, cv: Any, seed: int
) -> tuple[FittedHierarchy, list[dict[str, Any]]]:
    """The fit after whichever of these steps apply, and the settings that were tried."""
    trials: list[dict[str, Any]] = []
    cv = list(cv) if isinstance(cv, Iterator) else cv
    has_given_splits = isinstance(cv, list | tuple) and isinstance(data, TaskData)
    if has_given_splits and (folds := _new_task_folds(fitted.design.data, cv)):
        # New tasks cannot show how far a seen task should follow its own rows.
        fitted, trials = _cross_validated(fitted, folds, random_effects=False)
    elif cv is not None or _tasks_share_noise(fitted):
        folds = scaled_folds(model.as_mtrl(), data, fitted.posterior.scaling, cv, None, seed)
        fitted, trials = _cross_validated(fitted, folds, random_effects=True)
    if isinstance(loss := model.loss_term, Quantile):
        fitted.posterior.scaling.offset = _quantile_offset(fitted, loss.q, seed)
    return fitted, trials


def _tasks_share_noise(fitted: FittedHierarchy) -> bool:
    """Whether the residuals on one design are more correlated across tasks than by chance.

    Targets that are measured on one subject often are. For independent noise in K tasks of n rows,
    the top eigenvalue of the residuals' correlation matrix is near (1 + √(K/n))², the upper edge
    of the Marchenko–Pastur law.
    """
    data, posterior = fitted.design.data, fitted.posterior
    if not data.shared_design or data.n_tasks == 1 or not posterior.loss.residual:
        return False
    scores = fitted.design.scores(fitted.point.coefficients(posterior.prior))
    residuals = np.zeros((data.X.shape[0], data.n_tasks))
    residuals[data.origin, data.task] = np.sqrt(data.weights) * (data.y - scores)
    residuals /= np.linalg.norm(residuals, axis=0).clip(1e-300)
    by_chance = (1 + np.sqrt(data.n_tasks / data.counts.mean())) ** 2
    return bool(spectral_norm(residuals) ** 2 > CHANCE_ALLOWANCE * by_chance)


def _new_task_folds(data: TaskData, splits: Sequence[Any]) -> list[Fold]:
    """The folds, if every split holds out only whole tasks. Otherwise there are none.

    Those tasks stay in training with next to no weight, so their attributes alone predict them.
    """
    folds = []
    for split in splits:
        train, test = (np.isin(data.origin, rows) & (data.weights > 0) for rows in split)
        if not (train.any() and test.any()) or np.isin(data.task[test], data.task[train]).any():
            return []
        weights = data.weights * np.where(train, 1, HELD_OUT_WEIGHT)
        folds.append(Fold(replace(data, weights=weights), data.subset(test)))
    return folds


def _cross_validated(
    fitted: FittedHierarchy, folds: list[Fold], random_effects: bool
) -> tuple[FittedHierarchy, list[dict[str, Any]]]:
    """Rescale the prior of the fixed slopes, and perhaps of the random effects, to suit the folds.

    A setting is a pair of whole numbers: the powers of `STEP` on the two standard deviations.
    """
    prior, loss = fitted.posterior.prior, fitted.posterior.loss
    tried: dict[tuple[int, ...], dict[str, Any]] = {}

    def rescaled(powers: Sequence[int]) -> Prior:
        fixed, random = STEP ** np.array(powers)
        # `common` holds the fixed effects' standard deviations, the intercept's first. `own` and
        # `related` are factors of the random effects' covariance.
        common = np.append(prior.common[0], fixed * prior.common[1:])
        return replace(prior, common=common, own=random * prior.own, related=random * prior.related)

    def cost(powers: tuple[int, ...]) -> float:
        if powers not in tried:
            fits = [_fit_to_fold(fitted, rescaled(powers), fold.train) for fold in folds]
            scores = [
                score(fit, fold.test, loss.metric, loss)
                for fit, fold in zip(fits, folds, strict=True)
            ]
            tried[powers] = {
                "common": STEP ** powers[0],
                "departures": STEP ** powers[1],
                loss.metric: float(np.average(scores, weights=[f.test.mass.sum() for f in folds])),
                "converged": all(fit.converged for fit in fits),
            }
        return float(tried[powers][loss.metric])

    # Shared noise can leave a local minimum far from the best, so the search starts from a scan.
    start = min(((power, 0) for power in range(0, -MAX_STEPS, -3)), key=cost)
    moves = [(-1, 0), (0, -1)] if random_effects else [(-1, 0)]
    best = pattern_search(cost, start, moves, lambda powers: max(map(abs, powers)) <= MAX_STEPS)
    posterior = replace(fitted.posterior, prior=rescaled(best))
    return FittedHierarchy.at_mode(posterior, fitted.design), list(tried.values())


def _quantile_offset(fitted: FittedHierarchy, q: float, seed: int) -> float:
    """The shift of the intercepts that leaves a share q of held-out targets below the fit.

    With few rows in each task, a fitted quantile is too near the median for new rows. That bias is
    inversely proportional to a task's training rows, so the shift that the folds show is multiplied
    by the share of the rows that they train on.
    """
    prior, data = fitted.posterior.prior, fitted.design.data
    # A nearly weightless residual of 0 gives no shift if no row can be held out.
    residuals, weights, train_shares = [np.zeros(1)], [np.full(1, 1e-9)], [np.ones(1)]
    for train, test in make_folds(data, None, seed):
        assert isinstance(test, TaskData)
        residuals.append(test.y - predictions(_fit_to_fold(fitted, prior, train), test))
        weights.append(test.weights)
        tasks = TaskIndex(data.names).positions(test.names)[test.task]
        train_shares.append((train.mass / data.mass)[tasks])
    every, weight = np.concatenate(residuals), np.concatenate(weights)
    shift = np.quantile(every, q, weights=weight, method="inverted_cdf")
    return float(shift * np.concatenate(train_shares).mean())


def _fit_to_fold(fitted: FittedHierarchy, prior: Prior, train: Data) -> Solution:
    """The posterior mode on a fold, whose rows weigh against the prior as they do in the whole."""
    whole, posterior = fitted.design.data, fitted.posterior
    model = model_of(prior, posterior.loss, posterior.unit, whole)
    model.alpha *= whole.mass.sum() / train.mass.sum()
    return solve_model(model, train.as_rows(), prior.varying, tol=FOLD_TOL)
