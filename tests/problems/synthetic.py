"""Seeded synthetic problems of any size."""

import numpy as np

import mtrlcvx as mx
from mtrlcvx.data import Array


def related_tasks(
    n_tasks: int, n_features: int, n_rows: int, seed: int = 0, rank: int = 5
) -> tuple[list[Array], list[Array], Array]:
    """About `n_rows` standard normal rows a task, unit noise, and a nearly low-rank W."""
    rng = np.random.default_rng(seed)
    W = rng.normal(size=(n_features, rank)) @ rng.normal(size=(rank, n_tasks)) / np.sqrt(rank)
    W = (W + 0.2 * rng.normal(size=W.shape)) / np.sqrt(n_features)
    counts = rng.integers(3 * n_rows // 4, 5 * n_rows // 4 + 1, size=n_tasks)
    Xs = [rng.normal(size=(count, n_features)) for count in counts]
    return Xs, [X @ w + rng.normal(size=len(X)) for X, w in zip(Xs, W.T, strict=True)], W


def true_orders(W: Array, count: int, margin: float, seed: int = 0) -> list[mx.Order]:
    """Random orders that the closed-form Ω of W meets with twice the margin."""
    rng = np.random.default_rng(seed)
    vectors, values, _ = np.linalg.svd(W.T, full_matrices=False)
    R = vectors * np.sqrt(values / values.sum())
    orders: list[mx.Order] = []
    while len(orders) < count:
        i, j, k, m = rng.choice(len(R), size=4, replace=False).tolist()
        if R[i] @ R[j] > R[k] @ R[m] + 2 * margin:
            orders.append(mx.Order((i, j), (k, m), margin))
    return orders


def wide_problem(correlation: float = 0.6) -> tuple[Array, Array]:
    """300 rows, 5,000 features of which 30 matter, and 20 tasks."""
    rng = np.random.default_rng(13)
    X = rng.normal(size=(300, 5000))
    X[:, 1:] += correlation * X[:, :-1]
    signal = X[:, rng.choice(5000, 30, replace=False)] @ rng.normal(size=(30, 20))
    return X, signal + 3 * rng.normal(size=signal.shape)
