"""What the default promises, on synthetic tasks whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, softmax
from sklearn.metrics import log_loss
from sklearn.metrics import root_mean_squared_error as rmse

import mtrlcvx as mx

pytestmark = pytest.mark.filterwarnings("ignore:Task .* was not seen")


def fit(X, y, weights=None, **options):
    return mx.MultiTaskRegressor(task_column="task", **options).fit(X, y, weights)


@pytest.fixture
def line(make_table):
    X, mean, rng = make_table()
    return X, mean, mean + rng.normal(size=len(X))


def test_an_attribute_helps_seen_tasks_and_predicts_new_ones(line):
    X, mean, y = line
    new = (X.task % 5 == 2).to_numpy()
    told, untold = (fit(X[~new], y[~new], task_attributes=a).predict(X) for a in ("auto", None))
    assert rmse(mean[~new], told[~new]) < 0.85 * rmse(mean[~new], untold[~new])
    assert rmse(mean[new], told[new]) < 0.6 * rmse(mean[new], untold[new])


@pytest.mark.parametrize("confidence", [None, 1])
def test_the_same_knowledge_as_a_statement_gains_as_much(line, confidence):
    X, mean, y = line
    bare, decay = X.drop(columns="place"), mx.Decay(range(30), confidence=confidence)
    stated = fit(bare, y, knowledge=[decay])
    plain, told, said = (rmse(mean, f.predict(X)) for f in (fit(bare, y), fit(X, y), stated))
    assert plain - said > 0.75 * (plain - told) > 0
    assert confidence or stated.solution_.account[0].met


def test_a_parent_group_with_many_levels_is_learnt():
    rng, task = np.random.default_rng(0), np.arange(240).repeat(2)
    mean = 2 * rng.normal(size=60)[task // 4]
    X = pd.DataFrame({"task": task, "x": rng.normal(size=480), "school": pd.Categorical(task // 4)})
    new = task % 4 == 0
    predicted = fit(X[~new], (mean + rng.normal(size=480))[~new]).predict(X[new])
    assert rmse(mean[new], predicted) < 0.55


def test_a_declared_attribute_must_be_one(line):
    X, _, y = line
    with pytest.raises(mx.InputError, match="'u' is not a task attribute"):
        fit(X, y, task_attributes=["u"])
    with pytest.raises(mx.InputError, match="Did you mean 'place'"):
        fit(X, y, task_attributes=["plaec"])


def test_new_tasks_follow_the_line_between_tasks_not_within_them():
    rng, task = np.random.default_rng(0), np.arange(60).repeat(10)
    centre = rng.normal(size=60)[task]
    X = pd.DataFrame({"task": task, "x": centre + 0.2 * rng.normal(size=600)})
    y, new = 3 * centre - 2 * X.x + 0.1 * rng.normal(size=600), task >= 40
    pooled = np.polyval(np.polyfit(X.x[~new], y[~new], 1), X.x[new])
    assert rmse(y[new], fit(X[~new], y[~new]).predict(X[new])) < 1.02 * rmse(y[new], pooled)


def test_intervals_cover_seen_and_new_tasks_of_unequal_noise(make_table):
    X, mean, rng = make_table(400, 20, apart=1)
    noisy, train = X.task % 2 == 1, (np.arange(8000) % 4 > 0) & (X.task % 3 > 0)
    y = mean + np.where(noisy, 1.5, 0.5) * rng.normal(size=8000)
    lower, upper = fit(X[train], y[train]).predict_interval(X, 0.9).T
    inside, seen = (lower < y) & (y < upper), ~train & (X.task % 3 > 0)
    for rows in (seen & noisy, seen & ~noisy, X.task % 3 == 0):
        assert inside[rows].mean() == pytest.approx(
            0.9, abs=0.05
        )  # One noise level gives 0.8 and 1.


def test_the_summary_of_a_balanced_trial_is_the_t_test_on_the_tasks_own_fits():
    rng, task, day = (
        np.random.default_rng(0),
        np.arange(24).repeat(6),
        np.tile(np.arange(-2.5, 3), 24),
    )
    X = pd.DataFrame({"task": task, "day": day, "treated": task % 2})
    own = rng.normal(size=(2, 24))[:, task]
    y = 10 + own[0] + 2 * X.treated + (1 + own[1]) * day + 0.5 * rng.normal(size=144)
    fitted = fit(X, y)
    summary, by_task = fitted.summary(), y.to_numpy().reshape(24, 6)
    slopes, means = by_task @ day[:6] / 17.5, by_task.mean(axis=1)
    difference = stats.linregress(np.arange(24) % 2, means)
    expected = [[slopes.mean(), stats.sem(slopes)], [difference.slope, difference.stderr]]
    np.testing.assert_allclose(summary.iloc[1:, :2], expected, rtol=0.06)
    assert summary.spread.tolist()[1:] == [pytest.approx(slopes.std(), rel=0.12), 0]
    each = fitted.task_effects().xs("day", level="feature")
    np.testing.assert_allclose(each.estimate, fitted.coef_[:, 0])
    np.testing.assert_allclose(each.std_error, 0.5 / 17.5**0.5, rtol=0.2)


def test_relatedness_shows_planted_groups_and_nothing_once_shuffled():
    rng, task = np.random.default_rng(0), np.arange(18).repeat(25)
    X = pd.DataFrame(rng.normal(size=(450, 4))).add_prefix("x")
    y = np.vecdot(X.to_numpy(), np.eye(4)[task % 3]) * 2 + rng.standard_t(3, size=450) / 2
    found = fit(X.assign(task=task), y).relatedness().to_numpy()
    same = np.equal.outer(*[np.arange(18) % 3] * 2)
    assert found[same].min() > 0.6 > 0 > found[~same].max()
    shuffled = fit(X.assign(task=rng.permutation(task)), y).relatedness().to_numpy()
    assert np.abs(shuffled - np.eye(18)).max() < 0.1


@pytest.mark.parametrize("loss", ["squared", "huber", "poisson", mx.Quantile(0.7)], ids=str)
def test_a_saved_model_adds_tasks_as_a_refit_would(make_table, loss, tmp_path):
    X, mean, rng = make_table(40, 12)
    y = rng.poisson(np.exp(1 + mean)) if loss == "poisson" else mean + rng.normal(size=480)
    new = (X.task % 10 == 4).to_numpy()
    mx.save_model(before := fit(X[~new], y[~new], loss=loss), tmp_path / "a.mtrl")
    mx.save_model(mx.load_model(tmp_path / "a.mtrl").add_tasks(X[new], y[new]), tmp_path / "b.mtrl")
    grown, refit = mx.load_model(tmp_path / "b.mtrl"), fit(X, y, loss=loss)
    np.testing.assert_allclose(grown.predict(X[~new]), before.predict(X[~new]))
    (found, std), (expected, expected_std) = (f.predict(X[new], True) for f in (grown, refit))
    assert rmse(expected, found) < 0.1 * y.std()
    assert std.mean() == pytest.approx(expected_std.mean(), rel=0.1)
    with pytest.raises(mx.InputError, match="known already"):
        grown.add_tasks(X[new], y[new])


def test_counts_take_an_exposure_and_may_overspread(make_table):
    X, mean, rng = make_table(60, 30)
    exposure, rate = rng.uniform(1, 20, 1800), np.exp(mean) * (X.task.to_numpy() > 0)
    y, again = rng.poisson(exposure * rate * rng.gamma(4, 1 / 4, (2, 1800))) / exposure
    fitted = fit(X, y, exposure, loss="poisson")
    assert exposure @ fitted.predict(X) == pytest.approx(exposure @ y, rel=0.01)
    assert fitted.posterior_.noise.overdispersion == pytest.approx(1 / 4, rel=0.35)
    lower, upper = fitted.predict_interval(X, 0.9, exposure).T
    assert 0.87 < np.mean((lower <= again) & (again <= upper)) < 0.96


def test_huber_ignores_outliers_in_any_units(line):
    X, mean, y = line
    spoilt = 1e4 * np.where(np.arange(240) % 33 == 0, 1e6, y)
    robust, clean = fit(X, spoilt, loss="huber").predict(X) / 1e4, fit(X, y).predict(X)
    assert np.hypot(1, rmse(mean, robust)) < 1.05 * np.hypot(
        1, rmse(mean, clean)
    )  # The noise is 1.


def test_an_outlier_does_not_bend_a_task_of_three_rows():
    rng, task = np.random.default_rng(0), np.arange(60).repeat(3)
    X, spoilt = pd.DataFrame({"task": task, "x": np.tile([-1, 0, 1], 60)}), np.arange(180) % 45 == 1
    level, slope = rng.normal(size=(2, 60))[:, task]
    y = level + slope * X.x + 0.05 * rng.normal(size=180)
    fitted = fit(X, y + 100 * spoilt, loss="huber")
    assert np.abs(fitted.predict(X) - y).max() < 0.2
    solved = fitted.scaling_.apply(fitted.task_data(X, y + 100 * spoilt))
    assert mx.verify(fitted.model_, solved, W=fitted.scaled_solution_.W, b=np.zeros(60)).ok


def test_a_quantile_holds_on_new_rows(make_table):
    X, mean, rng = make_table(60, 6, apart=1)
    predicted = fit(X, mean + rng.exponential(size=360), loss=mx.Quantile(0.9)).predict(X)
    assert stats.expon.cdf(predicted - mean).mean() == pytest.approx(0.9, abs=0.03)


def test_successes_out_of_trials_are_that_many_rows(make_table):
    X, mean, rng = make_table(10, 6)
    trials = rng.integers(1, 5, 60)
    successes, rows = rng.binomial(trials, expit(mean)), np.arange(60).repeat(trials)
    outcomes = np.concatenate([np.arange(n) < k for n, k in zip(trials, successes, strict=True)])
    shares, repeated = (
        mx.MultiTaskClassifier(task_column="task").fit(*arguments).predict_proba(X)
        for arguments in ((X, successes / trials, trials), (X.iloc[rows], outcomes))
    )
    np.testing.assert_allclose(shares, repeated, atol=1e-5)


def test_several_classes_come_near_the_true_softmax(make_table, tmp_path):
    X, mean, rng = make_table(20, 60)
    logits = np.column_stack([2 * mean, X.v, 0 * mean, -2 * mean])
    y, again = np.array(list("abcd"))[(logits + rng.gumbel(size=(2, 1200, 4))).argmax(axis=2)]
    old = X.task < 19
    fitted = mx.MultiTaskClassifier(task_column="task").fit(X[old], y[old])
    mx.save_model(fitted.add_tasks(X[~old], y[~old]), tmp_path / "m.mtrl")
    found = mx.load_model(tmp_path / "m.mtrl").predict_proba(X)
    np.testing.assert_allclose(found.sum(axis=1), 1)
    assert log_loss(again, found) < 1.06 * log_loss(again, softmax(logits, axis=1))


def test_many_features_of_low_rank_are_found():
    rng = np.random.default_rng(0)
    Xs, W = rng.normal(size=(40, 20, 30)), rng.normal(size=(40, 2)) @ rng.normal(size=(2, 30))
    data = mx.TaskData.from_arrays(Xs, np.matvec(Xs, W) + rng.normal(size=(40, 20)))
    # Twenty rows cannot show a third of a task's thirty slopes.
    assert np.linalg.norm(mx.choose(data).solve(data).W.T - W) < 0.15 * np.linalg.norm(W)


def test_slopes_that_the_rows_could_learn_are_never_left_out(monkeypatch):
    monkeypatch.setattr("mtrlcvx.mixed.structure.MAX_SUMS", 500)
    rng = np.random.default_rng(0)
    X, W = rng.normal(size=(60, 10)), rng.normal(size=(10, 8))
    fitted = mx.MultiTaskRegressor().fit(X, X @ W + 0.1 * rng.normal(size=(60, 8)))
    np.testing.assert_allclose(fitted.coef_.T, W, atol=0.1)


def test_cv_reports_the_scores_of_fits_that_did_not_see_the_rows(line):
    X, _, y = line
    held = np.arange(240) % 4 == 0
    fitted = fit(X, y, cv=[(np.flatnonzero(~held), np.flatnonzero(held))])
    expected = rmse(y[held], fit(X[~held], y[~held]).predict(X[held]))
    assert fitted.trials_.rmse.tolist() == [pytest.approx(expected)]
    np.testing.assert_array_equal(fitted.coef_, fit(X, y).coef_)


def test_another_model_says_that_it_has_no_posterior(line):
    X, _, y = line
    with pytest.raises(mx.InputError, match="no posterior"):
        fit(X, y, model=mx.Ridge(1.0)).predict(X, return_std=True)


def test_knowledge_that_was_code_is_not_silently_dropped(line, tmp_path):
    X, _, y = line
    mx.save_model(fit(X, y, knowledge=[lambda omega: [omega[0, 1] >= 0]]), tmp_path / "m.mtrl")
    with pytest.raises(mx.InputError, match=r"'knowledge' .* Set it again"):
        mx.load_model(tmp_path / "m.mtrl").fit(X, y)
