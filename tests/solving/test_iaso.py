"""iASO against a search over every Θ, which two features allow."""

import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import minimize_scalar

import mtrlcvx as mx
from formulations import losses, ridge
from tests.solving import oracle

Xs, ys = oracle.synthetic(3, 2, (9, 14, 7, 20, 11))
DATA = mx.TaskData.from_arrays(Xs, ys)


def at_angle(angle, alpha, beta):
    """The least objective at Θ = (cos, sin), and its U and b, task by task by least squares."""
    across = np.array([[-np.sin(angle), np.cos(angle), 0]])
    penalty = np.vstack([np.sqrt(alpha) * np.eye(2, 3), np.sqrt(beta) * across])
    total, columns = 0.0, []
    for X, y in zip(Xs, ys, strict=True):
        A = np.vstack([np.column_stack([X, np.ones(len(y))]) / np.sqrt(len(y)), penalty])
        column, squares, *_ = np.linalg.lstsq(A, np.append(y / np.sqrt(len(y)), [0, 0, 0]))
        total, columns = total + squares.item(), [*columns, column]
    return total, np.transpose(columns)[:2], np.transpose(columns)[2]


def extreme_angle(alpha, beta, sign=1):
    def cost(angle):
        return sign * at_angle(angle, alpha, beta)[0]

    rough = min(np.linspace(0, np.pi, 60), key=cost)
    return minimize_scalar(cost, (rough - 0.06, rough, rough + 0.06), tol=1e-12).x


@pytest.mark.parametrize(
    ("alpha", "beta", "local"), [(2, 0.2, False), (0.01, 1, True), (0, 0.5, True)]
)
def test_it_finds_the_best_subspace_and_says_whether_that_is_proved(alpha, beta, local):
    angle, model = extreme_angle(alpha, beta), mx.IASO(alpha, beta, rank=1)
    best = at_angle(angle, alpha, beta)[0]
    solution = mx.solve(model, DATA)
    oracle.assert_reaches(solution, best)
    assert solution.local == local == (solution.gap > 1e-6) == ("local" in repr(solution))
    assert np.abs([np.cos(angle), np.sin(angle)] @ solution.subspace) == pytest.approx([1], 1e-5)
    assert (np.diff(solution.history[:, 1]) <= 0).all()
    report = mx.verify(model, DATA)
    assert report.ok
    assert report.local == local == ("not proved global" in str(report))


def test_its_bound_is_the_optimum_of_caso():
    relaxed = mx.solve(mx.CASO(0.01, 1, 1), DATA, "exact").objective
    assert mx.solve(mx.IASO(0.01, 1, 1), DATA).lower_bound == pytest.approx(relaxed, rel=1e-6)


@pytest.mark.parametrize("model", [mx.IASO(0.1, 0, 1), mx.IASO(0.1, 5, 2)], ids=["beta 0", "full"])
def test_where_the_subspace_costs_nothing_it_is_ridge(model):
    solution = mx.solve(model, DATA)
    oracle.assert_reaches(solution, oracle.optimum(ridge.formulate(Xs, ys, 0.2)))
    assert not solution.local


@pytest.mark.parametrize("loss", ["squared", "logistic", "hinge"])
@pytest.mark.parametrize("shape", [(5, (25, 12, 30, 18)), (50, (6, 8, 5, 7))], ids=["tall", "wide"])
def test_no_u_is_better_at_the_theta_returned(shape, loss):
    Xs, ys = oracle.synthetic(0, *shape, labels=loss != "squared")
    solution = mx.solve(mx.IASO(0.02, 0.3, 2, loss=loss), mx.TaskData.from_arrays(Xs, ys))
    page = ridge.formulate(Xs, ys, 2 * 0.02, getattr(losses, loss, ridge.squared))
    apart = page.var_dict["W"] - solution.subspace @ cp.Variable((2, 4))
    best = oracle.optimum(cp.Problem(page.objective + cp.Minimize(0.3 * cp.sum_squares(apart))))
    oracle.assert_reaches(solution, best)


@pytest.mark.parametrize("option", [{"shared": mx.Shared(0.5, 0.5)}, {"nonnegative": True}])
def test_it_takes_the_options_of_every_model(option):
    model = mx.IASO(0.01, 1, 1, weighting="rows", **option)
    solution = mx.solve(model, DATA)
    assert mx.verify(model, DATA, W=solution.W, b=solution.b).ok
    assert not mx.verify(model, DATA, W=1.02 * solution.W, b=solution.b).ok


def test_verify_rejects_a_worse_point_at_which_the_alternation_would_stand_still():
    _, U, b = at_angle(extreme_angle(0.01, 1, sign=-1), 0.01, 1)
    report = mx.verify(mx.IASO(0.01, 1, 1), DATA, W=U, b=b)
    assert "excess over the fast answer" in [check.name for check in report.checks if not check.ok]


def test_an_alternation_that_is_cut_short_says_so():
    with pytest.warns(mx.ConvergenceWarning, match="before it had settled"):
        assert not mx.solve(mx.IASO(0, 0.5, 1), DATA, max_iter=1).converged
    assert not mx.verify(mx.IASO(0, 0.5, 1), DATA, max_iter=1).ok


@pytest.mark.parametrize(
    ("rank", "settings", "message"),
    [
        (3, {}, "rank"),
        (None, {}, "no value for 'rank'"),
        (1, {"method": "exact"}, "IASO is not convex"),
        (1, {"algorithm": "apg"}, "IASO is not convex"),
    ],
)
def test_what_does_not_apply_is_refused_by_name(rank, settings, message):
    with pytest.raises(mx.InputError, match=message):
        mx.solve(mx.IASO(0.1, 1, rank), DATA, **settings)
