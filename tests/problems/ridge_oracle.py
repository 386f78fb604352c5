"""A function of W on a small random regression, by the fast route and by Clarabel."""

import cvxpy as cp
import numpy as np
import pytest

import mtrlcvx as mx


def assert_brackets_clarabel(term, d, K, seed):
    """The fast route's bound and objective hold Clarabel's optimum between them."""
    rng, n = np.random.default_rng(seed), 4 * d
    X = rng.normal(size=(n, d)) * 4 ** rng.normal(size=d)
    Y = X @ rng.normal(size=(d, 2)) @ rng.normal(size=(2, K)) + rng.normal(size=(n, K))
    model = mx.Ridge(0.1, penalties=[term], fit_intercept=False)
    solution = mx.solve(model, mx.TaskData.from_matrix(X, Y), "fast")
    items = term(W := cp.Variable((d, K)))
    cost = cp.sum_squares(X @ W - Y) / n + cp.sum_squares(W) / 20
    cost += sum(item for item in items if not isinstance(item, cp.Constraint))
    limits = [item for item in items if isinstance(item, cp.Constraint)]
    (problem := cp.Problem(cp.Minimize(cost), limits)).solve("CLARABEL", canon_backend="SCIPY")
    optimum = problem.solution.opt_val
    assert (solution.converged, solution.proved) == (True, True)
    assert solution.lower_bound <= optimum + 1e-7 * abs(optimum)
    assert solution.objective == pytest.approx(optimum, rel=2e-6)
    return solution
