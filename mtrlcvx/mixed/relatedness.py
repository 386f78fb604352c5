"""How alike two tasks are: the correlation of their effects that the data supports.

The cosine between two tasks' estimated effects is no such thing. With one random intercept a task
it is ±1, even if the tasks are independent. So this is the correlation, for a typical row, that
follows from structure in the population of tasks: their attributes' fixed effects, the grouping
factors that hold them, Ω, and any distinct groups among their random effects. The symbols are
those of `mtrlcvx.mixed.posterior`.
"""

from itertools import combinations

import numpy as np
from scipy import linalg, sparse
from scipy.special import expit, gammaln, logsumexp, multigammaln

from ..data import Array, Indices
from ..errors import InputError
from .covariance import Covariance
from .effects import omega_rows
from .posterior import Posterior

MAX_TASKS = 10_000
"""The matrix of this many tasks takes 800 MB."""
MAX_GROUPS, MAX_DIRECTIONS, MAX_CLUSTERED = 12, 8, 1000
"""How many groups are sought, in how many principal directions, and from how many of the tasks.
More would find finer structure, at the price of time and of more chances to be misled."""
PRIOR_ODDS = 0.5
"""Of groups against none. Higher odds show fainter groups, and more that are not there."""
AGREEMENT = 3.0
"""A prior against one normal cloud with correlated effects: its log odds fall by this much for each
effect past the second. Groups also make effects correlate, so more finds them among fewer tasks,
and more often takes a few tasks along a line for groups."""
VARIANCE_RATIOS = np.array([0.3, 3, 30, 300])
"""The variance between groups over that within them is a priori one of these."""


def check_size(n_tasks: int) -> None:
    if n_tasks > MAX_TASKS:
        raise InputError(
            f"relatedness compares at most {MAX_TASKS:,} tasks, not {n_tasks:,}, since it is a "
            "matrix of every pair. Pass a list of the tasks to compare."
        )


def relatedness(posterior: Posterior, covariance: Covariance, own: Array, tasks: Indices) -> Array:
    """The correlations among these tasks. `own` holds the K × q estimates of the δₖ."""
    prior, sums, features = posterior.prior, posterior.sums, posterior.features
    gram = sums.grams(prior.varying).sum(axis=0)
    values, vectors = np.linalg.eigh(gram / sums.mass.sum())
    # |δ root|² is the mean square of z·δ over the rows.
    root = vectors * np.sqrt(values.clip(0)) @ vectors.T

    attributes = posterior.task_values
    fixed = attributes @ (posterior.shared_mean * ~features.is_random)
    levels = (attributes @ sparse.diags_array(prior.shared_sd * features.is_random))[tasks]
    through_omega = np.linalg.norm(root.T @ prior.related) * omega_rows(posterior)
    alone = np.sum((root.T @ prior.new_own) ** 2)
    alone += np.sum((root.T @ prior.related) ** 2) * prior.unexplained[tasks]
    points = (own + prior.factor @ posterior.related_mean @ prior.related.T) @ root
    doubt = root.T @ covariance.own.mean(axis=0) @ root
    groups = group_means(points, doubt)
    # Groups may sharpen an Ω that only hints at them, but must not cut up a smooth one.
    omega_is_closer = _alignment(through_omega, points) > _alignment(groups, points)
    if omega_is_closer:
        points = own @ root
        groups = group_means(points, doubt)
    # The groups account for part of the variance, and the rest keeps its form.
    left = 1 - groups.var(axis=0).sum() / max(points.var(axis=0).sum() + doubt.trace(), 1e-300)
    through_omega *= 1 if omega_is_closer else np.sqrt(left)
    factor = np.column_stack([fixed - fixed.mean(), through_omega, groups])

    result = factor[tasks] @ factor[tasks].T
    shared_levels = sparse.coo_array(levels @ levels.T)
    result[shared_levels.coords] += shared_levels.data
    sd = np.sqrt(result.diagonal() + left * alone).clip(1e-150)
    result /= sd
    result /= sd[:, None]
    np.fill_diagonal(result, 1)
    return result


def _alignment(factor: Array, points: Array) -> float:
    """The centred kernel alignment of the factor's rows with the points, up to a constant.

    It measures how closely their inner products agree (Cortes, Mohri and Rostamizadeh, 2012).
    """
    factor = factor - factor.mean(axis=0)
    return float(np.sum((factor.T @ points) ** 2) / (np.linalg.norm(factor.T @ factor) + 1e-300))


def group_means(points: Array, doubt: Array) -> Array:
    """Each point's group's mean, shrunk to 0 unless groups are likelier than one normal cloud.

    The partitions are Ward's, of the leading principal components. Each is tested with a
    covariance of any shape within groups, and with a diagonal one, which takes fewer tasks. `doubt`
    is the posterior covariance of a point.
    """
    from scipy.cluster.hierarchy import fcluster, linkage

    points = points - points.mean(axis=0)
    scatter = np.mean(points**2, axis=0)
    # Each coordinate counts by how well it is known, and not by its size.
    is_known = scatter > doubt.diagonal() / 2 + 1e-12 * scatter.max()
    if not is_known.any():
        return 0 * points
    scales = np.sqrt(scatter + doubt.diagonal())[is_known]
    known = points[:, is_known] / scales
    doubt = doubt[np.ix_(is_known, is_known)] / scales / scales[:, None]
    correlated = _log_odds_of_correlation(known) - AGREEMENT * max(len(scales) - 2, 0)
    correlated = np.logaddexp(0, correlated)
    variances, directions = (each[..., ::-1] for each in np.linalg.eigh(known.T @ known))
    n_directions = min(np.sum(variances > 1e-12 * variances[0]), MAX_DIRECTIONS, len(points) - 3)
    best, best_labels = -np.inf, np.zeros(len(points), np.intp)
    for basis in (directions[:, : count + 1] for count in range(n_directions)):
        projected = known @ basis
        sample = projected[np.argsort(projected[:, 0])[:: len(points) // MAX_CLUSTERED + 1]]
        tree = linkage(sample, "ward")
        for n_groups in range(2, min(MAX_GROUPS, len(points) // 2) + 1):
            labels = np.unique(fcluster(tree, n_groups, "maxclust"), return_inverse=True)[1]
            centres = _centres(sample, labels)
            nearest = np.argmax(projected @ centres.T - np.vecdot(centres, centres) / 2, axis=1)
            labels = np.unique(nearest, return_inverse=True)[1]
            jointly = _jointly(projected, labels, basis.T @ doubt @ basis)
            separately = _log_bayes_factor(known, labels, doubt.diagonal()) - correlated
            found = max(jointly, separately) + _log_partition_prior(labels)
            if found > best and _are_distinct(projected, labels):
                best, best_labels = found, labels
    # A task that is alone in its group is unlike the rest, which does not make the rest alike.
    in_company = np.bincount(best_labels)[best_labels] > 1
    means = _centres(points, best_labels)[best_labels]
    means = (means - means[in_company].sum(axis=0) / max(in_company.sum(), 1)) * in_company[:, None]
    return np.sqrt(expit(best + np.log(PRIOR_ODDS))) * means


def _log_bayes_factor(points: Array, labels: Indices, doubts: Array) -> float:
    """The log Bayes factor of these groups against one, for centred normal points.

    It is that of a one-way analysis of variance with random means (Box and Tiao, 1973). The
    coordinates are independent, and `doubts` are the variances of their estimation errors.
    """
    sizes, total = np.bincount(labels), np.mean(points**2, axis=0)
    between = sizes[:, None] * _centres(points, labels) ** 2 / len(points) / total
    # Estimates from a few labels or counts take few distinct values, which are no groups. So the
    # scatter within groups is taken to be at least that of the estimates' errors.
    between *= np.minimum(1, total / (total + doubts) / between.sum(axis=0).clip(1e-300))
    inflation = 1 + VARIANCE_RATIOS[:, None] * sizes
    of_means = np.log(inflation).sum(axis=1) + np.log(
        np.sum(sizes / inflation, axis=1) / len(points)
    )
    logs = -(len(points) - 1) * np.log1p(-(1 - 1 / inflation) @ between) - of_means[:, None]
    return float(np.sum(logsumexp(logs / 2, axis=0) - np.log(len(logs))))


def _jointly(points: Array, labels: Indices, doubt: Array) -> float:
    """`_log_bayes_factor` along the canonical variates, for a covariance of any shape."""
    if len(points) - labels.max() - 1 <= 2 * points.shape[1]:  # Too few to estimate it.
        return -np.inf
    apart = points - _centres(points, labels)[labels]
    basis = linalg.eigh(apart.T @ apart, points.T @ points)[1]
    return _log_bayes_factor(points @ basis, labels, np.vecdot(basis.T @ doubt, basis.T))


def _log_odds_of_correlation(points: Array) -> float:
    """The log Bayes factor of one cloud with correlated coordinates against independent ones.

    Each covariance has an inverse Wishart prior with uniform correlations, at its best scale.
    """
    n, scales = len(points) - 1, np.geomspace(1e-3, 10, 13)

    def log_likelihood(eigenvalues: Array) -> float:
        size, nu = len(eigenvalues), len(eigenvalues) + 1
        fits = nu * size * np.log(scales) - (nu + n) * np.log(scales[:, None] + eigenvalues).sum(1)
        return float(multigammaln((nu + n) / 2, size) - multigammaln(nu / 2, size) + fits.max() / 2)

    unit = points / np.linalg.norm(points, axis=0)
    jointly = log_likelihood(n * np.linalg.eigvalsh(unit.T @ unit).clip(0))
    return jointly - points.shape[1] * log_likelihood(np.array([n]))


def _log_partition_prior(labels: Indices) -> float:
    """The log prior of a partition given its number of groups, for uniform Dirichlet shares."""
    sizes = np.bincount(labels)
    of_shares = gammaln(sizes + 1).sum() + gammaln(len(sizes)) - gammaln(len(labels) + len(sizes))
    return float(of_shares + gammaln(len(sizes) + 1))


def _are_distinct(points: Array, labels: Indices) -> bool:
    """Whether the density dips between every two groups, as it does not in one skewed cloud.

    On Fisher's discriminant, with the two centres at 0 and 1, a band about ½ must hold fewer than
    half as many points as a band of the same width about either centre.
    """
    centres = _centres(points, labels)
    apart = points - centres[labels]
    inverse = np.linalg.pinv(apart.T @ apart + 1e-12 * points.T @ points)
    for a, b in combinations(range(len(centres)), 2):
        direction = inverse @ (centres[b] - centres[a])
        places = (points[(labels == a) | (labels == b)] - centres[a]) @ direction
        places /= (centres[b] - centres[a]) @ direction
        first, middle, second = (np.sum(np.abs(places - at) < 1 / 6) for at in (0, 0.5, 1))
        if 2 * middle >= min(first, second):
            return False
    return True


def _centres(points: Array, labels: Indices) -> Array:
    members = labels == np.arange(labels.max() + 1)[:, None]
    return members @ points / members.sum(axis=1, keepdims=True)
