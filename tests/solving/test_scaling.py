from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

import mtrlcvx as mx


@pytest.fixture
def data():
    rng = np.random.default_rng(1)
    return mx.TaskData.from_arrays(rng.normal(size=(6, 20, 3)), rng.normal(size=(6, 20)))


@pytest.fixture(params=["diagonal", "full"])
def scaling(request, data):
    rng = np.random.default_rng(0)
    transform = rng.normal(size=3 if request.param == "diagonal" else (3, 3))
    return mx.Scaling(data.names, rng.normal(size=3), transform, *rng.uniform(1, 3, (2, 6)))


def test_restored_coefficients_predict_the_same(data, scaling):
    scaled = scaling.apply(data)
    solution = mx.solve(mx.Robust(0.1, 0.1, shared=mx.Shared(0.1, 0.1)), scaled)
    restored = scaling.restore(solution)
    expected = solution.predict(scaled.X, data.task) * scaling.target_scale[data.task]
    np.testing.assert_allclose(restored.predict(data.X, data.task), expected)
    np.testing.assert_allclose(sum(restored.components.values()), restored.W)


def test_statistics_are_scaled_as_their_rows_are(data, scaling):
    found = scaling.apply(mx.TaskStatistics.from_data(data))
    expected = mx.TaskStatistics.from_data(scaling.apply(data))
    for name in ("mass", "x_mean", "y_mean", "scatter", "cross", "y_scatter"):
        np.testing.assert_allclose(getattr(found, name), getattr(expected, name))


def test_sparse_columns_stay_sparse_and_agree_with_dense_ones(data):
    X = np.where(data.X > [-9, 1, 1], data.X + 5, 0)
    dense, stored = replace(data, X=X), replace(data, X=sparse.csr_array(X))
    scaled = mx.Scaling.standard(stored).apply(stored).X
    assert scaled.nnz == stored.X.nnz
    np.testing.assert_allclose(scaled.toarray(), mx.Scaling.standard(dense).apply(dense).X)
    np.testing.assert_allclose(scaled.toarray()[:, 0], (X[:, 0] - X[:, 0].mean()) / X[:, 0].std())


def test_a_rare_column_in_other_units_is_brought_into_line(data):
    rare = replace(data, X=(data.X > 1) * np.array([1, 1, 1e6]))
    sizes = mx.Scaling.standard(rare).apply(rare).X.max(axis=0)
    assert sizes.max() < 3 * sizes.min()
