"""The penalty (weight/2) tr(W Ω⁻¹ Wᵀ), for a task covariance Ω that is learnt or given.

It is jointly convex in W and Ω. Over all Ω ⪰ 0 with trace 1 it is least at (WᵀW)^½ / tr (WᵀW)^½,
where it equals (weight/2) ‖W‖_*², with ‖W‖_* the sum of the singular values.

W holds the coefficients, with a row for each of d features and a column for each of K tasks.

References
----------
Zhang and Yeung (2010), A convex formulation for learning task relationships in multi-task learning.
Argyriou, Evgeniou and Pontil (2008), Convex multi-task feature learning.
Lin and Zhou (2016), Interactive multi-task relationship learning.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from ..data import Array
from .constraint import OmegaTerm
from .cvxpy_types import CvxpyForm, Expression
from .parameters import as_covariance, check_number
from .penalty import Weighted
from .protocols import Step
from .spectral import scale_singular_values, singular_values, soft_threshold_factors, spectral_norm


@dataclass(frozen=True)
class LearntCovariance:
    """Declares the variable Ω, with its constraints, when listed among a component's terms.

    It is no `Penalty`, because it is a function of both W and Ω.
    """

    weight: float
    constraints: Sequence[OmegaTerm] = ()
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
    """(weight/2) tr(Ω⁻¹(WᵀW + εI)), over K × K matrices Ω ⪰ 0 with trace 1, and terms on Ω.

    Parameters
    ----------
    weight : float
        The factor on the penalty, at least 0.
    constraints : list
        Terms on Ω: statements such as `Order`, other `Constraint` objects, or functions of Ω.
    epsilon : float
        ε. Above 0, it keeps Ω invertible.

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> from mtrlcvx.terms import L1Norm, TaskCovariance
    >>> sparse_mtrl = mx.Composite([L1Norm(0.1), TaskCovariance(0.5)])
    """

    over_features = False
    gram = r"$W^\top $W"


class FeatureCovariance(LearntCovariance):
    """(weight/2) tr(Ω⁻¹(WWᵀ + εI)), over d × d matrices Ω ⪰ 0 with trace 1, and terms on Ω.

    Parameters
    ----------
    weight : float
        The factor on the penalty, at least 0.
    constraints : list
        Terms on Ω: statements such as `Order`, other `Constraint` objects, or functions of Ω.
    epsilon : float
        ε. Above 0, it keeps Ω invertible.

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> from mtrlcvx.terms import FeatureCovariance, L1Norm
    >>> sparse_mtfl = mx.Composite([L1Norm(0.1), FeatureCovariance(0.5)])
    """

    over_features = True
    gram = r"$W $W^\top"


class SquaredNuclearNorm(Weighted):
    """(weight/2) ‖W‖_*², which is (weight/2) tr(WΩ⁻¹Wᵀ) at the best Ω ⪰ 0 with trace 1.

    Parameters
    ----------
    weight : float
        The factor on the penalty, at least 0.

    Examples
    --------
    >>> import numpy as np
    >>> from mtrlcvx.terms import SquaredNuclearNorm
    >>> SquaredNuclearNorm(2.0).value(np.diag([3.0, 1.0]))
    16.0
    """

    degree = 2
    constrains = False
    formula = r"\frac{$weight}{2} \|$W\|_*^2"

    def cvxpy(self, W: Expression) -> CvxpyForm:
        import cvxpy as cp

        return self.weight / 2 * cp.square(cp.normNuc(W))

    def value(self, W: Array) -> float:
        return self.weight / 2 * float(singular_values(W).sum()) ** 2

    def prox(self, V: Array, step: Step) -> Array:
        def factors(values: Array) -> Array:
            # The singular values σ are soft-thresholded by θ = step · weight · Σ max(σ − θ, 0).
            # Solve that for each number of values that are kept: θ is the largest solution.
            totals = np.cumsum(np.sort(values)[::-1])
            kept = np.arange(1, len(values) + 1)
            return soft_threshold_factors(values, np.max(totals / (kept + 1 / step / self.weight)))

        return scale_singular_values(V, factors)

    def conjugate(self, G: Array) -> float:
        return spectral_norm(G) ** 2 / (2 * self.weight)


@dataclass(frozen=True, eq=False)
class FixedCovariance(Weighted):
    """(weight/2) tr(W Ω⁻¹ Wᵀ) for a given Ω. If Ω is singular, W's rows must lie in its range.

    Parameters
    ----------
    weight : float
        The factor on the penalty, at least 0.
    omega : array of K × K
        Ω, which is symmetric and positive semidefinite.

    Examples
    --------
    >>> import numpy as np
    >>> from mtrlcvx.terms import FixedCovariance
    >>> FixedCovariance(2.0, np.diag([1.0, 4.0])).value(np.array([[1.0, 2.0]]))
    2.0
    """

    omega: Array
    degree = 2
    formula = r"\frac{$weight}{2} \operatorname{tr}($W \Omega^{-1} $W^\top)"

    @cached_property
    def spectrum(self) -> tuple[Array, Array]:
        """Ω's positive eigenvalues, and their vectors."""
        values, vectors = np.linalg.eigh(as_covariance(self.omega, "omega"))
        kept = values > 1e-15 * len(values) * values[-1]
        return values[kept], vectors[:, kept]

    @property
    def constrains(self) -> bool:  # type: ignore[override]
        return self.factor.shape[1] < self.factor.shape[0]

    @property
    def factor(self) -> Array:
        """R with Ω = RRᵀ."""
        values, vectors = self.spectrum
        return vectors * np.sqrt(values)

    def cvxpy(self, W: Expression) -> CvxpyForm:
        import cvxpy as cp

        if self.factor.size == 0:
            return [W == 0]
        # W = URᵀ needs no inverse of Ω. R is scaled to norm 1, which conic solvers prefer.
        size = np.linalg.norm(self.factor, 2)
        U = cp.Variable((W.shape[0], self.factor.shape[1]))
        return [self.weight / 2 / size**2 * cp.sum_squares(U), U @ (self.factor.T / size) == W]

    def value(self, W: Array) -> float:
        values, vectors = self.spectrum
        return self.weight / 2 * float(np.sum((W @ vectors) ** 2 / values))

    def prox(self, V: Array, step: Step) -> Array:
        values, vectors = self.spectrum
        return (V @ vectors * (values / (values + step * self.weight))) @ vectors.T

    def conjugate(self, G: Array) -> float:
        return float(np.sum((G @ self.factor) ** 2)) / (2 * self.weight)


def closed_form_factor(W: Array, epsilon: float = 0.0) -> Array:
    """R with RRᵀ = (WᵀW + εI)^½ over its trace: the best Ω for W without constraints.

    This is Eq. 9 of Lin and Zhou (2016). When W and ε are 0 every Ω is as good, and this gives I/K.
    """
    n_tasks = W.shape[1]
    if epsilon > 0:
        W = np.vstack([W, np.sqrt(epsilon) * np.eye(n_tasks)])
    vectors, values, _ = np.linalg.svd(W.T, full_matrices=False)
    if values[0] == 0:
        return np.eye(n_tasks) / np.sqrt(n_tasks)
    kept = values > 1e-14 * values[0]
    return vectors[:, kept] * np.sqrt(values[kept] / values[kept].sum())
