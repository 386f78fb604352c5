"""The prior as the convex problem `Hierarchical`, and that problem's `Solution`."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..data import Array, TaskData
from ..fast.monitor import Progress
from ..models import Hierarchical, Problem
from ..models.result import Result
from ..solving import Solution
from ..solving.solve import as_solution
from ..terms.covariance import closed_form_factor
from ..terms.losses import LOSSES
from .gaussian import Prior, Unknowns
from .mode import find_mode
from .moments import ScaledRows


def model_of(prior: Prior, loss: Any, unit: float, data: TaskData) -> Hierarchical:
    """The loss over `unit` is the negative log-likelihood, in the units of the prior's penalty."""
    own, related = (np.zeros((data.n_features, F.shape[1])) for F in (prior.own, prior.related))
    own[prior.varying], related[prior.varying] = prior.own, prior.related
    together = (related, prior.factor, data.names) if prior.factor.size else ()
    alpha = float(unit * data.n_tasks / data.mass.sum())
    loss = next((name for name, term in LOSSES.items() if term == loss), loss)
    options: dict[str, Any] = {"loss": loss, "weighting": "rows", "fit_intercept": False}
    return Hierarchical(alpha, prior.common, own, *together, **options)


def solve_model(
    model: Hierarchical,
    data: TaskData,
    varying: Any,
    start: Unknowns | None = None,
    tol: float = 1e-6,
    max_iter: int | None = None,
    progress: Progress | None = None,
) -> Solution:
    """What `solve` gives for a model from `model_of`, in a few Newton steps."""
    related = np.zeros((data.n_features, 0)) if model.related is None else np.asarray(model.related)
    factors = np.asarray(model.own)[varying], related[varying], model.factor_for(data)
    prior, loss = Prior(varying, np.asarray(model.common), *factors), model.loss_term
    data = replace(data, y=loss.targets(data.y))
    problem = Problem(data, loss, model.weighting, {}, fit_intercept=False)

    def stop(count: int, objective: float, bound: float) -> bool:
        gap = problem.gap(model.alpha * objective, model.alpha * bound)
        if progress:
            progress(count, gap)
        return gap <= tol or count + 1 >= (max_iter or np.inf)

    mode = find_mode(
        loss, ScaledRows(data, varying), problem.costs / model.alpha, prior, start, stop
    )
    steps = np.array(mode.history) * [1, model.alpha, model.alpha]
    result = Result(components(mode.point, prior), np.zeros(data.n_tasks), *steps[-1, 1:])
    result.n_iter, result.history = int(steps[-1, 0]) + 1, steps.tolist()
    return as_solution(problem, (), result, "fast", tol)


def omega_factor(prior_factor: Array, solution: Solution) -> Array:
    """A factor of Ω with trace 1: the prior's or, if it has none, that of the random effects."""
    factor = prior_factor if prior_factor.size else closed_form_factor(solution.components["own"])
    return factor / np.linalg.norm(factor)


def components(point: Unknowns, prior: Prior) -> dict[str, Array]:
    """The point as the components of `Hierarchical`."""
    shape = len(prior.common), len(point.multipliers)
    common = prior.common * point.shared[: shape[0]]
    parts = {"common": np.repeat(common[:, None], shape[1], axis=1), "own": np.zeros(shape)}
    parts["own"][prior.varying] = point.own_part(prior).T
    if prior.factor.size:
        parts["related"] = np.zeros(shape)
        parts["related"][prior.varying] = prior.related_part(point.shared).T
    return parts
