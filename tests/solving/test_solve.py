import pickle
import subprocess
import sys

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import mtrlcvx as mx
from tests.solving import oracle

Xs, ys = oracle.synthetic(1, 4, [12, 1, 30])
DATA = mx.TaskData.from_arrays(Xs, ys, names=["a", "b", "c"], feature_names=list("pqrs"))
MODEL = mx.KMTRL(0.01, 0.1, [mx.Order(("a", "b"), ("a", "c"), 0.05), mx.Sign(("a", "c"), -1)])


def test_each_row_is_predicted_by_its_own_task():
    solution, X = mx.solve(MODEL, DATA), Xs[0][:4]
    expected = [x @ solution.W[:, k] + solution.b[k] for x, k in zip(X, [2, 0, 2, 1], strict=True)]
    shuffled = pd.DataFrame(X, columns=list("pqrs"))[list("sqpr")]
    for rows in (X, sparse.csr_array(X), shuffled):
        np.testing.assert_allclose(solution.predict(rows, list("cacb")), expected)
    np.testing.assert_allclose(solution.predict(X, "b"), solution.predict(X)[:, 1])
    with pytest.raises(mx.InputError, match=r"Unknown task 'A'\. Did you mean 'a'"):
        solution.predict(X, "A")


def test_numbered_columns_and_dated_tasks_are_found_by_name():
    days, frames = pd.date_range("2024-01-01", periods=3), [pd.DataFrame(X) for X in Xs]
    solution = mx.solve(mx.Ridge(0.1), mx.TaskData.from_arrays(frames, ys, days))
    expected = Xs[2] @ solution.W[:, 2] + solution.b[2]
    np.testing.assert_allclose(solution.predict(frames[2][[3, 1, 0, 2]], days[2]), expected)


def test_a_solution_pickles_and_its_history_ends_at_its_certificate():
    solution = pickle.loads(pickle.dumps(mx.solve(MODEL, DATA)))
    assert len(solution.history) > 1
    last = solution.n_iter, solution.objective, solution.lower_bound
    np.testing.assert_allclose(solution.history[-1], last)
    spread = np.sqrt(np.diag(solution.omega))
    np.testing.assert_allclose(solution.correlation, solution.omega / np.outer(spread, spread))


@pytest.mark.parametrize("method", ["fast", "exact"])
def test_an_iteration_limit_warns(method):
    with pytest.warns(mx.ConvergenceWarning, match="stopped after"):
        solution = mx.solve(MODEL, DATA, method, max_iter=3)
    assert not solution.converged
    assert "NOT converged" in repr(solution)


def test_omega_meets_the_constraints_even_when_stopped_early():
    with pytest.warns(mx.ConvergenceWarning):
        omega = mx.solve(MODEL, DATA, max_iter=2).omega
    assert omega[0, 1] >= omega[0, 2] + 0.05 - 1e-12
    assert np.trace(omega) == pytest.approx(1)


def test_a_solver_that_calls_a_rough_answer_optimal_is_not_believed():
    rough = {"eps_abs": 1.0, "eps_rel": 1.0, "acceleration_lookback": 0}
    with pytest.warns(mx.ConvergenceWarning):
        assert not mx.solve(MODEL, DATA, solver="SCS", solver_options=rough).converged


@pytest.mark.parametrize("solver", ["SCS", "Clarabel", "OSQP"])
def test_the_user_may_choose_the_solver(solver):
    solution = mx.solve(mx.Lasso(0.1), DATA, solver=solver)
    assert solution.method == "exact"
    assert solution.objective == pytest.approx(mx.solve(mx.Lasso(0.1), DATA).objective, rel=1e-6)


@pytest.mark.parametrize("scale", [1e6, 1e-6])
@pytest.mark.parametrize("method", ["fast", "exact"])
def test_rescaling_y_rescales_the_fit(method, scale):
    scaled = mx.TaskData.from_arrays(Xs, [scale * y for y in ys], names=DATA.names)
    found, expected = mx.solve(MODEL, scaled, method), mx.solve(MODEL, DATA)
    np.testing.assert_allclose(found.W / scale, expected.W, atol=1e-3)


def test_to_cvxpy_is_the_problem_in_the_users_units():
    problem, variables = mx.to_cvxpy(MODEL, DATA)
    solution = mx.solve(MODEL, DATA)
    assert problem.solve(cp.CLARABEL) == pytest.approx(solution.objective, rel=1e-6)
    for name in ("W", "b", "omega"):
        np.testing.assert_allclose(variables[name].value, getattr(solution, name), atol=2e-3)


@pytest.mark.parametrize("model", [MODEL, mx.L21(0.3), mx.Robust(0.3, 0.2)])
def test_a_warm_start_at_the_optimum_saves_most_iterations(model):
    cold = mx.solve(model, DATA, tol=1e-9)
    assert mx.solve(model, DATA, start=cold).n_iter < cold.n_iter / 3


@pytest.mark.parametrize("model", [MODEL, mx.MTRL(0, 0), mx.L21(1), mx.CASO(0.1, 1, 2)])
def test_constant_targets_and_constant_features_give_the_means(model):
    flat_y = mx.TaskData.from_arrays(Xs, [0 * y + 3 for y in ys], DATA.names)
    flat_X = mx.TaskData.from_arrays([0 * X + 2 for X in Xs], ys, DATA.names)
    for data, means in ((flat_y, [3, 3, 3]), (flat_X, [y.mean() for y in ys])):
        solution = mx.solve(model, data)
        np.testing.assert_allclose(solution.W, 0, atol=1e-6)
        np.testing.assert_allclose(solution.b, means, atol=1e-5)


def labelled(*labels):
    return mx.TaskData.from_arrays(
        [[[0], [1], [2]]] * len(labels), labels, list("ab")[: len(labels)]
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mx.KMTRL(-1, 0.1), "lambda1 must not be negative"),
        (lambda: mx.MTRL(0.1, np.nan), "lambda2 must be a finite number"),
        (lambda: mx.Ridge(1, loss="logit"), "Did you mean 'logistic'"),
        (lambda: mx.EMTRL(1, 1, [[1, 2], [2, 1]]), "has the eigenvalue -1"),
        (lambda: mx.solve(mx.EMTRL(1, 1, np.eye(2)), DATA), r"omega must have shape \(3, 3\)"),
        (lambda: mx.solve(mx.GraphRegularized(1, 1, np.eye(4)), DATA), r"graph must have shape"),
        (lambda: mx.solve(mx.CASO(1, 1, 5), DATA), "rank must be a whole number from 1 to 4"),
        (lambda: mx.solve(mx.MTRL(0.1), DATA), "no value for 'lambda2'"),
        (lambda: mx.solve(MODEL, (Xs, ys)), "Expected TaskData"),
        (lambda: mx.solve(MODEL, DATA, "quick"), "Unknown method"),
        (lambda: mx.solve(MODEL, DATA, start="zeros"), "an earlier Solution"),
        (lambda: mx.solve(MODEL, DATA, progress=True), "progress must be a function"),
        (lambda: mx.solve(MODEL, DATA, "fast", solver="SCS"), "solver='SCS' does not apply"),
        (lambda: mx.solve(MODEL, DATA, solver="OSQP"), "only quadratic programs"),
        (lambda: mx.solve(MODEL, DATA, solver="SCS", solver_options={"x": 1}), "these options"),
        (lambda: mx.solve(mx.Ridge(1, loss="hinge"), labelled([0, 1, 2])), "must be binary"),
        (
            lambda: mx.solve(mx.Ridge(1, loss="logistic"), labelled([0, 1, 0], [1, 1, 1])),
            "Task 'b' has only one class",
        ),
        (
            lambda: mx.solve(mx.L21(0, loss="logistic"), labelled([0, 1, 0], [0, 0, 1])),
            "task 'b' can be separated",
        ),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(mx.InputError, match=message):
        call()


@pytest.mark.parametrize(
    "model", [mx.Ridge(1, loss="hinge"), mx.Ridge(1, loss="logistic", shared=mx.Shared(1, 1))]
)
def test_a_task_of_one_class_is_fitted_where_an_optimum_exists(model):
    assert mx.verify(model, labelled([0, 1, 0], [1, 1, 1])).ok


def test_the_exact_route_refuses_ten_thousand_tasks_with_the_size_and_the_remedy():
    data = mx.TaskData.from_matrix(np.eye(2), np.ones((2, 10_000)))
    with pytest.raises(mx.InputError, match=r"about \d+ GB. Use the method 'fast'"):
        mx.solve(mx.MTRL(1, 1), data, "exact")


def test_a_fast_fit_does_not_import_cvxpy():
    program = """if True:
        import sys, numpy as np, mtrlcvx as mx
        data = mx.TaskData.from_matrix(np.eye(4), np.eye(4, 3))
        assert mx.solve(mx.KMTRL(0.1, 0.1, [mx.Order((0, 1), (0, 2))]), data).converged
        assert "cvxpy" not in sys.modules"""
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


@pytest.mark.parametrize("loss", ["poisson", "logistic", "hinge", "huber", mx.Quantile(0.7)])
def test_a_row_without_weight_is_a_row_left_out(loss):
    rng = np.random.default_rng(0)
    X, y, kept = rng.normal(size=(40, 2)), rng.integers(0, 2, 40), np.arange(40) % 5 > 0
    data = mx.TaskData.from_rows(X, y, np.arange(40) % 2, weights=kept)
    weighted, left_out = (
        mx.solve(mx.Ridge(0.1, loss=loss), d) for d in (data, data.take(data.weights > 0))
    )
    assert weighted.objective == pytest.approx(left_out.objective, rel=2e-6)
