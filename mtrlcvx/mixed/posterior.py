"""What estimation hands over: the variances, and the Gaussian posterior of the effects given them.

There are K tasks and D scaled features, of which the first is the constant. A row x of task k has
the score x·wₖ, with

    wₖ = θ + δₖ + BΓᵀφₖ + eₖ.

- θ is shared by all tasks. It holds the fixed effects, and the random effects of the levels of each
  grouping factor, whose indicators are features.
- δₖ is the task's own random effect on q of the features, with the covariance LLᵀ.
- BΓᵀφₖ is its random effect through the tasks' covariance Ω = ΦΦᵀ. Γ is standard normal.
- eₖ is the interaction of the task with the levels of a factor.

All four are Gaussian with mean 0, and independent. Each row counts as a Gaussian observation of its
score: as it is for the squared loss, and otherwise as its site in expectation propagation. Every
variance here is in the units of the scaled targets.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..data import Array, Indices, Mask, Matrix
from ..data.arrays import dense
from ..terms import Loss
from .calibration import Calibration
from .kernel import Kernel
from .scaling import MixedScaling

RESIDUAL_SHARES = (np.arange(200) + 0.5) / 200
"""The probabilities at which `Noise.residual_quantiles` is given."""


@dataclass
class Features:
    """The part that each of the D scaled features plays. −1 stands for none.

    Attributes
    ----------
    column : array
        The position of the table's column that it came from.
    is_indicator : mask
        It is one of the indicators of a category, which sum to 1.
    is_random : mask
        It marks a level of a grouping factor, so that its entry of θ is a random effect.
    is_task_level : mask
        It is constant within every task, and is not the constant.
    attribute : array
        The kernel's attribute that it belongs to.
    rank : array
        Its place among the levels of an ordered attribute, or NaN.
    is_two_valued : mask
        It takes only two values, as every indicator does.
    """

    column: Indices
    is_indicator: Mask
    is_random: Mask
    is_task_level: Mask
    attribute: Indices
    rank: Array
    is_two_valued: Mask

    def coordinates(self, rows: Matrix) -> list[Array]:
        """The kernel's coordinates of these scaled rows: an array for each attribute."""
        found = []
        for number in np.unique(self.attribute[self.attribute >= 0]):
            at = np.flatnonzero(self.attribute == number)
            block, ranks = dense(rows[:, at]), self.rank[at]
            ordered = len(at) > 1 and not np.isnan(ranks).any()
            found.append(block @ ranks[:, None] / ranks.std() if ordered else block)
        return found


@dataclass
class Prior:
    """The estimated variances of the effects, as standard deviations and factors.

    Attributes
    ----------
    shared_sd : array of D
        Of θ. For a fixed effect it is the shrinkage that prediction uses.
    varying : array of q
        The features that δ and B apply to. The first is the constant.
    own, related, factor : arrays of q × q, q × r and K × m
        L, B and Φ. Without Ω, r = m = 0.
    unexplained : array of K
        The part of Ωₖₖ that Φ leaves out. It adds that multiple of BBᵀ to the covariance of δₖ.
    interaction_sd : array of D
        Of the entries of eₖ. It is 0 except for indicators that are not in `varying`.
    kernel : Kernel or None
        What gives a new task its φ, from its attributes.
    own_scale, new_own_scale : arrays of K × q and of q, or None
        A factor on each row of L, for each task and for a new one. None stands for 1.
    row_sd : float
        Of a random effect that a row of a shared design has in all tasks. `Noise` includes its
        variance, and `Sums` has the targets less its posterior mean.
    new_level_variances : array of K, or None
        For a task that was added within a new level of a grouping factor, that level's variance.
        The task's own intercept then holds the level's effect too.
    first_omega_variance : float or None
        Once tasks have been added, the `effects.omega_variance` of those that were fitted.
    """

    shared_sd: Array
    varying: Indices
    own: Array
    related: Array
    factor: Array
    unexplained: Array
    interaction_sd: Array
    kernel: Kernel | None = None
    own_scale: Array | None = None
    new_own_scale: Array | None = None
    row_sd: float = 0.0
    new_level_variances: Array | None = None
    first_omega_variance: float | None = None

    @property
    def own_scales(self) -> Array:
        shape = len(self.factor), len(self.varying)
        return np.ones(shape) if self.own_scale is None else self.own_scale

    @property
    def new_own_scales(self) -> Array:
        return np.ones(len(self.varying)) if self.new_own_scale is None else self.new_own_scale

    @property
    def new_own(self) -> Array:
        """The factor of the covariance of a new task's own effects."""
        return self.new_own_scales[:, None] * self.own

    @property
    def own_covariances(self) -> Array:
        """The covariance of each δₖ, as K × q × q."""
        through_omega = self.unexplained[:, None, None] * (self.related @ self.related.T)
        scales = self.own_scales
        found = scales[:, :, None] * (self.own @ self.own.T) * scales[:, None] + through_omega
        if self.new_level_variances is not None:
            found[:, 0, 0] += self.new_level_variances
        return found

    def for_tasks(self, tasks: Indices) -> "Prior":
        """The prior of only these tasks."""
        scale = None if self.own_scale is None else self.own_scale[tasks]
        factor, unexplained = self.factor[tasks], self.unexplained[tasks]
        levels = None if self.new_level_variances is None else self.new_level_variances[tasks]
        return replace(
            self,
            factor=factor,
            unexplained=unexplained,
            own_scale=scale,
            new_level_variances=levels,
        )


@dataclass
class Noise:
    """The distribution of a scaled target about its score.

    Attributes
    ----------
    loss : Loss
        It names the likelihood. Huber's threshold is in scaled units.
    variances, degrees_of_freedom : arrays of K + 1
        For a loss of the residual: the expected variance of a row of weight `mean_weight` in each
        task, and last in a new task, and the degrees of freedom of Student's t that the noise has
        because that variance is uncertain. Otherwise 1 and ∞.
    mean_weight, n_rows : float
        Of the training rows, in the user's units.
    overdispersion : float
        α in the variance μ + αμ² of a count.
    residual_quantiles : array or None
        For Huber's loss and quantiles, whose likelihoods are only working ones: the quantiles of
        the leave-one-out residuals at `RESIDUAL_SHARES`, each residual divided by the root of its
        row's noise variance plus its score's variance.
    scale : float
        σ of those working likelihoods.
    precisions : array of K, or None
        For the squared loss, the precision that the fit gives a row of weight `mean_weight`.
    unsettled : array of 2, or None
        For one count in each task, what `single_rows.unsettled` adds to the intervals.
    """

    loss: Loss
    variances: Array
    degrees_of_freedom: Array
    mean_weight: float
    n_rows: float
    overdispersion: float = 0.0
    residual_quantiles: Array | None = None
    scale: float = 1.0
    precisions: Array | None = None
    unsettled: Array | None = None


@dataclass
class Sums:
    """The sums of products of the Gaussian observations, with the interactions integrated out.

    X is the scaled features, Z its q varying columns and y the observations. P is the inverse of
    their covariance given θ, δ and Γ. Without interactions it is diagonal: the rows' precisions.

    Attributes
    ----------
    tasks : matrix of Kq × (D + 1), sparse if X is
        ZᵀP[X y] within each task, one task below the other.
    total : matrix of (D + 1) × (D + 1), sparse if X is
        [X y]ᵀP[X y] over all tasks.
    counts : array of K
        Each task's number of rows.
    cells : sparse array of K × D, or None without interactions
        For each feature with an interaction, the sum in each task of precision × feature².
    """

    tasks: Matrix
    total: Matrix
    counts: Array
    cells: sparse.csr_array | None = None

    @property
    def mass(self) -> Array:
        """Each task's total precision."""
        return dense(self._first_rows[:, [0]]).ravel()

    @property
    def task_means(self) -> Matrix:
        """The precision-weighted means of X in each task, as K × D. They are 0 without rows."""
        return sparse.diags_array(1 / self.mass.clip(1e-300)) @ self._first_rows[:, :-1]

    def has_levels(self, levels: Indices) -> sparse.csr_array:
        """Whether each task has rows at each of these indicators, beyond the sums' rounding."""
        precisions = self.total.diagonal()[levels].clip(1e-300)
        return sparse.csr_array(
            abs(sparse.csr_array(self._first_rows[:, levels])) / precisions > 1e-9
        )

    def grams(self, varying: Indices) -> Array:
        """ZᵀPZ of each task, as K × q × q."""
        return dense(self.tasks[:, varying]).reshape(-1, len(varying), len(varying))

    @property
    def _first_rows(self) -> Matrix:
        return self.tasks[:: self.tasks.shape[0] // len(self.counts)]


class FixedEffects(NamedTuple):
    """For the intercept and each feature that is not random, per unit of the user's feature.

    The errors follow Student's t. All three are NaN for an effect that the data cannot identify.
    """

    estimate: Array
    std_error: Array
    degrees_of_freedom: Array


class Format2(NamedTuple):
    """Marks a fit from a model file of format 2, which answers as its release did (`format_2`).

    Unless the loss is the squared one, that release also averaged over the posterior `covariance`
    of (θ over its standard deviations, Γ). The tasks' relatedness is the chance that they differ
    times the inner products of their `directions`, which are None once tasks have been added.
    """

    covariance: Array | None
    tasks_differ: float
    directions: Array | None

    def variances(self, functions: Matrix) -> Array:
        return (functions * (functions @ self.covariance)).sum(axis=1)


@dataclass(eq=False)
class Posterior:
    """A fitted mixed model. The means of the tasks' own effects are in the fit's `Solution`.

    Attributes
    ----------
    scaling, features, prior, noise, sums
    shared_mean, related_mean : arrays of D and of m × r
        The estimates of θ and of Γ.
    log_marginal_likelihood : float
        At the estimated variances, with their log prior added, and up to a constant.
    fixed_effects : FixedEffects or None
        They follow from `sums`, unless those have lost the targets, as in a model file.
    new_task_shift : array of q, or None
        The regression of random effects on features that `predictive.new_task_shift` gives.
    score_variances : array of K, or None
        For labels and counts, the posterior variance of a typical score in each task.
    hide_their_rows : mask of K, or None
        The tasks in which two-valued features are known to single out no row.
    calibration : Calibration or None
        For a fit from a model file, what the variances that follow from `sums` lack.
    format_2 : Format2 or None
        Only for a fit from a model file of that format.
    """

    scaling: MixedScaling
    features: Features
    prior: Prior
    noise: Noise
    sums: Sums
    shared_mean: Array
    related_mean: Array
    log_marginal_likelihood: float
    fixed_effects: FixedEffects | None = None
    new_task_shift: Array | None = None
    score_variances: Array | None = None
    hide_their_rows: Mask | None = None
    calibration: Calibration | None = None
    format_2: Format2 | None = None

    @property
    def offset(self) -> float:
        """What the likelihood adds to x·wₖ. In format 2, only known tasks' predictions had it."""
        return 0.0 if self.format_2 else self.scaling.offset

    @property
    def n_tasks(self) -> int:
        return len(self.prior.factor)

    @property
    def task_values(self) -> Matrix:
        """A scaled row for each task: the constant and its task-level features, and else 0."""
        kept = np.append(1.0, self.features.is_task_level[1:])
        return sparse.csr_array(self.sums.task_means @ sparse.diags_array(kept))

    def with_weights_times(self, factor: float) -> "Posterior":
        """The same fit of a loss of the residual, for rows whose weights are in other units."""
        return replace(
            self,
            scaling=replace(self.scaling, task_weights=self.scaling.task_weights / factor),
            noise=replace(self.noise, mean_weight=self.noise.mean_weight * factor),
        )

    def omega_trend(self) -> tuple[Array, Array]:
        """The regression of the rows of Φ on the tasks' attributes.

        Returns the mean scaled row of attributes, and the D × m slopes.
        """
        features, has_rows = self.features, self.sums.counts > 0
        at = np.flatnonzero((features.attribute >= 0) & ~features.is_random)
        if self.scaling.attributes is not None:
            at = np.unique(self.scaling.attributes.indices)
        values = self.task_values[:, at].toarray()[has_rows]
        centre = np.zeros(len(self.shared_mean))
        slopes = np.zeros((len(centre), self.prior.factor.shape[1]))
        centre[at] = values.mean(axis=0)
        slopes[at] = np.linalg.lstsq(values - centre[at], self.prior.factor[has_rows], 1e-8)[0]
        return centre, slopes
