"""The prior as the convex problem `Hierarchical`, and the posterior mean as its `Solution`.

The *working rows* are Gaussian observations whose penalised least squares fit is the posterior mean
(see `working`). Ω is the tasks' covariance.
"""

from collections.abc import Hashable, Sequence

import numpy as np

from ..data import Array, TaskData
from ..models import Hierarchical, Problem
from ..models.result import Result
from ..solving import Solution
from ..solving.compact import Coefficients, CompactSolution, on_features
from ..solving.solve import as_solution
from ..terms import SquaredLoss
from ..terms.covariance import closed_form_factor
from .equations import Effects, Equations
from .posterior import Prior


def model_of(prior: Prior, names: Sequence[Hashable], mean_precision: float) -> Hierarchical:
    """The convex model whose optimum is the posterior mean under this prior.

    `mean_precision` is the working rows' total weight over the number of tasks.
    """
    own, related = (
        np.zeros((len(prior.shared_sd), F.shape[1])) for F in (prior.own, prior.related)
    )
    own[prior.varying], related[prior.varying] = prior.own, prior.related
    has_omega = bool(prior.factor.size)
    return Hierarchical(
        2 / mean_precision,
        prior.shared_sd,
        own,
        related if has_omega else None,
        prior.factor if has_omega else None,
        names if has_omega or prior.own_scale is not None else None,
        own_scale=prior.own_scale,
        unexplained=prior.unexplained if prior.unexplained.any() else None,
        interaction=prior.interaction_sd if prior.interaction_sd.any() else None,
        loss="squared",
        weighting="rows",
        fit_intercept=False,
    )


def as_convex_solution(
    equations: Equations, effects: Effects, rows: TaskData, tol: float
) -> Solution:
    """What `solve` gives for `model_of` on the working rows.

    The objective is quadratic, so Newton's decrement is its distance from the optimum.
    """
    prior, problem = equations.prior, Problem(rows, SquaredLoss(), "rows", {}, fit_intercept=False)
    of_rows = 0 if effects.rows is None else effects.rows @ effects.rows / prior.row_sd**2
    misfit, unit = equations.misfit - of_rows, rows.n_tasks / rows.mass.sum()
    objective, bound = unit * misfit, unit * (misfit - equations.squared_error())
    result = Result({"W": np.zeros((0, rows.n_tasks))}, np.zeros(rows.n_tasks), objective, bound)
    result.n_iter, result.history = 1, [(0, objective, bound)]
    certificate = as_solution(problem, (), result, "fast", tol)
    return CompactSolution.like(certificate, _coefficients(effects, prior))


def omega_factor(prior: Prior, effects: Effects) -> Array:
    """A factor of Ω with trace 1: the prior's or, if it has none, that of the random effects."""
    factor = prior.factor
    if not factor.size:
        factor = closed_form_factor(effects.own.T)
    return factor / np.linalg.norm(factor)


def _coefficients(effects: Effects, prior: Prior) -> Coefficients:
    """The effects as the components of W in `model_of`."""
    varying = {"own": effects.own}
    if prior.factor.size:
        varying["related"] = prior.factor @ effects.related @ prior.related.T
    if prior.unexplained.any():
        varying["unexplained"] = effects.unexplained
    size = len(effects.shared)
    parts = {name: on_features(values, prior.varying, size) for name, values in varying.items()}
    if effects.interactions is not None:
        parts["interaction"] = effects.interactions
    return Coefficients.around(effects.shared, parts, "common")
