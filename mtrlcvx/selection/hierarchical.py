"""The default model as a `Choice`."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..data import Array, Data
from ..errors import ConvergenceWarning
from ..hierarchy import quantile, statements
from ..hierarchy.convex import solve_model
from ..hierarchy.fit import MAX_FEATURES, FittedHierarchy, fit_hierarchy
from ..hierarchy.likelihood import likelihood_for
from ..hierarchy.roles import Attributes, ColumnFeatures
from ..knowledge.compiled import MAX_TASKS_DENSE
from ..models import Model, Problem
from ..solving import Solution, solve
from ..solving.feasibility.settle import settle_knowledge
from ..solving.scaling import Scaling
from ..solving.solve import check_settings
from ..solving.threads import one_blas_thread
from ..terms.covariance import closed_form_factor
from .choice import Choice
from .hierarchical_folds import cross_validated, is_misled, new_task_folds, quantile_offset
from .streaming import FoldedStatistics
from .tune import Source, scaled_folds, whole_data


@dataclass(eq=False, kw_only=True)
class HierarchicalChoice(Choice):
    """`problem` holds the fitted data and the compiled knowledge, `given` the user's statements."""

    fitted: FittedHierarchy = field(repr=False)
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
    data: Source,
    units: Scaling,
    sources: Sequence[ColumnFeatures] | None,
    attributes: Attributes,
    cv: Any,
    seed: int,
) -> Choice | None:
    """Fit the hierarchy with the model's loss and knowledge. None if it cannot take them."""
    whole, given = whole_data(model, data), getattr(model, "constraints", ())
    kind = likelihood_for(model.loss, model.loss_term)
    if (
        kind is None
        or whole.n_features > MAX_FEATURES
        or (given and whole.n_tasks > MAX_TASKS_DENSE)
    ):
        return None
    # Bad targets, unknown task names and conflicts are refused before any work is done.
    problem = Problem.bind(model.replace(**dict.fromkeys(model.unset, 1.0)), whole)
    if problem.omega is not None and given:
        settle_knowledge(problem)
        # The kernel already puts related tasks well ahead, and a margin would only distort it.
        omega = replace(problem.omega, knowledge=problem.knowledge.with_default_margin(0.0))
        problem = replace(problem, omega=omega)
    if (fitted := fit_hierarchy(problem, _counts(data), kind, units, sources, attributes)) is None:
        return None
    records: list[dict[str, Any]] = []
    cv = list(cv) if isinstance(cv, Iterator) else cv
    if (
        isinstance(cv, list | tuple)
        and data is whole
        and whole.has_rows
        and (folds := new_task_folds(fitted.design.data, cv))
    ):
        # New tasks cannot show how far a seen task should follow its own rows.
        fitted, records = cross_validated(fitted, folds, departures=False)
    elif cv is not None or is_misled(fitted):
        folds = scaled_folds(model, data, fitted.posterior.scaling, cv, None, seed)
        fitted, records = cross_validated(fitted, folds)
    if quantile.is_quantile(problem.loss):
        fitted.posterior.scaling.offset = quantile_offset(fitted, seed)
    return HierarchicalChoice(
        *(fitted.model, fitted.posterior.scaling, records, fitted.posterior),
        fitted=fitted,
        problem=replace(problem, data=whole),
        given=given,
    )


def _counts(data: Source) -> Array:
    """Each task's rows. Bare statistics do not keep their number, so the weights stand for it."""
    if isinstance(data, FoldedStatistics):
        return np.array([data.counts[name] for name in data.whole.names], dtype=float)
    if not data.has_rows:
        return data.mass
    rows = data.as_rows()
    return np.bincount(rows.task, rows.weights > 0)
