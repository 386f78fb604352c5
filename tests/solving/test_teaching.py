"""Parameters in `to_cvxpy`, labelled tables, notebook displays, and callbacks."""

import numpy as np
import pytest

import mtrlcvx as mx
from tests.solving import oracle

HOSTILE = "<script>alert(1)</script>"
Xs, ys = oracle.synthetic(0, 3, [12] * 3)
DATA = mx.TaskData.from_arrays(Xs, ys, ["a", "b", HOSTILE], feature_names=["x", "y", "<b>z"])
ORDER = mx.Order(("a", "b"), ("a", HOSTILE), margin=0.05)
MATRIX = np.array([[0.3, -0.2, 0.3], [-0.2, 0.2, -0.2], [0.3, -0.2, 0.5]])


@pytest.mark.parametrize(
    ("model", "changes"),
    [
        (mx.KMTRL(0.0, 0.1, [ORDER]), {"lambda1": 0.3, "lambda2": 0.02}),
        (mx.SparseLowRank(0.1, 1.0), {"gamma": 0.3, "tau": 0.5}),
        (mx.L21(0.1, shared=mx.Shared(0.1, 0.0)), {"shared__alpha": 1.0, "shared__intercept": 2.0}),
    ],
)
def test_parameters_change_the_problem_without_compiling_again(model, changes):
    problem, _ = mx.to_cvxpy(model, DATA, parameters=True)
    assert problem.is_dpp()
    assert problem.solve("CLARABEL") == pytest.approx(mx.solve(model, DATA).objective, rel=2e-6)
    for name, value in changes.items():
        problem.param_dict[name].value = value
    changed = mx.solve(model.replace(**changes), DATA)
    assert problem.solve("CLARABEL") == pytest.approx(changed.objective, rel=2e-6)


def test_a_listed_term_gives_a_parameter_too():
    model = mx.Ridge(0.1, penalties=[mx.terms.L1Norm(0.2)])
    assert set(mx.to_cvxpy(model, DATA, parameters=True).problem.param_dict) == {"alpha", "L1Norm"}


def test_frames_are_labelled():
    solution = mx.solve(mx.MTRL(0.1, 0.1), DATA)
    assert solution.to_frame().loc["y", "a"] == solution.W[1, 0]
    assert solution.to_frame("omega").loc["a", "b"] == solution.omega[0, 1]
    assert solution.to_frame("correlation").loc["b", "b"] == 1
    over_features = mx.solve(mx.Composite([mx.terms.FeatureCovariance(0.1)]), DATA)
    assert list(over_features.to_frame("omega")) == ["x", "y", "<b>z"]
    with pytest.raises(mx.InputError, match="Unknown part of this solution 'omega'"):
        mx.solve(mx.Ridge(0.1), DATA).to_frame("omega")
    shuffled = solution.to_frame().iloc[::-1, [1, 2, 0]]
    assert mx.verify(mx.MTRL(0.1, 0.1), DATA, W=shuffled).ok


def test_displays_escape_users_text():
    model = mx.KMTRL(0.1, 0.1, [ORDER])
    solution = mx.solve(model, DATA)
    for shown in solution, mx.verify(model, DATA, W=solution.W * [1, 1, -1], b=solution.b):
        html = shown._repr_html_()
        assert "<table" in html
        assert "&lt;script&gt;" in html
        assert "<script>" not in html
        assert "<b>" not in html


@pytest.mark.parametrize(("method", "first"), [("fast", "constraints"), ("paper", "order 1")])
def test_a_callback_sees_each_projection(method, first):
    order, seen = mx.Order((0, 1), (0, 2), margin=0.05), []
    result = mx.project_omega(MATRIX, [order], method, callback=seen.append)
    assert (result == mx.project_omega(MATRIX, [order], method)).all()
    assert seen[-1].omega == pytest.approx(result, abs=1e-9)
    onto_order = next(iterate for iterate in seen if iterate.step == first)
    assert onto_order.omega[0, 1] - onto_order.omega[0, 2] == pytest.approx(0.05, abs=2e-3)
    for iterate in seen:
        if iterate.step == "eigenvalues":
            assert np.linalg.eigvalsh(iterate.omega)[0] > -1e-12


def test_a_callback_sees_the_papers_three_steps():
    seen = []
    with pytest.warns(mx.ConvergenceWarning):
        solution = mx.solve(
            mx.KMTRL(0.1, 0.1, [ORDER]), DATA, "paper", max_iter=2, callback=seen.append
        )
    assert [iterate.step for iterate in seen] == ["W", "closed form", "projection"] * 2
    assert seen[0].omega == pytest.approx(np.eye(3) / 3)
    assert seen[3].omega == pytest.approx(seen[2].omega)
    assert pytest.approx(solution.W) == seen[-1].W
    with pytest.raises(mx.InputError, match="callback follows"):
        mx.solve(mx.MTRL(0.1, 0.1), DATA, "exact", callback=seen.append)


@pytest.mark.parametrize(
    "model",
    [
        mx.L21(0.1),
        mx.MTRL(0.1, 0.1),
        mx.KMTRL(0.1, 0.1, [ORDER]),
        mx.KMTRL(0.1, 0.0, [ORDER]),
        mx.KMTRL(0.1, 0.1, [lambda omega: [omega[0, 0] <= 0.2]]),
        mx.IASO(0.1, 0.1, rank=1),
    ],
    ids=["proximal", "closed form", "factored", "apart", "general", "not convex"],
)
def test_a_callback_follows_the_fast_route_without_changing_it(model):
    seen = []
    solution = mx.solve(model, DATA, callback=seen.append)
    assert (mx.solve(model, DATA).W == solution.W).all()
    iterations = [iterate.iteration for iterate in seen]
    assert iterations == sorted(iterations)
    assert pytest.approx(solution.W) == seen[-1].W
    if isinstance(model, mx.L21 | mx.IASO):
        assert seen[-1].omega is None
    elif model.lambda2:
        assert seen[-1].omega == pytest.approx(solution.omega)


def test_the_picture_ends_each_path_at_its_true_distance():
    orders = [mx.Order((0, 1), (0, 2), margin=0.05)]
    for ax, method in zip(mx.plots.projections(MATRIX, orders), ("paper", "fast"), strict=True):
        distance = np.linalg.norm(mx.project_omega(MATRIX, orders, method) - MATRIX)
        assert np.linalg.norm(ax.lines[-1].get_xydata()) == pytest.approx(distance)
