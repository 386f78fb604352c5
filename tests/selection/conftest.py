import numpy as np
import pytest

import mtrlcvx as mx


@pytest.fixture
def make_tasks():
    """Synthetic tasks around one common model, and their true W."""

    def make(n_tasks=6, n_features=3, n_rows=20, apart=0.5, noise=0.5, seed=0):
        rng = np.random.default_rng(seed)
        W = rng.normal(size=(n_features, 1)) + apart * rng.normal(size=(n_features, n_tasks))
        Xs = rng.normal(size=(n_tasks, n_rows, n_features))
        ys = np.matvec(Xs, W.T) + rng.normal(size=(n_tasks, 1))
        return mx.TaskData.from_arrays(Xs, ys + noise * rng.normal(size=ys.shape)), W

    return make


@pytest.fixture
def data(make_tasks):
    return make_tasks()[0]
