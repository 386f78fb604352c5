"""Seeded synthetic problems, and their optima by the pages in formulations/."""

import warnings

import cvxpy as cp
import numpy as np
import pytest

import mtrlcvx as mx

AGREE = 1e-6
PAGE_ERROR = 5e-8
"""By how much a page's own optimum may be off, and so may lie below a valid bound."""


def synthetic(seed, n_features, counts, labels=False):
    """Tasks near a common plane, with correlated features off centre and an intercept each."""
    rng = np.random.default_rng(seed)
    W = rng.normal(size=(n_features, 2)) @ rng.normal(size=(2, len(counts)))
    W = (W + 0.3 * rng.normal(size=W.shape)) / np.sqrt(n_features)
    Xs = [rng.normal(size=(n, n_features)) + rng.normal(0.3, 0.5, size=(n, 1)) for n in counts]
    ys = [X @ w + rng.normal(rng.normal(), 0.5, len(X)) for X, w in zip(Xs, W.T, strict=True)]
    if labels:
        ys = [np.where(y > np.quantile(y, 0.4), 1.0, -1.0) for y in ys]
    return Xs, ys


def feasible_orders(seed, n_tasks, count, margin, diagonal=False):
    """Orders (i₁, j₁, i₂, j₂) that a random Ω, unrelated to the data, meets with room to spare."""
    rng = np.random.default_rng(seed)
    root = rng.normal(size=(n_tasks, 2 * n_tasks))
    omega = root @ root.T / np.sum(root**2)
    entries = list(zip(*np.triu_indices(n_tasks, 0 if diagonal else 1), strict=True))
    orders = [(*a, *b) for a in entries for b in entries if omega[a] > omega[b] + 2 * margin]
    return rng.permutation(orders)[:count].tolist()


def as_statements(orders, margin):
    return [mx.Order((i, j), (k, m), margin=margin) for i, j, k, m in orders]


def optimum(page):
    """Clarabel aims at 1e-10, and is accepted if it stalls below 1e-8. Otherwise SCS takes over."""
    kinds = "tol_gap_abs", "tol_gap_rel", "tol_feas"
    settings = dict.fromkeys(kinds, 1e-10) | {f"reduced_{kind}": 1e-8 for kind in kinds}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Solution may be inaccurate")
        try:
            return page.solve("CLARABEL", **settings)
        except cp.SolverError:
            page.solve("SCS", eps=1e-9)
    assert page.status == "optimal"
    return page.value


def assert_reaches(solution, best):
    assert solution.converged
    assert solution.objective == pytest.approx(best, rel=AGREE)
    assert solution.lower_bound <= best * (1 + PAGE_ERROR)


def assert_brackets_when_stopped_early(model, data, best, limits=(1, 5, 25), **options):
    for max_iter in limits:
        with warnings.catch_warnings(action="ignore", category=mx.ConvergenceWarning):
            stopped = mx.solve(model, data, "fast", max_iter=max_iter, **options)
        assert stopped.history[:, 2].max() <= best * (1 + PAGE_ERROR)
        assert stopped.lower_bound <= best * (1 + PAGE_ERROR)
        assert stopped.objective >= best * (1 - PAGE_ERROR)
