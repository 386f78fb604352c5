"""The penalty (λ₂/2) tr(W Ω⁻¹ Wᵀ), for a task covariance Ω that is learnt or given."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..data import Array
from .parameters import as_covariance, check_number
from .penalty import Weighted
from .spectral import scale_singular_values, singular_values, soft_threshold_factors, spectral_norm


@dataclass(frozen=True)
class TaskCovariance(Weighted):
    """(weight/2) tr(Ω⁻¹(WᵀW + εI)) at the best Ω ⪰ 0 with trace 1 that meets the constraints.

    Without constraints and at ε = 0 this is (weight/2) ‖W‖_*², and the NumPy form here is of
    that case. The others have no prox, and the fast route solves for Ω's factor instead.
    """

    constraints: tuple[Any, ...] = ()
    epsilon: float = 0.0
    degree = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number(self.epsilon, "epsilon")

    @property
    def vanishes(self) -> bool:
        return False

    @property
    def is_plain(self) -> bool:
        return not self.constraints and self.epsilon == 0

    def cvxpy(self, W: Any) -> Any:
        """The cost and the block that ties W to Ω. The exact route adds the constraints on Ω."""
        import cvxpy as cp

        n_tasks = W.shape[1]
        if self.epsilon > 0:
            W = cp.vstack([W, np.sqrt(self.epsilon) * np.eye(n_tasks)])
        # [[KΩ, Wᵀ], [W, T]] ⪰ 0 says that T ⪰ W(KΩ)⁻¹Wᵀ, also where Ω is singular. Solvers take
        # far fewer steps with KΩ, whose entries are near 1, than with Ω.
        block = cp.Variable((n_tasks + W.shape[0],) * 2, PSD=True, name="covariance_block")
        trace = cp.trace(block[:n_tasks, :n_tasks]) == n_tasks
        if self.weight == 0:
            return [trace]
        cost = self.weight / 2 * n_tasks * cp.trace(block[n_tasks:, n_tasks:])
        return [cost, trace, block[n_tasks:, :n_tasks] == W]

    def cvxpy_in_units(self, W: Any, unit: float) -> tuple[float, Any]:
        return unit**2, replace(self, epsilon=self.epsilon / unit**2).cvxpy(W)

    def value(self, W: Array) -> float:
        return self.weight / 2 * float(singular_values(W).sum()) ** 2

    def prox(self, V: Array, step: float) -> Array:
        def factors(values: Array) -> Array:
            # The threshold is step · weight · ‖W‖_*, and W keeps some number of the top values.
            totals = np.cumsum(np.sort(values)[::-1])
            kept = np.arange(1, len(values) + 1)
            return soft_threshold_factors(values, np.max(totals / (kept + 1 / step / self.weight)))

        return scale_singular_values(V, factors)

    def conjugate(self, G: Array) -> float:
        return spectral_norm(G) ** 2 / (2 * self.weight)


@dataclass(frozen=True, eq=False)
class FixedCovariance(Weighted):
    """(weight/2) tr(W Ω⁻¹ Wᵀ) for a given Ω. If Ω is singular, W's rows must lie in its range."""

    omega: Any
    degree = 2

    @cached_property
    def spectrum(self) -> tuple[Array, Array]:
        """Ω's positive eigenvalues, and their vectors."""
        values, vectors = np.linalg.eigh(as_covariance(self.omega, "omega"))
        kept = values > 1e-15 * len(values) * values[-1]
        return values[kept], vectors[:, kept]

    @property
    def factor(self) -> Array:
        """R with Ω = RRᵀ."""
        values, vectors = self.spectrum
        return vectors * np.sqrt(values)

    def cvxpy(self, W: Any) -> Any:
        import cvxpy as cp

        if self.factor.size == 0:
            return [W == 0]
        size = np.linalg.norm(self.factor, 2)
        U = cp.Variable((W.shape[0], self.factor.shape[1]))
        return [self.weight / 2 / size**2 * cp.sum_squares(U), U @ (self.factor.T / size) == W]

    def value(self, W: Array) -> float:
        values, vectors = self.spectrum
        return self.weight / 2 * float(np.sum((W @ vectors) ** 2 / values))

    def prox(self, V: Array, step: float) -> Array:
        values, vectors = self.spectrum
        return (V @ vectors * (values / (values + step * self.weight))) @ vectors.T

    def conjugate(self, G: Array) -> float:
        return float(np.sum((G @ self.factor) ** 2)) / (2 * self.weight)


def closed_form_factor(W: Array, epsilon: float = 0.0) -> Array:
    """R with RRᵀ = (WᵀW + εI)^½ over its trace: the best Ω for W without constraints (Eq. 9).

    Every Ω is as good as another when W and ε are 0, and then this gives I/K.
    """
    n_tasks = W.shape[1]
    if epsilon > 0:
        W = np.vstack([W, np.sqrt(epsilon) * np.eye(n_tasks)])
    vectors, values, _ = np.linalg.svd(W.T, full_matrices=False)
    if values[0] == 0:
        return np.eye(n_tasks) / np.sqrt(n_tasks)
    kept = values > 1e-14 * values[0]
    return vectors[:, kept] * np.sqrt(values[kept] / values[kept].sum())
