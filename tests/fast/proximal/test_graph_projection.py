"""Graph projection splitting on degenerate problems with the hinge loss."""

import pytest

import mtrlcvx as mx
from tests.solving import oracle


@pytest.mark.parametrize("model", [mx.Ridge(1e-6), mx.L21(1e-5)])
def test_the_hinge_loss_converges_where_the_classes_are_separated(model):
    data = mx.TaskData.from_arrays(*oracle.synthetic(0, 40, [6] * 4, labels=True))
    assert mx.solve(model.replace(loss="hinge"), data, max_iter=1000).converged


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("model", [mx.Dirty(0.2, 0.06), mx.SparseLowRank(0.1, 1.0)])
def test_degenerate_hinge_problems_on_wide_data_are_certified(model, seed):
    data = mx.TaskData.from_arrays(*oracle.synthetic(seed, 45, [9] * 4, labels=True))
    assert mx.solve(model.replace(loss="hinge"), data).converged
