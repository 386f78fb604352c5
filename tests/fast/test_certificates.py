"""A bound is never false, and says when it is no proof."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest

import mtrlcvx as mx
from mtrlcvx.terms import FusedTasks, L1Norm, NonNegative
from tests.problems import badly_scaled
from tests.solving import oracle

Xs, ys = oracle.synthetic(0, 4, [30, 40, 25])
DATA = mx.TaskData.from_arrays(Xs, ys)
ORDER = [mx.Order((0, 1), (0, 2), margin=0.01)]


def by_cvxpy(model, data):
    return oracle.optimum(mx.to_cvxpy(model, data).problem)


@pytest.mark.parametrize("seed", [*range(3, 30), 36, 58, 111, 127])
def test_badly_scaled_problems_are_certified_and_no_bound_is_false(seed):
    assert badly_scaled.judge(badly_scaled.draw(seed)) == "certified"


def test_the_judge_sees_a_false_bound(monkeypatch):
    solve = mx.solve

    def boastful(*arguments, **options):
        found = solve(*arguments, **options)
        return replace(found, lower_bound=found.objective * (1 + 1e-7))

    monkeypatch.setattr(mx, "solve", boastful)
    assert badly_scaled.judge(badly_scaled.draw(0)) == "false bound"


@pytest.mark.parametrize("alpha", [0, 1e-16])
@pytest.mark.parametrize("apart", [1e-4, 1e-6, 1e-8, 1e-10, 1e-11])
@pytest.mark.parametrize("summarised", [False, True])
@pytest.mark.filterwarnings("ignore::mtrlcvx.errors.ConvergenceWarning")
def test_gram_matrices_of_nearly_collinear_columns_give_no_false_bound(alpha, apart, summarised):
    x, z, noise = np.random.default_rng(1).normal(size=(3, 60))
    X, y = np.column_stack([x, x + apart * z]), z + 0.1 * noise
    data = mx.TaskData.from_arrays([X], [y])
    data = mx.TaskStatistics.from_data(data) if summarised else data
    solution = mx.solve(mx.Ridge(alpha), data, max_iter=400)
    w = np.linalg.lstsq(X - X.mean(axis=0), y - y.mean())[0]
    assert solution.lower_bound <= (np.var(y - X @ w) + alpha / 2 * w @ w) * (1 + 1e-7)
    assert solution.converged or summarised or apart < 1e-6


class Likelihood(mx.Loss):
    """Poisson's, without its constant or its link."""

    def cvxpy(self, p, y, costs):
        return costs @ (cp.exp(p) - cp.multiply(y, p))

    def value(self, p, y):
        return np.exp(p) - y * p

    def derivatives(self, p, y):
        return np.exp(p) - y, np.exp(p)


@pytest.mark.parametrize("size", [1, 12])
@pytest.mark.parametrize("model", [mx.L21(0.1), mx.KMTRL(0.1, 0.1, ORDER)])
def test_a_negative_and_steep_loss_has_the_optimum_of_its_deviance(model, size):
    counts = [np.floor(np.exp(y + size)) for y in ys]
    data = mx.TaskData.from_arrays(Xs, counts)
    found = mx.solve(model.replace(loss=Likelihood()), data, tol=1e-10)
    constant = sum(np.mean(y * np.log(np.maximum(y, 1)) - y) for y in counts)
    expected = mx.solve(model.replace(loss="poisson"), data).objective - constant
    assert found.proved
    assert found.lower_bound <= found.objective == pytest.approx(expected, rel=1e-6)
    assert size == 1 or found.objective < 0


class Reward(mx.Penalty):
    """‖W‖² − 30 Σ W, which is negative at the optimum."""

    def cvxpy(self, W):
        return cp.sum_squares(W) - 30 * cp.sum(W)

    def value(self, W):
        return np.sum(W**2 - 30 * W)

    def prox(self, V, step):
        return (V + 30 * step) / (1 + 2 * step)


@pytest.mark.parametrize("others", [[], [L1Norm(0.5)]])
def test_a_penalty_may_be_negative(others):
    model = mx.Composite([Reward(), *others])
    solution, best = mx.solve(model, DATA), by_cvxpy(model, DATA)
    assert solution.lower_bound - 1e-7 <= best < 0
    assert solution.objective == pytest.approx(best, rel=1e-6)


class Insensitive(mx.Loss):
    """Two nonsmooth points, and only a prox."""

    def cvxpy(self, p, y, costs):
        return costs @ cp.pos(cp.abs(p - y) - 0.3)

    def value(self, p, y):
        return np.maximum(np.abs(p - y) - 0.3, 0)

    def prox(self, v, y, step):
        return v - np.sign(v - y) * np.clip(np.abs(v - y) - 0.3, 0, step)


@pytest.mark.parametrize("algorithm", [None, "apg"])
def test_a_users_nonsmooth_loss_gets_every_engine(algorithm):
    for model in (mx.L21(0.1), mx.KMTRL(0.1, 0.1, ORDER))[: 1 if algorithm else 2]:
        model = model.replace(loss=Insensitive())
        oracle.assert_reaches(
            mx.solve(model, DATA, "fast", algorithm=algorithm), by_cvxpy(model, DATA)
        )


@pytest.mark.parametrize(
    "model",
    [
        *(
            mx.Composite(terms, loss=loss)
            for terms in ([], [NonNegative()], [FusedTasks(0.1)])
            for loss in ("squared", "huber", mx.Quantile(0.3))
        ),
        mx.KMTRL(0.1, 0.1, ORDER, shared=mx.Shared(0, 0)),
        mx.KMTRL(0.1, 0.1, ORDER, shared=mx.Shared(0, 0), loss="huber"),
    ],
)
def test_the_loss_supplies_the_proof_where_no_penalty_can(model):
    solution = mx.solve(model, DATA)
    oracle.assert_reaches(solution, by_cvxpy(model, DATA))
    assert solution.proved


def test_a_bound_that_rests_on_a_radius_is_not_called_a_proof():
    wide = mx.TaskData.from_arrays(*oracle.synthetic(0, 30, [8, 9, 7]))
    solution = mx.solve(mx.Composite([Reward()]), wide, tol=1e-2, max_iter=70, algorithm="apg")
    assert solution.converged
    assert not solution.proved
    assert "assumes" in solution.assumption


class Overpriced(L1Norm):
    def dual_norm(self, G):
        return super().dual_norm(G) / 100


def test_a_bound_above_the_objective_is_a_failure():
    with pytest.warns(mx.ConvergenceWarning):
        solution = mx.solve(mx.Composite([Overpriced(0.3)]), DATA, max_iter=100, algorithm="apg")
    assert solution.lower_bound == -np.inf


@pytest.mark.parametrize("model", [mx.L21(0.01), mx.MTRL(0.01, 0.01), mx.KMTRL(0.01, 0.01, ORDER)])
def test_tasks_in_small_units_are_as_accurate_as_the_others(model):
    data = mx.TaskData.from_arrays(Xs, [y * unit for y, unit in zip(ys, (1e4, 1, 3), strict=True)])
    found, best = mx.solve(model, data), mx.solve(model, data, tol=1e-12)
    assert (np.linalg.norm(found.W - best.W, axis=0) < 0.01 * np.linalg.norm(best.W, axis=0)).all()


def test_tasks_that_are_small_by_chance_ask_for_nothing_more():
    rng = np.random.default_rng(0)
    data = mx.TaskData.from_rows(*rng.normal(size=(2, 4000, 1)), np.arange(4000) // 2)
    problem = mx.models.Problem.bind(mx.Ridge(1), data)
    assert problem.gap(1000, 999) == problem.overall_gap(1000, 999) == 1e-3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mx.Quantile(1), "strictly between 0 and 1"),
        (lambda: mx.Quantile(np.nan), "finite number"),
        (lambda: mx.Huber(0), "above 0"),
        (lambda: mx.Ridge(1, fit_intercept="no"), "True or False"),
        (lambda: counted([1, 2, -1], [1, 2, 3]), "no negative count"),
        (lambda: counted([1, 2, 0], [0, 0, 0]), "Task 1 has only targets of 0"),
        (
            lambda: counted([0, 0, 0], [0, 0, 0], shared=mx.Shared(1, 1)),
            "data has only targets of 0",
        ),
        (lambda: counted([0, 0, 4], [1, 2, 3], alpha=0), "zeros of task 0 can be separated"),
    ],
)
def test_what_a_loss_cannot_take_is_refused_by_name(call, message):
    with pytest.raises(mx.InputError, match=message):
        call()


@pytest.mark.parametrize("option", [{"shared": mx.Shared(1, 1)}, {"fit_intercept": False}])
def test_a_task_of_zeros_is_fitted_if_its_intercept_is_held(option):
    assert counted([1, 2, 0], [0, 0, 0], **option).converged


def counted(*counts, alpha=1, **options):
    data = mx.TaskData.from_arrays([[[0], [1], [2]]] * 2, counts)
    return mx.solve(mx.Ridge(alpha, loss="poisson", **options), data)
