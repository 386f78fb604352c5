"""One stratum's share of the mixed model equations, with its grouped unknowns absorbed.

To absorb unknowns is to eliminate them from the equations of the others. The notation is that of
`equations`. Each task has l unknowns of its own: r for its q random intercept and slopes (see
`Stratum.basis`), and the rest for its interactions with levels.
"""

from functools import cached_property

import numpy as np

from ..data import Array
from .columns import Columns, SpreadColumns
from .grouped import TaskBlocks, TasksAndLevels, row_dots
from .posterior import Prior
from .roots import Roots
from .stratum import Levels, Stratum


class Absorbed:
    """The stratum's term of the Schur complement and, after `substitute`, its posterior.

    `prior` is that of the stratum's tasks. `like` lends its factorisation if that is of the same A.

    Attributes
    ----------
    roots : Roots
        The factors of the prior covariances of the tasks' slopes.
    schur : array
        The term of E − BᵀA⁻¹B, with a first row and column for the observations.
    pulls : array
        A⁻¹B.
    columns : Columns
        How its columns stand for the dense unknowns.
    mean, residuals : arrays
        The grouped unknowns' posterior mean, and the rows' weighted residuals.
    """

    def __init__(
        self, stratum: Stratum, prior: Prior, y: Array, precisions: Array, like: "Absorbed | None"
    ) -> None:
        self.stratum, self.prior = stratum, prior
        self.roots, scale = Roots(stratum, prior), np.sqrt(precisions)[:, :, None]
        self.grouped: TaskBlocks = self._grouped(scale, like.grouped if like else None)
        rest, self.columns = self._dense_design(y, scale)
        # The Schur complement is formed from what the grouped unknowns leave of each column. It is
        # then a sum of squares, in which nothing cancels when the tasks' variances are large.
        pulls = self.grouped.absorb(rest)
        in_blocks = self.grouped.in_blocks(pulls)
        self.schur, self._with_y = self.columns.gram(rest, in_blocks), (rest, in_blocks)
        self._rest, self._pulls, self.pulls = rest[:, :, 1:], in_blocks[:, :, 1:], pulls[:, 1:]

    def substitute(self, dense_mean: Array, covariance: Array) -> None:
        """Take the posterior of the dense unknowns."""
        combination = np.append(1, -dense_mean)
        residuals, mean = (self.columns.times(each, combination) for each in self._with_y)
        self.mean = self.grouped.from_blocks(mean.reshape(len(self._pulls), -1, 1))[:, 0]
        self.residuals, self.covariance = residuals.reshape(self.stratum.y.shape), covariance

    def sd(self, term: Levels) -> Array:
        """The prior standard deviation of each level's effect."""
        if term.features is None:
            return np.full(term.size, self.prior.row_sd)
        of_features = self.prior.shared_sd if term.tasks is None else self.prior.interaction_sd
        return of_features[term.features]

    @cached_property
    def own_mean(self) -> Array:
        """The posterior mean of the tasks' own unknowns, as K × l."""
        return self.grouped.own(self.mean)[:, :, 0]

    @cached_property
    def multipliers(self) -> Array:
        """Each task's αₖ = ZₖᵀW(y − scores), which is Λₖ⁻ᵀ times its unknowns' mean."""
        return self.roots.pulled_back(self.own_mean[:, : self.stratum.n_slopes])

    @cached_property
    def _posterior(self) -> TaskBlocks:
        """What gives the part of the grouped unknowns' covariance that is not through `pulls`."""
        return self.grouped

    @cached_property
    def _cross_covariance(self) -> Array:
        """The posterior covariance between the grouped unknowns and the columns' coefficients."""
        cross = self.grouped.from_blocks(self.columns.by_covariance(self._pulls, self.covariance))
        return np.negative(cross, out=cross)

    @cached_property
    def own_covariances(self) -> Array:
        """Each task's block of C⁻¹."""
        own = self.grouped.own
        return self._posterior.inverse_blocks() - own(self._cross_covariance) @ own(self.pulls).mT

    @cached_property
    def revealed(self) -> Array:
        """How far the rows reduce the covariance of each task's r unknowns for its slopes."""
        r = self.stratum.n_slopes
        return np.eye(r) - self.own_covariances[:, :r, :r]

    def related_covariances(self) -> Array:
        """The posterior covariance of those unknowns with the task's Γᵀφₖ, as K × r × q."""
        Phi, q = self.prior.factor, self.prior.related.shape[1]
        cross = self.grouped.own(self._cross_covariance)[:, : self.stratum.n_slopes]
        if isinstance(self.columns, SpreadColumns):
            return cross[:, :, -q:]
        return np.einsum("krbj,kj->krb", self._with_related(cross), Phi)

    def related_traces(self, weights: Array) -> Array:
        """Σ weights[k, a, b] Cov(unknown a of task k, Γⱼᵦ) over a and b, as K × m."""
        r = self.stratum.n_slopes
        if isinstance(self.columns, SpreadColumns):
            pulls = self.grouped.own(self.pulls)[:, :r]
            return -self.columns.traces(pulls.mT @ weights, self.covariance)
        cross = self.grouped.own(self._cross_covariance)[:, :r]
        return np.einsum("krbj,krb->kj", self._with_related(cross), weights)

    def _with_related(self, cross: Array) -> Array:
        q, m = self.prior.related.shape[1], self.prior.factor.shape[1]
        return cross[:, :, -q * m :].reshape(*cross.shape[:2], q, m)

    @cached_property
    def variances(self) -> Array:
        """The diagonal of C⁻¹ at the grouped unknowns."""
        others = slice(self.grouped.n_own, None)
        through_dense = row_dots(self._cross_covariance[others], self.pulls[others])
        own = np.einsum("kii->ki", self.own_covariances).ravel()
        further = self._posterior.level_variances() - through_dense
        return np.concatenate([own, further])

    @cached_property
    def leverages(self) -> Array:
        """Each row's precision times the posterior variance of its score."""
        pulled = self.columns.by_covariance(self._rest, self.covariance)
        return self._posterior.leverages() + row_dots(pulled, self._rest)

    def absorb(self, right: Array) -> tuple[Array, Array]:
        """RᵀA⁻¹R and BᵀA⁻¹R, for a matrix R with a row for each grouped unknown."""
        return self.grouped.inverse_form(right), self._pulled(right)

    def errors(self) -> tuple[float, Array]:
        """For the error g in the grouped equations: gᵀA⁻¹g, and the stratum's term of the dense
        unknowns' mean as the equations give it back."""
        mean, residuals = self.mean[:, None], self.residuals[:, :, None]
        error = mean - self.grouped.transposed_times(residuals)
        dense = self.columns.transposed_times(self._rest, residuals.reshape(-1, 1))
        # BᵀA⁻¹ times the mean is split, since only `absorb` need know all of A⁻¹B.
        form, pulled = self.absorb(error)
        return float(form[0, 0]), (dense + self._pulled(mean - error) + pulled)[:, 0]

    def _pulled(self, right: Array) -> Array:
        """`pulls` transposed, times a matrix with a row for each grouped unknown."""
        flat = self.grouped.in_blocks(right).reshape(-1, right.shape[1])
        return self.columns.transposed_times(self._pulls, flat)

    def _grouped(self, scale: Array, other: TaskBlocks | None) -> TaskBlocks:
        stratum, r = self.stratum, self.stratum.n_slopes
        Z = self.roots.applied(stratum.Z[:, :, :r])
        if stratum.roles.cells.size:
            Z = np.dstack([Z, stratum.Z[:, :, r:] * self.prior.interaction_sd[stratum.roles.cells]])
        Z *= scale
        if not stratum.levels:
            return TaskBlocks(stratum, Z)
        by_term = [self.sd(term)[term.codes] * term.values for term in stratum.levels]
        values = np.column_stack(by_term) * scale.reshape(-1, 1)
        if isinstance(other, TasksAndLevels) and _same(Z, other.Z) and _same(values, other.values):
            return other
        return self._with_levels(Z, values)

    def _with_levels(self, Z: Array, values: Array) -> TasksAndLevels:
        return TasksAndLevels(self.stratum, Z, values, self.stratum.layout)

    def _dense_design(self, y: Array, scale: Array) -> tuple[Array, Columns]:
        """The weighted observations, followed by the design of the dense unknowns."""
        stratum, prior = self.stratum, self.prior
        by_row, by_task = (
            prior.shared_sd[stratum.roles.by_row],
            prior.shared_sd[stratum.roles.by_task],
        )
        parts, factors = [y[:, :, None], stratum.X * by_row], []
        if by_task.size:
            parts.append(stratum.X[:, :, :1])
            factors.append(stratum.task_values * by_task)
        if prior.factor.size:
            parts.append(stratum.slopes @ prior.related)
            factors += [prior.factor] * prior.related.shape[1]
        blocks = np.concatenate(parts, axis=2)
        blocks *= scale
        if not factors:
            return blocks, Columns()
        return self._spread(blocks, SpreadColumns(stratum, factors))

    def _spread(self, blocks: Array, spread: SpreadColumns) -> tuple[Array, Columns]:
        """Levels tie the tasks together, so what they leave of a column is no longer local."""
        return (spread.expanded(blocks), Columns()) if self.stratum.levels else (blocks, spread)


def _same(first: Array, second: Array) -> bool:
    """Whether two arrays differ only by rounding."""
    return bool(np.abs(first - second).max() <= 1e-14 * np.abs(first).max())
