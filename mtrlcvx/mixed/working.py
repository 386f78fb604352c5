"""The working rows: Gaussian observations whose least squares fit is the posterior mean."""

from dataclasses import dataclass, field, fields, replace
from typing import Self

import numpy as np
from scipy import sparse

from ..data import Array, Data, TaskData, TaskIndex
from ..terms import Loss
from .design import Design
from .equations import Equations
from .grouped import row_dots
from .likelihoods import likelihood_of
from .observations import Propagated, Sites
from .posterior import Posterior
from .scaling import MixedScaling

TOLERANCE = 1e-8
"""Expectation propagation stops at changes of this many posterior standard deviations."""


@dataclass(eq=False)
class WorkingScaling(MixedScaling):
    """The scaling of a fitted mixed model, whose `apply` gives the data of its convex problem.

    The weights become precisions. For a loss other than the squared one, the targets become the
    sites of expectation propagation at the fitted variances: the Gaussian observations that stand
    in for the rows' likelihoods. They are found anew from the data, so that a fit need not keep its
    rows.
    """

    posterior: Posterior = field(kw_only=True, repr=False)

    @classmethod
    def of(cls, posterior: Posterior) -> Self:
        plain = {each.name: getattr(posterior.scaling, each.name) for each in fields(MixedScaling)}
        return cls(**plain, posterior=posterior)

    def apply(self, data: Data) -> TaskData:
        noise = self.posterior.noise
        rows = distinct(super().apply(data), noise.loss)
        tasks = TaskIndex(self.names).positions(rows.names)
        prior = self.posterior.prior.for_tasks(tasks)
        prior = prior if rows.shared_design else replace(prior, row_sd=0.0)
        if noise.precisions is not None:
            rows = replace(rows, weights=rows.weights * noise.precisions[tasks][rows.task])
        if noise.loss.quadratic and not prior.row_sd:
            return rows
        terms = self.posterior.features, prior.varying, prior.interaction_sd > 0, prior.row_sd > 0
        design = Design(rows, *terms)
        if noise.loss.quadratic:
            equations = Equations(design, prior, design.y, design.weights)
            return working_rows(rows, Sites(rows.y, rows.weights), equations.effects().rows)
        likelihood = likelihood_of(noise, noise.loss.targets(rows.y), rows.weights)
        observations = Propagated(design, likelihood, self.offset)
        equations = observations.settle(prior, TOLERANCE)
        y, precisions = observations.sites
        return working_rows(rows, Sites(y - self.offset, precisions), equations.effects().rows)


def distinct(rows: TaskData, loss: Loss) -> TaskData:
    """The rows that have any weight. Repeated labels become one row, with their number of trials.

    One site for all of them is more exact than one for each, and it makes a weight mean repetition.
    """
    rows = rows if rows.weights.all() else rows.take(rows.weights > 0)
    if not loss.binary or rows.shared_design:
        return rows
    # Equal rows have equal projections on a fixed direction, and in floating point no others do.
    direction = np.random.default_rng(0).uniform(1, 2, rows.n_features)
    keys = rows.X @ direction if sparse.issparse(rows.X) else row_dots(rows.X, direction)
    order = np.lexsort([keys, 2 * rows.task + (rows.y > 0)])
    is_first = np.diff([keys[order], rows.y[order], rows.task[order]], prepend=np.nan).any(axis=0)
    if is_first.all():
        return rows
    weights = np.zeros(rows.n_rows)
    weights[order[is_first]] = np.add.reduceat(rows.weights[order], np.flatnonzero(is_first))
    return replace(rows, weights=weights).take(weights > 0)


def working_rows(rows: TaskData, sites: Sites, row_effects: Array | None) -> TaskData:
    """The rows with these observations, less the effects of a shared design's rows."""
    y = sites.y if row_effects is None else sites.y - row_effects[rows.origin]
    return replace(rows, y=y, weights=sites.precisions)
