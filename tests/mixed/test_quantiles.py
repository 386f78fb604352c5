"""A quantile's reported effects, on synthetic tables whose true quantiles are known."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import QuantileRegressor

import mtrlcvx as mx

pytestmark = pytest.mark.filterwarnings("error::mtrlcvx.ConvergenceWarning")
NOISES = {"normal": stats.norm(), "skewed": stats.expon(-1), "heavy": stats.t(3)}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def fit(q, y, **columns):
    estimator = mx.MultiTaskRegressor(task_column="task", loss=mx.Quantile(q))
    return estimator.fit(pd.DataFrame(columns), y)


def growing_noise(rng, n_tasks, n_rows, noise="normal"):
    """Intercepts with the standard deviation 1, the slope 1, and noise that triples along x."""
    task, x = np.arange(n_tasks).repeat(n_rows), rng.uniform(size=n_tasks * n_rows)
    y = (
        rng.normal(size=n_tasks)[task]
        + x
        + (1 + 2 * x) * NOISES[noise].rvs(len(x), random_state=rng)
    )
    return y, {"task": task, "x": x}


@pytest.mark.parametrize(
    ("q", "noise", "n_rows"),
    [
        (0.9, "normal", 3),
        (0.1, "normal", 10),
        (0.5, "skewed", 5),
        (0.1, "skewed", 10),
        (0.75, "heavy", 30),
    ],
)
def test_effects_are_not_attenuated_by_few_rows(rng, q, noise, n_rows):
    y, columns = growing_noise(rng, 15_000 // n_rows, n_rows, noise)
    found, quantile = fit(q, y, **columns).summary(), NOISES[noise].ppf(q)
    assert np.all(np.abs(found.estimate - [quantile, 1 + 2 * quantile]) < 3 * found.std_error)
    assert found.std_error["x"] < 0.15
    assert found.spread["intercept"] == pytest.approx(1, abs=0.15)


def test_intervals_cover_in_small_tables(rng):
    tables = (growing_noise(rng, 50, 10) for _ in range(25))
    found = pd.DataFrame(fit(0.9, y, **columns).summary().loc["x"] for y, columns in tables)
    truth = 1 + 2 * stats.norm.ppf(0.9)
    assert found.estimate.mean() == pytest.approx(truth, rel=0.1)
    assert np.mean((found.lower < truth) & (truth < found.upper)) > 0.85
    assert found.std_error.mean() == pytest.approx(found.estimate.std(), rel=0.35)


@pytest.mark.parametrize("q", [0.1, 0.5])
def test_without_task_effects_it_is_quantile_regression_whatever_the_shape(rng, q):
    """The two groups' noise has the same mean and variance, so only its shape tells them apart."""
    x = rng.integers(2, size=2000) * 1.0
    y = np.where(x, rng.exponential(size=2000) - 1, rng.normal(size=2000))
    found = fit(q, y, task=np.arange(2000) % 10, x=x).summary().loc["x"]
    line = QuantileRegressor(quantile=q, alpha=0).fit(x[:, None], y)
    assert found.estimate == pytest.approx(line.coef_[0], abs=0.04)
    assert found.lower > 0 or found.upper < 0


def test_interactions_cannot_explain_an_extreme_quantiles_noise_away(rng):
    """Nearly every cell of a task and a level has one row. The exact error is 0.13."""
    x, level = rng.normal(size=500), [f"k{each}" for each in rng.integers(80, size=500)]
    fitted = fit(0.02, x + rng.normal(size=500), task=np.arange(500) % 25, x=x, level=level)
    assert 0.06 < fitted.summary().std_error["x"] < 0.26


def test_a_note_says_when_too_few_rows_lie_beyond(rng):
    y, columns = growing_noise(rng, 10, 10)
    assert "fewer than 5" in fit(0.99, y, **columns).notes_[0]
    assert not fit(0.9, y, **columns).notes_


def test_gross_errors_do_not_move_a_median(rng):
    y, columns = growing_noise(rng, 100, 10)
    spoilt = y + 1e4 * rng.choice([-1, 0, 1], 1000, p=[0.02, 0.96, 0.02])
    clean, found = (fit(0.5, each, **columns).summary() for each in (y, spoilt))
    assert np.all(np.abs(found.estimate - clean.estimate) < clean.std_error)
    assert np.all(found.std_error < 1.5 * clean.std_error)


@pytest.mark.filterwarnings("ignore::mtrlcvx.DataWarning")
def test_the_quantile_holds_in_new_tasks(rng):
    y, columns = growing_noise(rng, 1000, 3)
    x = rng.uniform(size=200)
    predicted = fit(0.9, y, **columns).predict(pd.DataFrame({"task": -1, "x": x}))
    below = stats.norm.cdf(predicted, x, np.hypot(1, 1 + 2 * x))
    assert below.mean() == pytest.approx(0.9, abs=0.015)


def test_the_quantile_includes_the_noise_that_targets_share(rng):
    X = rng.normal(size=(300, 2))
    mean = X @ rng.normal(size=(2, 5))
    Y = mean + 2 * rng.normal(size=(300, 1)) + rng.normal(size=(300, 5))
    predicted = mx.MultiTaskRegressor(loss=mx.Quantile(0.9)).fit(X, Y).predict(X)
    assert stats.norm.cdf(predicted, mean, np.sqrt(5)).mean() == pytest.approx(0.9, abs=0.04)
