"""The mixed model equations of Henderson (1975), solved by blocks.

Every effect is written as a factor of its prior covariance times standard normal unknowns. With D
the design of all those unknowns and W the rows' precisions, their posterior precision is

    C = I + DᵀWD = [[A, B], [Bᵀ, E]].

The first part is the grouped unknowns: each task's own, and the levels that `Design` holds
sparsely. The second is the dense ones: the fixed effects, and the effects through Ω. A is block
diagonal or is left to `elimination`, and only the Schur complement E − BᵀA⁻¹B is dense.

There are K tasks. Each has l unknowns of its own: r for its q random intercept and slopes (see
`Design.basis`), and the rest for its interactions with levels.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..data import Array, Matrix
from .columns import Columns, SpreadColumns
from .design import Design, Levels
from .grouped import TaskBlocks, TasksAndLevels, row_dots
from .inversion import inverted
from .posterior import Prior
from .roots import Roots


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


class Equations:
    """The posterior of all effects, given Gaussian observations `y` with these precisions.

    The equations `like` lend their factorisation of A, if theirs is the same matrix. It is when the
    noise and the effects only change their unit.

    Attributes
    ----------
    roots : Roots
        The factors of the prior covariances of the tasks' slopes.
    columns : Columns
        How the columns of `pulls` stand for the dense unknowns: those of `Design.columns`, and then
        Γ, column by column.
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

    def __init__(
        self,
        design: Design,
        prior: Prior,
        y: Array,
        precisions: Array,
        *,
        like: "Equations | None" = None,
    ) -> None:
        self.design, self.prior, self.y, self.precisions = design, prior, y, precisions
        self.roots, scale = Roots(design, prior), np.sqrt(precisions)[:, :, None]
        self.grouped: TaskBlocks = self._grouped(scale, like.grouped if like else None)
        rest, self.columns = self._dense_design(scale)
        # The Schur complement is formed from what the grouped unknowns leave of each column. It is
        # then a sum of squares, in which nothing cancels when the tasks' variances are large.
        pulls = self.grouped.solve(self.grouped.transposed_times(rest))
        rest -= self.grouped.times(pulls)
        in_blocks = pulls[None] if design.levels else self.grouped.own(pulls)
        schur = self.columns.gram(rest, in_blocks)
        self._rest, self._pulls, self.pulls = rest[:, :, 1:], in_blocks[:, :, 1:], pulls[:, 1:]
        self.covariance, log_determinant = inverted(schur[1:, 1:] + np.eye(len(schur) - 1))
        self.dense_mean = self.covariance @ schur[1:, 0]
        # One step of refinement wins back the digits that an explicit inverse loses.
        left = schur[1:, 0] - schur[1:, 1:] @ self.dense_mean - self.dense_mean
        self.dense_mean += self.covariance @ left
        combination = np.append(1, -self.dense_mean)
        self.grouped_mean = self.columns.times(in_blocks, combination)
        self.residuals = self.columns.times(rest, combination).reshape(y.shape)
        self.log_determinant = self.grouped.log_determinant + log_determinant
        parts = [self.residuals.ravel(), self.grouped_mean, self.dense_mean]
        self.misfit = float(sum(part @ part for part in parts))

    def _grouped(self, scale: Array, other: TaskBlocks | None) -> TaskBlocks:
        design, r = self.design, self.design.n_slopes
        Z = self.roots.applied(design.Z[:, :, :r])
        if design.cells.size:
            Z = np.dstack([Z, design.Z[:, :, r:] * self.prior.interaction_sd[design.cells]])
        Z *= scale
        if not design.levels:
            return TaskBlocks(design, Z)
        by_term = [self.sd(term)[term.codes] * term.values for term in design.levels]
        values = np.column_stack(by_term) * scale.reshape(-1, 1)
        if isinstance(other, TasksAndLevels) and _same(Z, other.Z) and _same(values, other.values):
            return other
        return TasksAndLevels(design, Z, values)

    def _dense_design(self, scale: Array) -> tuple[Array, Columns]:
        """The weighted observations, followed by the design of the dense unknowns."""
        design, prior = self.design, self.prior
        by_row, by_task = np.split(prior.shared_sd[design.columns], [design.X.shape[2]])
        parts, factors = [self.y[:, :, None], design.X * by_row], []
        if by_task.size:
            parts.append(design.X[:, :, :1])
            factors.append(design.task_values * by_task)
        if prior.factor.size:
            parts.append(design.slopes @ prior.related)
            factors += [prior.factor] * prior.related.shape[1]
        blocks = np.concatenate(parts, axis=2)
        blocks *= scale
        if not factors:
            return blocks, Columns()
        spread = SpreadColumns(design, factors)
        # Levels tie the tasks together, so what they leave of a column is no longer local.
        return (spread.expanded(blocks), Columns()) if design.levels else (blocks, spread)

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
    def related_mean(self) -> Array:
        """The posterior mean of Γ."""
        shape = self.prior.related.shape[1], self.prior.factor.shape[1]
        return self.dense_mean[len(self.design.columns) :].reshape(shape).T.copy()

    @cached_property
    def multipliers(self) -> Array:
        """Each task's αₖ = ZₖᵀW(y − scores), which is Λₖ⁻ᵀ times its unknowns' mean."""
        return self.roots.pulled_back(self.own_mean[:, : self.design.n_slopes])

    @cached_property
    def _cross_covariance(self) -> Array:
        """The posterior covariance between the grouped unknowns and the columns' coefficients."""
        return -self.columns.by_covariance(self._pulls, self.covariance).reshape(self.pulls.shape)

    @cached_property
    def own_covariances(self) -> Array:
        """Each task's block of C⁻¹."""
        own = self.grouped.own
        return self.grouped.inverse_blocks() - own(self._cross_covariance) @ own(self.pulls).mT

    @cached_property
    def revealed(self) -> Array:
        """How far the rows reduce the covariance of each task's r unknowns for its slopes."""
        r = self.design.n_slopes
        return np.eye(r) - self.own_covariances[:, :r, :r]

    def related_covariances(self) -> Array:
        """The posterior covariance of those unknowns with the task's Γᵀφₖ, as K × r × q."""
        Phi, q = self.prior.factor, self.prior.related.shape[1]
        cross = self.grouped.own(self._cross_covariance)[:, : self.design.n_slopes]
        if isinstance(self.columns, SpreadColumns):
            return cross[:, :, -q:]
        return np.einsum("krbj,kj->krb", self._with_related(cross), Phi)

    def related_traces(self, weights: Array) -> Array:
        """Σ weights[k, a, b] Cov(unknown a of task k, Γⱼᵦ) over a and b, as K × m."""
        r = self.design.n_slopes
        if isinstance(self.columns, SpreadColumns):
            return -self.columns.traces(self._pulls[:, :r].mT @ weights, self.covariance)
        cross = self.grouped.own(self._cross_covariance)[:, :r]
        return np.einsum("krbj,krb->kj", self._with_related(cross), weights)

    def _with_related(self, cross: Array) -> Array:
        shape = *cross.shape[:2], *self.related_mean.T.shape
        return cross[:, :, len(self.design.columns) :].reshape(shape)

    @cached_property
    def variances(self) -> Array:
        """The diagonal of C⁻¹, in the order of `mean`."""
        others = slice(self.grouped.n_own, None)
        through_dense = row_dots(self._cross_covariance[others], self.pulls[others])
        own = np.einsum("kii->ki", self.own_covariances).ravel()
        further = self.grouped.level_variances() - through_dense
        return np.concatenate([own, further, self.covariance.diagonal()])

    @cached_property
    def leverages(self) -> Array:
        """Each row's precision times the posterior variance of its score."""
        pulled = self.columns.by_covariance(self._rest, self.covariance)
        return self.grouped.leverages() + row_dots(pulled, self._rest)

    def information(self, directions: Array) -> Array:
        """Tᵀ(I − C⁻¹)T, for a matrix T with a row for each unknown.

        That is FᵀV⁻¹F for the changes F = DT of the scores, where V is the covariance of y.
        """
        grouped, dense = np.split(directions, [len(self.pulls)])
        left = dense - self.columns.transposed_times(self._pulls, grouped)
        result = directions.T @ directions - self.grouped.inverse_form(grouped)
        return result - left.T @ self.covariance @ left

    def squared_error(self) -> float:
        """How far `misfit` is above its least value: gᵀC⁻¹g, for g = C·mean − DᵀWy."""
        mean, residuals = self.grouped_mean[:, None], self.residuals[:, :, None]
        grouped = mean - self.grouped.transposed_times(residuals)
        explained = self.columns.transposed_times(self._rest, residuals.reshape(-1, 1))
        dense = (
            self.dense_mean - (explained + self.columns.transposed_times(self._pulls, mean))[:, 0]
        )
        return float(self.grouped.inverse_form(grouped)[0, 0] + dense @ self.covariance @ dense)

    def effects(self) -> Effects:
        """The posterior means in the units of the features."""
        design, prior, r = self.design, self.prior, self.design.n_slopes
        shared, rows = np.zeros(design.n_features), None
        fixed = self.dense_mean[: len(design.columns)]
        shared[design.columns] = prior.shared_sd[design.columns] * fixed
        tasks, features = np.meshgrid(np.arange(design.n_tasks), design.cells, indexing="ij")
        cells = [(self.own_mean[:, r:] * prior.interaction_sd[features], tasks, features)]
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
            self.related_mean,
            prior.own_scales[:, None] ** 2 * (self.multipliers @ prior.own) @ prior.own.T,
            prior.unexplained[:, None] * (self.multipliers @ prior.related) @ prior.related.T,
            sparse.csr_array((values, tuple(at)), shape=shape) if values.size else None,
            rows,
        )


def _same(first: Array, second: Array) -> bool:
    """Whether two arrays differ only by rounding."""
    return bool(np.abs(first - second).max() <= 1e-14 * np.abs(first).max())
