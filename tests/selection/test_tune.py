from dataclasses import dataclass, replace

import numpy as np
import pytest

import mtrlcvx as mx
from mtrlcvx.terms import RowMaxima

GRID = {"lambda1": [0.01, 0.1, 1], "lambda2": [0, 0.01, 0.1, 1]}


def test_a_path_gives_the_cold_optima_in_fewer_iterations(data):
    path = mx.solve_path(mx.MTRL(), data, GRID)
    assert [tuple(point.values()) for point, _ in path[:2]] == [(0.01, 0), (0.01, 0.01)]
    cold = [mx.solve(mx.MTRL(**point), data) for point, _ in path]
    assert [s.objective for _, s in path] == pytest.approx([s.objective for s in cold], rel=2e-6)
    assert sum(s.n_iter for _, s in path) < sum(s.n_iter for s in cold)


def test_a_validation_set_picks_the_best_point_of_the_grid(data):
    train, held = mx.split_tasks(data, 0.3)
    choice = mx.tune(mx.MTRL(), train, grid=GRID, validation=held)
    errors = {}
    for first, second, found, _ in choice.trials.itertuples(index=False):
        predicted = mx.solve(mx.MTRL(first, second), train).predict(held.X, held.task)
        errors[first, second] = np.sqrt(np.mean((predicted - held.y) ** 2))
        assert found == pytest.approx(errors[first, second], rel=2e-3)
    assert len(errors) == 12
    assert (choice.model.lambda1, choice.model.lambda2) == min(errors, key=errors.get)


@pytest.mark.parametrize("name", mx.models.MODELS)
def test_every_tuned_model_beats_least_squares_on_few_noisy_rows(make_tasks, name):
    data, W = make_tasks(n_features=12, n_rows=18, noise=2)
    given = {"emtrl": {"omega": np.eye(6) / 6}, "graph": {"graph": 1 - np.eye(6)}}.get(name, {})
    solution = mx.tune(mx.models.MODELS[name](**given), data).solve(data)
    least_squares = mx.solve(mx.Ridge(1e-9), data).W
    assert np.linalg.norm(solution.W - W) < 0.85 * min(map(np.linalg.norm, (least_squares - W, W)))


@pytest.mark.parametrize("model", [mx.MTRL(shared=mx.Shared()), mx.SparseLowRank()])
def test_the_ranges_follow_the_scale_of_the_data(data, model):
    moved = replace(data, X=data.X * 1e3, y=data.y * 1e-6)
    W, W_moved = (mx.tune(model, each, cv=2).solve(each).W for each in (data, moved))
    np.testing.assert_allclose(W_moved * 1e9, W, atol=2e-3)


def test_the_search_is_as_good_as_a_fine_grid(make_tasks):
    data, _ = make_tasks(n_features=12, noise=3)
    searched = mx.tune(mx.L21(), data).trials
    swept = mx.tune(mx.L21(), data, grid={"alpha": np.logspace(-3, 2, 30)}).trials
    assert searched["rmse"].min() < 1.005 * swept["rmse"].min()
    assert len(searched) < 12


def test_the_search_leaves_the_plateau_where_nothing_is_selected():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 60))
    data = mx.TaskData.from_matrix(
        X, X[:, rng.integers(60, size=400)] + rng.normal(size=(40, 400)) / 3
    )
    train, held = mx.split_tasks(data, 0.7)
    assert mx.tune(mx.Lasso(), train, validation=held).trials["rmse"].min() < 0.6


def test_a_users_own_model_is_tuned_and_set_penalties_are_kept(data):
    @dataclass
    class Own(mx.Model):
        alpha: float = mx.tunable("norm")

        def components(self, data):
            return {"W": [RowMaxima(self.alpha)]}

    model = Own(shared=mx.Shared(alpha=0.25))
    tuned = mx.tune(model, data, cv=2).model
    assert (tuned.unset, tuned.shared.alpha, model.alpha) == ([], 0.25, None)


def test_an_iteration_limit_in_trial_fits_is_reported(data):
    with pytest.warns(mx.ConvergenceWarning, match="settings tried"):
        choice = mx.tune(mx.L21(), data, grid={"alpha": [0.1]}, max_iter=1)
    assert not choice.trials["converged"].any()


def test_progress(data, capsys):
    lines, grid = [], {"alpha": [0.1, 1]}
    mx.tune(mx.Ridge(), data, grid=grid, cv=2, progress=lines.append)
    assert lines == ["tuning, fit 2 of 4", "tuning, fit 4 of 4"]
    assert not capsys.readouterr().err
    mx.tune(mx.Ridge(), data, grid=grid, cv=2, progress=True)
    assert "4/4" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": 1}, "folds must be a whole number"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"grid": {"alfa": [1]}}, "Did you mean 'alpha'"),
        ({"grid": {"alpha": 1}}, "list of values"),
        ({"validation": mx.TaskData.from_rows([[1]], [1], [0])}, "training data's features"),
        ({"validation": mx.TaskData.from_rows([[1, 2, 3]], [1], ["new"])}, "task 'new'"),
    ],
)
def test_bad_arguments(data, options, message):
    with pytest.raises(mx.InputError, match=message):
        mx.tune(mx.Ridge(), data, **options)


def test_data_that_cannot_be_cross_validated(data):
    with pytest.raises(mx.InputError, match=r"row to spare.*'alpha'"):
        mx.tune(mx.Ridge(), data.take(data.starts))
    with pytest.raises(mx.InputError, match="FoldedStatistics"):
        mx.tune(mx.Ridge(), mx.TaskStatistics.from_data(data))
