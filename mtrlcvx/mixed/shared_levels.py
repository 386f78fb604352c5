"""Absorbing levels that tasks share, without forming the design of the effects through Ω.

`SpreadColumns` keep their form only while the absorbed unknowns each belong to one task. So those
*local* unknowns are absorbed first, with the shared levels held at 0. That leaves the rest R of
the dense columns, and the pulls P. The shared levels are the root of `elimination`, with the design
S and the Schur complement UᵀU. With

    H = U⁻ᵀSᵀR    and    W = U⁻¹H,

absorbing them too takes HᵀH off the dense unknowns' Schur complement. W is their pulls. The local
unknowns' pulls become P less their own pulls on SW, which is never formed either.

The other notation is that of `equations`, and Σ is the dense unknowns' posterior covariance.
"""

import copy
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy import sparse

from ..data import Array
from .absorption import Absorbed
from .columns import Columns, SpreadColumns
from .grouped import TasksAndLevels, row_dots
from .posterior import Prior
from .stratum import Stratum


def absorbed(
    stratum: Stratum, prior: Prior, y: Array, precisions: Array, like: Absorbed | None
) -> Absorbed:
    """By the way whose largest array is smaller: the shared levels' root, or Ω's design."""
    n_shared = sum(term.size for term in stratum.levels if term.tasks is None)
    n_related = prior.factor.shape[1] * prior.related.shape[1]
    in_two_steps = stratum.levels and n_shared**2 < y.size * n_related
    return (AbsorbedInTwoSteps if in_two_steps else Absorbed)(stratum, prior, y, precisions, like)


class LocalUnknowns(TasksAndLevels):
    """`TasksAndLevels` whose `absorb` holds the shared levels at 0.

    Attributes
    ----------
    shared : sparse array
        S, with a last column of zeros for the root's spare unknown.
    """

    def __init__(self, stratum: Stratum, Z: Array, values: Array) -> None:
        super().__init__(stratum, Z, values, stratum.local_layout)
        self.shared = self.further[:, self.layout.pattern.root[:-1] - self.n_own]
        self.shared.resize((len(values), self.shared.shape[1] + 1))

    def in_blocks(self, unknowns: Array) -> Array:
        local, places, length = self.stratum.local_places
        flat = np.zeros((len(self.Z) * length, unknowns.shape[1]))
        flat[places] = unknowns.take(local, axis=0)
        return flat.reshape(len(self.Z), length, -1)

    def from_blocks(self, blocks: Array) -> Array:
        local, places, _ = self.stratum.local_places
        unknowns = np.zeros((self.layout.pattern.spare, blocks.shape[2]))
        unknowns[local] = super().from_blocks(blocks).take(places, axis=0)
        return unknowns

    def solve(self, right: Array) -> Array:
        return self.factors.solve_without_root(right)


class AbsorbedInTwoSteps(Absorbed):
    """`Absorbed` whose `pulls` are only P. Each method adds what the shared levels change."""

    grouped: LocalUnknowns
    columns: SpreadColumns

    def __init__(
        self, stratum: Stratum, prior: Prior, y: Array, precisions: Array, like: Absorbed | None
    ) -> None:
        super().__init__(stratum, prior, y, precisions, like)
        rest, factors = self._with_y[0], self.columns.factors
        plain = rest[:, :, : -len(factors)].reshape(y.size, -1)
        pairs = zip(self._by_task(rest[:, :, -len(factors) :]), factors, strict=True)
        self._coupling = np.hstack([self.grouped.shared.T @ plain, *(S.T @ F for S, F in pairs)])
        half = self.grouped.factors.in_root(self._coupling, "T")
        self.schur -= half.T @ half
        self._half = half[:, 1:]

    def substitute(self, dense_mean: Array, covariance: Array) -> None:
        super().substitute(dense_mean, covariance)
        right = np.zeros((len(self.mean) + 1, 1))
        right[self.grouped.layout.pattern.root, 0] = self._coupling @ np.append(1, -dense_mean)
        change = self.grouped.factors.solve(right[:-1])
        self.mean += change[:, 0]
        self.residuals -= self.grouped.times(change)[:, :, 0]

    @cached_property
    def own_covariances(self) -> Array:
        own, pulls = self.grouped.own, self._through_shared[1]
        return super().own_covariances - own(self.pulls) @ own(pulls).mT

    @cached_property
    def variances(self) -> Array:
        variances, others = super().variances, slice(self.grouped.n_own, None)
        variances[others] -= row_dots(self.pulls[others], self._through_shared[1][others])
        return variances

    @cached_property
    def leverages(self) -> Array:
        return super().leverages - 2 * row_dots(self._rest, self._through_shared[0])

    def related_traces(self, weights: Array) -> Array:
        right = np.zeros((len(self.mean), weights.shape[2]))
        self.grouped.own(right)[:, : self.stratum.n_slopes] = weights
        rows, traces = (
            self.grouped.times(self.grouped.solve(right)),
            super().related_traces(weights),
        )
        spans = self.columns.spans[-weights.shape[2] :]
        for by_task, span in zip(self._by_task(rows), spans, strict=True):
            traces += by_task @ self._shared_pulls[1][:, span]
        return traces

    def absorb(self, right: Array) -> tuple[Array, Array]:
        form, in_root = self.grouped.factors.inverse_form(right)
        return form, self._pulled(right) + self._half.T @ in_root

    @cached_property
    def _posterior(self) -> TasksAndLevels:
        """With WΣWᵀ added to the shared levels' covariance."""
        widened, (W, by_covariance) = copy.copy(self.grouped), self._shared_pulls
        widened.selected_inverse = widened.factors.selected_inverse(by_covariance @ W.T)
        return widened

    @cached_property
    def _cross_covariance(self) -> Array:
        return super()._cross_covariance + self._through_shared[1]

    @cached_property
    def _shared_pulls(self) -> tuple[Array, Array]:
        """W and WΣ."""
        W = self.grouped.factors.in_root(self._half)
        return W, W @ self.covariance

    @cached_property
    def _through_shared(self) -> tuple[Array, Array]:
        """The rest and the pulls of SWΣ, at the coefficients of each row's own columns."""
        shared, columns, by_covariance = self.grouped.shared, self.columns, self._shared_pulls[1]
        rows = np.empty(self._rest.shape)
        n = self._rest.shape[2] - columns.n_local
        rows[:, :, :n] = (shared @ by_covariance[:, :n]).reshape(*rows.shape[:2], n)
        for a, (factor, span) in enumerate(zip(columns.factors, columns.spans, strict=True)):
            spread = (shared @ by_covariance[:, span]).reshape(*rows.shape[:2], -1)
            rows[:, :, n + a] = np.matvec(spread, self.stratum.by_batch(factor))
        return rows, self.grouped.absorb(rows)

    def _by_task(self, rows: Array) -> Iterator[sparse.csr_array]:
        """For each column of these batches, the rows of S times it, summed within each task."""
        shared, stratum = self.grouped.shared, self.stratum
        firsts = np.searchsorted(stratum.task, np.arange(stratum.n_tasks + 1))
        ends, counts = shared.indptr[firsts * rows.shape[1]], np.diff(shared.indptr)
        for column in rows.reshape(-1, rows.shape[2]).T:
            parts = shared.data * column.repeat(counts), shared.indices, ends
            yield sparse.csr_array(parts, shape=(stratum.n_tasks, shared.shape[1]))

    def _with_levels(self, Z: Array, values: Array) -> LocalUnknowns:
        return LocalUnknowns(self.stratum, Z, values)

    def _spread(self, blocks: Array, spread: SpreadColumns) -> tuple[Array, Columns]:
        return blocks, spread
