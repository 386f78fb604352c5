"""The linear map from W to every observation's score, without a loop over tasks."""

from abc import ABC, abstractmethod

import numpy as np
from scipy import sparse

from ...data import Array, TaskData
from ...data.memory import remembered
from ..numerics.linear import nonzero_rows


class Design(ABC):
    """The design matrix as an operator: W ↦ xᵢ·wₖ for each observation i, with k its task."""

    def __init__(self, data: TaskData) -> None:
        self.data = data

    @abstractmethod
    def scores(self, W: Array) -> Array: ...

    @abstractmethod
    def adjoint(self, values: Array) -> Array:
        """The d × K matrix whose column k is Σ valuesᵢ xᵢ over task k."""

    def sums(self, values: Array) -> Array:
        """Sum observations within each task."""
        return np.add.reduceat(values, self.data.starts)

    def broadcast(self, values: Array) -> Array:
        """Give each observation its task's value."""
        return values.repeat(self.data.counts)


def make_design(data: TaskData) -> Design:
    """The operator that suits how X is stored."""
    own_rows = SparseDesign if sparse.issparse(data.X) else DenseDesign
    kind = SharedDesign if data.shared_design else own_rows
    return remembered("design", (data,), lambda: kind(data))


class SharedDesign(Design):
    """All tasks have one X. The product XW gives every score, also where no target is observed.

    `cells` is each observation's position in the flattened (XW)ᵀ, or None if they are the same.
    """

    def __init__(self, data: TaskData) -> None:
        super().__init__(data)
        self.transposed, self.size = data.X.T, data.n_tasks * data.X.shape[0]
        complete = data.n_rows == self.size and (np.diff(data.origin[data.span(0)]) == 1).all()
        self.cells = None if complete else data.task * data.X.shape[0] + data.origin

    def scores(self, W: Array) -> Array:
        used = np.flatnonzero(nonzero_rows(W))  # Copying these columns pays only if they are few.
        if len(used) < 0.3 * len(W) and not sparse.issparse(self.transposed):
            table = (W[used].T @ self.data.X.take(used, axis=1).T).ravel()
        else:
            table = (W.T @ self.transposed).ravel()
        return table if self.cells is None else table[self.cells]

    def adjoint(self, values: Array) -> Array:
        table = values if self.cells is None else np.bincount(self.cells, values, self.size)
        table = table.reshape(self.data.n_tasks, -1)
        if sparse.issparse(self.transposed):
            return self.transposed @ table.T
        return np.ascontiguousarray((table @ self.data.X).T)  # Quicker, as it reads X by rows.


class SparseDesign(Design):
    """Sparse rows, as one block-diagonal matrix with a block for each task."""

    def __init__(self, data: TaskData) -> None:
        super().__init__(data)
        X, shape = data.X, (data.n_rows, data.n_tasks * data.n_features)
        columns = X.indices + np.repeat(data.task * data.n_features, np.diff(X.indptr))
        self.matrix = sparse.csr_array((X.data, columns, X.indptr), shape=shape)
        self.transposed = self.matrix.T

    def scores(self, W: Array) -> Array:
        return self.matrix @ W.T.ravel()

    def adjoint(self, values: Array) -> Array:
        return (self.transposed @ values).reshape(self.data.n_tasks, -1).T


class DenseDesign(Design):
    """Dense rows in blocks of equal height, so that one batched product serves all tasks.

    A task fills one or more blocks, called slabs, and its last is padded with zeros. `cells` is
    each observation's position among the rows of all slabs.
    """

    def __init__(self, data: TaskData) -> None:
        super().__init__(data)
        mean, tallest = data.n_rows / data.n_tasks, data.counts.max()
        # Taller slabs are fewer, and waste more on padding. Tasks of similar size get one each.
        height = int(tallest if tallest <= 1.5 * mean else np.ceil(0.7 * mean))
        self.n_slabs = -(-data.counts // height)
        first = np.cumsum(self.n_slabs) - self.n_slabs
        self.cells = np.arange(data.n_rows) + self.broadcast(first * height - data.starts)
        self.slabs = np.zeros((self.n_slabs.sum(), height, data.n_features))
        self.slabs.reshape(-1, data.n_features)[self.cells] = data.X
        self.padded = np.zeros(self.slabs.shape[:2])
        ends = np.append(first, len(self.slabs))
        self.by_task = sparse.csr_array((np.ones(len(self.slabs)), np.arange(ends[-1]), ends))

    def scores(self, W: Array) -> Array:
        return np.matvec(self.slabs, W.T.repeat(self.n_slabs, axis=0)).take(self.cells)

    def adjoint(self, values: Array) -> Array:
        self.padded.ravel()[self.cells] = values
        return (self.by_task @ np.vecmat(self.padded, self.slabs)).T
