"""A change of variables that makes nearly parallel columns of a sparse matrix orthogonal.

A trend a + b·t + c·t² in raw years has three columns that differ by one part in a million. No
scaling of single variables mends that. With the singular value decomposition B = UΣVᵀ of such a
group of columns, the variables z = ΣVᵀx have the orthonormal columns U. Only columns that have
entries in the same rows are grouped, so the matrix stays as sparse as it was.
"""

import numpy as np
from scipy import sparse

from ..data import Indices, Matrix

LEAST_CONDITION, MOST_CONDITION = 100.0, 1e12
"""A group with a smaller condition number does no harm. One with a larger is dependent, and its
smallest direction only rounding."""
LARGEST_GROUP = 200
"""The decomposition takes time in the square of this."""


def whitening(matrix: Matrix, candidates: Indices) -> Matrix | None:
    """A square T such that ``matrix @ T`` has no such group among the candidate columns.

    None means that there is no such group. Any T gives the same problem in z, with x = Tz.
    """
    if len(candidates) < 2:
        return None
    columns = sparse.csc_array(matrix, copy=True)
    columns.eliminate_zeros()
    columns.sort_indices()
    counts, width = np.diff(columns.indptr), matrix.shape[1]
    # Columns whose rows have the same sum of random labels have the same rows.
    labels = np.random.default_rng(0).random(matrix.shape[0])[columns.indices]
    patterns = np.bincount(np.repeat(np.arange(width), counts), labels, width)[candidates]
    order = np.argsort(patterns, kind="stable")
    _, starts, sizes = np.unique(patterns[order], return_index=True, return_counts=True)
    heights = counts[candidates[order[starts]]]
    wanted = (sizes > 1) & (sizes <= np.minimum(heights, LARGEST_GROUP))

    unchanged, entries = np.ones(width, dtype=bool), []
    for size, height in set(zip(sizes[wanted], heights[wanted], strict=True)):
        firsts = starts[(sizes == size) & (heights == height)]
        groups = candidates[order[firsts[:, None] + np.arange(size)]]
        blocks = columns.data[columns.indptr[groups][:, None, :] + np.arange(height)[:, None]]
        # Rows and columns of one size, since it is their directions that are compared.
        blocks = blocks / np.abs(blocks / _lengths(blocks)).max(axis=2, keepdims=True)
        lengths = _lengths(blocks)
        _, values, right = np.linalg.svd(blocks / lengths, full_matrices=False)
        least = values[:, -1] / values[:, 0]
        ill = (least < 1 / LEAST_CONDITION) & (least > 1 / MOST_CONDITION)
        groups, bases = groups[ill], (right[ill] / lengths[ill] / values[ill, :, None])
        unchanged[groups] = False
        entries.append(
            [a.ravel() for a in np.broadcast_arrays(bases, groups[:, None], groups[..., None])]
        )
    if unchanged.all():
        return None
    kept = np.flatnonzero(unchanged)
    data, rows, targets = map(
        np.concatenate, zip(*entries, [np.ones(len(kept)), kept, kept], strict=True)
    )
    return sparse.csr_array((data, (rows, targets)), shape=(width, width))


def _lengths(blocks: np.ndarray) -> np.ndarray:
    return np.linalg.norm(blocks, axis=1, keepdims=True)
