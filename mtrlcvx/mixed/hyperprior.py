"""The model's variances as one vector of hyperparameters, and the prior on it.

Maximum likelihood overfits a covariance unless there are many tasks, and often puts a variance at
0. This prior leans towards slopes that vary little, alike and independently, and gives way as the
data insists. Standard deviations are relative to that of the noise, or in the units of the score
if the likelihood has no scale.

The symbols are those of `posterior`. L and B, the factors of the random effects' covariances, are
each a diagonal matrix of standard deviations times one `Shape`. The vector holds that shape's
entries, and the logarithms of all standard deviations and of the kernel's inverse length scales.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ..data import Array, Indices
from .posterior import Prior
from .shape import Shape
from .structure import Structure


class Normal(NamedTuple):
    """The prior of a logarithm, or of log odds."""

    mean: float
    sd: float


# Wider priors trust the data sooner, and overfit small tables.
INTERCEPTS = Normal(-0.5, 2.0)  # Of the tasks, of a grouping factor, or of a shared design's rows.
SLOPES = Normal(-2.5, 1.8)  # All slopes together, given the intercepts.
SLOPES_FOLLOW_INTERCEPTS = 0.5
OWN_APART, RELATED_APART = 0.35, 0.5  # How far one slope's log standard deviation is from the rest.
INTERACTIONS = Normal(-2.0, 1.8)
FIXED = Normal(1.0, 2.0)  # All fixed effects of a group together.
RATES = Normal(0.0, 1.2)  # All attributes together, each of which has the variance 1.
# Of the log odds of ρ. A task's own effects grow as its noise level to the power ρ.
POWER = Normal(3.0, 0.5)
EXTRA_FREEDOM = 2  # The inverse Wishart prior has this many degrees of freedom more than q.

MAX_SHAPE_ENTRIES, MAX_SHAPE_WORK = 231, 1e9
"""Past these many entries, or multiplications for their information, the shape takes fixed-point
steps in place of Newton's. Those are cheaper and more are needed. The objective is the same."""
MAX_LOGARITHM = 9.0
"""The limit on each |hyperparameter|. Data without noise would otherwise drive the variances on
until the equations lost all their digits."""


class TaskSizes(NamedTuple):
    """What the prior takes from the design.

    Attributes
    ----------
    n_rows, precision : float
        A task's mean number of rows, and their total precision before anything is fitted.
    log_extents : array of K
        log mₖ, where mₖ ≥ 1 is how far the varying features of task k exceed the usual size.
    """

    n_rows: float
    precision: float
    log_extents: Array


class Setting(NamedTuple):
    """The hyperparameters, with the prior of the effects that follows from them."""

    vector: Array
    shape: Shape
    prior: Prior


class Hyperprior:
    """The map from the vector to a `Prior`, the vector's own density, and their derivatives.

    Attributes
    ----------
    own, related, shape, rates, shared, interactions, row, power : arrays
        The positions of each kind of hyperparameter in the vector.
    """

    def __init__(self, structure: Structure, intercept_sd: float, tasks: TaskSizes) -> None:
        self.structure, self.intercept_sd, self.tasks = structure, intercept_sd, tasks
        q, omega = len(structure.varying), structure.omega
        n_entries = q * (q + 1) // 2
        is_small = structure.n_tasks * q * n_entries**2 <= MAX_SHAPE_WORK
        self.pairs = np.triu_indices(q * (is_small and n_entries <= MAX_SHAPE_ENTRIES))
        self.freedom, n_pairs = q + EXTRA_FREEDOM, len(self.pairs[0])
        self.through_omega = structure.through_omega
        n_rates = omega.n_rates if omega else 0
        shared = [
            INTERCEPTS if is_random else _share(FIXED, n_columns)
            for is_random, n_columns in structure.shared_groups()
        ]
        parts = [
            _standard_deviations(q, np.arange(q), OWN_APART),
            _standard_deviations(q, self.through_omega, RELATED_APART),
            (np.zeros(n_pairs), np.zeros((n_pairs, n_pairs))),
            _independent([_share(RATES, n_rates) for _ in range(n_rates)]),
            _independent(shared),
            _independent([INTERACTIONS] * (structure.interaction.max() + 1)),
            _independent([INTERCEPTS] * structure.row_effect),
            _independent([POWER] * structure.task_noise),
        ]
        self.mean = np.concatenate([mean for mean, _ in parts])
        self.precision = np.zeros((len(self.mean),) * 2)
        places: list[Indices] = []
        for mean, precision in parts:
            at = slice(start := sum(map(len, places)), start + len(mean))
            self.precision[at, at] = precision
            places.append(np.arange(at.start, at.stop))
        self.own, self.related, self.shape, self.rates = places[:4]
        self.shared, self.interactions, self.row, self.power = places[4:]

    def start(
        self,
    ) -> tuple[Array, Array]:
        """A vector and a base. Slopes start near the noise: far below, the likelihood is flat."""
        vector = self.mean.copy()
        vector[np.append(self.own[1:], self.related[self.through_omega > 0])] -= SLOPES.mean
        return vector, np.zeros((len(self.own),) * 2)

    def setting(self, vector: Array, base: Array, precisions: Array | None) -> Setting:
        """The prior of the effects at this vector of hyperparameters.

        `base` is the part of the shape that is not in the vector. `precisions` is the tasks'.
        """
        structure, vector = self.structure, vector.clip(-MAX_LOGARITHM, MAX_LOGARITHM)
        shape, sd = Shape(vector[self.shape], self.pairs, base), np.exp(vector)
        q, n_tasks = len(self.own), structure.n_tasks
        related, factor, unexplained = np.zeros((q, 0)), np.zeros((n_tasks, 0)), np.zeros(n_tasks)
        kernel = None
        if structure.omega:
            related = self._related_sd(vector) * shape.root
            kernel, factor, unexplained = structure.omega.at_rates(sd[self.rates])
        prior = Prior(
            shared_sd=np.append(sd[self.shared], self.intercept_sd)[structure.shared],
            varying=structure.varying,
            own=sd[self.own, None] * shape.root,
            related=related,
            factor=factor,
            unexplained=unexplained,
            interaction_sd=np.append(sd[self.interactions], 0)[structure.interaction],
            kernel=kernel,
            own_scale=None if precisions is None else self._own_scale(vector, precisions),
            row_sd=float(sd[self.row].sum()),
        )
        return Setting(vector, shape, prior)

    def rho(self, vector: Array) -> float:
        """The power of a task's noise level that its own effects are in proportion to."""
        return float(expit(vector[self.power]).sum())

    def factor_changes(self, setting: Setting) -> list[tuple[Indices, Indices, Array]]:
        """For L and then for B: the positions of the log standard deviations, the rows that they
        scale, and the stacked derivatives in the shape's entries."""
        vector, turns = setting.vector, setting.shape.root_derivatives()
        changes = [(self.own, np.arange(len(self.own)), np.exp(vector[self.own, None]) * turns)]
        if self.related.size:
            changes.append((self.related, self.through_omega, self._related_sd(vector) * turns))
        return changes

    def deviance(self, setting: Setting) -> float:
        """−2 log of the density, less its least value."""
        apart = setting.vector - self.mean
        of_shape = self.freedom * setting.shape.penalty + self._occam(setting.vector)[0]
        return float(apart @ self.precision @ apart) + of_shape

    def derivatives(self, setting: Setting) -> tuple[Array, Array]:
        """The gradient and the Hessian of `deviance`."""
        gradient, hessian = 2 * self.precision @ (setting.vector - self.mean), 2 * self.precision
        of_shape, curvature = setting.shape.penalty_derivatives()
        gradient[self.shape] = self.freedom * of_shape
        hessian[self.shape[:, None], self.shape] = self.freedom * curvature
        _, slopes, curvature = self._occam(setting.vector)
        return gradient + slopes, hessian + curvature

    def _occam(self, vector: Array) -> tuple[float, Array, Array]:
        """What integrating out the shape adds to −2 log posterior at its mode, its gradient, and
        the convex terms of its Hessian.

        Beyond its scale it has q(q + 1)/2 − 1 entries. At their mode they fit noise, so that tasks
        seem further apart than they are. Laplace's method adds, for each of them, the log of its
        posterior precision over its prior one. That is 1 + Kr²/ν for K tasks and a prior with ν
        degrees of freedom, if a task's rows reveal the share r of an effect's variance. Here r is
        the mean share in an orthogonal design of the tasks' mean size.
        """
        q, (n_rows, precision, _) = len(self.own), self.tasks
        own, related = np.exp(2 * vector[self.own]), self._related_sd(vector)[:, 0] ** 2
        # Fewer rows than effects can reveal only as many of them.
        left = 1 / (1 + precision * (own + related) * max(1, q / n_rows))
        r = np.mean(precision * (own + related) * left)
        count, ratio = q * (q + 1) / 2 - 1, self.structure.n_tasks / self.freedom
        widening = 1 + ratio * r**2
        first, second = 2 * count * ratio * np.array([r / widening, (2 - widening) / widening**2])
        of_r, bends = np.zeros((2, len(vector)))
        for at, rows, variances in (
            (self.own, slice(None), own),
            (self.related, self.through_omega, related),
        ):
            of_r[at] = (2 * precision * variances * left**2 / q)[rows]
            bends[at] = (2 - 4 * (1 - left) * variances / (own + related))[rows]
        hessian = max(second, 0) * np.outer(of_r, of_r) + np.diag(first * of_r * bends.clip(0))
        return float(count * np.log(widening)), first * of_r, hessian

    def _own_scale(self, vector: Array, precisions: Array) -> Array:
        """σₖ^ρ for each task's intercept, and σₖ^ρ/mₖ for its slopes.

        As in Zellner's (1986) g-prior, a slope's variance goes with the noise over the size of the
        features. The intercept's feature is 1 in every task, so its variance goes with the noise.
        """
        logarithms = np.outer(self.tasks.log_extents, np.arange(len(self.own)) > 0)
        return np.exp(-self.rho(vector) * np.log(precisions)[:, None] / 2 - logarithms)

    def _related_sd(self, vector: Array) -> Array:
        sd = np.zeros((len(self.own), 1))
        sd[self.through_omega, 0] = np.exp(vector[self.related])
        return sd


def _standard_deviations(q: int, at: Indices, apart: float) -> tuple[Array, Array]:
    """The mean and precision of the logarithms for these of q varying features."""
    slopes = at > 0
    follows = INTERCEPTS.sd * np.where(slopes, SLOPES_FOLLOW_INTERCEPTS, 1)
    covariance = np.outer(follows, follows) + SLOPES.sd**2 * np.outer(slopes, slopes)
    mean = np.where(slopes, _share(SLOPES, max(q - 1, 1)).mean, INTERCEPTS.mean)
    return mean, np.linalg.inv(covariance + apart**2 * np.diag(slopes))


def _share(total: Normal, count: int) -> Normal:
    """The prior of one among some number of quantities whose squares add up to a total."""
    return Normal(total.mean - np.log(count) / 2, total.sd)


def _independent(priors: list[Normal]) -> tuple[Array, Array]:
    means, sd = np.reshape(priors, (-1, 2)).T
    return means, np.diag(sd**-2.0)
