"""Replace each task's many rows by a few that give the same squared loss at every W and b.

That loss depends on the rows [x, y] only through their total weight, mean c and scatter matrix RᵀR.
The 2(d + 1) rows c ± (a multiple of a row of R) have the same three.

W holds the coefficients, with a row for each of d features and a column for each of K tasks.
"""

import numpy as np
from scipy import sparse

from .arrays import Array
from .task_data import TaskData
from .tasks import Tasks

BLOCK_ROWS = 4096
"""Rows are factorised this many at a time, so that a sparse matrix is never dense as a whole."""


def n_mirrored_rows(data: Tasks) -> int:
    """The number of rows that `mirrored_rows` makes."""
    return 2 * (data.n_features + 1) * data.n_tasks


def compressed_rows(data: Tasks) -> int:
    """The number of rows that `compress` leaves. It acts only if that at least halves them."""
    few = n_mirrored_rows(data)
    return few if data.n_rows > 2 * few else data.n_rows


def compress(data: TaskData) -> TaskData:
    """Equivalent rows, with R from a QR factorisation, which keeps digits that XᵀX would lose."""
    if compressed_rows(data) == data.n_rows:
        return data
    size = data.n_features + 1
    centres, roots = np.empty((data.n_tasks, size)), np.zeros((data.n_tasks, size, size))
    for k, root in enumerate(roots):
        X, y, weights = data.task_rows(k)
        centres[k] = np.append(weights @ X, weights @ y) / data.mass[k]
        for rows in (slice(start, start + BLOCK_ROWS) for start in range(0, len(y), BLOCK_ROWS)):
            block = np.column_stack([X[rows].toarray() if sparse.issparse(X) else X[rows], y[rows]])
            block = np.sqrt(weights[rows])[:, None] * (block - centres[k])
            root[...] = np.linalg.qr(np.vstack([root, block]), mode="r")
    return mirrored_rows(data, centres, roots)


def mirrored_rows(data: Tasks, centres: Array, roots: Array) -> TaskData:
    """For each task, 2(d + 1) equally weighted rows [x, y] with the mean c and the scatter RᵀR.

    `centres` holds each c and `roots` each R. For the task's total weight m, the rows are
    c ± √((d + 1)/m) times a row of R, and each weighs m / (2(d + 1)).
    """
    size = data.n_features + 1
    steps = roots * np.sqrt(size / data.mass)[:, None, None]
    rows = (centres[:, None] + np.concatenate([steps, -steps], axis=1)).reshape(-1, size)
    task = np.repeat(np.arange(data.n_tasks), 2 * size)
    weights, origin = data.mass[task] / (2 * size), np.arange(len(task))
    return TaskData(
        rows[:, :-1], rows[:, -1], task, weights, origin, data.names, data.feature_names
    )
