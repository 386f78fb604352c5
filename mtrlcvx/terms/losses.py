"""Losses ℓ(p, y) of a prediction p and a target y."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ..data import Array


class Loss(ABC):
    """A convex, non-negative loss.

    Only `cvxpy` is required. For the fast route, a smooth loss adds ``value(p, y)`` and
    ``derivatives(p, y)``, which returns the first and second derivatives in p. Both work entry
    by entry.

    Attributes
    ----------
    binary : bool
        The targets are class labels, and reach the loss as −1 and +1.
    """

    binary: ClassVar[bool] = False

    @abstractmethod
    def cvxpy(self, p: Any, y: Array, costs: Array) -> Any:
        """Σ costsᵢ ℓ(pᵢ, yᵢ) as a CVXPY expression."""


@dataclass(frozen=True)
class SquaredLoss(Loss):
    """(p − y)²"""

    def cvxpy(self, p: Any, y: Array, costs: Array) -> Any:
        import cvxpy as cp

        return cp.sum_squares(cp.multiply(np.sqrt(costs), p - y))

    def value(self, p: Array, y: Array) -> Array:
        return (p - y) ** 2

    def derivatives(self, p: Array, y: Array) -> tuple[Array, Array]:
        return 2 * (p - y), np.full(len(y), 2.0)


@dataclass(frozen=True)
class LogisticLoss(Loss):
    """log(1 + exp(−yp))"""

    binary = True
    width = 1.0  # The distance over which its curvature changes.

    def cvxpy(self, p: Any, y: Array, costs: Array) -> Any:
        import cvxpy as cp

        return costs @ cp.logistic(-cp.multiply(y, p))

    def value(self, p: Array, y: Array) -> Array:
        # np.logaddexp gives the same numbers, but it does not use vector instructions.
        return np.log1p(np.exp(-np.abs(p))) - np.minimum(y * p, 0)

    def derivatives(self, p: Array, y: Array) -> tuple[Array, Array]:
        odds = np.exp(np.clip(y * p, -300, 300))
        wrong = 1 / (1 + odds)
        return -y * wrong, odds * wrong * wrong


@dataclass(frozen=True)
class HingeLoss(Loss):
    """max(0, 1 − yp)"""

    binary = True

    def cvxpy(self, p: Any, y: Array, costs: Array) -> Any:
        import cvxpy as cp

        return costs @ cp.pos(1 - cp.multiply(y, p))

    def value(self, p: Array, y: Array) -> Array:
        return np.maximum(0, 1 - y * p)


LOSSES: dict[str, Loss] = {
    "squared": SquaredLoss(),
    "logistic": LogisticLoss(),
    "hinge": HingeLoss(),
}
