"""From a `MixedModel` and data to its fit. This is the only way into the estimation in `mixed`.

The knowledge is checked, the variances are estimated by the marginal likelihood, and the posterior
mean at those variances is stated as the solution of a convex problem. No row is held out for that.
If the user gives `cv`, the whole fit is repeated on each fold, and its held-out score is reported.
"""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..data import Array, Data, TaskData
from ..errors import ConvergenceWarning, InputError
from ..fits import PosteriorFit
from ..fits.base import feature_sd
from ..knowledge.compiled import MAX_TASKS_DENSE
from ..mixed import statements
from ..mixed.calibrating import hide_their_rows
from ..mixed.convex import as_convex_solution, model_of, omega_factor
from ..mixed.estimation import Estimate, estimate
from ..mixed.likelihoods import has_likelihood
from ..mixed.structure import OutOfScopeError
from ..mixed.sums import observed_rows
from ..models import Hierarchical, MixedModel, Problem
from ..models.mixed import Attributes, ColumnFeatures
from ..solving import Solution, solve
from ..solving.conflicts import settle_knowledge
from ..solving.scaling import Scaling
from ..solving.solve import check_settings
from ..solving.threads import one_blas_thread
from ..terms.joint import asked_by
from .folds import CrossValidation, Fold
from .metrics import Predicted
from .streaming import FoldedStatistics, has_target_matrix
from .tune import Source, unscaled_folds, whole_data

__all__ = ["OutOfScopeError", "fit_mixed_model"]


def fit_mixed_model(
    model: MixedModel,
    data: Source,
    attributes: Attributes,
    sources: Sequence[ColumnFeatures] | None,
    cv: CrossValidation,
    seed: int,
    solving: Mapping[str, Any],
) -> PosteriorFit:
    """Estimate the variances and the coefficients. The arguments are those of `choose`.

    Raises
    ------
    OutOfScopeError
        If the loss or the size of the data is past the model's limits. Its text says which.
    """
    whole = whole_data(model, data)
    if not has_likelihood(model.loss_term):
        name = model.loss if isinstance(model.loss, str) else type(model.loss).__name__
        raise OutOfScopeError(f"it has no likelihood for the loss {name!r}")
    if asked := [name for term in model.constraints for name in asked_by(term)]:
        raise OutOfScopeError(f"its knowledge is of Ω alone, and a function asks for {asked[0]}")
    if model.constraints and whole.n_tasks > MAX_TASKS_DENSE:
        raise OutOfScopeError(f"it takes knowledge of at most {MAX_TASKS_DENSE:,} tasks")
    units = Scaling.identity(whole)
    # The columns of a matrix of targets may be in different units. Each gets its own scale, if the
    # loss depends only on the residual and so allows that.
    if has_target_matrix(data) and model.loss_term.residual:
        units = units.with_target_scales(whole)
    with one_blas_thread():
        problem = _checked_problem(model, whole)
        found = estimate(model, problem, _row_counts(data), units, sources, attributes)
        posterior, rows = found.posterior, found.rows
        if whole.has_rows:
            posterior.hide_their_rows = hide_their_rows(posterior, rows)
        convex = model_of(posterior.prior, rows.names, rows.mass.mean())
        scaled = _posterior_mean(convex, found, **solving)
    if not found.converged:
        message = "The estimation of the mixed model stopped before it had converged."
        warnings.warn(message, ConvergenceWarning, stacklevel=4)
    scaled.omega_factor = omega_factor(posterior.prior, found.effects)
    if model.constraints:
        factor = statements.whole_factor(posterior.prior)
        scaled.omega_factor = factor / np.linalg.norm(factor)
        scaled.account = statements.account(problem, factor, model.constraints)
    fit = PosteriorFit(
        convex,
        posterior.scaling,
        posterior.scaling.restore(scaled),
        feature_sd(whole),
        posterior,
        scaled_solution=scaled,
        notes=found.notes,
    )
    if cv is not None:
        refit = partial(
            fit_mixed_model, attributes=attributes, sources=sources, cv=None, seed=seed, solving={}
        )
        fit.trials = _held_out_scores(model, _folds(model, data, cv, seed), refit)
    return fit.with_rowless_tasks(*found.rowless) if found.rowless else fit


def _checked_problem(model: MixedModel, data: Data) -> Problem:
    """The checked targets and the compiled knowledge, held by a problem that is never solved.

    So bad targets, unknown task names and conflicts are refused before any work is done.
    """
    mtrl = model.as_mtrl()
    problem = Problem.bind(mtrl.replace(**dict.fromkeys(mtrl.unset, 1.0)), data)
    if problem.omega is None or not model.constraints:
        return problem
    settle_knowledge(problem)
    # The task covariance Ω comes from a kernel, whose entries for related and unrelated tasks
    # already differ widely. So an order between two entries needs no margin.
    omega = replace(problem.omega, knowledge=problem.knowledge.with_default_margin(0.0))
    return replace(problem, omega=omega)


def _posterior_mean(
    convex: Hierarchical, found: Estimate, method: str = "auto", **options: Any
) -> Solution:
    """The optimum of the convex problem. The equations have it, unless the options need `solve`."""
    if method not in ("auto", "fast") or options.keys() - {"tol", "max_iter", "progress"}:
        return solve(convex, found.rows, method, **options)
    tol, progress = options.get("tol", 1e-6), options.get("progress")
    check_settings(method, tol, options.get("max_iter"), progress)
    solution = as_convex_solution(found.equations, found.effects, found.rows, tol)
    if progress:
        progress(0, solution.gap)
    if not solution.converged:
        message = f"The fit stopped up to {solution.gap:.1e} above the optimum."
        warnings.warn(message, ConvergenceWarning, stacklevel=4)
    return solution


def _row_counts(data: Source) -> Array:
    """Each task's rows. Bare statistics do not keep their number, so the weights stand for it."""
    if isinstance(data, FoldedStatistics):
        return np.array([data.counts[name] for name in data.whole.names], dtype=float)
    if not data.has_rows:
        return data.mass
    rows = data.as_rows()
    return np.bincount(rows.task, rows.weights > 0)


def _folds(model: MixedModel, data: Source, cv: CrossValidation, seed: int) -> Iterator[Fold]:
    """The folds of `cv`. Given splits may hold out whole tasks, which are then scored as new."""
    if not (isinstance(cv, Iterable) and not isinstance(cv, str) and isinstance(data, TaskData)):
        yield from unscaled_folds(model.as_mtrl(), data, cv, None, seed)
        return
    for split in cv:
        train, test = (np.isin(data.origin, rows) & (data.weights > 0) for rows in split)
        if train.any() and test.any():
            yield Fold(data.subset(train), data.subset(test))


def _held_out_scores(
    model: MixedModel, folds: Iterable[Fold], refit: Callable[[MixedModel, Data], PosteriorFit]
) -> list[dict[str, object]]:
    """For each fold, the loss's metric on its test rows, from a fit that has not seen them."""
    loss = model.loss_term
    records: list[dict[str, object]] = []
    for number, (train, test) in enumerate(folds):
        if model.constraints and not set(test.names) <= set(train.names):
            raise InputError("With knowledge of the tasks, cv cannot hold out whole tasks.")
        fit = refit(model, train)
        if isinstance(test, TaskData):
            scores = fit.scores(observed_rows(test), fit.positions(test.names)[test.task])
            predicted = Predicted.of_rows(scores, test, loss)
        else:
            predicted = Predicted.by(fit.solution, test, loss)
        records.append({"fold": number, loss.metric: predicted.score(loss.metric)})
    return records
