"""Further formulations, chosen for the variety of their atoms. The engines were tuned on them.

Each entry is a function that returns CVXPY penalties and constraints, as a user would write it.
"""

from collections.abc import Callable

import cvxpy as cp
import numpy as np

Term = Callable[[cp.Expression], list[cp.Expression | cp.Constraint]]


def on_w(d: int, K: int) -> dict[str, Term]:
    """Functions of the d × K matrix W."""
    windows = [slice(start, start + 6) for start in range(0, d - 3, 3)]
    basis = np.linalg.qr(np.vander(np.linspace(-1, 1, K), 4))[0]

    def near_a_smooth_curve(W: cp.Expression) -> list[cp.Expression | cp.Constraint]:
        curve = cp.Variable((d, 4)) @ basis.T
        return [0.2 * cp.sum(cp.huber(W - curve, 0.05))]

    return {
        "overlapping groups of features": lambda W: [
            0.3 * sum(cp.norm(W[rows], "fro") for rows in windows)
        ],
        "rows in the ∞-norm": lambda W: [3 * cp.sum(cp.max(cp.abs(W), axis=1))],
        "trend filtering over tasks": lambda W: [0.05 * cp.sum(cp.abs(cp.diff(W, 2, axis=1)))],
        "the ten largest tasks": lambda W: [2 * cp.sum_largest(cp.norm(W, 2, axis=0), 10)],
        "columns in the 3-norm": lambda W: [0.2 * sum(cp.pnorm(W[:, k], 3) for k in range(K))],
        "a soft maximum for each feature": lambda W: [0.2 * cp.sum(cp.log_sum_exp(5 * W, axis=1))],
        "a budget for each task": lambda W: [cp.sum(cp.abs(W), axis=0) <= 1, W[:3] >= 0],
        "near a smooth curve": near_a_smooth_curve,
    }


def on_omega(K: int) -> dict[str, Term]:
    """Functions of the K × K task covariance Ω. The factors of K help SCS."""
    distance = abs(np.subtract.outer(np.arange(K), np.arange(K)))
    half, prior = K // 2, (0.6**distance) / K
    return {
        "ℓ1 that grows with distance": lambda omega: [
            0.1 * cp.sum(cp.multiply(distance / K, cp.abs(omega)))
        ],
        "two independent halves": lambda omega: [K * omega[:half, half:] == 0],
        "variances within limits": lambda omega: [
            K * cp.diag(omega) >= 0.5,
            K * cp.diag(omega) <= 2,
        ],
        "Huber's distance from a prior": lambda omega: [
            0.002 * cp.sum(cp.huber(K * (omega - prior), 0.2))
        ],
        "three eigenvalues within a budget": lambda omega: [
            K * cp.lambda_sum_largest(omega, 3) <= 0.4 * K
        ],
        "a ball around a prior": lambda omega: [K * cp.norm(omega - prior, "fro") <= 0.2 * K],
        "equal row sums": lambda omega: [K * cp.diff(cp.sum(omega, axis=1)) == 0],
        "smooth variances": lambda omega: [0.05 * cp.norm1(K * cp.diff(cp.diag(omega)))],
    }
