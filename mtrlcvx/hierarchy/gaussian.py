"""The posterior of the coefficients, given the variances and Gaussian observations.

Variances are relative to that of an observation with weight 1. The unknowns that tasks share are
one standard normal vector c: first θ over its standard deviations, then Γ in gₖ = BΓᵀφₖ, where
Ω = ΦΦᵀ. Each δₖ is eliminated within its task, which leaves one dense system for c. These are the
mixed model equations of Henderson, solved by blocks.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from ..data import Array, Indices
from .moments import Moments

ROUNDING = 1e-12, 1e-9, 1e-6, 1e-3
"""The diagonal is raised by the first of these shares that makes the equations definite."""


@dataclass
class Prior:
    """The variances of the hierarchy, as standard deviations and factors.

    Attributes
    ----------
    varying : array of q
        The features to which δ and g apply.
    common : array of d
        θ's standard deviations.
    own, related, factor : arrays of q × q, q × r and K × m
        L, B and Φ. δₖ has the covariance LLᵀ, and gₖ with gₗ has Ωₖₗ BBᵀ. Without Ω, r = m = 0.
    unexplained : array of K, optional
        The part of Ωₖₖ that Φ leaves out, which then counts as the task's own.
    earlier : pair of arrays, optional
        The mean and precision that other tasks have given c, in place of the standard normal's.
    """

    varying: Indices
    common: Array
    own: Array
    related: Array
    factor: Array
    unexplained: Array | None = None
    earlier: tuple[Array, Array] | None = None

    @property
    def covariance(self) -> Array:
        """Σ, the covariance of δₖ: one matrix for all tasks, or one for each."""
        own = self.own @ self.own.T
        if self.unexplained is None:
            return own
        return own + self.unexplained[:, None, None] * (self.related @ self.related.T)

    def related_part(self, shared: Array) -> Array:
        """Every gₖ, given c."""
        gamma = shared[len(self.common) :].reshape(self.factor.shape[1], self.related.shape[1])
        return self.factor @ (gamma @ self.related.T)

    def penalty(self, point: "Unknowns") -> float:
        """The negative log of the prior's density, up to a constant."""
        apart, pull = self._pull(point.shared)
        return float(apart @ pull + np.vdot(point.multipliers, point.own_part(self))) / 2

    def gradient(self, point: "Unknowns", of_loss: Array) -> "Unknowns":
        """In c and in every δₖ: that of the penalty, plus a loss's in the K × d coefficients."""
        on_tasks = of_loss[:, self.varying]
        on_shared = self.pulled_back(of_loss.sum(axis=0), on_tasks)
        return Unknowns(self._pull(point.shared)[1] + on_shared, point.multipliers + on_tasks)

    def pulled_back(self, on_common: Array, on_tasks: Array) -> Array:
        """A gradient in θ and in every gₖ, as a gradient in c."""
        on_related = self.factor.T @ (on_tasks @ self.related)
        return np.concatenate([self.common * on_common, on_related.ravel()])

    def _pull(self, shared: Array) -> tuple[Array, Array]:
        if self.earlier is None:
            return shared, shared
        mean, precision = self.earlier
        return shared - mean, precision @ (shared - mean)


class Unknowns(NamedTuple):
    """Coefficients, as c and as the K × q multipliers aₖ with δₖ = Σaₖ."""

    shared: Array
    multipliers: Array

    def own_part(self, prior: Prior) -> Array:
        return times(prior.covariance, self.multipliers)

    def coefficients(self, prior: Prior) -> Array:
        """θ + δₖ + gₖ, as K × d."""
        common = prior.common * self.shared[: len(prior.common)]
        total = np.repeat(common[None], len(self.multipliers), axis=0)
        total[:, prior.varying] += self.own_part(prior) + prior.related_part(self.shared)
        return total

    def squared_norm(self, prior: Prior) -> float:
        """In the coordinates in which the prior is standard normal."""
        return float(self.shared @ self.shared + np.vdot(self.multipliers, self.own_part(prior)))


class Gaussian:
    """The factorised equations. Vₖ is the covariance of task k's targets, given c.

    Attributes
    ----------
    shrinkage : array of K × q × q
        (I + ZᵀZΣ)⁻¹. Given c, δₖ has the posterior covariance Σ times this.
    products : array of K × q × (d + 1)
        ZᵀV⁻¹[X y].
    information : array of K × q × q
        ZᵀV⁻¹Z.
    misfit, log_determinant : float
        The two parts of the marginal likelihood, as if the constant had a flat prior.
    """

    def __init__(self, moments: Moments, prior: Prior) -> None:
        self.moments, self.prior = moments, prior
        varying, size = prior.varying, len(prior.common)
        self.covariance = prior.covariance
        inflation = moments.tasks[:, :, varying] @ self.covariance + np.eye(len(varying))
        self.shrinkage = np.linalg.inv(inflation)
        self.products = self.shrinkage @ moments.tasks
        self.information = self.products[:, :, varying]
        joint = self._joint(moments)
        target = np.delete(joint[size], size)
        kept = np.delete(np.arange(len(joint)), size)
        system = joint[kept][:, kept] + (prior.earlier[1] if prior.earlier else np.eye(len(kept)))
        self.cholesky = _cholesky(system)
        shared = self._solve(target)
        self.mean = Unknowns(shared, self.products[:, :, -1] - self._effect_on_tasks(shared))
        self.misfit = float(joint[size, size] - target @ shared)
        self.log_determinant = float(
            np.linalg.slogdet(inflation)[1].sum()
            + 2 * np.log(self.cholesky.diagonal()).sum()
            - 2 * np.log(prior.common[0])
        )

    @cached_property
    def uncertainty(self) -> Array:
        """The posterior covariance of c."""
        upper = lapack.dpotri(self.cholesky)[0]
        return upper + np.triu(upper, 1).T

    def loadings(self) -> Array:
        """How fast each task's multipliers fall as c rises, as K × q × the size of c."""
        prior = self.prior
        on_common = self.products[:, :, :-1] * prior.common
        if not prior.factor.size:
            return on_common
        through = self.information @ prior.related
        on_related = prior.factor[:, None, :, None] * through[:, :, None, :]
        return np.concatenate([on_common, on_related.reshape(*on_common.shape[:2], -1)], axis=2)

    def newton_step(self, gradient: Unknowns) -> Unknowns:
        """The step for a gradient in c and in every δₖ."""
        own = times(self.covariance, gradient.multipliers)
        on_common = own.ravel() @ self.products.reshape(own.size, -1)[:, :-1]
        passed_on = self.prior.pulled_back(on_common, times(self.information, own))
        shared = self._solve(passed_on - gradient.shared)
        alone = times(self.shrinkage, gradient.multipliers)
        return Unknowns(shared, -alone - self._effect_on_tasks(shared))

    def _joint(self, moments: Moments) -> Array:
        """UᵀV⁻¹U, for U = [the design of θ, y, the design of Γ]."""
        prior, products = self.prior, self.products
        size, (n_tasks, rank), width = (
            len(moments.total),
            prior.factor.shape,
            prior.related.shape[1],
        )
        joint = np.zeros((size + rank * width,) * 2)
        # Subtracting what the δₖ explain loses digits, so it is done only where there is no choice.
        fixed = np.delete(np.arange(size), prior.varying)
        explained = (self.covariance @ products[:, :, fixed]).reshape(-1, len(fixed))
        explained = moments.tasks[:, :, fixed].reshape(-1, len(fixed)).T @ explained
        joint[fixed[:, None], fixed] = moments.total[fixed[:, None], fixed] - explained
        joint[prior.varying, :size] = summed = products.sum(axis=0)
        joint[:size, prior.varying] = summed.T
        scales = np.append(prior.common, 1)
        joint[:size, :size] *= scales[:, None] * scales
        if rank:
            through = prior.related.T @ products
            across = (prior.factor.T @ through.reshape(n_tasks, -1)).reshape(-1, size) * scales
            joint[size:, :size], joint[:size, size:] = across, across.T
            among = through[:, :, prior.varying] @ prior.related
            for j in range(width):
                right = (prior.factor[:, :, None] * among[:, j, None]).reshape(n_tasks, -1)
                joint[size + j :: width, size:] = prior.factor.T @ right
        return joint

    def _effect_on_tasks(self, shared: Array) -> Array:
        """`loadings` times c."""
        prior = self.prior
        common = self.products[:, :, :-1] @ (prior.common * shared[: len(prior.common)])
        return common + times(self.information, prior.related_part(shared))

    def _solve(self, vector: Array) -> Array:
        return lapack.dpotrs(self.cholesky, vector)[0]


def _cholesky(system: Array) -> Array:
    """The upper factor."""
    for share in ROUNDING:
        raised = system + np.diag(share * np.abs(system.diagonal()))
        factor, failed = lapack.dpotrf(raised.T, overwrite_a=True)
        if not failed:
            return factor
    raise np.linalg.LinAlgError("The mixed model equations are not positive definite.")


def times(matrices: Array, vectors: Array) -> Array:
    """Each task's vector times its matrix, or times the one matrix."""
    return vectors @ matrices.T if matrices.ndim == 2 else np.matvec(matrices, vectors)
