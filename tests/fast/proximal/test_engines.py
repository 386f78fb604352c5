"""The choice between gradient steps and splitting, on wide and sparse data."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression

import mtrlcvx as mx
from tests.fast.memory import peak_bytes
from tests.solving import oracle


def test_wide_sparse_features_stay_sparse():
    rng = np.random.default_rng(0)
    X = sparse.random_array((3000, 20_000), density=1e-3, rng=rng, format="csr")
    y = X @ rng.normal(size=20_000) > 0
    data = mx.TaskData.from_rows(X, y, np.arange(3000) % 3)
    solution, peak = peak_bytes(lambda: mx.solve(mx.Ridge(1e-2, loss="logistic"), data, tol=1e-10))
    assert peak < 8 * 3000 * 20_000 / 5
    expected = LogisticRegression(C=1 / (1e-2 * 1000), tol=1e-10).fit(X[::3], y[::3])
    np.testing.assert_allclose(solution.W[:, 0], expected.coef_[0], atol=1e-5)


@pytest.mark.parametrize("algorithm", ["splitting", "apg"])
@pytest.mark.parametrize("loss", ["squared", "logistic", "hinge"])
def test_both_engines_agree_with_cvxpy_on_wide_sparse_rows_with_shrunk_intercepts(algorithm, loss):
    Xs, ys = oracle.synthetic(3, 300, [8, 11, 6], labels=loss != "squared")
    data = mx.TaskData.from_arrays([sparse.csr_array(X * (X > 1.5)) for X in Xs], ys)
    model = mx.ElasticNet(0.05, 0.1, loss=loss, shared=mx.Shared(1.0, 0.5))
    best = oracle.optimum(mx.to_cvxpy(model, data).problem)
    oracle.assert_reaches(mx.solve(model, data, algorithm=algorithm), best)


@pytest.mark.parametrize("seed", range(4))
def test_splitting_takes_over_from_gradient_steps_on_rare_features(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(1, size=(60, 320)) * (rng.random((60, 320)) < 0.02)
    Y = X[:, :5] @ rng.normal(size=(5, 7)) + rng.normal(size=(60, 7)) > 0
    model = mx.FusedSparseGroupLasso(0.02, 0.02, 0.02, loss="hinge", shared=mx.Shared(0.05, 0.5))
    assert mx.solve(model, mx.TaskData.from_matrix(sparse.csr_array(X), Y)).converged
