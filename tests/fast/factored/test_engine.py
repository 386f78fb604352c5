"""The Burer–Monteiro engine on problems that take it off its common path."""

import pytest

import mtrlcvx as mx
from tests.fast.memory import peak_bytes
from tests.problems.synthetic import related_tasks, true_orders
from tests.solving import oracle


@pytest.mark.parametrize("lambdas", [(1e-3, 1e-3), (0, 1e-5)])
def test_rows_that_nearly_determine_W_need_few_iterations(lambdas):
    Xs, ys, W = related_tasks(8, 30, 5)
    model = mx.KMTRL(*lambdas, true_orders(W, 20, 1e-3))
    data = mx.TaskData.from_arrays(Xs, ys)
    assert mx.solve(model, data, max_iter=1000).converged
    assert mx.verify(model, data).ok


def test_orders_that_raise_the_rank_far_above_that_of_W_are_certified():
    Xs, ys, W = related_tasks(1500, 8, 6, seed=3)
    model = mx.KMTRL(0.1, 0.001, true_orders(W, 750, 0.1 / 1500, seed=3))
    data = mx.TaskData.from_arrays(Xs, ys)
    solution = mx.solve(model, data, max_iter=1000)
    assert solution.converged
    assert solution.omega_factor.shape[1] > 12
    with pytest.warns(mx.ConvergenceWarning):
        early = mx.solve(model, data, max_iter=200)
    assert (1 - 1e-4) * solution.objective < early.lower_bound <= solution.objective


def test_many_tasks_are_certified_without_a_square_matrix():
    Xs, ys, W = related_tasks(6000, 4, 6, rank=2)
    model, data = mx.KMTRL(0.1, 0.01, true_orders(W, 10, 1e-5)), mx.TaskData.from_arrays(Xs, ys)
    solution, peak = peak_bytes(lambda: mx.solve(model, data))
    assert peak < 8 * 6000**2 / 3
    R = solution.omega_factor
    assert (
        min(
            R[o.first[0]] @ R[o.first[1]] - R[o.second[0]] @ R[o.second[1]]
            for o in model.constraints
        )
        > 1e-5 - 1e-12
    )


def test_knowledge_that_leaves_no_room_ends_soon_with_a_warning():
    """Together, the bounds force a correlation of exactly 1."""
    data = mx.TaskData.from_arrays(*oracle.synthetic(0, 4, [10] * 3))
    bounds = [mx.Bound((0, 0), upper=0.1), mx.Bound((1, 1), upper=0.4), mx.Bound((0, 1), lower=0.2)]
    with pytest.warns(mx.ConvergenceWarning):
        solution = mx.solve(mx.KMTRL(0.1, 0.1, bounds), data, tol=1e-9)
    assert solution.n_iter < 10_000


def test_multipliers_recover_after_they_have_driven_W_to_zero():
    """With one feature the rough start has rank 1, and is far from these constraints."""
    data = mx.TaskData.from_arrays(*oracle.synthetic(40, 1, [6, 6]))
    knowledge = [mx.Independent((0, 1)), mx.Bound((0, 0), 0.3, 0.4)]
    assert mx.verify(mx.KMTRL(0.1, 7.0, knowledge), data).ok
