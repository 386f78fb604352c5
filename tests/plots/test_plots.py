import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.linalg import sqrtm

import mtrlcvx as mx

AWKWARD = ["$5 to $10 \\nonsense", "_private", "two\nlines", "start " + "x" * 80 + " end"]


def axes(count=1):
    return Figure().subplots(count)


def labels(axis):
    return [tick.get_text() for tick in axis.get_ticklabels()]


def two_groups(n_tasks=6, names=None, n_features=4):
    """Even tasks have one model, and odd tasks another."""
    rng = np.random.default_rng(0)
    X, centres = rng.normal(size=(30, n_features)), rng.normal(size=(n_features, 2))
    W = centres[:, np.arange(n_tasks) % 2] + 0.05 * rng.normal(size=(n_features, n_tasks))
    return mx.TaskData.from_matrix(X, X @ W, names)


def test_the_heat_map_puts_each_group_together_and_labels_its_own_rows():
    solution = mx.solve(mx.MTRL(0.01, 0.01), two_groups())
    ax = mx.plots.correlation(solution, axes())
    order = [int(text) for text in labels(ax.yaxis)]
    assert sorted([set(order[:3]), set(order[3:])], key=min) == [{0, 2, 4}, {1, 3, 5}]
    spread = np.sqrt(solution.omega.diagonal())
    expected = (solution.omega / np.outer(spread, spread))[np.ix_(order, order)]
    np.testing.assert_allclose(ax.images[0].get_array(), expected, atol=1e-12)


def test_a_model_without_omega_shows_the_closed_form():
    solution = mx.solve(mx.Ridge(0.1), two_groups(3))
    root = sqrtm(solution.W.T @ solution.W)
    expected = root / np.sqrt(np.outer(root.diagonal(), root.diagonal()))
    ax = mx.plots.correlation(solution, axes(), tasks=[0, 1, 2])
    np.testing.assert_allclose(ax.images[0].get_array(), expected, atol=1e-8)


def test_statements_are_marked_at_their_entries():
    knowledge = [mx.Order(("a", "c"), ("a", "b")), mx.Independent(("b", "d"))]
    solution = mx.solve(mx.KMTRL(0.1, 0.1, knowledge), two_groups(4, list("abcd")))
    ax = mx.plots.correlation(solution, axes(), tasks=list("dcba"))
    marks = {line.get_marker(): line.get_xydata().tolist() for line in ax.lines}
    assert marks == {"^": [[3, 1]], "v": [[3, 2]], "o": [[2, 0]]}


def test_awkward_names_are_drawn_as_text():
    data = two_groups(4, AWKWARD)
    fits = [({"alpha": alpha}, mx.solve(mx.Ridge(alpha), data)) for alpha in (0, 1)]
    left, right = axes(2)
    mx.plots.correlation(fits[0][1], left, tasks=AWKWARD)
    mx.plots.path(fits, right, show="tasks")
    left.figure.savefig(io.BytesIO(), format="svg")
    expected = [
        "\\$5 to \\$10 \\nonsense",
        "_private",
        "two lines",
        "start xxxxxxxx…xxxxxxxxxxx end",
    ]
    assert labels(left.yaxis) == expected
    assert [text.get_text() for text in right.get_legend().get_texts()] == expected


def test_labels_of_many_tasks_are_thinned_until_they_are_legible():
    ax = mx.plots.correlation(mx.solve(mx.Ridge(0.1), two_groups(139)), axes(), tasks=range(139))
    ticks = ax.get_yticklabels()
    assert 20 < len(ticks) < 70
    assert all(tick.get_size() >= 5.5 for tick in ticks)
    assert [int(text) for text in labels(ax.yaxis)] == ax.get_yticks().tolist()


def test_the_parts_sum_to_the_whole_on_one_scale():
    solution = mx.solve(mx.SparseLowRank(0.1, 2), two_groups())
    spread = np.array([1, 2, 3, 4])
    images = [ax.images[0] for ax in mx.plots.coefficients(solution, axes(3), spread=spread)]
    whole, sparse, low_rank = (image.get_array() for image in images)
    np.testing.assert_allclose(whole, solution.W * spread[:, None])
    np.testing.assert_allclose(sparse.filled(0) + low_rank.filled(0), whole)
    assert sparse.mask.any()
    assert len({image.get_clim() for image in images}) == 1


def test_of_many_features_the_largest_are_drawn():
    X = np.random.default_rng(0).normal(size=(50, 6))
    solution = mx.solve(mx.Ridge(1e-6), mx.TaskData.from_matrix(X, X @ [0, 5, 0.1, 0, -7, 0]))
    (ax,) = mx.plots.coefficients(solution, [axes()], max_features=2)
    assert labels(ax.yaxis) == ["1", "4"]


def test_convergence_brackets_the_optimum_and_shows_where_the_paper_stops():
    model, data = mx.KMTRL(0.1, 0.1, [mx.Order((0, 1), (0, 2))]), two_groups(3)
    with pytest.warns(mx.ConvergenceWarning):
        runs = {method: mx.solve(model, data, method) for method in ("fast", "paper")}
    fast, bound, paper = (line.get_ydata() for line in mx.plots.convergence(runs, axes()).lines[:3])
    assert bound.max() <= 0 <= fast[-1] <= 1e-6
    assert paper[-1] == pytest.approx(runs["paper"].objective / runs["fast"].objective - 1, 1e-3)


@pytest.mark.parametrize(
    ("show", "measure"),
    [
        ("features", lambda W: np.sqrt((W**2).sum(axis=1))),
        ("tasks", lambda W: np.sqrt((W**2).sum(axis=0))),
        ("spectrum", lambda W: np.sqrt(np.linalg.eigvalsh(W @ W.T)[::-1])),
    ],
)
def test_a_path_is_sorted_by_its_penalty(show, measure):
    fits = [({"alpha": alpha}, mx.solve(mx.L21(alpha), two_groups())) for alpha in (1, 0.1)]
    lines = mx.plots.path(fits, axes(), show=show).lines
    assert list(lines[0].get_xdata()) == [0.1, 1]
    np.testing.assert_allclose([line.get_ydata()[0] for line in lines], measure(fits[1][1].W), 1e-6)


def test_the_band_of_a_learning_curve_is_one_standard_error():
    runs = [pd.DataFrame({"questions": [0, 5], "error": [1.0, end]}) for end in (0.2, 0.6)]
    ax = mx.plots.learning_curves({"many": runs, "one": runs[0]}, axes())
    corners = ax.collections[0].get_paths()[0].vertices
    assert set(corners[corners[:, 0] == 5, 1].round(9)) == {0.2, 0.6}


@pytest.mark.parametrize(
    ("draw", "cause"),
    [
        (lambda fit: mx.plots.correlation(fit, axes(), tasks=["nobody"]), "Unknown task"),
        (lambda fit: mx.plots.correlation(fit, axes()), "at most 1000 tasks"),
        (lambda fit: mx.plots.coefficients(fit, axes(2)), "needs 1 axes"),
        (lambda fit: mx.plots.path([({"alpha": 1}, fit)], axes()), "none varies"),
        (lambda fit: mx.plots.path([({"a": k}, fit) for k in (1, 2)], show="task"), "'tasks'"),
        (lambda fit: mx.plots.convergence({}), "no solutions"),
        (lambda fit: mx.plots.learning_curves({}), "no curves"),
    ],
)
def test_bad_requests_name_their_cause(draw, cause):
    with pytest.raises(mx.InputError, match=cause):
        draw(mx.solve(mx.Ridge(0.1), two_groups(1001)))


@pytest.fixture(scope="module")
def default_fit():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"task": np.arange(60) % 6, "a": rng.normal(size=60), "b": 1e3 * rng.random(60)}
    )
    y = X.a * (X.task % 2) + X.b / 1e3 + 0.3 * rng.normal(size=60)
    return X, mx.MultiTaskRegressor(task_column="task").fit(X, y)


def test_the_default_estimator_shows_its_relatedness(default_fit):
    _, fitted = default_fit
    ax = mx.plots.correlation(fitted, axes(), tasks=[3, 0, 1])
    expected = fitted.relatedness().loc[[3, 0, 1], [3, 0, 1]]
    np.testing.assert_allclose(ax.images[0].get_array(), expected)


def test_an_estimators_effects_are_those_of_one_standard_deviation(default_fit):
    X, fitted = default_fit
    spread = X[["a", "b"]].std(ddof=0).to_numpy()
    whole, *_ = mx.plots.coefficients(fitted, axes(1 + len(fitted.solution_.components)))
    np.testing.assert_allclose(whole.images[0].get_array(), (fitted.coef_ * spread).T)
    intervals = np.array(mx.plots.effects(fitted, axes()).collections[1].get_segments())[..., 0]
    expected = fitted.summary().loc[["a", "b"], ["lower", "upper"]] * spread[:, None]
    np.testing.assert_allclose(intervals, expected)
