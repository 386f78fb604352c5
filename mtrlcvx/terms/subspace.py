"""The penalty of cASO and iASO while their shared subspace is held fixed."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data import Array
from .penalty import Penalty


@dataclass(frozen=True, eq=False)
class SubspaceRidge(Penalty):
    """Σᵢ insideᵢ ‖θᵢᵀW‖² + outside ‖W − ΘΘᵀW‖², for Θ = `basis` with orthonormal columns.

    With `over_tasks`, W is transposed.
    """

    basis: Array
    inside: Array
    outside: float
    over_tasks: bool = False
    degree = 2

    def cvxpy(self, W: Any) -> Any:
        import cvxpy as cp

        W = W.T if self.over_tasks else W
        V = cp.Variable((self.basis.shape[1], W.shape[1]))
        within = cp.sum_squares(cp.multiply(np.sqrt(self.inside)[:, None], V))
        return [within + self.outside * cp.sum_squares(W - self.basis @ V), V == self.basis.T @ W]

    def value(self, W: Array) -> float:
        return float(np.sum(self._scaled(W, np.sqrt(self.inside), np.sqrt(self.outside)) ** 2))

    def prox(self, V: Array, step: float) -> Array:
        return self._scaled(V, 1 / (1 + 2 * step * self.inside), 1 / (1 + 2 * step * self.outside))

    def conjugate(self, G: Array) -> float:
        if not (self.inside.all() and self.outside):
            return np.inf
        return float(np.sum(self._scaled(G, self.inside**-0.5, self.outside**-0.5) ** 2)) / 4

    def _scaled(self, W: Array, inside: Array, outside: float) -> Array:
        """Multiply W's part along each θᵢ by one factor, and the rest by another."""
        change = self.basis * (inside - outside)
        if self.over_tasks:
            return outside * W + W @ self.basis @ change.T
        return outside * W + change @ (self.basis.T @ W)
