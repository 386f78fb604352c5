"""Pose Ω, and the cost that ties it to W, as one semidefinite block."""

from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from ..models.omega import Omega


class CovarianceBlock(NamedTuple):
    """The variable [[KΩ, Vᵀ], [V, T]] ⪰ 0, with Ω as an expression, its trace, and its tie to V."""

    block: Any
    omega: Any
    cost: Any
    trace: Any
    tie: list[Any]


def covariance_block(omega: Omega, V: Any, unit: float = 1.0) -> CovarianceBlock:
    """The block for the component ``unit * V``.

    It says that T ⪰ V(KΩ)⁻¹Vᵀ, also where Ω is singular. Solvers take far fewer steps with KΩ,
    whose entries are near 1, than with Ω.
    """
    V, size = omega.oriented(V), omega.size
    if omega.epsilon > 0:
        V = cp.vstack([V, np.sqrt(omega.epsilon) / unit * np.eye(size)])
    block = cp.Variable((size + V.shape[0],) * 2, PSD=True, name="covariance_block")
    scaled = block[:size, :size]
    cost = omega.weight / 2 * unit**2 * size * cp.trace(block[size:, size:])
    tie = [block[size:, :size] == V] if omega.weight else []
    return CovarianceBlock(block, scaled / size, cost, cp.trace(scaled) == size, tie)
