"""The default model as a `Choice`, with the steps of its fit that need held-out rows."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..data import Array, Data, TaskData, TaskIndex
from ..errors import ConvergenceWarning
from ..hierarchy import statements
from ..hierarchy.convex import model_of, solve_model
from ..hierarchy.fit import MAX_FEATURES, Fitted, fit_hierarchy
from ..hierarchy.gaussian import Prior
from ..hierarchy.likelihood import likelihood_for
from ..hierarchy.roles import Attributes, Source
from ..knowledge.compiled import MAX_TASKS_DENSE
from ..models import Model, Problem
from ..solving import Solution, solve
from ..solving.feasibility import settle_knowledge
from ..solving.scaling import Scaling
from ..solving.solve import check_settings
from ..solving.threads import one_blas_thread
from ..terms.covariance import closed_form_factor
from .choice import Choice
from .descent import descend
from .folds import Fold, make_folds
from .metrics import predictions, score
from .shared_noise import shares_noise
from .streaming import FoldedStatistics
from .tune import Source as AnyData
from .tune import all_rows, scaled_folds

STRIDE, MAX_STRIDES = 2.0, 10
"""Held-out rows move a standard deviation by this factor, at most this many times."""
FOLD_TOL = 1e-3


@dataclass(eq=False, kw_only=True)
class HierarchicalChoice(Choice):
    """`problem` is the data that was fitted, with the knowledge, and `given` that as it came."""

    fitted: Fitted = field(repr=False)
    problem: Problem = field(repr=False)
    given: Sequence[Any] = field(repr=False)

    def solve_scaled(self, data: Data, method: str = "auto", **options: Any) -> Solution:
        fitted, model = self.fitted, self.fitted.model
        rows = fitted.design.data if data is self.problem.data else self.scaling.apply(data)
        if method in ("auto", "fast") and options.keys() <= {"tol", "max_iter", "progress"}:
            check_settings(
                method, options.get("tol", 1), options.get("max_iter"), options.get("progress")
            )
            start = fitted.point if rows.names == self.scaling.names else None
            with one_blas_thread():
                solution = solve_model(model, rows, fitted.design.varying, start, **options)
            if not solution.converged:
                message = f"The fit stopped up to {solution.gap:.1e} above the optimum."
                warnings.warn(message, ConvergenceWarning, stacklevel=3)
        else:
            solution = solve(model, rows, method, **options)
        factor = model.factor_for(rows)
        if not factor.size:  # Then Ω is the one that best fits the departures.
            factor = closed_form_factor(solution.components["own"])
        solution.omega_factor = factor / np.linalg.norm(factor)
        if self.given and rows.names == self.scaling.names:
            solution.account = statements.account(self.problem, factor, self.given)
        return solution


def choose_hierarchy(
    model: Model,
    data: AnyData,
    units: Scaling,
    sources: Sequence[Source] | None,
    attributes: Attributes,
    cv: Any,
    seed: int,
) -> Choice | None:
    """Fit the hierarchy with the model's loss and knowledge. None if it cannot take them."""
    whole, given = all_rows(model, data), getattr(model, "constraints", ())
    kind = likelihood_for(model.loss, model.loss_term)
    if (
        kind is None
        or whole.n_features > MAX_FEATURES
        or (given and whole.n_tasks > MAX_TASKS_DENSE)
    ):
        return None
    # Binding refuses bad targets and unknown task names, and settling conflicts,
    # before any work is done.
    problem = Problem.bind(model.replace(**dict.fromkeys(model.unset, 1.0)), whole)
    if problem.omega is not None and given:
        settle_knowledge(problem)
        # The kernel already puts related tasks well ahead, and a margin would only distort it.
        omega = replace(problem.omega, knowledge=problem.knowledge.with_default_margin(0.0))
        problem = replace(problem, omega=omega)
    if (fitted := fit_hierarchy(problem, _counts(data), kind, units, sources, attributes)) is None:
        return None
    records: list[dict[str, Any]] = []
    if cv is not None or _misled(fitted):
        folds = scaled_folds(model, data, fitted.posterior.scaling, cv, None, seed)
        fitted, records = _cross_validated(fitted, folds)
    if hasattr(fitted.posterior.loss, "q"):
        fitted.posterior.scaling.offset = _quantile_offset(fitted, seed)
    return HierarchicalChoice(
        *(fitted.model, fitted.posterior.scaling, records, fitted.posterior),
        fitted=fitted,
        problem=replace(problem, data=whole),
        given=given,
    )


def _counts(data: AnyData) -> Array:
    """Each task's rows. Bare statistics do not keep their number, so the weights stand for it."""
    if isinstance(data, FoldedStatistics):
        return np.array([data.counts[name] for name in data.whole.names], dtype=float)
    return (
        np.bincount(data.as_rows().task, data.as_rows().weights > 0) if data.has_rows else data.mass
    )


def _misled(fitted: Fitted) -> bool:
    """The marginal likelihood takes noise that the tasks share for evidence, K times over."""
    data, posterior = fitted.design.data, fitted.posterior
    if not data.shared_design or data.n_tasks == 1 or not posterior.loss.residual:
        return False
    return shares_noise(data, fitted.design.scores(fitted.point.coefficients(posterior.prior)))


def _cross_validated(fitted: Fitted, folds: list[Fold]) -> tuple[Fitted, list[dict[str, Any]]]:
    """Widen or narrow the prior of the common slopes, and of the departures, as the folds say."""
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
    best = descend(cost, start, [(-1, 0), (0, -1)], lambda at: max(map(abs, at)) <= MAX_STRIDES)
    draft = replace(fitted.posterior, prior=widened(best))
    return Fitted.at_mode(draft, fitted.design), list(tried.values())


def _quantile_offset(fitted: Fitted, seed: int) -> float:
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


def _solved(fitted: Fitted, prior: Prior, train: Any) -> Solution:
    """The fit to a fold, each of whose rows weighs against the prior as it does in the whole."""
    whole, posterior = fitted.design.data, fitted.posterior
    model = model_of(prior, posterior.loss, posterior.unit, whole)
    model.alpha *= whole.mass.sum() / train.mass.sum()
    return solve_model(model, train, prior.varying, tol=FOLD_TOL)
