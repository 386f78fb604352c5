"""What the estimators report of a mixed model, on synthetic pupils in classes in schools."""

import numpy as np
import pandas as pd
import pytest

import mtrlcvx as mx

pytestmark = pytest.mark.filterwarnings("ignore:.*(not seen|did not see):mtrlcvx.DataWarning")
RNG, ROW = np.random.default_rng(0), np.arange(1440)
X = pd.DataFrame({"class": ROW // 12, "school": ROW // 48, "x": RNG.normal(size=1440)})
SCHOOLS = 3 * RNG.normal(size=30)
MEAN = X["x"] + SCHOOLS[X["school"]] + 0.5 * RNG.normal(size=120)[X["class"]]
Y, AGAIN = MEAN + RNG.normal(size=1440), MEAN + RNG.normal(size=1440)
OLD = X["school"] < 22


def fit(X, y, **structure):
    model = mx.MixedModel(**{"random_effects": ["school"], "task_noise": False} | structure)
    return mx.MultiTaskRegressor(model, "class").fit(X, y)


def covered(fitted, rows):
    lower, upper = fitted.predict_interval(X[rows], 0.9).T
    return np.mean((lower < AGAIN[rows]) & (AGAIN[rows] < upper))


def test_variances_and_levels_are_reported_by_name():
    fitted = fit(X, Y, random_slopes=[])
    expected = {("class", "intercept"): 0.5, ("school", "intercept"): 3, ("residual", "noise"): 1}
    assert fitted.variances()["sd"].to_dict() == pytest.approx(expected, rel=0.25)
    assert list(fitted.summary().index) == ["intercept", "x"]
    levels = fitted.level_effects().loc[[f"school={at}" for at in range(30)]]
    assert np.mean((levels["lower"] < SCHOOLS) & (levels["upper"] > SCHOOLS)) > 0.85


def test_a_collinear_or_constant_column_says_so_and_leaves_the_others_alone():
    wider = X.assign(z=np.cos(ROW), twice=2 * np.cos(ROW), one=1.0)
    with pytest.warns(mx.DataWarning, match="cannot identify"):
        found = fit(wider, Y).summary()
    assert list(found.index[found["estimate"].isna()]) == ["z", "twice", "one"]
    assert found.loc["x", "estimate"] == pytest.approx(fit(X, Y).summary().estimate["x"], abs=0.01)


def test_classes_of_new_schools_are_as_uncertain_as_schools_until_they_are_added():
    fitted = fit(X[OLD], Y[OLD])
    assert np.ptp(fitted.predict_interval(X[~OLD]), axis=1).min() > 8
    grown = fitted.add_tasks(X[~OLD], Y[~OLD])
    assert np.std(grown.predict(X[~OLD]) - MEAN[~OLD]) < 0.4
    assert covered(grown, ~OLD) == pytest.approx(0.9, abs=0.04)


def test_small_counts_are_not_predicted_too_low():
    counts = np.random.default_rng(0).poisson(np.exp(SCHOOLS[X["school"]] / 3 - 2))
    model = mx.MultiTaskRegressor(task_column="class", loss="poisson")
    assert model.fit(X[["class"]], counts).predict(X).sum() == pytest.approx(counts.sum(), rel=0.04)


def test_a_column_that_is_unknown_or_the_task_is_refused():
    with pytest.raises(mx.InputError, match="schol"):
        fit(X, Y, random_effects=["schol"])
    with pytest.raises(mx.InputError, match="names the task"):
        fit(X, Y, random_slopes=["class"])


@pytest.mark.parametrize("correlation", [-0.7, 0.7])
def test_the_correlation_of_intercepts_and_slopes_is_that_at_features_of_0(correlation):
    rng = np.random.default_rng(0)
    effects = rng.multivariate_normal([0, 0], [[9, 3 * correlation], [3 * correlation, 1]], 150)
    task, x = np.arange(150).repeat(10), rng.normal(3, 2, 1500)
    y = effects[task, 0] + effects[task, 1] * x + 0.3 * rng.normal(size=1500)
    model = mx.MixedModel(task_noise=False)
    fitted = mx.MultiTaskRegressor(model, "task").fit(pd.DataFrame({"task": task, "x": x}), y)
    found = fitted.variances()["correlation"].dropna()
    assert found.to_dict() == {("task", "x"): pytest.approx(np.corrcoef(effects.T)[0, 1], abs=0.03)}


def test_numeric_levels_are_listed_by_value():
    rng = np.random.default_rng(0)
    level = rng.integers(1, 13, 300)
    X = pd.DataFrame({"task": np.arange(300) % 5, "x": rng.normal(size=300), "level": level})
    model = mx.MixedModel(random_effects=["level"])
    found = mx.MultiTaskRegressor(model, "task").fit(X, level + X["x"] ** 2 / 9).level_effects()
    assert list(found.index) == [f"level={at}" for at in range(1, 13)]
    np.testing.assert_allclose(found["estimate"], np.arange(12) - 5.5, atol=0.2)
