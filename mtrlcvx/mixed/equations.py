"""The mixed model equations of Henderson (1975), solved by blocks.

Every effect is written as a factor of its prior covariance times standard normal unknowns. With D
the design of all those unknowns and W the rows' precisions, their posterior precision is

    C = I + DᵀWD = [[A, B], [Bᵀ, E]].

The first part is the grouped unknowns: each task's own, and the levels that `Design` holds
sparsely. The second is the dense ones: the fixed effects, and the effects through Ω. A is block
diagonal or is left to `elimination`, and only the Schur complement E − BᵀA⁻¹B is dense.

There are K tasks. Each has l unknowns of its own: q for its random intercept and slopes, and the
rest for its interactions with levels.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..data import Array, Matrix
from .design import Design, Levels
from .elimination import factorised, inverted, inverted_blocks
from .posterior import Prior

STRUCTURAL = 1e-30
"""Added to every entry that A can have, so that none drops out of its pattern by being 0."""


class Effects(NamedTuple):
    """The posterior means, in the notation of `posterior`.

    Attributes
    ----------
    shared, related : arrays of D and of m × r
        θ and Γ.
    own, unexplained : arrays of K × q
        δₖ in its two parts, with covariances in proportion to LLᵀ and to BBᵀ.
    interactions : sparse array of K × D, or None
    rows : array or None
        The effect of each row of a shared design.
    """

    shared: Array
    related: Array
    own: Array
    unexplained: Array
    interactions: Matrix | None
    rows: Array | None


class TaskBlocks:
    """A = I + ZᵀZ, for the weighted design Z of the tasks' own unknowns alone."""

    def __init__(self, design: Design, Z: Array) -> None:
        self.design, self.Z, self.width = design, Z, Z.shape[2]
        self.n_own = design.n_tasks * self.width
        self._factorise(design.by_task(Z.mT @ Z) + np.eye(self.width))

    def _factorise(self, blocks: Array) -> None:
        self._inverse, self.log_determinant = inverted_blocks(blocks)

    def own(self, unknowns: Array) -> Array:
        """The tasks' part of a matrix with a row for each grouped unknown, as K blocks."""
        return unknowns[: self.n_own].reshape(self.design.n_tasks, self.width, -1)

    def times(self, unknowns: Array) -> Array:
        return self.Z @ self.design.by_batch(self.own(unknowns))

    def transposed_times(self, rows: Array) -> Array:
        return self.design.by_task(self.Z.mT @ rows).reshape(self.n_own, -1)

    def solve(self, right: Array) -> Array:
        return (self._inverse @ self.own(right)).reshape(right.shape)

    def inverse_blocks(self) -> tuple[Array, Array]:
        """Each task's block of A⁻¹, and the diagonal of A⁻¹ at the other levels."""
        return self._inverse, np.zeros(0)

    def leverages(self) -> Array:
        """zᵀA⁻¹z for each row."""
        return row_dots(self.Z @ self.design.by_batch(self.inverse_blocks()[0]), self.Z)


class TasksAndLevels(TaskBlocks):
    """`TaskBlocks` with further random effects, whose weighted values have a column for each."""

    def __init__(self, design: Design, Z: Array, values: Array) -> None:
        self.sizes = np.array([design.n_tasks * Z.shape[2], *(t.size for t in design.levels)])
        starts = self.sizes[1:].cumsum() - self.sizes[1:]
        self.values = values
        self.codes = np.column_stack([term.codes for term in design.levels]) + starts
        self.own_codes = Z.shape[2] * design.task.repeat(Z.shape[1])[:, None] + range(Z.shape[2])
        self.further = _sparse_rows(values, self.codes, self.sizes[1:].sum())
        super().__init__(design, Z)

    def _factorise(self, blocks: Array) -> None:
        present = self.design.weights.reshape(-1, 1) > 0
        own = self.Z.reshape(-1, self.width) + STRUCTURAL * present
        coupling = _sparse_rows(own, self.own_codes, self.n_own).T @ self.further
        tasks = np.arange(len(blocks) + 1)
        diagonal = sparse.bsr_array((blocks + STRUCTURAL, tasks[:-1], tasks))
        corner = self.further.T @ self.further + sparse.eye_array(self.further.shape[1])
        A = sparse.block_array([[diagonal, coupling], [coupling.T, corner]], format="csr")
        largest_first = np.argsort(-self.sizes, kind="stable")
        parts = np.split(np.arange(self.sizes.sum()), self.sizes.cumsum()[:-1])
        self.order = np.concatenate([parts[each] for each in largest_first])
        self.place = np.argsort(self.order)
        self.factors = factorised(A[self.order][:, self.order], self.sizes[largest_first].tolist())
        self.log_determinant = self.factors.log_determinant

    def times(self, unknowns: Array) -> Array:
        result = super().times(unknowns)
        result += (self.further @ unknowns[self.n_own :]).reshape(result.shape)
        return result

    def transposed_times(self, rows: Array) -> Array:
        further = self.further.T @ rows.reshape(-1, rows.shape[2])
        return np.concatenate([super().transposed_times(rows), further])

    def solve(self, right: Array) -> Array:
        return self.factors.solve(right[self.order])[self.place]

    def inverse_blocks(self) -> tuple[Array, Array]:
        own = np.arange(self.n_own).reshape(-1, self.width)
        others = np.arange(self.n_own, self.sizes.sum())
        return self._entries(own[:, :, None], own[:, None]), self._entries(others, others)

    def leverages(self) -> Array:
        codes = self.codes + self.n_own
        across = self._entries(self.own_codes[:, None], codes[:, :, None])
        among = self._entries(codes[:, None], codes[:, :, None])
        pulled = 2 * np.matvec(across, self.Z.reshape(-1, self.width))
        pulled += np.matvec(among, self.values)
        return super().leverages() + row_dots(pulled, self.values).reshape(self.Z.shape[:2])

    @cached_property
    def _selected(self) -> Matrix:
        selected = self.factors.selected_inverse()
        if sparse.issparse(selected):
            selected.sum_duplicates()  # Sorted rows are searched by bisection.
        return selected

    def _entries(self, rows: Array, columns: Array) -> Array:
        rows, columns = np.broadcast_arrays(self.place[rows], self.place[columns])
        return self._selected[rows.ravel(), columns.ravel()].reshape(rows.shape)


class Equations:
    """The posterior of all effects, given Gaussian observations `y` with these precisions.

    Attributes
    ----------
    root, inverse_root : arrays of K × l × l, or of 1 × l × l
        Λₖ, the factor of the prior covariance of task k's own effects, and its inverse.
    pulls, covariance : arrays
        A⁻¹B, and the inverse of the Schur complement.
    grouped_mean, dense_mean : arrays
        The posterior means of the two kinds of unknown.
    residuals : array
        Of the rows, times the roots of their precisions.
    log_determinant, misfit : float
        log det C, and the least penalised sum of squares. Their sum, less that of the log
        precisions, is −2 log of the observations' density, up to a constant.
    """

    def __init__(self, design: Design, prior: Prior, y: Array, precisions: Array) -> None:
        self.design, self.prior, self.y, self.precisions = design, prior, y, precisions
        self.root, self.inverse_root = _own_roots(design, prior)
        scale = np.sqrt(precisions)[:, :, None]
        weighted = design.Z * scale
        Z = weighted @ design.by_batch(self.root)
        if design.levels:
            values = [self.sd(term)[term.codes] * term.values for term in design.levels]
            values_by_row = np.column_stack(values) * scale.reshape(-1, 1)
            self.grouped: TaskBlocks = TasksAndLevels(design, Z, values_by_row)
        else:
            self.grouped = TaskBlocks(design, Z)

        parts = [design.X * prior.shared_sd[design.columns], y[:, :, None]]
        if prior.factor.size:
            through = design.Z[:, :, : len(prior.varying)] @ prior.related
            related = design.by_batch(prior.factor)[:, None, :, None] * through[:, :, None]
            parts.insert(1, related.reshape(*y.shape, -1))
        rest = np.concatenate(parts, axis=2)
        rest *= scale
        # The Schur complement is formed from what the grouped unknowns leave of each column. It is
        # then a sum of squares, in which nothing cancels when the tasks' variances are large.
        pulls = self.grouped.solve(self.grouped.transposed_times(rest))
        rest -= self.grouped.times(pulls)
        self._rest = rest.reshape(y.size, -1)
        schur = self._rest.T @ self._rest + pulls.T @ pulls
        self.covariance, log_determinant = inverted(schur[:-1, :-1] + np.eye(len(schur) - 1))
        self.dense_mean = self.covariance @ schur[:-1, -1]
        # One step of refinement wins back the digits that an explicit inverse loses.
        left = schur[:-1, -1] - schur[:-1, :-1] @ self.dense_mean - self.dense_mean
        self.dense_mean += self.covariance @ left
        combination = np.append(-self.dense_mean, 1)
        self.pulls, self.grouped_mean = pulls[:, :-1], pulls @ combination
        self.residuals = (self._rest @ combination).reshape(y.shape)
        self.log_determinant = self.grouped.log_determinant + log_determinant
        parts = [self.residuals.ravel(), self.grouped_mean, self.dense_mean]
        self.misfit = float(sum(part @ part for part in parts))

    def sd(self, term: Levels) -> Array:
        """The prior standard deviation of each level's effect."""
        if term.features is None:
            return np.full(term.size, self.prior.row_sd)
        of_features = self.prior.shared_sd if term.tasks is None else self.prior.interaction_sd
        return of_features[term.features]

    @cached_property
    def mean(self) -> Array:
        """The posterior mean of all unknowns: the tasks' own, the further levels', the dense."""
        return np.concatenate([self.grouped_mean, self.dense_mean])

    @cached_property
    def own_mean(self) -> Array:
        """The posterior mean of the tasks' own unknowns, as K × l."""
        return self.grouped.own(self.grouped_mean)[:, :, 0]

    @cached_property
    def multipliers(self) -> Array:
        """Each task's αₖ = ZₖᵀW(y − scores), which is Λₖ⁻ᵀ times its unknowns' mean."""
        return np.vecmat(self.own_mean, self.inverse_root)[:, : len(self.prior.varying)]

    @cached_property
    def cross_covariance(self) -> Array:
        """The posterior covariance between the grouped and the dense unknowns."""
        return self.pulls @ -self.covariance

    @cached_property
    def own_covariances(self) -> Array:
        """Each task's block of C⁻¹."""
        own = self.grouped.own
        return self.grouped.inverse_blocks()[0] - own(self.cross_covariance) @ own(self.pulls).mT

    @cached_property
    def variances(self) -> Array:
        """The diagonal of C⁻¹, in the order of `mean`."""
        others = slice(self.grouped.n_own, None)
        through_dense = row_dots(self.cross_covariance[others], self.pulls[others])
        own = np.einsum("kii->ki", self.own_covariances).ravel()
        further = self.grouped.inverse_blocks()[1] - through_dense
        return np.concatenate([own, further, self.covariance.diagonal()])

    @cached_property
    def leverages(self) -> Array:
        """Each row's precision times the posterior variance of its score."""
        rest = self._rest[:, :-1]
        through_dense = row_dots(rest @ self.covariance, rest).reshape(self.y.shape)
        return self.grouped.leverages() + through_dense

    def information(self, directions: Array) -> Array:
        """Tᵀ(I − C⁻¹)T, for a matrix T with a row for each unknown.

        That is FᵀV⁻¹F for the changes F = DT of the scores, where V is the covariance of y.
        """
        grouped, dense = np.split(directions, [len(self.pulls)])
        left = dense - self.pulls.T @ grouped
        result = grouped.T @ (grouped - self.grouped.solve(grouped)) + dense.T @ dense
        return result - left.T @ self.covariance @ left

    def squared_error(self) -> float:
        """How far `misfit` is above its least value: gᵀC⁻¹g, for g = C·mean − DᵀWy."""
        grouped = self.grouped_mean[:, None] - self.grouped.transposed_times(
            self.residuals[:, :, None]
        )
        dense = (
            self.dense_mean
            - self.residuals.ravel() @ self._rest[:, :-1]
            - self.grouped_mean @ self.pulls
        )
        return float(
            np.sum(grouped * self.grouped.solve(grouped)) + dense @ self.covariance @ dense
        )

    def effects(self) -> Effects:
        """The posterior means in the units of the features."""
        design, prior, q = self.design, self.prior, len(self.prior.varying)
        shared, rows = np.zeros(design.n_features), None
        fixed, related = np.split(self.dense_mean, [len(design.columns)])
        shared[design.columns] = prior.shared_sd[design.columns] * fixed
        tasks, features = np.meshgrid(np.arange(design.n_tasks), design.local[q:], indexing="ij")
        cells = [(self.own_mean[:, q:] * prior.interaction_sd[features], tasks, features)]
        start = self.grouped.n_own
        for term in design.levels:
            values = self.sd(term) * self.grouped_mean[start : (start := start + term.size)]
            if term.features is None:
                rows = values
            elif term.tasks is None:
                shared[term.features] = values
            else:
                cells.append((values, term.tasks, term.features))
        values, *at = (np.concatenate(part, axis=None) for part in zip(*cells, strict=True))
        shape = design.n_tasks, design.n_features
        return Effects(
            shared,
            related.reshape(prior.factor.shape[1], prior.related.shape[1]),
            prior.own_scales[:, None] ** 2 * (self.multipliers @ prior.own) @ prior.own.T,
            prior.unexplained[:, None] * (self.multipliers @ prior.related) @ prior.related.T,
            sparse.csr_array((values, tuple(at)), shape=shape) if values.size else None,
            rows,
        )


def row_dots(left: Array, right: Array) -> Array:
    """The inner products along the last axis. For a short one, `np.vecdot` is slower."""
    return np.einsum("...i,...i->...", left, right)


def _own_roots(design: Design, prior: Prior) -> tuple[Array, Array]:
    """For each task, a factor Λₖ of its own effects' prior covariance, and its inverse."""
    if prior.unexplained.any():
        slopes = np.linalg.cholesky(prior.own_covariances)
        inverse = np.linalg.inv(slopes)
    else:
        scales = np.ones((1, 1, 1)) if prior.own_scale is None else prior.own_scale[:, None, None]
        slopes, inverse = prior.own * scales, np.linalg.inv(prior.own) / scales
    q, size = len(prior.varying), len(design.local)
    if q == size:
        return slopes, inverse
    roots, cells = np.zeros((2, len(slopes), size, size)), np.arange(q, size)
    sd = prior.interaction_sd[design.local[q:]]
    roots[0, :, :q, :q], roots[0][:, cells, cells] = slopes, sd
    roots[1, :, :q, :q], roots[1][:, cells, cells] = inverse, 1 / sd
    return roots[0], roots[1]


def _sparse_rows(values: Array, columns: Array, n_columns: int) -> Matrix:
    """A sparse matrix with as many entries in every row."""
    ends = np.arange(0, values.size + 1, values.shape[1])
    return sparse.csr_array((values.ravel(), columns.ravel(), ends), (len(values), n_columns))
