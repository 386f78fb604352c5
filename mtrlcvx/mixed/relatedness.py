"""How alike two tasks are: the correlation of their effects that the data supports.

The cosine between two tasks' estimated effects is no such thing. With one random intercept a task
it is ±1, even if the tasks are independent. So this is the correlation, for a typical row, that
follows from structure in the population of tasks: their attributes' fixed effects, the grouping
factors that hold them, Ω, and any distinct groups among their own random effects. The symbols are
those of `mtrlcvx.mixed.posterior`.
"""

from itertools import combinations

import numpy as np
from scipy import linalg, sparse
from scipy.special import expit, gammaln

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
PRIOR_ODDS = 0.02
"""Of groups against none. The best of many partitions is tested, so the odds must be long."""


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
    root = vectors * np.sqrt(values.clip(0))  # |δ root|² is the mean square of z·δ over the rows.

    attributes = posterior.task_values
    fixed = attributes @ (posterior.shared_mean * ~features.is_random)
    levels = (attributes @ sparse.diags_array(prior.shared_sd * features.is_random))[tasks]
    through_omega = np.linalg.norm(root.T @ prior.related)
    groups = group_means(own @ root, root.T @ covariance.own.mean(axis=0) @ root)
    factor = np.column_stack([fixed - fixed.mean(), through_omega * omega_rows(posterior), groups])
    # The groups account for part of the variance of the δₖ.
    alone = np.sum((root.T @ prior.own) ** 2) * prior.new_own_scale**2
    alone -= np.mean(np.vecdot(groups, groups))
    alone = max(alone, np.mean(np.sum((own @ root - groups) ** 2, axis=1)))
    alone = alone + through_omega**2 * prior.unexplained[tasks]

    result = factor[tasks] @ factor[tasks].T
    shared_levels = sparse.coo_array(levels @ levels.T)
    result[shared_levels.coords] += shared_levels.data
    sd = np.sqrt(result.diagonal() + alone).clip(1e-150)
    result /= sd
    result /= sd[:, None]
    np.fill_diagonal(result, 1)
    return result


def group_means(points: Array, doubt: Array) -> Array:
    """Each point's group's mean, shrunk to 0 unless groups are likelier than one normal cloud.

    The partitions are Ward's, of the leading principal components. `doubt` is the posterior
    covariance of a point.
    """
    from scipy.cluster.hierarchy import fcluster, linkage

    points = points - points.mean(axis=0)
    variances, directions = (each[..., ::-1] for each in np.linalg.eigh(points.T @ points))
    n_directions = min(np.sum(variances > 1e-12 * variances[0]), MAX_DIRECTIONS, len(points) - 3)
    best, best_labels = -np.inf, np.zeros(len(points), np.intp)
    for basis in (directions[:, : count + 1] for count in range(n_directions)):
        projected = points @ basis
        sample = projected[np.argsort(projected[:, 0])[:: len(points) // MAX_CLUSTERED + 1]]
        tree = linkage(sample, "ward")
        for n_groups in range(2, min(MAX_GROUPS, len(points) // 2) + 1):
            labels = np.unique(fcluster(tree, n_groups, "maxclust"), return_inverse=True)[1]
            centres = _centres(sample, labels)
            nearest = np.argmax(projected @ centres.T - np.vecdot(centres, centres) / 2, axis=1)
            labels = np.unique(nearest, return_inverse=True)[1]
            found = _log_bayes_factor(projected, labels, basis.T @ doubt @ basis)
            if found > best and _are_distinct(projected, labels):
                best, best_labels = found, labels
    # A task that is alone in its group is unlike the rest, which does not make the rest alike.
    in_company = np.bincount(best_labels)[best_labels] > 1
    means = _centres(points, best_labels)[best_labels]
    means = (means - means[in_company].sum(axis=0) / max(in_company.sum(), 1)) * in_company[:, None]
    return np.sqrt(expit(best + np.log(PRIOR_ODDS))) * means


def _log_bayes_factor(points: Array, labels: Indices, doubt: Array) -> float:
    """Of normal groups with one covariance, this partition included, against one group.

    The covariance has Jeffreys's prior, the groups' means are a priori as scattered as the points,
    and their shares are uniform on the simplex.
    """
    sizes, (n_points, n_directions) = np.bincount(labels), points.shape
    n_groups, total = len(sizes), points.T @ points
    if n_points - n_groups <= n_directions:
        return -np.inf
    apart = points - _centres(points, labels)[labels]
    shares, basis = linalg.eigh(apart.T @ apart, total)
    # Estimates from a few labels or counts take few distinct values, which are no groups: the
    # scatter within true groups is at least that of the estimates' errors.
    errors = n_points * np.vecdot(basis.T @ doubt, basis.T)
    log_ratio = -np.log(np.maximum(shares, errors / (1 + errors)).clip(1e-12)).sum()
    of_means = n_directions / 2 * (np.log(sizes).sum() - np.log(n_points))
    of_partition = gammaln(sizes + 1).sum() + gammaln(n_groups) - gammaln(n_points + n_groups)
    return float(
        (n_points - n_groups) / 2 * log_ratio - of_means + of_partition + gammaln(n_groups + 1)
    )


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
