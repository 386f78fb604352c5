"""Pose Ω, and the cost that ties it to W, as one semidefinite block."""

from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from ..data import Array
from ..models.omega import Omega


class CovarianceBlock(NamedTuple):
    """The variable [[KΩ, Vᵀ], [V, T]], Ω and the cost in it, and its three constraints."""

    block: Any
    omega: Any
    cost: Any
    cone: Any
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
    block = cp.Variable((size + V.shape[0],) * 2, symmetric=True, name="covariance_block")
    scaled = block[:size, :size]
    cost = omega.weight / 2 * unit**2 * size * cp.trace(block[size:, size:])
    tied = isinstance(omega.weight, cp.Parameter) or omega.weight > 0
    tie = [block[size:, :size] == V] if tied else []
    return CovarianceBlock(block, scaled / size, cost, block >> 0, cp.trace(scaled) == size, tie)


def read_factor(covariance: CovarianceBlock) -> Array:
    """R with Ω = RRᵀ, after a solve.

    V may stick out of Ω's range by the solver's error, and would then cost without limit. The
    multiple of I that makes the block semidefinite at that V mends this, at a cost of its size.
    """
    block, size = np.array(covariance.block.value), covariance.omega.shape[0]
    for tie in covariance.tie:
        block[size:, :size] = tie.args[1].value
    lift = 2 * max(-np.linalg.eigvalsh(block, "L")[0], 0.0) + 1e-14
    values, vectors = np.linalg.eigh(block[:size, :size])
    values = np.maximum(values[::-1] + min(lift, 1.0), 0)
    return vectors[:, ::-1] * np.sqrt(values / values.sum())
