"""Penalties and constraints that draw W towards low rank."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data import Array
from ..errors import InputError
from .entrywise import SquaredNorm
from .parameters import check_number
from .penalty import Penalty, Weighted
from .proxes import l1_ball_threshold
from .spectral import scale_singular_values, singular_values, soft_threshold_factors, spectral_norm
from .subspace import SubspaceRidge


class NuclearNorm(Weighted):
    """weight ‖W‖_*, the sum of the singular values."""

    degree = 1
    formula = r"$weight \|$W\|_*"

    def cvxpy(self, W: Any) -> Any:
        import cvxpy as cp

        return self.weight * cp.normNuc(W)

    def value(self, W: Array) -> float:
        return self.weight * float(singular_values(W).sum())

    def prox(self, V: Array, step: float) -> Array:
        return scale_singular_values(V, lambda s: soft_threshold_factors(s, step * self.weight))

    def dual_norm(self, G: Array) -> float:
        return spectral_norm(G) / self.weight


@dataclass(frozen=True)
class NuclearBall(Penalty):
    """The constraint ‖W‖_* ≤ radius."""

    radius: float
    formula = r"\|$W\|_* \le $radius"

    def __post_init__(self) -> None:
        check_number(self.radius, "The radius")

    def cvxpy(self, W: Any) -> Any:
        import cvxpy as cp

        return [cp.normNuc(W) <= self.radius]

    def cvxpy_in_units(self, W: Any, unit: float) -> tuple[float, Any]:
        return 1.0, NuclearBall(self.radius / unit).cvxpy(W)

    def value(self, W: Array) -> float:
        return 0.0

    def prox(self, V: Array, step: float) -> Array:
        return scale_singular_values(
            V, lambda s: soft_threshold_factors(s, l1_ball_threshold(s, self.radius).item())
        )

    def conjugate(self, G: Array) -> float:
        return self.radius * spectral_norm(G)


@dataclass(frozen=True)
class SharedSubspace(Penalty):
    """βη(1+η) tr(Wᵀ(ηI + M)⁻¹W) at the best M with 0 ⪯ M ⪯ I and tr M = rank, for η = α/β.

    This is cASO's penalty. With `over_tasks`, W is transposed, so that M is K × K: that is the
    convex relaxation of clustering the tasks into `rank` groups.
    """

    alpha: float
    beta: float
    rank: int
    over_tasks: bool = False
    degree = 2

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

    def cvxpy(self, W: Any) -> Any:
        import cvxpy as cp

        W = W.T if self.over_tasks else W
        size, other = W.shape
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

    def prox(self, V: Array, step: float) -> Array:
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

    def _best_spectrum(self, values: Array, floor: float) -> Array:
        """The floor + mᵢ that minimise Σ σᵢ² / (floor + mᵢ) with 0 ≤ mᵢ ≤ 1 and Σ mᵢ ≤ rank."""
        live = values[values > 1e-15 * values.max()]
        if len(live) <= self.rank:
            return floor + (values > 1e-15 * values.max())
        # mᵢ = clip(cσᵢ − floor, 0, 1), and their sum is piecewise linear in c.
        knots = np.sort(np.concatenate([floor / live, (floor + 1) / live]))
        totals = np.clip(np.outer(knots, live) - floor, 0, 1).sum(axis=1)
        return np.clip(np.interp(self.rank, totals, knots) * values, floor, floor + 1)


@dataclass(frozen=True)
class NearSubspace(Penalty):
    """α‖W‖² + β‖W − ΘΘᵀW‖² at the best Θ with `rank` orthonormal columns: iASO's penalty."""

    alpha: float
    beta: float
    rank: int
    convex = False
    formula = (
        r"$alpha \|$W\|^2 + $beta \|$W - \Theta \Theta^\top $W\|^2; \Theta^\top \Theta = I_{$rank}"
    )

    def cvxpy(self, W: Any) -> Any:
        raise InputError("IASO is not convex, so it has no CVXPY form. CASO is its relaxation.")

    def value(self, W: Array) -> float:
        squares = singular_values(W) ** 2
        return float(self.alpha * squares.sum() + self.beta * squares[self.rank :].sum())

    def majorant(self, W: Array) -> SubspaceRidge:
        """The quadratic that results when Θ is held at W's leading singular vectors."""
        theta = np.linalg.svd(W, full_matrices=False)[0][:, : self.rank if W.any() else 0]
        return SubspaceRidge(theta, np.full(theta.shape[1], self.alpha), self.alpha + self.beta)

    def relaxation(self) -> Penalty:
        """cASO's penalty, which goes to α‖W‖² as α or β goes to 0."""
        if self.alpha and self.beta:
            return SharedSubspace(self.alpha, self.beta, self.rank)
        return SquaredNorm(2 * self.alpha)
