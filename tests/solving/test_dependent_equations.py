"""Nearly dependent equations, written one by one, against the same equations well posed."""

import cvxpy as cp
import numpy as np
import pytest

import mtrlcvx as mx
from tests.solving import oracle

DATA = mx.TaskData.from_arrays(*oracle.synthetic(0, 4, [20] * 4))


def rows_and_mixture(seed):
    """Orthonormal rows, and mixtures of them in any units. One more mixture may repeat two."""
    rng = np.random.default_rng(seed)
    count, condition = rng.integers(2, 4), 10 ** rng.uniform(7, 10)
    rows = np.linalg.qr(rng.normal(size=(4, count)))[0].T
    mixing = np.linalg.qr(rng.normal(size=(count, count)))[0] / np.geomspace(1, condition, count)
    mixed = np.vstack([mixing @ rows, *[(mixing[0] - mixing[1]) @ rows] * rng.integers(2)])
    return rows, mixed * 10 ** rng.uniform(-3, 3, (len(mixed), 1))


def on_one_matrix(rows):
    return [lambda V, row=row: row @ V[:, 0] == row @ V[:, 1] for row in rows]


def with_own_variables(rows):
    def term(W):
        centre = cp.Variable(4)
        return [centre == W[:, 1], *(row @ W[:, 0] == row @ centre for row in rows)]

    return [term]


MODELS = [
    lambda rows: mx.Ridge(0.1, penalties=on_one_matrix(rows)),
    lambda rows: mx.KMTRL(0.1, 0.1, on_one_matrix(rows)),
    lambda rows: mx.Ridge(0.1, penalties=with_own_variables(rows)),
    lambda rows: mx.Ridge(0.1, penalties=[lambda W, b: [r @ W[:, 0] == r @ b for r in rows]]),
]


@pytest.mark.parametrize("seed", range(12))
def test_they_hold_in_every_direction(seed):
    well_posed, model = map(MODELS[seed % 4], rows_and_mixture(seed))
    found, best = mx.solve(model, DATA), oracle.optimum(mx.to_cvxpy(well_posed, DATA).problem)
    assert found.converged
    assert found.objective == pytest.approx(best, rel=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_a_projection_meets_them_too(seed):
    rows, mixed = rows_and_mixture(seed)
    omega = mx.project_omega(np.diag([0.4, 0.3, 0.2, 0.1]), on_one_matrix(mixed))
    assert rows @ omega[:, 0] == pytest.approx(rows @ omega[:, 1], abs=1e-5)


def test_the_fast_route_declines_them_but_takes_a_plain_repetition():
    rows, mixed = rows_and_mixture(0)
    with pytest.raises(mx.InputError, match="nearly dependent"):
        mx.solve(MODELS[0](mixed), DATA, "fast")
    assert mx.solve(MODELS[0](np.vstack([rows, rows[0] + rows[1]])), DATA, "fast").converged
