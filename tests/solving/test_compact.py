"""A mixed model's coefficients are held as their structure, and W is made only on request."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import mtrlcvx as mx
from mtrlcvx.solving.compact import Coefficients


def random_coefficients(rng, n_tasks, n_features, names):
    """With W, entry by entry."""
    common, scales = rng.normal(size=(2, n_features)), rng.uniform(1, 2, n_tasks)
    groups = rng.integers(2, size=n_tasks)
    parts = {
        name: sparse.random_array((n_tasks, n_features), density=0.3, rng=rng) for name in names
    }
    W = np.column_stack([scales[k] * common[groups[k]] for k in range(n_tasks)])
    W += sum(part.toarray().T for part in parts.values())
    return Coefficients(common, groups, scales, {at: x.tocsr() for at, x in parts.items()}), W


@pytest.mark.parametrize("seed", range(10))
def test_they_act_as_the_dense_matrix(seed):
    rng = np.random.default_rng(seed)
    n_tasks, n_features, n_rows = rng.integers(1, 9, 3)
    held, W = random_coefficients(rng, n_tasks, n_features, ["own", "related"])
    more, V = random_coefficients(rng, 2, n_features, ["own"])
    order = rng.permutation(n_tasks + 2)
    held, W = held.joined(more, order), np.hstack([W, V])[:, order]
    np.testing.assert_allclose(held.of(slice(None)), W)
    np.testing.assert_allclose(sum(held.components().values()), W)
    X = rng.normal(size=(n_rows, n_features)) * (rng.random((n_rows, n_features)) < seed / 9)
    tasks = rng.integers(n_tasks + 2, size=n_rows)
    for rows in (X, sparse.csr_array(X)):
        np.testing.assert_allclose(held.in_every_task(rows), X @ W)
        np.testing.assert_allclose(held.scores(rows, tasks), (X @ W)[np.arange(n_rows), tasks])


def test_a_large_factor_is_never_repeated_for_each_task(tmp_path):
    rng = np.random.default_rng(0)
    pupil, x = np.arange(1200).repeat(3), rng.normal(size=3600)
    X = pd.DataFrame({"pupil": pupil, "school": pd.Categorical(pupil // 2), "x": x})
    y = x + rng.normal(size=600)[pupil // 2] + rng.normal(size=1200)[pupil] + rng.normal(size=3600)
    fitted = mx.MultiTaskRegressor(task_column="pupil").fit(X, y)
    mx.save_model(fitted, tmp_path / "m")
    assert (tmp_path / "m").stat().st_size < 8 * 1200 * 600 / 10
    loaded = mx.load_model(tmp_path / "m")
    grown = loaded.add_tasks(X[:9].assign(pupil=pupil[:9] + 5000), y[:9])
    for each in (fitted, loaded, grown, pickle.loads(pickle.dumps(grown))):
        np.testing.assert_allclose(each.predict(X), fitted.predict(X), atol=1e-12)
        each.predict_interval(X[:5]), each.task_effects(), repr(each.solution_)
        assert not {"W", "components"} & vars(each.solution_).keys()
    rows = fitted.task_data(X, y)
    dense = rows.X.multiply(loaded.coef_[rows.task]).sum(axis=1) + loaded.intercept_[rows.task]
    np.testing.assert_allclose(dense, fitted.predict(X), atol=1e-10)
