"""How far a point misses a constraint, measured on the expression as it is written."""

import cvxpy as cp
import numpy as np
import pytest

from mtrlcvx.exact.evaluation import Assignment, evaluate


@pytest.mark.parametrize("factor", [1e-8, 1.0, 1e8])
@pytest.mark.parametrize(
    "limit",
    [
        lambda x, c: [c * x <= c],
        lambda x, c: [c * cp.square(x) <= c],
        lambda x, c: [cp.transforms.indicator([c * x == c])],
        lambda x, c: [0 * cp.inv_pos(c * (1 - x))],
        lambda x, c: [cp.diag(c * cp.hstack([1 - x, x])) >> 0],
    ],
)
def test_a_distance_does_not_depend_on_how_the_constraint_is_scaled(limit, factor):
    x = cp.Variable()
    found = evaluate(limit(x, factor), [Assignment(x, np.array(1.001), 1.0)])
    assert found.cost == 0
    assert 2e-4 < found.distance < 5e-3


def test_an_identity_is_met_despite_rounding():
    rng, X = np.random.default_rng(0), cp.Variable((5, 5), symmetric=True)
    A, root = rng.normal(size=(2, 5, 5))
    point = Assignment(X, root @ root.T, 1.0)
    found = evaluate([A @ X @ A.T == (A @ X @ A.T).T], [point])
    assert found.residual > 0
    assert found.distance < 1e-8


@pytest.mark.parametrize("least", [1e-3, 1e-9, 0.0])
def test_a_violation_is_seen_next_to_a_pole_and_in_mixed_units(least):
    X, units = cp.Variable((2, 2), symmetric=True), np.diag([1e-4, 1e6])
    point = Assignment(X, np.diag([least, 1 - least]), 1.0)
    for limit in (
        cp.matrix_frac(units @ np.ones(2), units @ X @ units) <= 8,
        units @ X @ units >> 0.1 * units @ units,
    ):
        assert evaluate([limit], [point]).distance > 1e-4
