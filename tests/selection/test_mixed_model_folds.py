import numpy as np
import pytest

import mtrlcvx as mx


@pytest.mark.parametrize("common", [0.0, 1.0])
def test_noise_that_the_targets_share_is_not_fitted(common):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 30))
    Y = common * rng.normal(size=(40, 1)) + 0.1 * rng.normal(size=(40, 6))
    data = mx.TaskData.from_matrix(X, Y)
    choice = mx.choose(data)
    assert (choice.trials is not None) == bool(common)
    assert np.linalg.norm(choice.solve(data).W, axis=0).max() < 0.3 * Y.std()  # The true W is 0.
