"""From Gaussian observations to their `Sums`: the sufficient statistics for the effects.

The symbols are those of `mtrlcvx.mixed.posterior`.
"""

import numpy as np
from scipy import sparse

from ..data import Array, Indices, Matrix, TaskData
from ..data.arrays import dense
from .inversion import inverted_triangles
from .posterior import Prior, Sums

WORTH_A_CALL = 20_000
"""A task with this many products pays for a call to BLAS. Smaller ones are summed all at once."""


def sums_of(data: TaskData, prior: Prior) -> Sums:
    """The sums of scaled rows whose targets are Gaussian, and whose weights are precisions."""
    products = data.n_rows / data.n_tasks * len(prior.varying) * data.n_features
    by_blas = data.shared_design or (products > WORTH_A_CALL and not sparse.issparse(data.X))
    if by_blas and not prior.interaction_sd.any():
        return Sums(*_task_by_task(data, prior.varying), data.counts)
    X = observed_rows(data)
    joined = with_column(X, data.y)
    weighted = joined * data.weights[:, None]
    Z = in_task_blocks(dense(X[:, prior.varying]), data.task, data.n_tasks)
    tasks, total, cells = Z.T @ weighted, joined.T @ weighted, None
    if prior.interaction_sd.any():
        interactions = Interactions(data, prior)
        explained = interactions.whitened @ joined
        tasks = tasks - (interactions.whitened @ Z).T @ explained
        total, cells = total - explained.T @ explained, interactions.precisions
    if sparse.issparse(X):
        tasks, total = sparse.csr_array(tasks), sparse.csr_array(total)
    return Sums(tasks, total, data.counts, cells)


class Interactions:
    """The random effects of the cells, each a task and a level that occur together.

    Let E be their design in units of their standard deviations, and W the rows' precisions. With
    CCᵀ = I + EᵀWE, which has a block for each task, integrating them out leaves the precision
    W − FᵀF, where F = C⁻¹EᵀW is `whitened` (the Woodbury identity).
    """

    def __init__(self, data: TaskData, prior: Prior) -> None:
        self._shape, features = (data.n_tasks, data.n_features), prior.interaction_sd.nonzero()[0]
        entries = sparse.coo_array(observed_rows(data)[:, features])
        keys = data.task[entries.row] * data.n_features + features[entries.col]
        keys, cell = np.unique(keys, return_inverse=True)
        self._cells = np.divmod(keys, data.n_features)
        self._sd = prior.interaction_sd[self._cells[1]]
        values = entries.data * self._sd[cell]
        design = sparse.csr_array((values, (entries.row, cell)), shape=(data.n_rows, len(keys)))
        weighted = sparse.csr_array(design.T * data.weights)
        gram = weighted @ design
        self.precisions = self._by_cell(gram.diagonal() / self._sd**2)
        self._whitener = _whitener(gram + sparse.eye_array(len(keys)), self._cells[0])
        self.whitened = self._whitener @ weighted

    def means(self, residuals: Array) -> sparse.csr_array:
        """The K × D posterior means, given the rows' residuals from all other effects."""
        return self._by_cell(self._sd * (self._whitener.T @ (self.whitened @ residuals)))

    def _by_cell(self, values: Array) -> sparse.csr_array:
        return sparse.csr_array((values, self._cells), shape=self._shape)


def _whitener(matrix: sparse.csr_array, tasks: Indices) -> sparse.csr_array:
    """A sparse C⁻¹, where CCᵀ is this matrix, which has a diagonal block for each task.

    The cells of one factor share no row, so their part is diagonal. It is eliminated first for the
    factor with the most cells. They are the cells with fewer neighbours than any neighbour has.
    """
    rank = np.diff(matrix.indptr) * np.int64(len(tasks)) + np.arange(len(tasks))
    is_first = rank == np.minimum.reduceat(rank[matrix.indices], matrix.indptr[:-1])
    identity, rest = sparse.eye_array(len(tasks), format="csr"), ~is_first
    first = sparse.diags_array(matrix.diagonal()[is_first] ** -0.5) @ identity[is_first]
    left = identity[rest] - matrix[rest] @ first.T @ first
    schur = sparse.csr_array(left @ matrix @ left.T)
    schur.sum_duplicates()  # Sorted rows are searched by bisection.
    sizes, parts = np.bincount(tasks[rest])[tasks[rest]], [first]
    for size in np.unique(sizes):
        members = np.flatnonzero(sizes == size).reshape(-1, size)
        blocks = schur[members.repeat(size, axis=1).ravel(), np.tile(members, size).ravel()]
        inverses = inverted_triangles(np.linalg.cholesky(blocks.reshape(-1, size, size)))
        parts.append(_block_diagonal(inverses) @ left[members.ravel()])
    return sparse.vstack(parts, "csr")


def _block_diagonal(blocks: Array) -> sparse.csr_array:
    """The sparse matrix with these blocks, without their zeros."""
    places = np.arange(len(blocks) + 1)
    matrix = sparse.bsr_array((blocks, places[:-1], places)).tocsr()
    matrix.eliminate_zeros()
    return matrix


def _task_by_task(data: TaskData, varying: Indices) -> tuple[Array, Array]:
    size = data.n_features + 1
    tasks, total = np.empty((data.n_tasks, len(varying), size)), np.zeros((size, size))
    X, gram, last = dense(data.X), np.empty((size, size)), None
    for k in range(data.n_tasks):
        span = data.span(k)
        rows = data.origin[span] if data.shared_design else np.arange(span.start, span.stop)
        # Tasks of a shared design often have the same rows, and weights in proportion.
        largest, y = data.weights[span].max(), data.y[span]
        shares = data.weights[span] / largest
        if (key := (rows.tobytes(), shares.tobytes())) != last:
            scaled = X[rows] * np.sqrt(shares)[:, None]
            gram[:-1, :-1], last = scaled.T @ scaled, key
        gram[-1] = gram[:, -1] = np.append((np.sqrt(shares) * y) @ scaled, shares @ y**2)
        tasks[k] = largest * gram[varying]
        total += largest * gram
    return tasks.reshape(-1, size), total


def observed_rows(data: TaskData) -> Matrix:
    """The features with a row for each observation, also in a shared design."""
    return data.X[data.origin] if data.shared_design else data.X


def with_column(X: Matrix, column: Array) -> Matrix:
    """[X column], sparse if X is."""
    if sparse.issparse(X):
        return sparse.hstack([X, sparse.csr_array(column[:, None])], "csr")
    return np.column_stack([X, column])


def in_task_blocks(Z: Array, tasks: Indices, n_tasks: int) -> sparse.csr_array:
    """The n × Kq matrix that has each row of Z in the q columns of its task."""
    size = Z.shape[1]
    places = (size * tasks[:, None] + np.arange(size)).ravel()
    parts = Z.ravel(), places, np.arange(0, len(places) + 1, size)
    return sparse.csr_array(parts, shape=(len(Z), size * n_tasks))
