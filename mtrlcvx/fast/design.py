"""The linear map from W to every observation's score, without a loop over tasks."""

import numpy as np
from scipy import sparse

from ..data import Array, Matrix, TaskData


class Design:
    """W ↦ (xᵢ · w of i's task) for all observations i, and its adjoint."""

    def __init__(self, data: TaskData) -> None:
        self.data = data
        self.matrix = data.X if data.shared_design else _block_diagonal(data)
        self.transposed = self.matrix.T
        n_design_rows = data.X.shape[0]
        self.cells = None  # Where a shared design's observations lie in the K × n table.
        if data.shared_design and data.n_rows < n_design_rows * data.n_tasks:
            self.cells = data.task * n_design_rows + data.origin

    def scores(self, W: Array) -> Array:
        if not self.data.shared_design:
            return self.matrix @ W.T.ravel()
        table = (W.T @ self.transposed).ravel()
        return table if self.cells is None else table[self.cells]

    def adjoint(self, values: Array) -> Array:
        """The d × K matrix whose column k is Σ valuesᵢ xᵢ over task k."""
        n_tasks = self.data.n_tasks
        if not self.data.shared_design:
            return (self.transposed @ values).reshape(n_tasks, -1).T
        if self.cells is not None:
            values = np.bincount(self.cells, values, n_tasks * self.matrix.shape[0])
        return self.transposed @ values.reshape(n_tasks, -1).T

    def sums(self, values: Array) -> Array:
        """Sum observations within each task."""
        return np.add.reduceat(values, self.data.starts)

    def spread(self, values: Array) -> Array:
        """Give each observation its task's value."""
        return np.repeat(values, self.data.counts)


def _block_diagonal(data: TaskData) -> Matrix:
    X = sparse.csr_array(data.X)
    columns = X.indices + np.repeat(data.task * data.n_features, np.diff(X.indptr))
    shape = data.n_rows, data.n_tasks * data.n_features
    return sparse.csr_array((X.data, columns, X.indptr), shape=shape)
