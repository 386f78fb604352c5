"""From a `MixedModel` and data to its fit. This is the only way into `hierarchy`'s estimation.

The knowledge is checked, the variances are estimated by the marginal likelihood, held-out rows
adjust them where `mixed_model_folds` says so, and the convex problem at those variances is solved.
"""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..data import Array, Data
from ..errors import ConvergenceWarning
from ..fits import PosteriorFit
from ..fits.base import feature_sd
from ..hierarchy import statements
from ..hierarchy.convex import omega_factor, solve_model
from ..hierarchy.fit import MAX_FEATURES, FittedHierarchy, OutOfScopeError, fit_hierarchy
from ..hierarchy.likelihood import likelihood_for
from ..knowledge.compiled import MAX_TASKS_DENSE
from ..mixed import posterior as new
from ..mixed.covariance import Covariance
from ..models import MixedModel, Problem
from ..models.mixed import Attributes, ColumnFeatures
from ..solving import Solution, solve
from ..solving.conflicts import settle_knowledge
from ..solving.scaling import Scaling
from ..solving.solve import check_settings
from ..solving.threads import one_blas_thread
from .mixed_model_folds import adjusted_on_held_out_rows
from .streaming import FoldedStatistics, has_target_matrix
from .tune import Source, whole_data

__all__ = ["OutOfScopeError", "fit_mixed_model"]


def fit_mixed_model(
    model: MixedModel,
    data: Source,
    attributes: Attributes,
    sources: Sequence[ColumnFeatures] | None,
    cv: Any,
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
    if (likelihood := likelihood_for(model.loss, model.loss_term)) is None:
        name = model.loss if isinstance(model.loss, str) else type(model.loss).__name__
        raise OutOfScopeError(f"it has no likelihood for the loss {name!r}")
    if whole.n_features > MAX_FEATURES:
        raise OutOfScopeError(f"there are more than {MAX_FEATURES:,} features")
    if model.constraints and whole.n_tasks > MAX_TASKS_DENSE:
        raise OutOfScopeError(f"it takes knowledge of at most {MAX_TASKS_DENSE:,} tasks")
    units = Scaling.identity(whole)
    # The columns of a matrix of targets may be in different units. Each gets its own scale, if the
    # loss depends only on the residual and so allows that.
    if has_target_matrix(data) and model.loss_term.residual:
        units = units.with_target_scales(whole)
    with one_blas_thread():
        problem = _checked_problem(model, whole)
        fitted = fit_hierarchy(problem, _row_counts(data), likelihood, units, sources, attributes)
        fitted, trials = adjusted_on_held_out_rows(fitted, model, data, cv, seed)
        scaled = _posterior_mode(fitted, **solving)
    scaled.omega_factor = omega_factor(fitted.posterior.prior.factor, scaled)
    if model.constraints:
        scaled.account = statements.account(
            replace(problem, data=whole), scaled.omega_factor, model.constraints
        )
    scaling = fitted.posterior.scaling
    return PosteriorFit(
        fitted.model,
        scaling,
        scaling.restore(scaled),
        feature_sd(whole),
        _converted(fitted),
        scaled_solution=scaled,
        trials=trials,
    )


def _converted(fitted: FittedHierarchy) -> new.Posterior:
    old, data = fitted.posterior, fitted.design.data
    was, roles, sd = old.prior, old.roles, np.sqrt(old.noise)
    factors = sd * was.own, sd * was.related, was.factor, np.zeros(old.n_tasks)
    prior = new.Prior(sd * was.common, was.varying, *factors, 0 * was.common, old.kernel)
    tasks = old.moments.tasks.reshape(-1, data.n_features + 1)
    sums = new.Sums(tasks / old.noise, old.moments.total / old.noise, data.counts)
    covariance = Covariance(prior, sums)
    masks = roles.levels, roles.levels & False, roles.constant
    variances = old.noise * old.task_noise.ratios, old.task_noise.freedoms
    return new.Posterior(
        old.scaling,
        new.Features(roles.source, *masks, roles.attribute, roles.ranks),
        prior,
        new.Noise(old.loss, *variances, old.mean_weight, old.n_rows, old.overdispersion),
        sums,
        *covariance.split(covariance.mean),
        -old.deviance / 2,
    )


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


def _posterior_mode(fitted: FittedHierarchy, method: str = "auto", **options: Any) -> Solution:
    """The optimum of the convex problem, by Newton's method unless the options need `solve`."""
    rows = fitted.design.data
    if method not in ("auto", "fast") or options.keys() - {"tol", "max_iter", "progress"}:
        return solve(fitted.model, rows, method, **options)
    check_settings(method, options.get("tol", 1), options.get("max_iter"), options.get("progress"))
    solution = solve_model(fitted.model, rows, fitted.design.varying, fitted.point, **options)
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
