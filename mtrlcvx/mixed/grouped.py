"""The block A of the mixed model equations: the tasks' own unknowns, and the sparse levels.

The notation is that of `equations`.
"""

from functools import cached_property

import numpy as np
from scipy import sparse

from ..data import Array
from .elimination import Factors
from .inversion import inverted_blocks
from .stratum import Layout, Stratum

COLUMNS_AT_ONCE = 32
"""Sparse products take these many columns. More would not stay in the cache, and fewer take more
calls."""


class TaskBlocks:
    """A = I + ZᵀZ, for the weighted design Z of the tasks' own unknowns alone."""

    def __init__(self, stratum: Stratum, Z: Array) -> None:
        self.stratum, self.Z, self.width = stratum, Z, Z.shape[2]
        self.n_own = stratum.n_tasks * self.width
        self._factorise(stratum.by_task(Z.mT @ Z) + np.eye(self.width))

    def _factorise(self, blocks: Array) -> None:
        self._inverse, self.log_determinant = inverted_blocks(blocks)

    def own(self, unknowns: Array) -> Array:
        """The tasks' part of a matrix with a row for each grouped unknown, as K blocks."""
        return unknowns[: self.n_own].reshape(self.stratum.n_tasks, self.width, -1)

    def in_blocks(self, unknowns: Array) -> Array:
        """Such a matrix as the stack of blocks that `Columns` takes."""
        return self.own(unknowns)

    def from_blocks(self, blocks: Array) -> Array:
        """The inverse of `in_blocks`."""
        return blocks.reshape(-1, blocks.shape[2])

    def times(self, unknowns: Array) -> Array:
        return self.Z @ self.stratum.by_batch(self.own(unknowns))

    def transposed_times(self, rows: Array) -> Array:
        return self.stratum.by_task(self.Z.mT @ rows).reshape(self.n_own, -1)

    def solve(self, right: Array) -> Array:
        return (self._inverse @ self.own(right)).reshape(right.shape)

    def absorb(self, columns: Array) -> Array:
        """The unknowns' ridge regression on each column, which is left with its residuals."""
        pulls = self.solve(self.transposed_times(columns))
        columns -= self.times(pulls)
        return pulls

    def inverse_form(self, right: Array) -> Array:
        """RᵀA⁻¹R."""
        return right.T @ self.solve(right)

    def inverse_blocks(self) -> Array:
        """Each task's block of A⁻¹."""
        return self._inverse

    def level_variances(self) -> Array:
        """The diagonal of A⁻¹ at the unknowns that are not the tasks' own."""
        return np.zeros(0)

    def leverages(self) -> Array:
        """zᵀA⁻¹z for each row."""
        return row_dots(self.Z @ self.stratum.by_batch(self.inverse_blocks()), self.Z)


class TasksAndLevels(TaskBlocks):
    """`TaskBlocks` with further random effects, whose weighted values have a column for each."""

    def __init__(self, stratum: Stratum, Z: Array, values: Array, layout: Layout) -> None:
        self.values, self.layout = values, layout
        ends = np.arange(0, values.size + 1, values.shape[1])
        shape = len(values), len(self.layout.diagonal)
        self.further = sparse.csr_array((values.ravel(), self.layout.codes.ravel(), ends), shape)
        super().__init__(stratum, Z)

    def _factorise(self, blocks: Array) -> None:
        layout, values = self.layout, self.values
        stored = np.zeros(layout.pattern.n_stored + 1)
        stored[layout.own], stored[layout.diagonal] = blocks, 1
        across = values[:, :, None] * self.Z.reshape(-1, 1, self.width)
        np.add.at(stored, layout.across.ravel(), across.ravel())
        first, second = np.triu_indices(values.shape[1])
        np.add.at(stored, layout.among.ravel(), (values[:, first] * values[:, second]).ravel())
        self.factors = Factors(layout.pattern, stored)
        self.log_determinant = self.factors.log_determinant

    def in_blocks(self, unknowns: Array) -> Array:
        return unknowns[None]

    def times(self, unknowns: Array) -> Array:
        result = super().times(unknowns)
        result += (self.further @ unknowns[self.n_own :]).reshape(result.shape)
        return result

    def transposed_times(self, rows: Array) -> Array:
        further = self.further.T @ rows.reshape(-1, rows.shape[2])
        return np.concatenate([super().transposed_times(rows), further])

    def solve(self, right: Array) -> Array:
        return self.factors.solve(right)

    def absorb(self, columns: Array) -> Array:
        pulls = np.empty((self.layout.pattern.spare, columns.shape[2]))
        for start in range(0, columns.shape[2], COLUMNS_AT_ONCE):
            some = slice(start, start + COLUMNS_AT_ONCE)
            pulls[:, some] = super().absorb(columns[:, :, some])
        return pulls

    def inverse_form(self, right: Array) -> Array:
        return self.factors.inverse_form(right)[0]

    @cached_property
    def selected_inverse(self) -> Array:
        return self.factors.selected_inverse()

    def inverse_blocks(self) -> Array:
        return self.selected_inverse[self.layout.own]

    def level_variances(self) -> Array:
        return self.selected_inverse[self.layout.diagonal]

    def leverages(self) -> Array:
        inverse, values = self.selected_inverse, self.values
        across = row_dots(inverse[self.layout.across], self.Z.reshape(-1, 1, self.width))
        first, second = np.triu_indices(values.shape[1])
        among = inverse[self.layout.among] * values[:, first] * values[:, second]
        of_levels = 2 * row_dots(across, values) + among @ np.where(first == second, 1.0, 2.0)
        return super().leverages() + of_levels.reshape(self.Z.shape[:2])


def row_dots(left: Array, right: Array) -> Array:
    """The inner products along the last axis. For a short one, `np.vecdot` is slower."""
    return np.einsum("...i,...i->...", left, right)
