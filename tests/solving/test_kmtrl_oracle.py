"""kMTRL on seeded random problems: both routes against formulations/kmtrl.py."""

from dataclasses import dataclass

import numpy as np
import pytest

import mtrlcvx as mx
from formulations import kmtrl
from tests.solving import oracle

MARGIN = 1e-3


@dataclass
class Case:
    n_features: int = 5
    counts: tuple = (9, 14, 7, 20, 11)
    lambda1: float = 0.05
    lambda2: float = 0.1
    epsilon: float = 0.0
    n_orders: int = 6
    diagonal: bool = False
    repeated: bool = False
    y_unit: float = 1.0
    unscaled_X: bool = False


CASES = {
    "plain": Case(),
    "no orders": Case(n_orders=0),
    "more tasks than features": Case(n_features=3, counts=(8,) * 9, n_orders=12),
    "more features than rows": Case(n_features=12, counts=(4, 6, 5, 3)),
    "one task": Case(counts=(12,), n_orders=0),
    "one task, epsilon": Case(counts=(12,), n_orders=0, epsilon=0.01),
    "one feature": Case(n_features=1),
    "a task with one row": Case(counts=(1, 14, 7, 20, 11)),
    "no ridge": Case(lambda1=0),
    "no ridge, wide": Case(n_features=12, counts=(4, 6, 5, 3), lambda1=0),
    **{f"lambda2 {x:g}": Case(lambda2=x) for x in (0, 1e-3, 1e-2, 1, 10, 100, 1000)},
    **{f"epsilon {x:g}": Case(epsilon=x) for x in (1e-5, 1e-2, 1)},
    "epsilon, no orders": Case(epsilon=1e-3, n_orders=0),
    "epsilon, more tasks than features": Case(n_features=3, counts=(8,) * 7, epsilon=1e-3),
    "orders on the diagonal": Case(diagonal=True, n_orders=10),
    "duplicate and redundant orders": Case(repeated=True),
    **{f"y times {x:g}": Case(y_unit=x) for x in (1e-4, 1e4)},
    **{f"y times {x:g}, epsilon": Case(y_unit=x, epsilon=1e-3) for x in (1e-4, 1e4)},
    "unscaled X": Case(unscaled_X=True),
}


def pose(case, seed):
    """The model, the data, and the page's optimum."""
    Xs, ys = oracle.synthetic(seed, case.n_features, case.counts)
    if case.unscaled_X:
        sizes = np.logspace(-2, 3, case.n_features)
        Xs = [(X + 5) * sizes for X in Xs]
    orders = oracle.feasible_orders(seed, len(Xs), case.n_orders, MARGIN, case.diagonal)
    if case.repeated:
        every = oracle.feasible_orders(seed, len(Xs), None, MARGIN)  # So every chain is closed.
        orders = [*every, *orders, *([j, i, m, k] for i, j, k, m in orders)]
    # A conic solver needs y near 1. Scaling y by c, and ε by c², scales the optimum by c².
    page = kmtrl.formulate(Xs, ys, case.lambda1, case.lambda2, orders, MARGIN, case.epsilon)
    c, statements = case.y_unit, oracle.as_statements(orders, MARGIN)
    model = mx.KMTRL(case.lambda1, case.lambda2, statements, c**2 * case.epsilon)
    return model, mx.TaskData.from_arrays(Xs, [c * y for y in ys]), c**2 * oracle.optimum(page)


def assert_feasible(omega, orders):
    assert np.linalg.eigvalsh(omega)[0] >= -1e-14
    assert np.trace(omega) == pytest.approx(1, abs=1e-12)
    for order in orders:
        assert omega[order.first] >= omega[order.second] + MARGIN - 1e-9


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", CASES)
def test_both_routes_reach_the_pages_optimum(name, seed):
    model, data, best = pose(CASES[name], seed)
    for method in ("fast", "exact"):
        solution = mx.solve(model, data, method)
        oracle.assert_reaches(solution, best)
        assert_feasible(solution.omega, model.constraints)
    oracle.assert_brackets_when_stopped_early(model, data, best)


def test_the_orders_matter_in_these_problems():
    assert pose(CASES["plain"], 0)[2] > 1.01 * pose(CASES["no orders"], 0)[2]


def test_the_objective_is_that_of_the_point_returned():
    model, data, _ = pose(CASES["epsilon 0.01"], 0)
    s = mx.solve(model, data)
    rows = [data.task_rows(k) for k in range(data.n_tasks)]
    loss = sum(np.mean((X @ s.W[:, k] + s.b[k] - y) ** 2) for k, (X, y, _) in enumerate(rows))
    related = np.trace(np.linalg.solve(s.omega, s.W.T @ s.W + 0.01 * np.eye(data.n_tasks)))
    assert s.objective == pytest.approx(loss + 0.05 / 2 * np.sum(s.W**2) + 0.1 / 2 * related, 1e-10)
