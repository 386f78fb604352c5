"""What a fitted default model keeps, and the variance of any score that follows from it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..data import Array, Indices, Matrix
from ..mixed.kernel import Kernel
from ..mixed.scaling import MixedScaling
from .gaussian import Gaussian, Prior, times
from .moments import Moments
from .roles import FeatureRoles, dense
from .task_noise import TaskNoise

BLOCK_ENTRIES = 4e6
"""Rows are taken in blocks whose work arrays have about this many entries."""


class Normal(NamedTuple):
    mean: Array
    variance: Array


@dataclass(eq=False)
class Posterior:
    """The hyperparameters, and the moments of the data at the most probable coefficients.

    For a loss other than the squared one it is Laplace's approximation. All is in scaled units.

    Attributes
    ----------
    loss, unit : Loss and float
        The loss over `unit` is the negative log-likelihood, times `noise`.
    noise : float
        σ², to which the prior's variances are relative.
    overdispersion : float
        α in the variance μ + αμ² of a count.
    task_noise : TaskNoise
    n_rows, mean_weight : float
        Of the training rows.
    deviance : float
        −2 log of the marginal likelihood, times the hyperprior.
    tasks_differ : float
        The chance of that, from a test that does not trust the model.
    drift : array of q
        What is added to the coefficients of a task that was not seen. See `fit_drift`.
    """

    scaling: MixedScaling
    roles: FeatureRoles
    prior: Prior
    kernel: Kernel | None
    moments: Moments
    loss: Any
    unit: float
    noise: float
    overdispersion: float
    task_noise: TaskNoise
    n_rows: float
    mean_weight: float
    deviance: float
    tasks_differ: float
    drift: Array

    @cached_property
    def gaussian(self) -> Gaussian:
        return Gaussian(self.moments, self.prior)

    @property
    def n_tasks(self) -> int:
        return len(self.moments.tasks)

    @property
    def unit_weight(self) -> float:
        """The weight that σ² belongs to. Counts and trials keep their own scale."""
        return self.mean_weight if self.loss.residual else 1.0

    def constant_values(self) -> Array:
        """Each task's scaled values of the features that differ only between tasks."""
        sums = self.moments.tasks[:, 0, :-1]
        return sums[:, self.roles.constant] / sums[:, :1]

    def seen_variances(self, rows: Matrix, tasks: Indices) -> Array:
        """The variance of the score of each scaled row, in the task at its position."""
        gaussian, prior = self.gaussian, self.prior
        variances = np.empty(len(tasks))
        for block in self._blocks(len(tasks)):
            X, at = dense(rows[block]), tasks[block]
            Z = X[:, prior.varying]
            own = gaussian.covariance
            pulled = times(own if own.ndim == 2 else own[at], Z)
            alone = np.vecdot(pulled, times(gaussian.shrinkage[at], Z))
            # What the task's own rows have shown is no longer left to the shared unknowns.
            left = X - np.vecmat(pulled, gaussian.products[at, :, :-1])
            loadings = self.loadings(left, prior.factor[at])
            if self.scaling.attributes is not None:
                own_values = self.scaling.attributes[at].toarray()
                loadings += self.attribute_loadings(X - X[:, :1] * own_values)
            variances[block] = alone + self.variances(loadings)
        return self.noise * variances.clip(0)

    def crossed_variances(self, rows: Array, tasks: Indices, own_attributes: bool = False) -> Array:
        """The same for every row in every one of the tasks. A task may bring its own attributes."""
        at, variances = self.roles.constant, np.empty((len(rows), len(tasks)))
        values = self.constant_values()[tasks]
        for row, found in zip(rows, variances, strict=True):
            each = np.tile(row, (len(tasks), 1))
            if own_attributes:
                each[:, at] = row[0] * values
            found[:] = self.seen_variances(each, tasks)
        return variances

    def unseen(self, rows: Matrix, with_variance: bool = True) -> Normal:
        """The scores of scaled rows of new tasks, each of which is known by its attributes."""
        prior = self.prior
        mean, variance = np.zeros((2, rows.shape[0]))
        for block in self._blocks(rows.shape[0]):
            X = dense(rows[block])
            factor, unexplained = self.place(X)
            loadings, Z = self.loadings(X, factor), X[:, prior.varying]
            mean[block] = loadings @ self.gaussian.mean.shared
            if with_variance:
                own, related = Z @ prior.own, Z @ prior.related
                variance[block] = np.vecdot(own, own) + unexplained * np.vecdot(related, related)
                variance[block] += self.variances(loadings)
        return Normal(mean, self.noise * variance)

    def place(self, rows: Matrix) -> tuple[Array, Array]:
        """The rows of Φ for new tasks, and what they lack of the variance of a task in training."""
        if self.kernel is None:
            return np.zeros((rows.shape[0], self.prior.factor.shape[1])), np.zeros(rows.shape[0])
        factor = self.kernel.factor(self.roles.coordinates(rows), rows.shape[0])
        typical = np.sum(self.prior.factor**2) / self.n_tasks
        return factor, (typical - np.vecdot(factor, factor)).clip(0)

    def loadings(self, rows: Array, factor: Array) -> Array:
        """The linear function of c that gives x·(θ + g), for scaled rows and their tasks' Φ."""
        through = rows[:, self.prior.varying] @ self.prior.related
        related = (factor[:, :, None] * through[:, None, :]).reshape(len(rows), -1)
        return np.hstack([rows * self.prior.common, related])

    def attribute_loadings(self, changes: Array) -> Array:
        """The same for the line that `MixedScaling.restore` moves from Ω to the attributes."""
        constant = np.zeros_like(changes)
        constant[:, 0] = 1
        loadings = self.loadings(constant, changes @ self._attribute_effects)
        loadings[:, 0] = 0
        return loadings

    def variances(self, loadings: Array) -> Array:
        """The variance of linear functions of c, relative to the noise."""
        return np.vecdot(loadings @ self.gaussian.uncertainty, loadings)

    @cached_property
    def _attribute_effects(self) -> Array:
        return self.scaling.attribute_effects(self.prior.factor)

    def _blocks(self, n_rows: int) -> list[slice]:
        width = self.moments.tasks[0].size + len(self.gaussian.cholesky)
        size = int(BLOCK_ENTRIES / width) + 1
        return [slice(start, start + size) for start in range(0, n_rows, size)]
