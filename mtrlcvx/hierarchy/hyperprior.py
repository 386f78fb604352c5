"""The hierarchy's variances as one vector of hyperparameters, and a prior on it.

Maximum likelihood overfits a covariance unless there are many tasks. This prior leans towards
slopes that vary little, alike and independently, and gives way as the data insists. Both L and B
are a diagonal matrix of spreads times one `Shape`. The vector holds that shape's entries, and the
logarithms of the spreads, of the kernel's rates and of the common effects' standard deviations.
"""

import copy
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from ..data import Array, Indices
from ..mixed.kernel import Kernel, Kernels
from .gaussian import Prior
from .roles import FeatureRoles
from .shape import Shape


class LogNormal(NamedTuple):
    """The mean and standard deviation of a logarithm."""

    mean: float
    deviation: float


# Wider priors trust the data sooner, and overfit small tables. Spreads are relative to the noise.
INTERCEPTS = LogNormal(-0.5, 2.0)
SLOPES = LogNormal(-2.5, 1.8)  # All slopes together, given the intercepts.
SLOPES_FOLLOW_INTERCEPTS = 0.5
OWN_APART, RELATED_APART = 0.35, 0.5  # How far one slope's log spread is from the others'.
COMMON = LogNormal(1.0, 2.0)  # All of a group's common effects together.
RATES = LogNormal(0.0, 1.2)  # All attributes together, each of which has the variance 1.
EXTRA_FREEDOM = 2  # The inverse Wishart prior has this many degrees of freedom more than q.

MAX_NEWTON = 21
"""Past this many varying features, slopes share one spread, and the shape leaves the vector."""
MAX_SHARED_UNKNOWNS, FEWEST_LANDMARKS = 600, 12
"""Landmarks × varying features, whose cube is the cost of Ω. If that leaves too few landmarks,
only the intercepts pass through Ω."""
MAX_LOGARITHM = 9.0
"""Data without noise would drive the variances on until the equations lost all their digits."""
FLAT = 30
"""The constant's prior is this many times wider than any other, which is as good as flat."""


class Setting(NamedTuple):
    """The hyperparameters, with all that follows from them."""

    vector: Array
    prior: Prior
    kernel: Kernel | None
    shape: Shape

    @property
    def free(self) -> tuple[Array, Array]:
        """The arguments of `Hyperprior.setting`."""
        return self.vector, self.shape.base


class Changes(NamedTuple):
    """The derivatives of L, B and Φ, each stacked for the hyperparameters at some positions."""

    own: tuple[Indices, Array]
    related: tuple[Indices, Array]
    factor: tuple[Indices, Array]


class Hyperprior:
    """The map from the vector to a `Prior`, the vector's own density, and their derivatives.

    Attributes
    ----------
    own, related, shape, rates, common : arrays
        The positions of each kind of hyperparameter in the vector.
    scales, ridges : masks
        The varying features that each spread applies to, and the features of each common one.
    fixed_factor : array or None
        Φ, if it no longer follows the kernel.
    """

    def __init__(self, roles: FeatureRoles, coordinates: Sequence[Array], n_tasks: int) -> None:
        self.varying, self.n_tasks, size = roles.varying, n_tasks, len(roles.varying)
        source, few = roles.source[roles.varying], size <= MAX_NEWTON
        self.scales = _groups(source if few else source >= 0)
        self.ridges = _groups(roles.ridge)[1:]
        self.pairs = np.triu_indices(size * few)
        self.freedom, self.width = size + EXTRA_FREEDOM, 0
        self.kernels: Kernels | None = None
        self.fixed_factor: Array | None = None
        if coordinates:
            self.width = size if size * FEWEST_LANDMARKS <= MAX_SHARED_UNKNOWNS else 1
            self.kernels = Kernels(coordinates, MAX_SHARED_UNKNOWNS // self.width)

        n_spreads, n_pairs = len(self.scales), len(self.pairs[0])
        n_columns = np.unique(source).size - 1
        parts = [
            _spreads(n_spreads, n_columns, OWN_APART),
            _spreads(min(n_spreads, self.width), n_columns, RELATED_APART),
            (np.zeros(n_pairs), np.zeros((n_pairs, n_pairs))),
            _sharing(RATES, [len(coordinates)] * len(coordinates)),
            _sharing(COMMON, [len(np.unique(roles.source[group])) for group in self.ridges]),
        ]
        self.mean = np.concatenate([mean for mean, _ in parts])
        self.precision = np.zeros((len(self.mean),) * 2)
        places: list[Indices] = []
        for mean, precision in parts:
            at = slice(start := sum(map(len, places)), start + len(mean))
            self.precision[at, at] = precision
            places.append(np.arange(at.start, at.stop))
        self.own, self.related, self.shape, self.rates, self.common = places

    @property
    def start(self) -> Setting:
        """Slopes start level with the noise. Far below it, the evidence is too flat to climb."""
        vector = self.mean.copy()
        vector[np.append(self.own[1:], self.related[1:])] -= SLOPES.mean
        return self.setting(vector, np.zeros((len(self.varying),) * 2))

    @property
    def work_per_task(self) -> int:
        """About how many multiplications the evidence's derivatives take."""
        shared = self.ridges.shape[1] + (self.width * len(self.kernels.at) if self.kernels else 0)
        return len(self.varying) * (len(self.mean) ** 2 + shared**2)

    def for_tasks(self, tasks: Indices) -> Self:
        """The same for only some of the tasks."""
        other = copy.copy(self)
        other.n_tasks, other.kernels = len(tasks), self.kernels and self.kernels.for_tasks(tasks)
        other.fixed_factor = None if self.fixed_factor is None else self.fixed_factor[tasks]
        return other

    def setting(self, vector: Array, base: Array) -> Setting:
        """`base` is the part of the shape's logarithm that is not in the vector."""
        vector, size = vector.clip(-MAX_LOGARITHM, MAX_LOGARITHM), len(self.varying)
        shape = Shape(vector[self.shape], self.pairs, base)
        own = self._spreads(vector[self.own]) * shape.root
        related, kernel, factor = np.zeros((size, 0)), None, np.zeros((self.n_tasks, 0))
        if self.kernels is not None:
            related = (self._spreads(vector[self.related]) * shape.root)[:, : self.width]
            kernel, factor = self.kernels.at_rates(np.exp(vector[self.rates]))
            factor = factor if self.fixed_factor is None else self.fixed_factor
        common = np.exp(vector[self.common]) @ self.ridges
        common[0] = FLAT * max(1, np.abs(own).max(), np.abs(related).max(initial=0))
        return Setting(vector, Prior(self.varying, common, own, related, factor), kernel, shape)

    def rescaled(self, setting: Setting, factor: float) -> Setting:
        """The setting with all variances multiplied."""
        vector = setting.vector.copy()
        vector[np.concatenate([self.own, self.related, self.common])] += np.log(factor) / 2
        return self.setting(vector, setting.shape.base)

    def changes(self, setting: Setting) -> Changes:
        prior, turns = setting.prior, setting.shape.root_derivatives()

        def of_factor(at: Indices, factor: Array) -> tuple[Indices, Array]:
            turned = self._spreads(setting.vector[at]) * turns[:, :, : factor.shape[1]]
            stacked = np.concatenate([self.scales[: len(at), :, None] * factor, turned])
            return np.concatenate([at, self.shape]), stacked

        by_rate = np.zeros((len(self.rates), *prior.factor.shape))
        if self.kernels and setting.kernel and self.fixed_factor is None:
            by_rate = self.kernels.derivatives(setting.kernel, prior.factor)
        own, related = of_factor(self.own, prior.own), of_factor(self.related, prior.related)
        return Changes(own, related, (self.rates, by_rate))

    def deviance(self, setting: Setting) -> float:
        """−2 log of the density, up to a constant."""
        apart = setting.vector - self.mean
        return float(apart @ self.precision @ apart) + self.freedom * setting.shape.penalty

    def derivatives(self, setting: Setting) -> tuple[Array, Array]:
        """The gradient and the Hessian of `deviance`."""
        gradient, hessian = 2 * self.precision @ (setting.vector - self.mean), 2 * self.precision
        of_shape, curvature = setting.shape.penalty_derivatives()
        gradient[self.shape] = self.freedom * of_shape
        hessian[self.shape[:, None], self.shape] = self.freedom * curvature
        return gradient, hessian

    def _spreads(self, logarithms: Array) -> Array:
        """As a column. A single task has nothing to depart from."""
        spreads = np.exp(logarithms) @ self.scales[: len(logarithms)]
        return spreads[:, None] * (self.n_tasks > 1)


def _groups(labels: Array) -> Array:
    """A mask for each distinct label, from the least."""
    return np.equal.outer(np.unique(labels), labels)


def _spreads(count: int, n_columns: int, apart: float) -> tuple[Array, Array]:
    """The mean and precision of the log spreads of the intercept and of `count` − 1 slopes."""
    slopes = np.arange(count) > 0
    follows = INTERCEPTS.deviation * np.where(slopes, SLOPES_FOLLOW_INTERCEPTS, 1)
    covariance = np.outer(follows, follows) + SLOPES.deviation**2 * np.outer(slopes, slopes)
    mean = np.where(slopes, SLOPES.mean - np.log(max(n_columns, 1)) / 2, INTERCEPTS.mean)
    return mean, np.linalg.inv(covariance + apart**2 * np.diag(slopes))


def _sharing(total: LogNormal, counts: Sequence[int]) -> tuple[Array, Array]:
    """The same for independent ones, each of which is one of some number that share a total."""
    return total.mean - np.log(counts) / 2, np.eye(len(counts)) / total.deviation**2
