"""Draw synthetic tables from the mixed model, and see how often the default's intervals hold.

The score of a row of task k is β₀ + βx + uₖ + vₖx, with independent normal uₖ and vₖ. The slopes'
standard deviation is a third of the intercepts'. Each fit is judged by its estimate of β, its 95%
interval for β, and its 90% intervals for further rows of the same tasks.
"""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special, stats

import mtrlcvx as mx

SLOPE = 0.5
LOSSES = ("squared", "logistic", "poisson", "negative binomial", "huber", "quantile")
QUANTILE = 0.75


class Cell(NamedTuple):
    loss: str
    n_tasks: int
    n_rows: int
    sd: float


class Calibration(NamedTuple):
    """The mean estimate over the truth, its standard error, and two shares that were covered.

    For counts, whose intervals end on whole numbers, `rows` is the share inside with half of the
    rows on an end counted. For a quantile, it is the share below, moved so that 0.9 is right.
    Labels have none.
    """

    ratio: float
    ratio_error: float
    effects: float
    rows: float


def targets(loss, scores, rng):
    if loss == "logistic":
        return rng.random(len(scores)) < special.expit(scores)
    if loss == "poisson":
        return rng.poisson(np.exp(scores + 2))
    if loss == "negative binomial":
        return rng.poisson(np.exp(scores + 2) * rng.gamma(3, 1 / 3, len(scores)))
    if loss == "huber":
        return scores + stats.t.rvs(4, size=len(scores), random_state=rng)
    return scores + rng.normal(size=len(scores))


def one_table(cell, rng):
    task = np.arange(cell.n_tasks).repeat(cell.n_rows)
    u, v = cell.sd * rng.normal(size=(2, cell.n_tasks)) * [[1], [1 / 3]]
    X, later = (pd.DataFrame({"task": task, "x": rng.normal(size=len(task))}) for _ in range(2))
    y, y_later = (
        targets(cell.loss, (u[task] + (SLOPE + v[task]) * rows.x).to_numpy(), rng)
        for rows in (X, later)
    )
    if cell.loss == "logistic":
        if y.all() or not y.any():
            return one_table(cell, rng)
        estimator = mx.MultiTaskClassifier(task_column="task", task_attributes=None)
    else:
        named = {"negative binomial": "poisson", "quantile": mx.Quantile(QUANTILE)}
        loss = named.get(cell.loss, cell.loss)
        estimator = mx.MultiTaskRegressor(task_column="task", task_attributes=None, loss=loss)
    effect = estimator.fit(X, y).summary().loc["x"]
    covered = np.nan
    if cell.loss == "quantile":
        covered = np.mean(y_later <= estimator.predict(later)) + 0.9 - QUANTILE
    elif cell.loss != "logistic":
        lower, upper = estimator.predict_interval(later, level=0.9).T
        on_an_end = (y_later == upper) | ((y_later == lower) & (lower > 0))
        covered = np.mean((lower <= y_later) & (y_later <= upper)) - np.mean(on_an_end) / 2
    return effect.estimate / SLOPE, effect.lower < SLOPE < effect.upper, covered


def calibration(cell, runs, seed=0):
    rng = np.random.default_rng([seed, LOSSES.index(cell.loss), cell.n_tasks, cell.n_rows])
    with warnings.catch_warnings(action="ignore", category=mx.DataWarning):
        ratios, effects, rows = np.transpose([one_table(cell, rng) for _ in range(runs)])
    return Calibration(ratios.mean(), ratios.std() / np.sqrt(runs), effects.mean(), rows.mean())
