"""The mixed model equations of Henderson (1975), solved by blocks.

Every effect is written as a factor of its prior covariance times standard normal unknowns. With D
the design of all those unknowns and W the rows' precisions, their posterior precision is

    C = I + DᵀWD = [[A, B], [Bᵀ, E]].

The first part is the grouped unknowns: each task's own, and the levels that `Design` holds
sparsely. The second is the dense ones: the fixed effects, and the effects through Ω. A is block
diagonal or is left to `elimination`, and only the Schur complement E − BᵀA⁻¹B is dense.

There are K tasks, and q random intercepts and slopes in each.
"""

from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..data import Array, Matrix
from .absorption import Absorbed
from .design import Design
from .inversion import inverted
from .posterior import Prior
from .shared_levels import absorbed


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
    parts : list of Absorbed
        One for each of the design's strata.
    dense_mean, covariance : arrays
        The posterior of the dense unknowns: those of `Design.columns`, then Γ column by column.
    mean : array
        The posterior mean of all unknowns: each part's grouped ones, and then the dense.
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
        priors = [prior] if len(design.strata) == 1 else map(prior.for_tasks, design.members)
        lenders = like.parts if like else [None] * len(design.strata)
        observed = design.split(y), design.split(precisions)
        parts = list(map(absorbed, design.strata, priors, *observed, lenders))
        self.parts: list[Absorbed] = parts
        schur = sum((part.schur for part in parts[1:]), parts[0].schur)
        self.covariance, log_determinant = inverted(schur[1:, 1:] + np.eye(len(schur) - 1))
        self.dense_mean = self.covariance @ schur[1:, 0]
        # One step of refinement wins back the digits that an explicit inverse loses.
        left = schur[1:, 0] - schur[1:, 1:] @ self.dense_mean - self.dense_mean
        self.dense_mean += self.covariance @ left
        for part in parts:
            part.substitute(self.dense_mean, self.covariance)
        self.mean = np.concatenate([*(part.mean for part in parts), self.dense_mean])
        self.residuals = design.joined([part.residuals for part in parts])
        self.log_determinant = log_determinant + sum(part.grouped.log_determinant for part in parts)
        self.misfit = float(np.vdot(self.residuals, self.residuals) + self.mean @ self.mean)

    @cached_property
    def related_mean(self) -> Array:
        """The posterior mean of Γ."""
        shape = self.prior.related.shape[1], self.prior.factor.shape[1]
        return self.dense_mean[len(self.design.columns) :].reshape(shape).T.copy()

    @cached_property
    def multipliers(self) -> Array:
        """Each task's αₖ = ZₖᵀW(y − scores), as K × q."""
        return self.design.in_task_order([part.multipliers for part in self.parts])

    @cached_property
    def variances(self) -> Array:
        """The diagonal of C⁻¹, in the order of `mean`."""
        grouped = (part.variances for part in self.parts)
        return np.concatenate([*grouped, self.covariance.diagonal()])

    @cached_property
    def leverages(self) -> Array:
        """Each row's precision times the posterior variance of its score."""
        return self.design.joined([part.leverages for part in self.parts])

    def own_freedom(self) -> Array:
        """The degrees of freedom that each task spends on the effects that go with LLᵀ."""
        own = self.prior.own
        traces = [part.roots.own_inverses.traces(part.revealed, own) for part in self.parts]
        return self.design.in_task_order(traces)

    def own_unknowns(self) -> Array:
        """The posterior mean of those effects, in units of their prior, as K × q."""
        return (self.prior.own_scales * self.multipliers) @ self.prior.own

    def split(self, values: Array) -> list[Array]:
        """Views of each part's rows of a matrix in the order of `mean`, and last of the dense."""
        ends = list(accumulate((len(part.mean) for part in self.parts), initial=0))
        return [values[start:end] for start, end in pairwise([*ends, None])]

    def information(self, directions: Array) -> Array:
        """Tᵀ(I − C⁻¹)T, for a matrix T with a row for each unknown.

        That is FᵀV⁻¹F for the changes F = DT of the scores, where V is the covariance of y.
        """
        result, (*grouped, left) = directions.T @ directions, self.split(directions)
        for part, some in zip(self.parts, grouped, strict=True):
            form, pulled = part.absorb(some)
            result, left = result - form, left - pulled
        return result - left.T @ self.covariance @ left

    def squared_error(self) -> float:
        """How far `misfit` is above its least value: gᵀC⁻¹g, for g = C·mean − DᵀWy."""
        grouped, dense = zip(*(part.errors() for part in self.parts), strict=True)
        left = self.dense_mean - sum(dense)
        return float(sum(grouped) + left @ self.covariance @ left)

    def effects(self) -> Effects:
        """The posterior means in the units of the features."""
        design, prior, first = self.design, self.prior, self.parts[0]
        shared, rows = np.zeros(design.n_features), None
        fixed = self.dense_mean[: len(design.columns)]
        shared[design.columns] = prior.shared_sd[design.columns] * fixed
        indicators = first.stratum.roles.cells
        own = design.in_task_order([p.own_mean[:, p.stratum.n_slopes :] for p in self.parts])
        tasks, features = np.meshgrid(np.arange(design.n_tasks), indicators, indexing="ij")
        cells = [(own * prior.interaction_sd[features], tasks, features)]
        start = first.grouped.n_own
        for term in first.stratum.levels:
            values = first.sd(term) * first.mean[start : (start := start + term.size)]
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
            prior.own_scales * (self.own_unknowns() @ prior.own.T),
            prior.unexplained[:, None] * (self.multipliers @ prior.related) @ prior.related.T,
            sparse.csr_array((values, tuple(at)), shape=shape) if values.size else None,
            rows,
        )
