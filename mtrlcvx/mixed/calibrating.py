"""Finding a model file's `Calibration`: the exact variances less the coarse ones, rounded.

The symbols are those of `mtrlcvx.mixed.calibration`.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import sparse

from ..data import Array, Indices, Mask, Matrix, TaskData
from ..data.arrays import dense
from .calibration import NEW, Calibration, Frame
from .covariance import Covariance, loadings, row_blocks
from .posterior import Posterior
from .sums import in_task_blocks

TOLERANCE = 0.013
"""The relative error that rounding may leave in a new observation's variance, as a root mean square
over typical rows. Widths are then off by 0.4 of it on average. Less would tell more of the rows."""
STEPS = 2.0 ** -np.arange(1, 12, 0.5)
"""The shares of that variance that may be rounded to. The coarsest that will do is taken."""
POOLED = 4
"""B tells of no one task, and its error adds to theirs, so it is rounded this much more finely."""
FINE = 0.002
"""The step for a task's or a level's mean variance, which is one number and tells of no row."""


def calibrated(
    posterior: Posterior, exact: Covariance, coarse: Covariance, frame: Frame
) -> Calibration:
    """What `coarse` lacks of `exact`, and of any calibration that the posterior already has."""
    prior, old, n_tasks = posterior.prior, posterior.calibration, posterior.n_tasks
    q, p = len(prior.varying), len(frame.features)
    rest = frame.axes(np.array([NEW]), slice(q, None))
    functions = dense(loadings(prior, rest, np.zeros((p - q, prior.factor.shape[1]))))
    pulls = exact.solve(functions.T), coarse.solve(functions.T)
    # Saving a loaded model again must not add a coarser rounding to the first.
    steps = np.full(n_tasks + 2, np.inf) if old is None else old.steps.copy()
    units, counts, parts = _units(posterior, exact), np.append(posterior.sums.counts, 0), []
    blocks = [np.arange(n_tasks)[at] for at in row_blocks(n_tasks, 4 * q * len(exact.shared))]
    # A task's typical row has its own nested levels, which the frame may lack.
    nested, is_nested = list(_nested_factors(posterior)), np.zeros(len(prior.shared_sd))
    for at, _ in nested:
        is_nested[np.setdiff1d(at, frame.features)] = 1
    level_shares = sparse.csr_array(posterior.sums.task_means @ sparse.diags_array(is_nested))
    level_shares.resize(n_tasks + 1, len(is_nested))
    for tasks in [*blocks, np.array([NEW])]:
        own = frame.axes(tasks, slice(q))
        own = own + level_shares[tasks.repeat(q)] * dense(own[:, [0]])
        missed = _forms(exact, own, tasks, pulls[0]) - _forms(coarse, own, tasks, pulls[1])
        missed += old.forms(own, rest, tasks) if old else 0
        missed /= units[tasks, None, None]
        told = missed * _may_tell(posterior, frame, tasks)
        # The sums of two rows are those rows, so little more than the terms' signs is kept.
        is_pair = (counts[tasks] == 2) & np.isinf(steps[1:][tasks])
        finest = is_pair * np.abs(told[:, 1:]).max(axis=(1, 2), initial=0)
        found, steps[1:][tasks] = _rounded(told, steps[1:][tasks], finest)
        found[:, 0, 0] += _to_step(np.trace(missed - found, axis1=1, axis2=2), FINE)
        parts.append(sparse.csr_array(found.reshape(len(tasks), -1) * units[tasks, None]))

    unit = units[NEW]
    missed = functions @ (pulls[0] - pulls[1]) + (old.shared_form(rest) if old else 0)
    missed *= _are_plain(posterior, frame.features[q:], frame.features[q:]) / unit
    found, steps[:1] = _rounded(POOLED * missed[None], steps[:1], np.zeros(1))
    shared = sparse.csr_array(unit * found[0] / POOLED)
    levels = _of_levels(posterior, exact, frame) - _of_levels(posterior, coarse, frame)
    levels = _to_step(levels + (old.levels if old else 0), FINE * unit)
    no_cells = sparse.csr_array((n_tasks + 1, len(levels)))
    at = sparse.eye_array(len(exact.mean), format="csr")[posterior.features.is_random.nonzero()[0]]
    ratios = exact.variances(at) / coarse.variances(at) * (old.level_ratios if old else 1)
    ratios = np.exp(_to_step(np.log(ratios), TOLERANCE))
    forms = sparse.vstack(parts, "csr")
    result = Calibration(frame, forms, shared, levels, no_cells, steps, ratios)
    for at, tasks in nested:
        # Such a level's error offsets that of its own task, and it is in no other.
        rows = _mean_rows(posterior, at)
        levels[at] += _to_step(_missed(posterior, exact, coarse, result, rows, tasks), FINE * unit)
    return replace(result, cells=_of_cells(posterior, exact, coarse, result, unit))


def hide_their_rows(posterior: Posterior, rows: TaskData) -> Mask:
    """The tasks in whose scaled rows no combination of two-valued slopes singles one row out.

    Such a row has the leverage 1 in a regression on those features.
    """
    varying = posterior.prior.varying
    at = np.append(0, varying[posterior.features.is_two_valued[varying]])
    if len(at) == 1:
        return np.ones(rows.n_tasks, bool)
    Z = dense(rows.X[:, at])[rows.origin if rows.shared_design else slice(None)]
    blocks = in_task_blocks(Z, rows.task, rows.n_tasks)
    inverses = np.linalg.pinv((blocks.T @ Z).reshape(-1, len(at), len(at)), 1e-10, hermitian=True)
    leverages = np.vecdot(blocks @ inverses.reshape(-1, len(at)), Z)
    return np.bincount(rows.task, leverages > 1 - 1e-6, rows.n_tasks) == 0


def _may_tell(posterior: Posterior, frame: Frame, tasks: Indices) -> Mask:
    """The entries of each task's Aₖ that may be kept.

    The coefficients of a task of one or two rows already tell of its features with random slopes.
    They do not tell of the others, so only the mean of two rows is kept of those.
    """
    q, counts = len(posterior.prior.varying), np.append(posterior.sums.counts, np.inf)[tasks]
    found = np.tile(_are_plain(posterior, frame.features[:q], frame.features), (len(tasks), 1, 1))
    if posterior.hide_their_rows is not None:
        found[np.append(posterior.hide_their_rows, False)[tasks], :, :q] = True
    found[counts < 3, :, :q] = True
    found[counts < 3, 1:, q:] = found[counts < 2, :, q:] = False
    return found


def _are_plain(posterior: Posterior, first: Indices, second: Indices) -> Mask:
    """Which products of two features are safe in any task. That of a value which one row alone has
    with the other features would be that row."""
    is_plain, column = ~posterior.features.is_two_valued, posterior.features.column
    is_one_column = column[first, None] == column[second]
    return np.outer(is_plain[first], is_plain[second]) | is_one_column | (first[:, None] == 0)


def _forms(covariance: Covariance, own: Matrix, tasks: Indices, pulls: Array) -> Array:
    """The covariances of the scores of each task's q axes, with each other and with the rest.

    `pulls` is the covariance of the shared effects with the scores of the rest. For a new task,
    only what is due to the shared effects is counted.
    """
    prior, q = covariance.prior, len(covariance.prior.varying)
    if tasks[0] == NEW:
        functions = loadings(prior, own, np.tile(prior.factor.mean(axis=0), (q, 1)))
        among = covariance.covariances(functions, q)
    else:
        functions = covariance.score_functions(own, tasks.repeat(q))
        Z = dense(own[:, prior.varying]).reshape(-1, q, q)
        among = Z @ covariance.own[tasks] @ Z.mT + covariance.covariances(functions, q)
    across = (functions @ pulls).reshape(len(tasks), q, pulls.shape[1])
    return np.concatenate([among, across], axis=2)


def _counted_levels(posterior: Posterior, frame: Frame) -> Indices:
    """The features that vary within tasks, but are not in the frame."""
    return np.setdiff1d(np.flatnonzero(~posterior.features.is_task_level), frame.features)


def _of_levels(posterior: Posterior, covariance: Covariance, frame: Frame) -> Array:
    """What each counted level adds to a score's variance, on average over the tasks."""
    at, found = _counted_levels(posterior, frame), np.zeros(len(posterior.shared_mean))
    if not len(at):
        return found
    tasks, sd = np.arange(posterior.n_tasks), posterior.prior.shared_sd[at]
    centres = covariance.score_functions(frame.axes(tasks, slice(1)), tasks)
    with_tasks = covariance.solve(np.asarray(centres.mean(axis=0)).reshape(-1, 1))[at, 0]
    alone = covariance.variances(sparse.eye_array(len(covariance.mean), format="csr")[at])
    found[at] = sd**2 * alone + 2 * sd * with_tasks
    return found


def _of_cells(
    posterior: Posterior, exact: Covariance, coarse: Covariance, so_far: Calibration, unit: float
) -> sparse.csr_array:
    """What is still missed where a task has had a counted level, as their errors then offset.

    Only the pairs with an interaction are kept, since their coefficients already name them.
    """
    if posterior.sums.cells is None:
        return so_far.cells
    sums, frame = posterior.sums, so_far.frame
    cells = sparse.coo_array(sums.cells)
    variances = posterior.prior.shared_sd**2
    variances = variances / (1 + variances * sums.total.diagonal()[:-1])
    # The pairs of a well-known task and level are the most, and their covariance is negligible.
    matters = 2 * cells.data * exact.own[cells.row, 0, 0] * variances[cells.col] > FINE * unit
    matters &= np.isin(cells.col, _counted_levels(posterior, frame))
    tasks, levels = cells.row[matters], cells.col[matters]
    rows = frame.axes(tasks, slice(1)) + sparse.eye_array(len(variances), format="csr")[levels]
    missed = _missed(posterior, exact, coarse, so_far, rows, tasks)
    entries = _to_step(missed, TOLERANCE * unit), (tasks, levels)
    return sparse.csr_array(entries, so_far.cells.shape)


def _missed(
    posterior: Posterior,
    exact: Covariance,
    coarse: Covariance,
    so_far: Calibration,
    rows: Matrix,
    tasks: Indices,
) -> Array:
    """What the calibration so far lacks of the variances of these rows' scores."""
    true, old = exact.score_variances(rows, tasks), posterior.calibration
    true = old.corrected(true, rows, tasks) if old else true
    return true - coarse.score_variances(rows, tasks) - so_far.gains(rows, tasks)


def _nested_factors(posterior: Posterior) -> Iterator[tuple[Indices, Indices]]:
    """For each grouping factor whose levels lie within tasks, those levels and their tasks."""
    features = posterior.features
    for column in np.unique(features.column[features.is_random & ~features.is_task_level]):
        at = np.flatnonzero(features.column == column)
        tasks, levels = posterior.sums.has_levels(at).nonzero()
        if 0 < len(np.unique(levels)) == len(levels):
            yield at[levels], tasks


def _mean_rows(posterior: Posterior, levels: Indices) -> sparse.csr_array:
    """The mean scaled row of each of these levels of one factor."""
    column, totals = posterior.features.column, sparse.csr_array(posterior.sums.total[levels])
    means = totals[:, :-1] / dense(totals[:, [0]]) * (column != column[levels[0]])
    return sparse.csr_array(means + sparse.eye_array(len(column), format="csr")[levels])


def _rounded(forms: Array, coarsest: Array, finest: Array) -> tuple[Array, Array]:
    """Symmetric forms as rounded upper triangular ones, and the step that each was rounded to.

    That is at most `coarsest`. The first step below `finest` is taken, whatever its error.
    """
    diagonal = np.eye(*forms.shape[1:])
    terms, found = np.triu(forms) * (2 - diagonal), np.zeros(forms.shape)
    steps, left = np.full(len(forms), STEPS[-1]), np.arange(len(forms))
    for step in STEPS:
        found[left] = _to_step(terms[left], step)
        # For a standard normal u, uᵢuⱼ has the variance 1, and uᵢ² has 2.
        errors = np.sum((terms[left] - found[left]) ** 2 * (1 + diagonal), axis=(1, 2))
        will_do = ((errors <= TOLERANCE**2) | (step < finest[left])) & (step <= coarsest[left])
        steps[left[will_do]], left = step, left[~will_do]
    return found, steps


def _to_step(values: Array, step: float) -> Array:
    return (values / step).round() * step


def _units(posterior: Posterior, exact: Covariance) -> Array:
    """For each task and last for a typical one, about the variance of a new observation there."""
    sums, noise = posterior.sums, posterior.noise
    mass = np.where(sums.counts > 0, sums.mass, 1)
    found = noise.variances[:-1] if noise.loss.residual else sums.counts.clip(1) / mass
    found = found + np.sum(exact.own * sums.grams(posterior.prior.varying), axis=(1, 2)) / mass
    return 2 ** _to_step(np.log2(np.append(found, np.median(found))), 0.5)
