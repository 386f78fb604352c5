"""The default on synthetic tables with gaps, unseen levels, trials and several classes."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GroupKFold

import mtrlcvx as mx

pytestmark = pytest.mark.filterwarnings("ignore:.*(not seen|did not see|lacks)")


def fit(X, y, weights=None, **options):
    return mx.MultiTaskRegressor(task_column="task", **options).fit(X, y, weights)


@pytest.fixture
def diets():
    rng, task = np.random.default_rng(0), np.arange(12).repeat(6)
    X = pd.DataFrame({"task": task, "x": rng.normal(size=72), "diet": np.array([*"abc"])[task % 3]})
    return X, 10.0 * (task % 3) + X.x.to_numpy() + rng.normal(size=72)


@pytest.mark.parametrize("n_levels", [2, 3])
def test_an_unseen_level_is_as_uncertain_as_the_levels_differ(diets, n_levels):
    X, y = (part[diets[0].task % 3 < n_levels] for part in diets)
    new = pd.DataFrame({"task": 99, "x": 0.0, "diet": ["a", "z"]})
    known, unseen = fit(X, y).predict(new, return_std=True)[1]
    assert known < 2
    assert unseen == pytest.approx(np.std(10 * np.arange(n_levels)), rel=0.15)


@pytest.mark.parametrize("values", [[*"abc"], [1.0, 2.0, 4.0]])
def test_gaps_that_hide_an_attribute_are_named(diets, values):
    X, y = diets
    X = X.assign(diet=pd.Series(np.array(values)[X.task % 3]).mask(X.index % 5 == 0))
    with pytest.warns(UserWarning, match="'diet' has one value in each task, but gaps"):
        fit(X, y)
    with pytest.raises(mx.InputError, match="gaps"):
        fit(X, y, task_attributes=["diet"])
    for whole in (X.diet.mask(X.task == 0).groupby(X.task).transform("first"), X.x.mask(X.x > 1)):
        assert not any("attribute" in note for note in fit(X.assign(diet=whole), y).notes_)


@pytest.mark.parametrize("first", ["b", None])
def test_an_added_task_must_have_one_value_of_an_attribute(diets, first):
    X, y = diets
    with pytest.raises(mx.InputError, match=r"diet.* differs between rows of a new task"):
        fit(X, y).add_tasks(X[:3].assign(task=99, diet=[first, "a", "a"]), y[:3])


def test_whole_tasks_can_be_held_out_in_cv(diets):
    X, y = diets
    shifted = y + 5 * np.random.default_rng(1).normal(size=12)[X.task]
    fitted = mx.MultiTaskRegressor(task_column="task", cv=GroupKFold(4))
    trials = fitted.fit(X, shifted, groups=X.task).trials_
    assert trials.fold.tolist() == [0, 1, 2, 3]
    assert trials.rmse.mean() > 2  # A task's own rows would bring it down to 1.
    assert np.std(fitted.predict(X) - shifted) < 1.2


def test_what_the_data_cannot_show_is_not_called_certain(diets):
    X, y = diets
    errors = fit(X.assign(ones=1.0), y).summary().std_error
    assert errors.index[errors.isna()].tolist() == ["ones"]
    with pytest.raises(mx.InputError, match="One training row"):
        fit(X[["task", "x"]][:1], y[:1]).predict_interval(X)


def test_counts_that_are_all_zero_have_a_small_spread(diets):
    X, y = diets
    assert fit(X, 0 * y, loss="poisson").predict(X, return_std=True)[1].max() < 0.2


def test_a_rate_without_exposure_is_left_out(diets):
    X, y = diets
    exposure, rate = 1.0 * (X.index != 3), np.abs(y).round()
    found = fit(X, np.where(exposure, rate, np.nan), exposure, loss="poisson")
    expected = fit(X[exposure > 0], rate[exposure > 0], loss="poisson")
    np.testing.assert_allclose(found.predict(X), expected.predict(X), rtol=1e-5)


def test_the_classifier_scores_trials_and_skips_missing_labels(diets):
    X, y = diets
    trials, wins = 5 + X.task.to_numpy(), (y / 5).clip(0, 5).round()
    fitted = mx.MultiTaskClassifier(task_column="task").fit(X, wins / trials, trials)
    right = np.where(fitted.predict(X) == 1, wins, trials - wins)
    assert fitted.score(X, wins / trials, trials) == pytest.approx(right.sum() / trials.sum())
    assert fitted.score(X, np.where(X.index < 9, np.nan, fitted.predict(X))) == 1


def test_several_classes_have_tables_for_each_pair(diets):
    X, y = diets
    X, labels = X[["task", "x"]], np.array([*"pqr"])[np.digitize(y, [5, 10])]
    fitted = mx.MultiTaskClassifier(task_column="task").fit(X, labels)
    pd.testing.assert_frame_equal(
        fitted.summary().xs(("r", "q")), fitted.pairs_["q", "r"].summary()
    )
    assert fitted.task_effects().index.names == ["for class", "against class", "task", "feature"]
    related = fitted.relatedness([0, 3, 2])
    assert related.loc[0, 0] == 1
    assert related.loc[0, 3] > 0 > related.loc[0, 2]
    with pytest.raises(AttributeError, match="pairs_"):
        _ = fitted.coef_
    with pytest.raises(mx.InputError, match="shares"):
        fitted.add_tasks(X[:2].assign(task=99), [0.5, 0.5])


def test_too_many_crossed_levels_are_refused_by_name(monkeypatch):
    monkeypatch.setattr("mtrlcvx.mixed.estimation.MAX_ROOT", 50)
    rng = np.random.default_rng(0)
    task, y = np.arange(2000) % 200, rng.normal(size=2000)
    X = pd.DataFrame({"task": task, "nested": pd.Categorical(task // 2)})
    mx.MultiTaskRegressor(task_column="task").fit(X, y)
    X["crossed"] = pd.Categorical(rng.integers(100, size=2000))
    with pytest.raises(mx.InputError, match="crossed factors tie more than 50"):
        mx.MultiTaskRegressor(task_column="task").fit(X, y)


@pytest.mark.parametrize(
    ("n_tasks", "levels"),
    [
        (12, lambda task, rng: np.arange(len(task)) % 8),
        (12, lambda task, rng: rng.integers(15, size=len(task))),
        (9, lambda task, rng: rng.integers(55, size=len(task))),
        (8, lambda task, rng: 3 * task + rng.integers(3, size=len(task))),
        (104, lambda task, rng: task // 2),
    ],
    ids=["once in each task", "interacting", "many crossed", "within tasks", "holding tasks"],
)
def test_streaming_a_factor_gives_the_fit_of_the_rows(n_tasks, levels):
    rng, task = np.random.default_rng(0), np.arange(n_tasks).repeat(8)
    level = levels(task, rng)
    X = pd.DataFrame({"task": task, "x": rng.normal(size=len(task)), "g": pd.Categorical(level)})
    y = X.x + rng.normal(size=104)[task] + rng.normal(size=55)[level] + rng.normal(size=len(task))
    whole = fit(X, y)
    streamed = mx.MultiTaskRegressor(task_column="task").fit_chunks(
        lambda: [(X[:50], y[:50]), (X[50:], y[50:])]
    )
    for table in ("summary", "variances", "level_effects"):
        pd.testing.assert_frame_equal(
            getattr(streamed, table)(), getattr(whole, table)(), atol=1e-5
        )
    np.testing.assert_allclose(streamed.predict_interval(X), whole.predict_interval(X), atol=1e-5)


def test_streamed_weights_keep_their_units_and_a_two_valued_attribute_stays_one(diets):
    X, y = diets[0].assign(diet=0.1 + 0.7 * (diets[0].task % 2)), diets[1]
    weights = 50 * np.random.default_rng(0).lognormal(size=72)
    whole = fit(X, y, weights)
    streamed = mx.MultiTaskRegressor(task_column="task").fit_chunks(lambda: [(X, y, weights)])
    pd.testing.assert_frame_equal(streamed.variances(), whole.variances(), rtol=1e-6)
    intervals = (each.predict_interval(X, sample_weight=weights) for each in (streamed, whole))
    np.testing.assert_allclose(*intervals, rtol=1e-6)
    working = streamed.scaling_.apply(streamed.task_data(X, y, weights))
    assert mx.verify(streamed.model_, working, W=streamed.scaled_solution_.W, b=np.zeros(12)).ok


def test_a_level_that_fills_its_only_task_may_still_interact_among_many_attributes():
    rng, task = np.random.default_rng(0), np.arange(30).repeat(6)
    level = np.where(task == 29, "z", rng.choice([*"abc"], 180))
    X = pd.DataFrame({"task": task, "g": level, "region": pd.Categorical(task % 10)})
    y = 5.0 * (level == "a") + rng.normal(size=180)
    effects = fit(X, y).summary()["estimate"]
    assert effects["g=a"] - effects["g=b"] == pytest.approx(5, abs=0.5)


def test_sums_too_many_to_stream_are_refused_before_they_are_made():
    row = np.arange(3000)
    X = pd.DataFrame({"task": row % 200, "g": pd.Categorical(row // 3)})
    with pytest.raises(mx.InputError, match="they are 200,000,000, and the limit is 100,000,000"):
        mx.MultiTaskRegressor(task_column="task").fit_chunks(lambda: [(X, np.cos(row))])


ROBUST = ["huber", mx.Quantile(0.5), mx.Quantile(0.9)]


@pytest.mark.filterwarnings("error::mtrlcvx.ConvergenceWarning", "error::RuntimeWarning")
@pytest.mark.parametrize("loss", ROBUST, ids=str)
@pytest.mark.parametrize("tied", ["at 0", "within tasks", "entirely"])
def test_a_robust_scale_does_not_implode_on_tied_targets(tied, loss):
    rng = np.random.default_rng(0)
    task = np.arange(40).repeat(rng.integers(1, 5, 40))
    X = pd.DataFrame({"task": task, "x": rng.normal(size=len(task))})
    level, noise = 2 * rng.normal(size=40)[task], rng.normal(size=len(task))
    y = {
        "at 0": (level + noise - np.quantile(level + noise, 0.85)).clip(0),
        "within tasks": level + noise * (np.arange(len(task)) % 10 == 0),
        "entirely": level,
    }[tied]
    fitted = fit(X, y, loss=loss)
    if loss == mx.Quantile(0.9):
        assert np.mean(y <= fitted.predict(X) + 0.01) > 0.85
    else:
        assert np.median(np.abs(fitted.predict(X) - y)) < 0.6 * y.std()
    assert np.abs(fitted.predict_interval(X.assign(x=-X.x)) - y.mean()).max() < 2 * np.ptp(y)
    assert any("Most targets are tied" in note for note in fitted.notes_) == (tied != "entirely")


def test_a_fit_that_has_not_converged_says_so_in_its_file_too(diets, monkeypatch, tmp_path):
    monkeypatch.setattr("mtrlcvx.mixed.optimisation.MAX_ROUNDS", 1)
    with pytest.warns(mx.ConvergenceWarning):
        mx.save_model(fit(*diets), tmp_path / "model.mtrl")
    assert "before it had converged" in mx.load_model(tmp_path / "model.mtrl").notes_[-1]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("is_loaded", [False, True])
def test_added_tasks_whose_rows_are_alone_in_their_cells_are_predicted_as_by_a_refit(
    is_loaded, tmp_path
):
    """Large counts, so that each row's leverage is near 1."""
    rng, task = np.random.default_rng(0), np.arange(40).repeat(8)
    level, x = rng.integers(6, size=320), rng.normal(size=320)
    X = pd.DataFrame({"task": task, "x": x, "g": pd.Categorical(level)})
    scores = 4 + x * rng.normal(0, 0.5, 40)[task] + rng.normal(0, 0.5, (40, 6))[task, level]
    y, old = rng.poisson(np.exp(scores)), task < 36
    fitted = fit(X[old], y[old], loss="poisson")
    if is_loaded:
        mx.save_model(fitted, tmp_path / "model.mtrl")
        fitted = mx.load_model(tmp_path / "model.mtrl")
    found = fitted.add_tasks(X[~old], y[~old]).predict(X[~old])
    np.testing.assert_allclose(found, fit(X, y, loss="poisson").predict(X[~old]), rtol=0.05)
