"""Products with the design of the dense unknowns, which is often never formed.

Many of its columns are one *local* column times a number for each task: a task-level feature is the
constant times its values, and an effect through Ω is a random slope's column times a column of Φ.
Those are products of the tasks' matrices with a few local columns, row by row (Khatri and Rao,
1968), and eliminating the tasks' own unknowns keeps that form. So a sum over the rows becomes a sum
over the tasks, and no array has an entry for each row and each unknown.

A matrix is given as a stack of blocks of rows: one for each task, or for each batch of a `Stratum`.
"""

from functools import reduce
from itertools import combinations_with_replacement, product
from operator import iadd

import numpy as np

from ..data import Array
from .grouped import row_dots
from .stratum import Stratum


class Columns:
    """A matrix with a column for each unknown."""

    def gram(self, *matrices: Array) -> Array:
        """The sum of MᵀM over these matrices."""
        flats = [_flat(blocks) for blocks in matrices]
        return sum((flat.T @ flat for flat in flats[1:]), flats[0].T @ flats[0])

    def times(self, blocks: Array, vector: Array) -> Array:
        """Mv, as one vector."""
        return _flat(blocks) @ vector

    def transposed_times(self, blocks: Array, right: Array) -> Array:
        """MᵀR, for a matrix R with as many rows."""
        return _flat(blocks).T @ right

    def by_covariance(self, blocks: Array, covariance: Array) -> Array:
        """Each block times the covariance of its columns' coefficients, given the unknowns'."""
        return (_flat(blocks) @ covariance).reshape(blocks.shape)


class SpreadColumns(Columns):
    """A matrix whose last columns are local. Each stands for itself times each column of a factor.

    `factors` has, for each local column, a matrix with a row for each task.
    """

    def __init__(self, stratum: Stratum, factors: list[Array]) -> None:
        self.stratum, self.factors, self.n_local = stratum, factors, len(factors)
        ends = np.cumsum([0] + [factor.shape[1] for factor in factors])
        self.size = int(ends[-1])
        # Counted from the end, the unknowns' places do not depend on what comes before them.
        self.spans = list(map(slice, ends[:-1] - self.size, [*(ends[1:-1] - self.size), None]))

    def expanded(self, blocks: Array) -> Array:
        """The same matrix with a column for each unknown, in batches."""
        result = np.empty((*blocks.shape[:2], blocks.shape[2] - self.n_local + self.size))
        result[:, :, : -self.size] = blocks[:, :, : -self.n_local]
        for a, (factor, span) in enumerate(zip(self.factors, self.spans, strict=True)):
            result[:, :, span] = (
                blocks[:, :, a - self.n_local, None] * factor[self.stratum.task, None]
            )
        return result

    def gram(self, *matrices: Array) -> Array:
        t, factors, spans = self.n_local, self.factors, self.spans
        n = matrices[0].shape[2] - t
        sums = reduce(iadd, (self._by_task(each[:, :, n:].mT @ each) for each in matrices))
        result = np.empty((n + self.size,) * 2)
        result[:n, :n] = super().gram(*(each[:, :, :n] for each in matrices))
        for a in range(t):
            result[spans[a], :n] = factors[a].T @ sums[:, a, :n]
        result[:n, n:] = result[n:, :n].T
        for a, b in combinations_with_replacement(range(t), 2):
            block = factors[a].T @ (sums[:, a, n + b, None] * factors[b])
            result[spans[a], spans[b]], result[spans[b], spans[a]] = block, block.T
        return result

    def times(self, blocks: Array, vector: Array) -> Array:
        pairs = zip(self.factors, self.spans, strict=True)
        local = self._by_block(blocks, np.column_stack([F @ vector[span] for F, span in pairs]))
        spread = row_dots(blocks[:, :, -self.n_local :], local[:, None]).ravel()
        return super().times(blocks[:, :, : -self.n_local], vector[: -self.size]) + spread

    def transposed_times(self, blocks: Array, right: Array) -> Array:
        local = blocks[:, :, -self.n_local :].mT
        sums = self._by_task(local @ right.reshape(*blocks.shape[:2], -1))
        spread = [factor.T @ sums[:, a] for a, factor in enumerate(self.factors)]
        return np.vstack([super().transposed_times(blocks[:, :, : -self.n_local], right), *spread])

    def by_covariance(self, blocks: Array, covariance: Array) -> Array:
        n, (known, local) = blocks.shape[2] - self.n_local, self._known
        if known is not covariance:
            local = self._local_covariances(covariance)
        if local.size <= blocks.size:  # Otherwise keeping it would take most of the memory.
            self._known = covariance, local
        local = self._by_block(blocks, local)
        result = blocks[:, :, n:] @ local
        result[:, :, :n] += super().by_covariance(blocks[:, :, :n], covariance[:n, :n])
        result[:, :, n:] += blocks[:, :, :n] @ local[:, :, :n].mT
        return result

    def traces(self, weights: Array, covariance: Array) -> Array:
        """Σ weights[k, a, b] Cov(coefficient of column a in task k, unknown j of b), as K × m.

        The sum is over all columns a, and over the last few local columns b, which share a factor.
        """
        n, last = len(covariance) - self.size, self.spans[-weights.shape[2] :]
        result = sum(weights[:, :n, b] @ covariance[:n, span] for b, span in enumerate(last))
        for a, b in product(range(self.n_local), range(len(last))):
            term = self.factors[a] @ covariance[self.spans[a], last[b]]
            term *= weights[:, n + a, b, None]
            result += term
        return np.asarray(result)

    def _local_covariances(self, covariance: Array) -> Array:
        """In each task, between the local columns' coefficients and all columns'."""
        t, n, factors, spans = self.n_local, len(covariance) - self.size, self.factors, self.spans
        result = np.empty((self.stratum.n_tasks, t, n + t))
        for a in range(t):
            result[:, a, :n] = factors[a] @ covariance[spans[a], :n]
        for a, b in combinations_with_replacement(range(t), 2):
            pulled = factors[a] @ covariance[spans[a], spans[b]]
            result[:, a, n + b] = result[:, b, n + a] = row_dots(pulled, factors[b])
        return result

    _known: tuple[Array | None, Array] = None, np.zeros(0)

    def _by_task(self, values: Array) -> Array:
        return values if len(values) == self.stratum.n_tasks else self.stratum.by_task(values)

    def _by_block(self, blocks: Array, values: Array) -> Array:
        return values if len(blocks) == self.stratum.n_tasks else self.stratum.by_batch(values)


def _flat(blocks: Array) -> Array:
    return blocks.reshape(-1, blocks.shape[-1])
