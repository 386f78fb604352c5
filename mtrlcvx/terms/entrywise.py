"""Penalties that treat each coefficient by itself."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data import Array
from .penalty import Penalty, Weighted
from .proxes import soft_threshold


class SquaredNorm(Weighted):
    """(weight/2) ‖W‖², the ridge penalty."""

    rowwise, degree = True, 2
    formula = r"\frac{$weight}{2} \|$W\|^2"

    def cvxpy(self, W: Any) -> Any:
        import cvxpy as cp

        return self.weight / 2 * cp.sum_squares(W)

    def value(self, W: Array) -> float:
        return self.weight / 2 * float(np.sum(W * W))

    def gradient(self, W: Array) -> Array:
        return self.weight * W

    def conjugate(self, G: Array) -> float:
        return float(np.sum(G * G)) / (2 * self.weight)


class L1Norm(Weighted):
    """weight Σ |Wᵢⱼ|, which sets single coefficients to 0."""

    rowwise, entrywise, degree, stage = True, True, 1, 1
    formula = r"$weight \sum_{jk} |${W}_{jk}|"

    def cvxpy(self, W: Any) -> Any:
        import cvxpy as cp

        return self.weight * cp.sum(cp.abs(W))

    def value(self, W: Array) -> float:
        return self.weight * float(np.abs(W).sum())

    def prox(self, V: Array, step: Any) -> Array:
        return soft_threshold(V, step * self.weight)

    def dual_norm(self, G: Array) -> float:
        return float(np.abs(G).max()) / self.weight


@dataclass(frozen=True)
class NonNegative(Penalty):
    """The constraint W ≥ 0."""

    rowwise, entrywise, degree, stage = True, True, 1, 2
    formula = r"$W \ge 0"

    def cvxpy(self, W: Any) -> Any:
        return [W >= 0]

    def value(self, W: Array) -> float:
        return 0.0

    def prox(self, V: Array, step: Any) -> Array:
        return np.maximum(V, 0)
