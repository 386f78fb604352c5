"""The driver, on an engine that is written here: gradient descent for ridge regression."""

import numpy as np
import pytest

import mtrlcvx as mx
from mtrlcvx.fast.driver import Engine, drive
from mtrlcvx.fast.monitor import STALL, Certificate, GapEstimate, Monitor
from mtrlcvx.models import Problem
from mtrlcvx.models.result import Result

ALPHA = 0.3


class Descent(Engine):
    """Minimises ‖Xw − y‖²/n + (α/2)‖w‖². By strong convexity, f* ≥ f(w) − ‖∇f(w)‖²/2α."""

    def __init__(self, seed=0):
        rng = np.random.default_rng(seed)
        n, d = rng.integers(3, 20, size=2)
        self.X, self.y = rng.normal(size=(n, d)), rng.normal(size=n)
        self.hessian = 2 * self.X.T @ self.X / n + ALPHA * np.eye(d)
        self.right = 2 * self.X.T @ self.y / n
        self.optimum = np.linalg.solve(self.hessian, self.right)

    def monitor(self, tol=1e-10, max_iter=100_000, **options):
        data = mx.TaskData.from_arrays([self.X], [self.y])
        problem = Problem.bind(mx.Ridge(ALPHA, fit_intercept=False), data)
        return Monitor(problem, tol, max_iter, **options)

    def value(self, w):
        return np.mean((self.X @ w - self.y) ** 2) + ALPHA / 2 * w @ w

    def init(self):
        return np.zeros(len(self.right))

    def step(self, w, status):
        n_iter = min(7, status.remaining)
        for _ in range(n_iter):
            w = w - (self.hessian @ w - self.right) / np.trace(self.hessian)
        return w, n_iter

    def certify(self, w, status):
        gradient = self.hessian @ w - self.right
        point = Result({"W": w[:, None]}, np.zeros(1), self.value(w))
        return Certificate(point, point.objective - gradient @ gradient / (2 * ALPHA))

    def adapt(self, w, status):
        return w


def run(engine, **options):
    drive(engine, monitor := engine.monitor(**options))
    return monitor.result()


@pytest.mark.parametrize("seed", range(10))
def test_it_stops_at_the_first_certificate_within_the_tolerance(seed):
    engine, seen = Descent(seed), []
    result = run(engine, progress=lambda *pair: seen.append(pair))
    np.testing.assert_allclose(result.W[:, 0], engine.optimum, atol=1e-4)
    n_iter, objectives, bounds = np.transpose(result.history)
    assert bounds.max() - 1e-14 <= engine.value(engine.optimum) <= objectives.min() + 1e-14
    assert list(n_iter) == [n for n, _ in seen] == list(range(7, result.n_iter + 1, 7))
    assert seen[-1][1] <= 1e-10 < seen[-2][1]


def test_a_budget_ends_one_engine_and_leaves_the_rest_to_the_next():
    monitor = Descent().monitor(max_iter=25)
    drive(Descent(), monitor, budget=10)
    assert (monitor.n_iter, monitor.done) == (10, False)
    drive(Descent(), monitor, budget=np.inf)
    assert (monitor.n_iter, monitor.done) == (25, True)


class Unhurried(Descent):
    def certify(self, w, status):
        return super().certify(w, status) if status.is_last else None


def test_a_certificate_may_be_put_off_until_the_last_step():
    assert [n_iter for n_iter, *_ in run(Unhurried(), max_iter=30).history] == [30]


def test_an_exhausted_engine_is_certified_and_leaves_the_run_open():
    class Exhausted(Unhurried):
        def is_exhausted(self, w):
            return True

    drive(Exhausted(), monitor := Exhausted().monitor())
    assert (monitor.result().n_iter, monitor.done) == (7, False)


def test_an_estimate_is_reported_and_never_ends_the_run():
    class Optimist(Unhurried):
        def certify(self, w, status):
            return super().certify(w, status) or Certificate(None, estimate=GapEstimate(1.0, 1.0))

    seen = []
    result = run(Optimist(), max_iter=20, progress=lambda *pair: seen.append(pair))
    assert seen[:2] == [(7, 0.0), (14, 0.0)]
    assert (result.n_iter, len(result.history)) == (20, 1)


def test_a_gap_that_stands_ends_the_run_with_the_best_point():
    class Wanderer(Descent):
        def step(self, w, status):
            return self.optimum + (status.n_iter != 100), 100

        def certify(self, w, status):
            return super().certify(w, status)._replace(proved=0.0)

    result = run(engine := Wanderer())
    assert STALL < result.n_iter < 2 * STALL
    np.testing.assert_array_equal(result.W[:, 0], engine.optimum)


def test_an_assumed_bound_gets_more_iterations_and_is_named():
    class Assuming(Descent):
        def certify(self, w, status):
            point, bound, *_ = super().certify(w, status)
            return Certificate(point, assumed=bound)

    proved, assumed = run(Descent()), run(Assuming())
    assert not proved.assumption
    assert "assumes" in assumed.assumption
    assert 1.5 * proved.n_iter < assumed.n_iter < 1.5 * proved.n_iter + 60
