"""Formulations beyond the reference set, each a pair of functions: of Ω and of W, or None."""

from collections.abc import Callable
from typing import Any, TypeAlias

import cvxpy as cp
import numpy as np

Term: TypeAlias = Callable[[Any], list[Any]] | None


def formulations(K: int, d: int) -> dict[str, tuple[Term, Term]]:
    """The factors of K keep each term's size steady, and suit SCS's absolute tolerances."""
    place = np.arange(K)
    groups = (place[:, None] * 3 // K == place * 3 // K).astype(float)
    apart, prior = 1 - np.eye(K), (groups + np.eye(K)) / (2 * K)
    laplacian = np.diag(groups.sum(axis=1)) - groups
    loadings = np.column_stack([np.ones(K), np.cos(place / K * np.pi), place % 2])

    def sparse_plus_low_rank(omega: Any) -> list[Any]:
        sparse, low = cp.Variable((K, K), symmetric=True), cp.Variable((K, K), PSD=True)
        return [K * omega == sparse + low, (0.05 * cp.sum(cp.abs(sparse)) + cp.trace(low)) / K]

    def factor_model(omega: Any) -> list[Any]:
        common, own = cp.Variable((3, 3), PSD=True), cp.Variable(K, nonneg=True)
        return [K * omega == loadings @ common @ loadings.T + cp.diag(own)]

    def well_conditioned(omega: Any) -> list[Any]:
        least = cp.Variable()
        return [K * omega >> least * np.eye(K), K * omega << 10 * least * np.eye(K)]

    def one_order(omega: Any) -> list[Any]:
        return [K * omega[0, 1] >= K * omega[0, 2]]

    def latent_groups(W: Any) -> list[Any]:
        common = cp.Variable((d, K))
        return [0.05 * cp.sum(cp.norm(common, 2, axis=1)), 0.02 * cp.sum(cp.abs(W - common))]

    def near_prior(omega: Any) -> list[Any]:
        divergence = cp.trace(np.linalg.inv(prior) @ omega) - cp.log_det(K * omega)
        return [divergence <= 1.5 * K - np.linalg.slogdet(K * prior)[1]]

    return {
        "penalty on the top eigenvalue": (lambda omega: [2 * cp.lambda_max(omega)], None),
        "squared distance from a prior": (lambda omega: [K * cp.sum_squares(omega - prior)], None),
        "divergence within a budget": (near_prior, None),
        "graph smoothness of Ω": (lambda omega: [cp.trace(laplacian @ omega) / K], None),
        "tasks that drop out of Ω": (
            lambda omega: [0.2 * cp.sum(cp.norm(cp.multiply(apart, omega), 2, axis=0))],
            None,
        ),
        "total variation of Ω": (lambda omega: [0.05 * cp.sum(cp.abs(cp.diff(omega)))], None),
        "entropy of the variances": (lambda omega: [-0.5 * cp.sum(cp.entr(cp.diag(omega)))], None),
        "soft maximum of the variances": (
            lambda omega: [0.3 * cp.log_sum_exp(K * cp.diag(omega))],
            None,
        ),
        "sparse plus low-rank Ω": (sparse_plus_low_rank, None),
        "factor model": (factor_model, None),
        "bounded condition number": (well_conditioned, None),
        "banded Ω": (
            lambda omega: [cp.multiply(abs(place[:, None] - place) > 2, K * omega) == 0],
            None,
        ),
        "equal variances": (lambda omega: [K * cp.diag(omega) == 1], None),
        "W on the simplex": (None, lambda W: [W >= 0, cp.sum(W, axis=0) == 1]),
        "an order and fused W": (one_order, lambda W: [0.02 * cp.sum(cp.abs(cp.diff(W, axis=1)))]),
        "an order and a nuclear ball": (one_order, lambda W: [cp.normNuc(W) <= 1]),
        "latent feature groups": (None, latent_groups),
    }
