import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import mtrlcvx as mx
from mtrlcvx.data.compression import compress

rng = np.random.default_rng(0)
TASKS = rng.choice(["a", "b", "c"], size=90)
X = rng.normal(size=(90, 3))
y = X @ [1, -2, 0.5] + rng.normal(size=90)
WEIGHTS = rng.uniform(0.5, 2, size=90)


def chunks(cuts, offset=0.0):
    for rows in np.split(np.arange(90), sorted(cuts)):
        yield mx.TaskData.from_rows(X[rows] + offset, y[rows], TASKS[rows], weights=WEIGHTS[rows])


@settings(max_examples=20, derandomize=True, deadline=None)
@given(cuts=st.sets(st.integers(1, 89), max_size=8), offset=st.sampled_from([0.0, 1e8]))
def test_any_chunking_gives_numpys_covariance_despite_an_offset(cuts, offset):
    statistics = mx.TaskStatistics.from_chunks(chunks(cuts, offset))
    for k, name in enumerate(statistics.names):
        own = name == TASKS
        joint = np.cov(np.c_[X, y][own].T, aweights=WEIGHTS[own], ddof=0) * WEIGHTS[own].sum()
        np.testing.assert_allclose(statistics.scatter[k], joint[:3, :3], atol=1e-5)
        np.testing.assert_allclose(statistics.cross[k], joint[3, :3], atol=1e-5)
        assert statistics.y_scatter[k] == pytest.approx(joint[3, 3])


@pytest.mark.parametrize("method", ["fast", "exact"])
def test_statistics_give_the_fit_of_the_rows(method):
    model = mx.KMTRL(0.1, 0.1, [mx.Sign(("a", "b"), -1)], shared=mx.Shared(0.1, 1.0))
    expected = mx.solve(model, next(chunks([])))
    found = mx.solve(model, mx.TaskStatistics.from_chunks(chunks([7, 40])), method)
    assert found.objective == pytest.approx(expected.objective, rel=1e-6)
    np.testing.assert_allclose(found.b, expected.b, atol=1e-3)


def test_sparse_rows_with_an_offset_give_the_dense_fit():
    model, far = mx.Ridge(0.1), sparse.csr_array(np.tile(X, (20, 1)) + 1e7)
    expected = mx.solve(model, mx.TaskData.from_rows(X, y, TASKS))
    found = mx.solve(model, mx.TaskData.from_rows(far, np.tile(y, 20), np.tile(TASKS, 20)))
    assert found.objective == pytest.approx(expected.objective, rel=1e-6)


def test_statistics_refuse_other_losses():
    with pytest.raises(mx.InputError, match="only the squared loss"):
        mx.solve(mx.Ridge(1, loss="logistic"), mx.TaskStatistics.from_chunks(chunks([])))


def test_a_dask_frame_is_summarised_on_a_cluster(dask_client):
    import dask.dataframe

    frame = pd.DataFrame(X, columns=["u", "v", "w"]).assign(task=TASKS, y=y)
    partitioned = dask.dataframe.from_pandas(frame, npartitions=15)  # Some end up empty.
    found = mx.TaskStatistics.from_dask(partitioned.query("u > 1.2"), "task", "y")
    expected = mx.TaskStatistics.from_data(
        mx.TaskData.from_frame(frame.query("u > 1.2"), "task", "y")
    )
    assert found.names == expected.names
    np.testing.assert_allclose(found.scatter, expected.scatter)
    np.testing.assert_allclose(found.cross, expected.cross)


@pytest.mark.parametrize("density", [0.01, 0.2])
@pytest.mark.parametrize("missing", [0, 0.1])
def test_a_tall_sparse_shared_design_gives_the_dense_statistics(density, missing):
    design = sparse.random_array((1200, 6), density=density, rng=0, format="csr")
    Y = np.random.default_rng(0).normal(size=(1200, 3))
    Y[np.random.default_rng(1).random(Y.shape) < missing] = np.nan
    found, expected = (
        mx.TaskStatistics.from_data(mx.TaskData.from_matrix(each, Y))
        for each in (design, design.toarray())
    )
    np.testing.assert_allclose(found.scatter, expected.scatter, atol=1e-10)
    np.testing.assert_allclose(found.cross, expected.cross, atol=1e-10)


@pytest.mark.parametrize("stand_in", [mx.TaskStatistics.from_data, compress])
def test_statistics_and_compressed_rows_answer_as_the_rows_do(stand_in):
    rows = next(chunks([], offset=1e3))
    other, W, b = stand_in(rows), X[:3], -1e3 * X[:3].sum(axis=0)
    assert other.n_rows == 24
    errors = [
        WEIGHTS[name == TASKS] @ (X[name == TASKS] @ W[:, k] - y[name == TASKS]) ** 2
        for k, name in enumerate(rows.names)
    ]
    for data in (rows, other):
        np.testing.assert_allclose(data.squared_errors(W, b), errors)
        picked = data.take_tasks(np.array([2, 0]))
        np.testing.assert_allclose(picked.cross_products(), rows.cross_products()[:, [2, 0]])
        np.testing.assert_allclose(data.feature_moments()[0], WEIGHTS @ X / WEIGHTS.sum() + 1e3)
