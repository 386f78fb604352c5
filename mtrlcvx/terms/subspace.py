"""Penalties of alternating structure optimisation (ASO), in which tasks share a feature subspace.

`NearSubspace` penalises W's distance from the best subspace of a given dimension, and is not
convex. `SharedSubspace` is its convex relaxation, in which the projector ΘΘᵀ becomes any M with
0 ⪯ M ⪯ I and the same trace. With Θ or M held fixed, either is the quadratic `SubspaceRidge`.

W holds the coefficients, with a row for each of d features and a column for each of K tasks.

References
----------
Ando and Zhang (2005), A framework for learning predictive structures from multiple tasks and
unlabeled data.
Chen, Tang, Liu and Ye (2009), A convex formulation for learning shared structures from multiple
tasks.
Jacob, Bach and Vert (2009), Clustered multi-task learning: a convex formulation.
"""

from dataclasses import dataclass

import numpy as np

from ..data import Array
from ..errors import InputError
from .cvxpy_types import CvxpyForm, Expression
from .parameters import check_number
from .penalty import Penalty
from .protocols import Evaluable, Step
from .quadratic import SquaredNorm
from .spectral import scale_singular_values, singular_values


@dataclass(frozen=True, eq=False)
class SubspaceRidge(Penalty):
    """Σᵢ insideᵢ ‖θᵢᵀW‖² + outside · ‖W − ΘΘᵀW‖²: a ridge with its own weights in a subspace.

    Parameters
    ----------
    basis : array of d × r
        Θ, whose columns θᵢ are orthonormal.
    inside : array of r
        The weight along each θᵢ.
    outside : float
        The weight on the orthogonal complement.
    over_tasks : bool
        Apply the penalty to Wᵀ, so that Θ is K × r.

    Examples
    --------
    >>> import numpy as np
    >>> from mtrlcvx.terms import SubspaceRidge
    >>> SubspaceRidge(np.eye(2, 1), np.array([1.0]), 4.0).value(np.ones((2, 1)))
    5.0
    """

    basis: Array
    inside: Array
    outside: float
    over_tasks: bool = False
    degree = 2
    constrains = False

    def cvxpy(self, W: Expression) -> CvxpyForm:
        import cvxpy as cp

        W = W.T if self.over_tasks else W
        V = cp.Variable((self.basis.shape[1], W.shape[1]))
        within = cp.sum_squares(cp.multiply(np.sqrt(self.inside)[:, None], V))
        return [within + self.outside * cp.sum_squares(W - self.basis @ V), V == self.basis.T @ W]

    def value(self, W: Array) -> float:
        return float(np.sum(self._scaled(W, np.sqrt(self.inside), np.sqrt(self.outside)) ** 2))

    def prox(self, V: Array, step: Step) -> Array:
        return self._scaled(V, 1 / (1 + 2 * step * self.inside), 1 / (1 + 2 * step * self.outside))

    def conjugate(self, G: Array) -> float:
        if not (self.inside.all() and self.outside):
            return np.inf
        return float(np.sum(self._scaled(G, self.inside**-0.5, self.outside**-0.5) ** 2)) / 4

    def _scaled(self, W: Array, inside: Array, outside: float | Array) -> Array:
        """Multiply W's part along each θᵢ by one factor, and the rest by another."""
        change = self.basis * (inside - outside)
        if self.over_tasks:
            return outside * W + W @ self.basis @ change.T
        return outside * W + change @ (self.basis.T @ W)


@dataclass(frozen=True)
class SharedSubspace(Penalty):
    """βη(1+η) tr(Wᵀ(ηI + M)⁻¹W) at the best M with 0 ⪯ M ⪯ I and tr M = rank, for η = α/β.

    This is the penalty of convex ASO. The best M has W's left singular vectors, so the penalty is a
    function of the singular values σ: βη(1+η) Σ σᵢ² / (η + mᵢ), with mᵢ the eigenvalues of M.

    Parameters
    ----------
    alpha : float
        α, the weight on all of W.
    beta : float
        β, the further weight on the part of W outside the shared subspace.
    rank : int
        The dimension of that subspace.
    over_tasks : bool
        Apply the penalty to Wᵀ, so that M is K × K. That is the convex relaxation of clustering the
        tasks into `rank` groups.

    Examples
    --------
    >>> import numpy as np
    >>> from mtrlcvx.terms import SharedSubspace
    >>> SharedSubspace(alpha=1.0, beta=1.0, rank=1).value(np.diag([2.0, 0.0]))
    4.0
    """

    alpha: float
    beta: float
    rank: int
    over_tasks: bool = False
    degree = 2
    constrains = False

    def __post_init__(self) -> None:
        check_number(self.alpha, "alpha", positive=True)
        check_number(self.beta, "beta", positive=True)

    @property
    def formula(self) -> str:  # type: ignore[override]
        left, right = ("$W", r"$W^\top") if self.over_tasks else (r"$W^\top", "$W")
        return (
            rf"$beta \eta (1 + \eta) \operatorname{{tr}}({left} (\eta I + M)^{{-1}} {right}); "
            r"0 \preceq M \preceq I; \operatorname{tr} M = $rank; \eta = $alpha / $beta"
        )

    @property
    def eta(self) -> float:
        return self.alpha / self.beta

    @property
    def weight(self) -> float:
        return self.beta * self.eta * (1 + self.eta)

    def cvxpy(self, W: Expression) -> CvxpyForm:
        import cvxpy as cp

        W = W.T if self.over_tasks else W
        size, other = W.shape
        # By the Schur complement, [[ηI + M, W], [Wᵀ, T]] ⪰ 0 says that T ⪰ Wᵀ(ηI + M)⁻¹W.
        block = cp.Variable((size + other, size + other), PSD=True)
        M = block[:size, :size] - self.eta * np.eye(size)
        return [
            self.weight * cp.trace(block[size:, size:]),
            block[:size, size:] == W,
            M >> 0,
            np.eye(size) - M >> 0,
            cp.trace(M) == self.rank,
        ]

    def value(self, W: Array) -> float:
        values = singular_values(W)
        return self.weight * float(np.sum(values**2 / self._best_spectrum(values, self.eta)))

    def prox(self, V: Array, step: Step) -> Array:
        shift = 2 * step * self.weight
        return scale_singular_values(
            V, lambda s: 1 - shift / self._best_spectrum(s, self.eta + shift)
        )

    def conjugate(self, G: Array) -> float:
        squares = singular_values(G) ** 2
        return float(self.eta * squares.sum() + squares[: self.rank].sum()) / (4 * self.weight)

    def majorant(self, W: Array) -> SubspaceRidge:
        """The quadratic that results when M is held at its best for this W."""
        basis, values, _ = np.linalg.svd(W.T if self.over_tasks else W, full_matrices=False)
        inside = self.weight / self._best_spectrum(values, self.eta)
        return SubspaceRidge(basis, inside, self.weight / self.eta, self.over_tasks)

    def _best_spectrum(self, values: Array, floor: float | Array) -> Array:
        """The floor + mᵢ that minimise Σ σᵢ² / (floor + mᵢ) with 0 ≤ mᵢ ≤ 1 and Σ mᵢ ≤ rank."""
        nonzero = values[values > 1e-15 * values.max()]
        if len(nonzero) <= self.rank:
            return floor + (values > 1e-15 * values.max())
        # mᵢ = clip(cσᵢ − floor, 0, 1), and their sum is piecewise linear in c.
        breakpoints = np.sort(np.concatenate([floor / nonzero, (floor + 1) / nonzero]))
        totals = np.clip(np.outer(breakpoints, nonzero) - floor, 0, 1).sum(axis=1)
        return np.clip(np.interp(self.rank, totals, breakpoints) * values, floor, floor + 1)


@dataclass(frozen=True)
class NearSubspace(Penalty):
    """α‖W‖² + β‖W − ΘΘᵀW‖² at the best Θ with `rank` orthonormal columns. It is not convex.

    This is the penalty of improved ASO. The best Θ holds W's leading left singular vectors.

    Parameters
    ----------
    alpha : float
        α, the weight on all of W.
    beta : float
        β, the further weight on the part of W outside the shared subspace.
    rank : int
        The dimension of that subspace.

    Examples
    --------
    >>> import numpy as np
    >>> from mtrlcvx.terms import NearSubspace
    >>> NearSubspace(alpha=1.0, beta=10.0, rank=1).value(np.diag([2.0, 1.0]))
    15.0
    """

    alpha: float
    beta: float
    rank: int
    convex = False
    constrains = False
    formula = (
        r"$alpha \|$W\|^2 + $beta \|$W - \Theta \Theta^\top $W\|^2; \Theta^\top \Theta = I_{$rank}"
    )

    def cvxpy(self, W: Expression) -> CvxpyForm:
        raise InputError("IASO is not convex, so it has no CVXPY form. CASO is its relaxation.")

    def value(self, W: Array) -> float:
        squares = singular_values(W) ** 2
        return float(self.alpha * squares.sum() + self.beta * squares[self.rank :].sum())

    def majorant(self, W: Array) -> SubspaceRidge:
        """The quadratic that results when Θ is held at W's leading singular vectors."""
        theta = np.linalg.svd(W, full_matrices=False)[0][:, : self.rank if W.any() else 0]
        return SubspaceRidge(theta, np.full(theta.shape[1], self.alpha), self.alpha + self.beta)

    def relaxation(self) -> Evaluable:
        """The penalty of convex ASO, which tends to α‖W‖² as α or β goes to 0."""
        if self.alpha and self.beta:
            return SharedSubspace(self.alpha, self.beta, self.rank)
        return SquaredNorm(2 * self.alpha)
