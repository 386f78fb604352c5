"""The posterior of a row's score, in a known task or a new one, and of a new observation there.

The symbols are those of `mtrlcvx.mixed.posterior`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import ndtr, ndtri

from ..data import Array, Indices, Matrix, TaskData
from ..data.arrays import dense
from ..terms import Quantile
from . import mixtures
from .covariance import MAX_DENSE_LEVELS, Covariance, loadings, row_blocks
from .posterior import Posterior
from .sums import observed_rows

MAX_SHIFT_ROWS = 20_000
"""`quantile_shift` looks at this many rows, which give a share to a third of a point."""


class Normal(NamedTuple):
    mean: Array
    variance: Array


def known_task_variances(
    posterior: Posterior, covariance: Covariance, rows: Matrix, tasks: Indices
) -> Array:
    """The posterior variance of each scaled row's score, in the task at its position."""
    shifts = None
    if posterior.scaling.attributes is not None and posterior.prior.factor.size:
        # Such a scaling counts the linear part of Ω's trend as the attributes' own effect.
        slopes = posterior.omega_trend()[1]
        shifts = rows @ slopes - dense(rows[:, [0]]) * (posterior.task_values @ slopes)[tasks]
    if (cells := posterior.sums.cells) is None:
        variances = _calibrated(posterior, covariance, rows, tasks, shifts)
        return variances + row_effect_variances(posterior, rows)
    # Given all else, a cell's effect keeps this share of its prior variance. It takes up the rest
    # of any error in its rows' mean score. Those are taken to have this row's levels, and their
    # task's means of the other features.
    sd = posterior.prior.interaction_sd
    entries = sparse.coo_array(rows)
    in_cell = sd[entries.col] > 0
    row, column = entries.row[in_cell], entries.col[in_cell]
    kept = 1 / (1 + sd[column] ** 2 * dense(cells[tasks[row], column])) if len(row) else np.ones(0)
    alone = np.bincount(row, kept * (sd[column] * entries.data[in_cell]) ** 2, len(tasks))
    shares = np.exp(np.bincount(row, np.log(kept), len(tasks)))
    of_levels, of_others = (sparse.diags_array(1.0 * at) for at in (sd > 0, sd == 0))
    means = sparse.csr_array(posterior.sums.task_means @ of_others)[tasks]
    means = sparse.diags_array(dense(rows[:, [0]]).ravel()) @ means + entries @ of_levels
    left = sparse.csr_array(entries - sparse.diags_array(1 - shares) @ means)
    alone = alone + row_effect_variances(posterior, rows)
    return alone + _calibrated(posterior, covariance, left, tasks, shifts)


def _calibrated(
    posterior: Posterior, covariance: Covariance, rows: Matrix, tasks: Indices, shifts: Array | None
) -> Array:
    """`Covariance.score_variances`, with what a model file's coarse sums lack."""
    variances = covariance.score_variances(rows, tasks, shifts)
    if (calibration := posterior.calibration) is None:
        return variances
    return calibration.corrected(variances, rows, tasks)


def typical_variances(posterior: Posterior) -> Array:
    """For each task, the mean posterior variance of its rows' scores, given the fixed effects.

    A prediction of a label or a count is averaged over it, as exp of a mean is less than the mean
    of exp. The kinds of random effect are taken one at a time, which needs no large system.
    """
    prior, sums = posterior.prior, posterior.sums
    grams, covariances = sums.grams(prior.varying), prior.own_covariances
    own = np.linalg.solve(covariances @ grams + np.eye(len(prior.varying)), covariances)
    variances = np.sum(own * grams, axis=(1, 2)) / sums.mass.clip(1e-300)
    is_crossed = posterior.features.is_random & ~posterior.features.is_task_level
    signal = prior.shared_sd**2 * is_crossed * sums.total.diagonal()[:-1]
    variances += np.sum(signal / (1 + signal)) / sums.mass.sum()
    if sums.cells is not None:
        n_factors = len(np.unique(posterior.features.column[prior.interaction_sd > 0]))
        shares = sparse.csr_array(sums.cells * prior.interaction_sd**2)
        shares.data /= 1 + shares.data
        variances += n_factors * shares.sum(axis=1) / sums.cells.sum(axis=1).clip(1e-300)
    return variances


def row_effect_variances(posterior: Posterior, rows: Matrix) -> Array:
    """What the effects of a shared design's rows add to the error of x·θ: their variance times
    x(XᵀX)⁻¹xᵀ. No number of tasks averages them out."""
    sums, sd = posterior.sums, posterior.prior.row_sd
    if not sd:
        return np.zeros(rows.shape[0])
    gram = dense(sums.total)[:-1, :-1] * sums.counts.max() / sums.mass.sum()
    return sd**2 * (rows * (rows @ np.linalg.pinv(gram, 1e-10, hermitian=True))).sum(axis=1)


def place(posterior: Posterior, rows: Matrix) -> tuple[Array, Array]:
    """φ for new tasks with the attributes of these scaled rows, and what it lacks of Ωₖₖ."""
    prior, n_rows = posterior.prior, rows.shape[0]
    factor = np.zeros((n_rows, prior.factor.shape[1]))
    if prior.kernel is not None:
        factor = prior.kernel.factor(posterior.features.coordinates(rows), n_rows)
    typical = np.sum(prior.factor**2) / posterior.n_tasks
    if posterior.format_2 is None:
        typical += prior.unexplained.mean()
    return factor, (typical - np.vecdot(factor, factor)).clip(0)


def own_variances(posterior: Posterior, rows: Matrix, unexplained: Array) -> Array:
    """The prior variance of x·(δₖ + eₖ) for scaled rows of new tasks.

    `unexplained` is the part of each one's Ωₖₖ that its φ leaves out.
    """
    prior, Z = posterior.prior, dense(rows[:, posterior.prior.varying])
    own, related = Z @ prior.new_own, Z @ prior.related
    of_interactions = rows**2 @ prior.interaction_sd**2
    return np.vecdot(own, own) + unexplained * np.vecdot(related, related) + of_interactions


def new_task_shift(posterior: Posterior, own: Array) -> Array:
    """The regression of the rows' random effects z·δₖ on z, from the K × q estimates of the δₖ.

    The model takes a task's random effects to be independent of its rows' features. If they are
    not, the slopes within tasks differ from the trend between them (Mundlak, 1978), and a row's
    features tell of its new task. The regression is multiplied by 1 − s², where s is the share of
    its sum of squares that chance would give. So it is near 0 where the model holds.
    """
    prior, has_rows = posterior.prior, posterior.sums.counts > 0
    # Each row counts alike, however noisy its task is, as each new row will.
    weights = (posterior.sums.counts / posterior.sums.mass.clip(1e-300))[:, None, None]
    grams, own = (weights * posterior.sums.grams(prior.varying))[has_rows], own[has_rows]
    inverse = np.linalg.inv(grams.sum(axis=0) + np.eye(own.shape[1]))
    products = np.matvec(grams, own).sum(axis=0)
    apart = grams - grams.mean(axis=0)
    by_chance = np.sum((inverse @ apart) * (apart @ (own.T @ own))) / len(own)
    share = by_chance / max(products @ inverse @ products, by_chance, 1e-300)
    return inverse @ products * (1 - share**2)


def quantile_shift(posterior: Posterior, rows: TaskData, q: float) -> float:
    """What puts the share q of the scaled training rows below their quantiles as in new tasks.

    A known task's quantile includes the error in its effects, and so does the fixed intercept,
    which a new task's spread would count again. Each task weighs alike. The shared effects were
    fitted to these rows and will not be to new ones, so their variance is added twice, as in
    Mallows's Cp.
    """
    from scipy.optimize import brentq

    at = np.random.default_rng(0).permutation(rows.n_rows)[:MAX_SHIFT_ROWS]
    X, weights = observed_rows(rows)[at], (rows.weights / rows.mass[rows.task])[at]
    shared = Covariance(posterior.prior, posterior.sums, posterior.features).variances
    scores = new_task_scores(posterior, X)
    variances = new_task_scores(posterior, X, shared).variance - scores.variance
    residuals, sd = rows.y[at] - averaged(posterior, scores), np.sqrt(2 * variances.clip(1e-20))

    def excess(shift: float) -> float:
        return np.average(ndtr((shift - residuals) / sd), weights=weights) - q

    return brentq(excess, np.min(residuals - 9 * sd), np.max(residuals + 9 * sd), maxiter=500)


def new_task_scores(
    posterior: Posterior, rows: Matrix, shared: Callable[[Matrix], Array] | None = None
) -> Normal:
    """The scaled scores of rows in new tasks, over the random effects that those may have.

    `shared` gives the posterior variances of linear functions of the effects that tasks share. With
    it, their uncertainty counts too.
    """
    prior, mean, variance = posterior.prior, *np.empty((2, rows.shape[0]))
    width = min(len(posterior.shared_mean), MAX_DENSE_LEVELS) + posterior.related_mean.size
    for block in row_blocks(len(mean), width):
        X = rows[block]
        Z, (factor, unexplained) = dense(X[:, prior.varying]), place(posterior, X)
        related = Z @ prior.related
        mean[block] = X @ posterior.shared_mean + np.vecdot(
            factor @ posterior.related_mean, related
        )
        variance[block] = own_variances(posterior, X, unexplained)
        if shared is not None:
            variance[block] += shared(loadings(prior, X, factor))
        if posterior.new_task_shift is not None:
            mean[block] += Z @ posterior.new_task_shift
    return Normal(mean, variance)


def averaged_scores(posterior: Posterior, rows: Matrix, extra_variance: Array) -> Array:
    """The scaled scores whose predictions are those over all new tasks that the rows could be in.

    That is the mean probability or count, or the quantile of the mixture. The shared effects are
    held at their estimates, as they are for known tasks.
    """
    noise, old = posterior.noise, posterior.format_2
    shared = old.variances if old and old.covariance is not None else None
    mean, variance = new_task_scores(posterior, rows, shared)
    if old is None or noise.loss.residual:
        return averaged(posterior, Normal(mean, variance + extra_variance))
    # That release took the probit approximation (MacKay, 1992), and shifted the result.
    shift = rows[:, posterior.prior.varying] @ posterior.new_task_shift
    if noise.loss.binary:
        return (mean - shift) / np.sqrt(1 + np.pi / 8 * variance) + shift
    return mean + variance / 2


def averaged(posterior: Posterior, scores: Normal) -> Array:
    """The score whose prediction is the mean, or the quantile, over this distribution of scores."""
    noise, (mean, variance) = posterior.noise, scores
    if isinstance(noise.loss, Quantile):
        wide, narrow = (
            mixtures.residual_quantile(noise, noise.variances[-1], each, noise.loss.q)
            for each in (variance, 0 * variance)
        )
        return mean + wide - narrow
    if noise.loss.residual:
        return mean
    return mixtures.mean_log_odds(mean, variance) if noise.loss.binary else mean + variance / 2


class Predictive(NamedTuple):
    """New observations, in the user's units.

    Attributes
    ----------
    scores, variances : arrays
        The mean and the variance of each one's score, which is normal.
    noise : array
        For a loss of the residual, the variance about the score.
    exposure : array
    tasks : array
        The position of each one's task, or −1 for a new one.
    """

    posterior: Posterior
    scores: Array
    variances: Array
    noise: Array
    exposure: Array
    tasks: Indices

    @property
    def std(self) -> Array:
        noise = self.posterior.noise
        if noise.loss.residual:
            shape = 1 if noise.residual_quantiles is None else noise.residual_quantiles.var()
            return np.sqrt(shape * self.noise + self.variances)
        # A new task's rate is log-normal. Its counts cut a known task's upper tail to a gamma's.
        # Either way, this is the rate's mean square over its squared mean.
        ratio = np.where(self.tasks < 0, np.exp(self.variances.clip(max=100)), 1 + self.variances)
        mean, excess = np.exp(self.scores) * np.sqrt(ratio), (1 + noise.overdispersion) * ratio - 1
        return np.sqrt(mean / self.exposure + excess * mean**2)

    def quantile(self, share: float) -> Array:
        """The value that a new observation stays at or below with this probability."""
        noise = self.posterior.noise
        # How much new tasks differ is known from only as many as were seen.
        of_tasks = (self.tasks < 0) / max(int(np.sum(self.posterior.sums.counts > 0)) - 1, 2)
        if noise.loss.residual and noise.residual_quantiles is None:
            # Student's t, with Satterthwaite's degrees of freedom. The doubt about a task's noise
            # is already in its variance, so that only makes the tails heavier.
            by_noise = self.noise / self.std**2
            of_noise = by_noise**2 / noise.degrees_of_freedom[self.tasks]
            doubt = of_noise + of_tasks * (1 - by_noise) ** 2
            width = mixtures.student_widening(doubt, share) * np.sqrt(1 - 2 * of_noise)
            mean = self.scores - mixtures.normal_offset(noise) * np.sqrt(self.noise)
            return mean + ndtri(share) * width * self.std
        variances = self.variances * mixtures.student_widening(of_tasks, share) ** 2
        if noise.loss.residual:
            return self.scores + mixtures.residual_quantile(noise, self.noise, variances, share)
        log_means = self.scores + np.log(self.exposure)
        counts = mixtures.count_quantile(log_means, variances, noise.overdispersion, share)
        return counts / self.exposure
