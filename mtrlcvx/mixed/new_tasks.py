"""Adding tasks to a fit: from a few rows of each, or from a known Ω alone.

The variances stay as they are, and so do the earlier tasks' coefficients. The symbols are those of
`mtrlcvx.mixed.posterior`.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from ..data import Array, Indices, Matrix, TaskData
from ..data.arrays import dense
from ..errors import InputError, listing
from ..models.problem import SHARED
from ..solving import Solution
from ..solving.compact import OWN, Coefficients, CompactSolution, on_features
from .covariance import Covariance
from .effects import omega_variance
from .likelihoods import likelihood_of
from .observations import Cavities, Sites, sites_of
from .posterior import Posterior, Prior, Sums
from .predictive import place, typical_variances
from .sums import Interactions, sums_of

MAX_SWEEPS, SETTLED = 100, 1e-4
"""The scores have settled once none moves by this share of its posterior standard deviation."""


def with_tasks(
    posterior: Posterior, old: Solution, data: TaskData, known: Indices, unseen: Array
) -> tuple[Posterior, Solution]:
    """The posterior and the solution that have also seen these tasks' rows.

    `known` is each task's position if only Ω has named it so far, and otherwise −1. `unseen` is
    the variance of each row's new levels, in the grouping factors that hold the tasks.
    """
    scaling, noise = posterior.scaling, posterior.noise
    y = noise.loss.targets(data.y) / scaling.target_scale[0] - scaling.level
    names = "", *data.feature_names
    rows = replace(data, X=scaling.rows(data.X), y=y, feature_names=names)
    rows = rows if rows.weights.all() else rows.take(rows.weights > 0)
    _require_constant_attributes(posterior, rows)
    factor, unexplained = place(posterior, rows.X[rows.starts])
    factor[known >= 0] = posterior.prior.factor[known[known >= 0]]
    unexplained[known >= 0] = posterior.prior.unexplained[known[known >= 0]]
    prior = replace(
        _prior_of(posterior, factor, unexplained), new_level_variances=unseen[data.starts]
    )

    grown, scaled = _learnt(posterior, prior, rows, known)
    added, b = _in_user_units(posterior, scaled)
    # The fixed effects stay, so the new tasks' intercepts hold whatever differs from them.
    at, shared = np.flatnonzero(posterior.features.is_task_level[1:]), old.shared_w
    assert shared is not None
    kept = shared[at] / added.scales[0]
    b += data.X[data.starts][:, at] @ (added.common[0, at] - kept) * added.scales
    added.common[0, at] = kept
    return grown, _with_columns(old, grown, known, added, b)


def with_rowless_tasks(
    posterior: Posterior,
    old: Solution,
    names: Sequence[Hashable],
    factor: Array,
    unexplained: Array,
) -> tuple[Posterior, Solution]:
    """The posterior and the solution, extended to tasks that have no rows.

    `factor` has their rows of Φ, and `unexplained` the parts of Ωₖₖ that Φ leaves out.
    """
    prior, size = _prior_of(posterior, factor, unexplained), len(old.feature_names) + 2
    empty = Sums(
        sparse.csr_array((len(names) * len(prior.varying), size)),
        sparse.csr_array((size, size)),
        np.zeros(len(names)),
        sparse.csr_array((len(names), size - 1)),
    )
    known = np.full(len(names), -1)
    grown = _with_room(posterior, names, known, prior, empty)
    scaled = _coefficients(prior, posterior.shared_mean, posterior.related_mean)
    return grown, _with_columns(old, grown, known, *_in_user_units(posterior, scaled))


def _prior_of(posterior: Posterior, factor: Array, unexplained: Array) -> Prior:
    """The prior of further tasks."""
    scales = np.tile(posterior.prior.new_own_scales, (len(factor), 1))
    return replace(
        posterior.prior,
        factor=factor,
        unexplained=unexplained,
        own_scale=scales,
        new_level_variances=None,
    )


def _learnt(
    posterior: Posterior, prior: Prior, rows: TaskData, known: Indices
) -> tuple[Posterior, Coefficients]:
    """The posterior with the new tasks, and their scaled coefficients.

    The unknowns are the changes of the effects from their posterior means. Those means already fit
    the earlier rows, whose targets are therefore 0. The new rows become Gaussian observations as in
    estimation.
    """
    noise, sums = posterior.noise, posterior.sums
    no_targets = sparse.diags_array(np.append(np.ones(rows.n_features), 0))
    sums = replace(sums, tasks=sums.tasks @ no_targets, total=no_targets @ sums.total @ no_targets)
    at = np.where(known < 0, posterior.n_tasks + np.cumsum(known < 0) - 1, known)
    before = _coefficients(prior, posterior.shared_mean, posterior.related_mean)
    expected = before.scores(rows.X, rows.task) + posterior.offset
    weights = rows.weights / noise.mean_weight if noise.loss.residual else rows.weights
    if noise.loss.quadratic:
        sites = Sites(rows.y, weights / noise.variances[-1])
    else:
        sites = Sites(*likelihood_of(noise, rows.y, weights).first_sites(rows.task))
    has_levels = noise.precisions is not None and np.ptp(noise.precisions) > 0
    nu, scores = noise.degrees_of_freedom[-1], expected
    for _ in range(MAX_SWEEPS):
        observed = replace(rows, y=sites.y - expected, weights=sites.precisions)
        new_sums = sums_of(observed, prior)
        grown = _with_room(replace(posterior, sums=sums), rows.names, known, prior, new_sums)
        covariance = Covariance(grown.prior, grown.sums, grown.features)
        theta, gamma = covariance.split(covariance.mean)
        own, cells = covariance.own_means()[at], sparse.csr_array(before.rest.shape)
        moves = _coefficients(prior, theta, gamma, own).scores(rows.X, rows.task)
        if prior.interaction_sd.any():
            cells = Interactions(observed, prior).means(observed.y - moves)
            moves += (cells[rows.task] * rows.X).sum(axis=1)
        if noise.loss.quadratic and not has_levels:
            break
        last, scores = scores, expected + moves
        variances = _row_variances(covariance, observed, prior, at[rows.task])
        leverages = (sites.precisions * variances).clip(1e-300, 1 - 1e-6)
        if has_levels:
            # Each task's precision has a gamma posterior, as in `task_noise`.
            freedom = nu + np.bincount(rows.task, 1 - leverages)
            squares = np.bincount(rows.task, weights * (rows.y - scores) ** 2)
            squares += (nu - 2) * noise.variances[-1]
            grown.noise.variances[at] = squares / (freedom - 2)
            grown.noise.degrees_of_freedom[at] = freedom
            sites = Sites(rows.y, weights * (freedom / squares)[rows.task])
        else:
            odds = leverages / (1 - leverages)
            cavities = Cavities(scores - (sites.y - scores) * odds, odds / sites.precisions)
            new = sites_of(noise, rows.y, weights, cavities)
            total = sites.precisions + new.precisions  # Half a step, so that it cannot overshoot.
            sites = Sites((sites.precisions * sites.y + new.precisions * new.y) / total, total / 2)
        if np.all((scores - last) ** 2 <= SETTLED**2 * variances):
            break
    grown.shared_mean, grown.related_mean = grown.shared_mean + theta, grown.related_mean + gamma
    if grown.score_variances is not None:
        grown.score_variances[at] = typical_variances(grown)[at]
    found = _coefficients(prior, grown.shared_mean, grown.related_mean, own)
    return grown, replace(found, parts={OWN: found.parts[OWN] + cells})


def _row_variances(covariance: Covariance, rows: TaskData, prior: Prior, tasks: Indices) -> Array:
    """The posterior variances of the scores of rows that these equations hold.

    Times a row's precision that is its leverage, which must stay below 1. The approximations that
    serve for intervals do not ensure that.
    """
    if not prior.interaction_sd.any():
        return covariance.score_variances(rows.X, tasks)
    # Given all else, the cells' effects take up a part of any error in their rows' scores.
    whitened = Interactions(rows, prior).whitened
    pulls = sparse.csr_array((whitened / rows.weights).T)
    left = rows.X - pulls @ (whitened @ rows.X)
    return covariance.score_variances(left, tasks) + (pulls**2).sum(axis=1)


def _coefficients(
    prior: Prior, theta: Array, gamma: Array, own: Array | float = 0.0
) -> Coefficients:
    """θ + BΓᵀφ + δ for each of the prior's tasks."""
    varying = prior.factor @ gamma @ prior.related.T + own
    return Coefficients.around(theta, {OWN: on_features(varying, prior.varying, len(theta))})


def _in_user_units(posterior: Posterior, scaled: Coefficients) -> tuple[Coefficients, Array]:
    """The coefficients and the intercepts of further tasks."""
    scaling, ones = posterior.scaling, np.ones(len(scaled.groups))
    b = ones * (scaling.level + scaling.offset)
    return scaling.restored(scaled, b, ones * scaling.target_scale[0])


def _order(n_tasks: int, known: Indices) -> Indices:
    """Of the earlier tasks followed by the added ones, those that remain, each in its place."""
    added, order = n_tasks + np.arange(len(known)), np.arange(n_tasks)
    order[known[known >= 0]] = added[known >= 0]
    return np.append(order, added[known < 0])


def _stacked(first: Matrix, second: Matrix, order: Indices) -> Matrix:
    if sparse.issparse(first):
        return sparse.vstack([first, sparse.csr_array(second)], "csr")[order]
    return np.concatenate([first, dense(second)])[order]


def _with_room(
    posterior: Posterior, names: Sequence[Hashable], known: Indices, prior: Prior, sums: Sums
) -> Posterior:
    """The posterior with these tasks' names, rows of Φ and sums."""
    old, noise, order = posterior.scaling, posterior.noise, _order(posterior.n_tasks, known)
    n_new, size, before = len(order) - posterior.n_tasks, len(prior.varying), posterior.sums
    variances, hide = posterior.score_variances, posterior.hide_their_rows
    weight = 1 / noise.mean_weight if noise.loss.residual else 1.0
    scaling = replace(
        old,
        names=(*old.names, *(name for name, at in zip(names, known, strict=True) if at < 0)),
        task_weights=np.append(old.task_weights, np.full(n_new, weight)),
        target_scale=np.append(old.target_scale, np.full(n_new, old.target_scale[0])),
    )
    if old.task_offsets is not None:
        scaling.task_offsets = np.pad(old.task_offsets, (0, n_new))
    if noise.precisions is not None:
        usual = np.full(n_new, 1 / noise.variances[-1])
        noise = replace(noise, precisions=np.append(noise.precisions, usual))
    if old.attributes is not None:
        used = np.isin(np.arange(old.attributes.shape[1]), old.attributes.indices)
        values = sums.task_means @ sparse.diags_array(used.astype(float))
        scaling.attributes = _stacked(old.attributes, values, order)
    return replace(
        posterior,
        scaling=scaling,
        hide_their_rows=None
        if hide is None
        else np.append(hide, np.zeros_like(known, bool))[order],
        format_2=posterior.format_2 and posterior.format_2._replace(directions=None),
        calibration=posterior.calibration and posterior.calibration.with_tasks(order),
        score_variances=None if variances is None else np.pad(variances, (0, n_new)),
        prior=replace(
            prior,
            factor=_stacked(posterior.prior.factor, prior.factor, order),
            unexplained=_stacked(posterior.prior.unexplained, prior.unexplained, order),
            own_scale=_stacked(posterior.prior.own_scales, prior.own_scales, order),
            new_level_variances=_stacked(
                _new_level_variances(posterior.prior), _new_level_variances(prior), order
            ),
            first_omega_variance=omega_variance(posterior),
        ),
        noise=replace(
            noise,
            variances=np.pad(noise.variances, (0, n_new), "edge"),
            degrees_of_freedom=np.pad(noise.degrees_of_freedom, (0, n_new), "edge"),
        ),
        sums=Sums(
            _stacked(before.tasks, sums.tasks, (size * order[:, None] + np.arange(size)).ravel()),
            before.total
            + (sparse.csr_array if sparse.issparse(before.total) else dense)(sums.total),
            _stacked(before.counts, sums.counts, order),
            None if before.cells is None else _stacked(before.cells, sums.cells, order),
        ),
    )


def _new_level_variances(prior: Prior) -> Array:
    given = prior.new_level_variances
    return np.zeros(len(prior.factor)) if given is None else given


def _with_columns(
    old: Solution, grown: Posterior, known: Indices, added: Coefficients, b: Array
) -> Solution:
    """The solution with the added tasks' coefficients and b, each in its place by `_order`."""
    order = _order(len(old.b), known)
    if isinstance(old, CompactSolution):
        held = old.coefficients
    else:
        parts = {name: sparse.csr_array(V.T) for name, V in old.components.items()}
        scales = grown.scaling.target_scale[: len(old.b)]
        common = parts.pop(SHARED)[[0]].toarray()[0] / scales[0]
        held = replace(Coefficients.around(common, parts), scales=scales)
    if (factor := grown.prior.factor).size:
        factor = factor / np.linalg.norm(factor)
    else:
        assert old.omega_factor is not None
        factor = np.pad(old.omega_factor, [(0, len(order) - len(old.b)), (0, 0)])
    joined = CompactSolution.like(old, held.joined(added, order))
    return replace(
        joined, b=_stacked(old.b, b, order), names=grown.scaling.names, omega_factor=factor
    )


def _require_constant_attributes(posterior: Posterior, rows: TaskData) -> None:
    at = np.flatnonzero(posterior.features.attribute >= 0)
    values = rows.X[:, at]
    steps = dense(abs(values - values[rows.starts[rows.task]]).sum(axis=0))
    if moving := [rows.feature_names[j] for j in at[steps > 1e-9 * rows.n_rows]]:
        raise InputError(
            f"The task attribute {listing(moving)} differs between rows of a new task, or has "
            "gaps. Give each task one value."
        )
