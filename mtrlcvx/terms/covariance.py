"""The penalty (λ₂/2) tr(W Ω⁻¹ Wᵀ), for a task covariance Ω that is learnt or given."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from ..data import Array
from .parameters import as_covariance, check_number
from .penalty import Weighted
from .spectral import scale_singular_values, singular_values, soft_threshold_factors, spectral_norm


@dataclass(frozen=True)
class LearntCovariance:
    """Among a component's terms, this declares the variable Ω, and the terms on it."""

    weight: float
    constraints: Sequence[Any] = ()
    epsilon: float = 0.0
    over_features: ClassVar[bool]
    gram: ClassVar[str]

    def __post_init__(self) -> None:
        check_number(self.weight, f"The weight of {type(self).__name__}")
        check_number(self.epsilon, "epsilon")

    @property
    def formula(self) -> str:
        gram = f"({self.gram} + $epsilon I)" if self.epsilon else self.gram
        cost = rf"\frac{{$weight}}{{2}} \operatorname{{tr}}(\Omega^{{-1}} {gram})"
        return cost + r"; \Omega \succeq 0; \operatorname{tr} \Omega = 1"


class TaskCovariance(LearntCovariance):
    """(weight/2) tr(Ω⁻¹(WᵀW + εI)), over K × K matrices Ω ⪰ 0 with trace 1, and terms on Ω."""

    over_features = False
    gram = r"$W^\top $W"


class FeatureCovariance(LearntCovariance):
    """(weight/2) tr(Ω⁻¹(WWᵀ + εI)), over d × d matrices Ω ⪰ 0 with trace 1, and terms on Ω."""

    over_features = True
    gram = r"$W $W^\top"


class SquaredNuclearNorm(Weighted):
    """(weight/2) ‖W‖_*², which is (weight/2) tr(WΩ⁻¹Wᵀ) at the best Ω ⪰ 0 with trace 1."""

    degree = 2
    formula = r"\frac{$weight}{2} \|$W\|_*^2"

    def cvxpy(self, W: Any) -> Any:
        import cvxpy as cp

        return self.weight / 2 * cp.square(cp.normNuc(W))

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
    formula = r"\frac{$weight}{2} \operatorname{tr}($W \Omega^{-1} $W^\top)"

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
    """R with RRᵀ = (WᵀW + εI)^½ over its trace: the best Ω for W without constraints.

    This is Eq. 9 of Lin and Zhou. When W and ε are 0 every Ω is as good, and this gives I/K.
    """
    n_tasks = W.shape[1]
    if epsilon > 0:
        W = np.vstack([W, np.sqrt(epsilon) * np.eye(n_tasks)])
    vectors, values, _ = np.linalg.svd(W.T, full_matrices=False)
    if values[0] == 0:
        return np.eye(n_tasks) / np.sqrt(n_tasks)
    kept = values > 1e-14 * values[0]
    return vectors[:, kept] * np.sqrt(values[kept] / values[kept].sum())
