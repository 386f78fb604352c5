"""The component that all tasks have in common."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..data import Array, Indices
from .penalty import Penalty


@dataclass(frozen=True, eq=False)
class EqualColumns(Penalty):
    """The constraint that every column is one vector w₀, with the penalty Σ weightsⱼ w₀ⱼ² / 2."""

    weights: Array
    rowwise, degree, stage = True, 2, 0

    def cvxpy(self, W: Any) -> Any:
        import cvxpy as cp

        cost = cp.sum_squares(cp.multiply(np.sqrt(self.weights / 2), W[:, 0]))
        return [cost, W[:, 1:] == W[:, :1]] if W.shape[1] > 1 else cost

    def value(self, W: Array) -> float:
        return float(self.weights @ W[:, 0] ** 2) / 2

    def prox(self, V: Array, step: Any) -> Array:
        n_tasks = V.shape[1]
        column = V.sum(axis=1, keepdims=True) / (n_tasks + step * self.weights[:, None])
        return np.repeat(column, n_tasks, axis=1)

    def conjugate(self, G: Array) -> float:
        if not self.weights.all():
            return np.inf
        return float(np.sum(G.sum(axis=1) ** 2 / self.weights)) / 2

    def take_features(self, features: Indices) -> Self:
        return replace(self, weights=self.weights[features])
