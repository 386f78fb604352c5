"""The Jacobian of linear constraints ⟨Aᵢ, RRᵀ⟩ with respect to the K × r factor R."""

import numpy as np
from scipy import sparse

from ...data import Array, Matrix
from ...knowledge.rows import Rows


class Jacobian:
    """The gradients 2AᵢR. Each is 0 but for the rows of the few tasks that constraint i touches.

    Attributes
    ----------
    vectors : array
        Those non-zero rows, each of length r.
    row, task : arrays
        The constraint i and the task that each vector belongs to.
    matrix : sparse matrix
        The Jacobian. Its row i is 2AᵢR, flattened.
    """

    def __init__(self, rows: Rows, R: Array) -> None:
        row, i, j, half = rows.mirrored
        self.n_rows, self.n_tasks = len(rows), rows.n_tasks
        keys, slot = np.unique(row * rows.n_tasks + i, return_inverse=True)
        self.row, self.task = np.divmod(keys, rows.n_tasks)
        self.ends = np.searchsorted(self.row, np.arange(len(rows) + 1))
        self.vectors = sparse.coo_array((2 * half, (slot, j)), shape=(len(keys), len(R))) @ R
        self.matrix = self.with_vectors(self.vectors)

    def with_vectors(self, vectors: Array) -> Matrix:
        """A sparse matrix with the Jacobian's pattern, and these vectors in place of its own."""
        rank = vectors.shape[1]
        columns = (self.task[:, None] * rank + np.arange(rank)).ravel()
        shape = self.n_rows, self.n_tasks * rank
        return sparse.csr_array((vectors.ravel(), columns, self.ends * rank), shape=shape)

    def along(self, R: Array) -> Array:
        """For each constraint, the r × r matrix Rᵀ(2AᵢR), flattened."""
        rank = R.shape[1]
        stacked = sparse.csr_array(
            (self.vectors.ravel(), (np.add.outer(self.row * rank, np.arange(rank)).ravel(),
                                    np.repeat(self.task, rank))),
            shape=(self.n_rows * rank, self.n_tasks),
        )  # fmt: skip
        return (stacked @ R).reshape(self.n_rows, -1)
