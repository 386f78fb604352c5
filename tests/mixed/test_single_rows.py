"""Synthetic tables with one row for each task."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import mtrlcvx as mx
from tests.problems.calibration import Cell, calibration


def table(rng, n_tasks):
    return pd.DataFrame({"task": np.arange(n_tasks), "dose": rng.normal(size=n_tasks)})


def counts(X, y, model=None):
    return mx.MultiTaskRegressor(model, "task", task_attributes=None, loss="poisson").fit(X, y)


@pytest.mark.parametrize(("loss", "sd"), [("poisson", 1.5), ("negative binomial", 0.3)])
def test_intervals_allow_for_the_variances_that_are_not_told_apart(loss, sd):
    """Without that, 90% intervals cover 75% and 66%."""
    assert 0.81 < calibration(Cell(loss, 300, 1, sd), runs=4).rows < 0.97


def test_the_doubt_is_the_posterior_mean_by_importance_sampling():
    rng = np.random.default_rng(0)
    y = rng.poisson(np.exp(3 + 0.4 * rng.normal(size=30)))
    posterior = counts(pd.DataFrame({"task": np.arange(30)}), y).posterior_

    sd, alpha = np.exp(rng.normal([-0.5, np.log(0.01)], [2, 4], (4000, 2))).T
    likely = (sd < 1) & (alpha < 1) & (sd**2 + alpha > 0.03)
    sd, alpha = sd[likely, None, None], alpha[likely, None, None]
    nodes = np.linspace(-4, 4, 41)
    means = np.exp(rng.uniform(-0.15, 0.15, sd.shape) + sd * nodes - sd**2 / 2) * y.mean()
    chances = stats.nbinom.pmf(y[:, None], 1 / alpha, 1 / (1 + alpha * means))
    weights = special.softmax(np.log(chances @ stats.norm.pdf(nodes) + 1e-300).sum(axis=1))
    expected = weights @ special.polygamma(1, 1 / alpha.ravel())
    kept = np.mean(y / (y + 1 / np.log(y).var()))
    assert posterior.noise.unsettled[0] == pytest.approx(2 * kept * expected, rel=0.3)


def test_only_a_changed_feature_brings_doubt_about_slopes(tmp_path):
    rng = np.random.default_rng(0)
    X, y = table(rng, 60), rng.poisson(np.exp(5 + rng.normal(size=60)))
    fitted, moved = counts(X, y), X.assign(dose=X.dose + 3)

    def width(estimator, rows):
        return np.diff(np.log(estimator.predict_interval(rows, level=0.5))).mean()

    assert width(fitted, moved) > 1.5 * width(fitted, X)
    assert width(counts(X, y, mx.MixedModel(random_slopes=[])), moved) < 0.8 * width(fitted, moved)
    mx.save_model(fitted, tmp_path / "model.mtrl")
    assert width(mx.load_model(tmp_path / "model.mtrl"), moved) == pytest.approx(
        width(fitted, moved), rel=0.01
    )


def test_notes_name_what_is_not_identified():
    rng = np.random.default_rng(0)
    X, y = table(rng, 40), rng.normal(size=40)
    classifier = mx.MultiTaskClassifier(task_column="task", task_attributes=None)
    assert "scale of the effects of 'intercept', 'dose'" in classifier.fit(X, y > 0).notes_[0]
    assert not classifier.fit(X.assign(task=X.task // 2), y > 0).notes_
    regressor = mx.MultiTaskRegressor(task_column="task", task_attributes=None)
    assert "own variance from the noise" in regressor.fit(X, y).notes_[0]
