"""A coarse description of each task's rows, which a model file keeps in place of their sums.

The sums of products disclose rows: those with a feature that is nonzero in one row of a task are
that row. So does a task's posterior covariance, which inverts to them. But an interval needs only
roughly how a task's rows lie. So the file has rounded means and standard deviations of the features
in each task, one rounded correlation matrix for all tasks, and nothing of the targets.
`calibration` makes up for what the intervals then lack.
"""

import numpy as np
from scipy import linalg, sparse

from ..data import Array, Indices, Mask
from ..data.arrays import dense
from ..records.schema import CoarseSumsRecord
from .calibration import Frame
from .posterior import Features, Posterior, Sums

MIN_ROWS = 5
"""A task with fewer rows is described by the means and standard deviations of all rows."""
MEAN_STEP, SCALE_STEP = 1 / 4, 2 ** (1 / 6)
"""A mean is rounded to this many standard deviations, and a scale to a power of the second. Finer
steps would give closer intervals, and tell more about single rows."""
SUPPORTED = 4.0
"""A correlation among n rows is kept if it exceeds this over √n. One row with a unique level gives
that level a correlation with each other feature of the row's z-score over √n."""
MAX_DESCRIBED_LEVELS = 50
"""A crossed factor with more levels has only each level's total precision kept."""


def coarsened(posterior: Posterior) -> CoarseSumsRecord:
    sums, features, varying = posterior.sums, posterior.features, posterior.prior.varying
    described, counted = _described(features, varying)
    mass, is_large = sums.mass, sums.counts >= MIN_ROWS
    total = dense(sums.total[described][:, described])
    means = dense(sums.task_means[:, described])
    overall = mass @ means / mass.sum()
    overall_variance = total.diagonal() / mass.sum() - overall**2
    own_means = np.where(is_large[:, None], means, overall)
    crossed = (means.T * mass) @ own_means
    scatter = total - crossed - crossed.T + (own_means.T * mass) @ own_means

    variances = np.tile(scatter.diagonal() / mass.sum(), (len(mass), 1))
    grams = sums.grams(varying)
    at = np.searchsorted(described, varying[1:])
    variances[:, at] = (
        grams.diagonal(0, 1, 2)[:, 1:] / mass.clip(1e-300)[:, None] - means[:, at] ** 2
    )
    variances[~is_large] = overall_variance
    sds = np.sqrt(np.where(variances > 1e-12 * overall_variance, variances.clip(0), 0))
    columns = np.where(features.is_indicator, features.column, -1 - np.arange(len(features.column)))
    correlations = _correlations(scatter, posterior.noise.n_rows, columns[described])
    sds = _rounded_scale(sds)
    steps = np.where(sds > 0, MEAN_STEP * sds, 1e-6)
    cells = None if sums.cells is None else sums.cells.copy()
    if cells is not None:
        cells.data = _rounded_scale(cells.data)
    return {
        "kind": "coarse",
        "n_rows": sums.counts,
        "precision": mass,
        "task_level_values": posterior.task_values,
        "described": described,
        "means": (own_means / steps).round() * steps,
        "sds": sds,
        "correlations": sparse.csr_array(correlations),
        "level_precision": _rounded_scale(sums.total.diagonal()[:-1] * counted),
        "cell_precision": cells,
    }


def expanded(record: CoarseSumsRecord, varying: Indices) -> Sums:
    """The sums of rows that fit the description, and have targets of 0."""
    mass, described, sds = record["precision"], record["described"], record["sds"]
    size = len(record["level_precision"])
    placed = sparse.eye_array(size + 1, format="csr")[described]
    values = sparse.csr_array(record["task_level_values"], copy=True)
    values.resize(len(mass), size + 1)
    means = values + sparse.csr_array(record["means"]) @ placed
    correlations = dense(record["correlations"])

    at = np.searchsorted(described, varying[1:])
    within = np.zeros((len(mass), len(varying), len(described)))
    within[:, 1:] = (mass[:, None] * sds[:, at])[:, :, None] * correlations[at] * sds[:, None, :]
    weighted = sparse.diags_array((mass[:, None] * dense(means[:, varying])).ravel())
    tasks = weighted @ means[np.arange(len(mass)).repeat(len(varying))]
    tasks += sparse.csr_array(within.reshape(tasks.shape[0], len(described))) @ placed
    total = means.T @ sparse.diags_array(mass) @ means
    total += placed.T @ sparse.csr_array((sds.T * mass) @ sds * correlations) @ placed
    total += sparse.diags_array(np.append(record["level_precision"], 0))
    stored = dense if 2 * len(described) > size else sparse.csr_array
    return Sums(stored(tasks), stored(total), record["n_rows"], record["cell_precision"])


def frame_of(record: CoarseSumsRecord, varying: Indices) -> Frame:
    """The coordinates in which the described rows are white."""
    described, sds = record["described"], record["sds"]
    has_slope = np.isin(described, varying)
    order = np.argsort(~has_slope, kind="stable")
    typical, means, values = (
        np.sqrt(np.mean(sds**2, axis=0)),
        record["means"],
        record["task_level_values"],
    )
    sds = np.vstack([np.where(has_slope, sds, typical), typical])
    values = sparse.vstack([values, sparse.csr_array(values.mean(axis=0)[None])])
    return Frame(
        np.append(0, described[order]),
        np.insert(np.vstack([means, means.mean(axis=0)])[:, order], 0, 0, axis=1),
        np.insert(sds[:, order], 0, 1, axis=1),
        linalg.block_diag(1, dense(record["correlations"])[np.ix_(order, order)]),
        sparse.csr_array(values * (np.arange(values.shape[1]) > 0)),
    )


def _described(features: Features, varying: Indices) -> tuple[Indices, Mask]:
    """The features that vary within tasks: those to describe, and the levels only to count."""
    moves = ~features.is_task_level
    moves[varying], moves[0] = True, False
    counted = moves & (np.bincount(features.column + 1)[features.column + 1] > MAX_DESCRIBED_LEVELS)
    counted[varying] = False
    return np.flatnonzero(moves & ~counted), counted


def _correlations(scatter: Array, n_rows: float, columns: Indices) -> Array:
    """The correlations that many rows support, rounded to a standard error on Fisher's scale.

    Those among the levels of one category tell only how common each is, and are all kept.
    """
    sd = np.sqrt(scatter.diagonal().clip(1e-300))
    exact = (scatter / sd / sd[:, None]).clip(-1 + 1e-9, 1 - 1e-9)
    z = np.arctanh(exact) * np.sqrt(n_rows)
    found = np.tanh(np.where(np.abs(z) > SUPPORTED, z.round(), 0) / np.sqrt(n_rows))
    found = np.where(columns == columns[:, None], exact, found)
    np.fill_diagonal(found, 1)
    ridge = -np.linalg.eigvalsh(found).min(initial=0)
    return (found + ridge * np.eye(len(found))) / (1 + ridge)


def _rounded_scale(values: Array) -> Array:
    powers = np.log(values.clip(1e-300)) / np.log(SCALE_STEP)
    return np.where(values > 0, SCALE_STEP ** powers.round(), 0)
