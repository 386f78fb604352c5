"""The map of the tasks shows structure that was planted, and none that was not."""

import numpy as np
import pandas as pd
import pytest

import mtrlcvx as mx
from mtrlcvx.mixed.relatedness import group_means


def relatedness(effects, rng, **columns):
    """Of a synthetic table whose tasks have these intercepts and slopes."""
    task = np.arange(len(effects)).repeat(15)
    Z = rng.normal(size=(len(task), effects.shape[1] - 1))
    y = effects[task, 0] + np.vecdot(Z, effects[task, 1:]) + rng.normal(size=len(task))
    X = pd.DataFrame(Z).add_prefix("x").assign(task=task)
    X = X.assign(**{name: values[task] for name, values in columns.items()})
    return mx.MultiTaskRegressor(task_column="task").fit(X, y).relatedness().to_numpy()


@pytest.mark.parametrize("n_slopes", [0, 1, 4])
def test_independent_tasks_look_unrelated_also_with_an_irrelevant_attribute(n_slopes):
    rng = np.random.default_rng(n_slopes)
    effects = rng.normal(size=(50, 5)) * (np.arange(5) <= n_slopes)
    found = relatedness(effects, rng, height=rng.normal(size=50))
    assert np.abs(found[np.triu_indices(50, 1)]).max() < 0.5


@pytest.mark.parametrize(("n_tasks", "n_groups"), [(10, 2), (30, 3), (60, 5)])
def test_planted_groups_are_plain_to_see(n_tasks, n_groups):
    rng, group = np.random.default_rng(0), np.arange(n_tasks) % n_groups
    effects = 1.5 * rng.normal(size=(n_groups, 5))[group] + 0.2 * rng.normal(size=(n_tasks, 5))
    found, together = relatedness(effects, rng), group[:, None] == group
    assert found[together].min() > 0.5
    assert found[~together].mean() < 0


def test_an_attribute_that_matters_is_plain_to_see():
    rng, place = np.random.default_rng(0), np.linspace(0, 6, 40)
    found = relatedness(2 * np.column_stack([np.sin(place), np.cos(place)]), rng, place=place)
    assert found.diagonal(1).min() > 0.7
    assert found.diagonal(20).max() < 0


@pytest.mark.parametrize("law", ["normal", "uniform", "laplace", "exponential"])
def test_one_cloud_is_seldom_taken_for_groups(law):
    rng, strong = np.random.default_rng(0), []
    for n_tasks, size in [(6, 1), (8, 6), (20, 2), (20, 1), (100, 3)] * 4:
        points = getattr(rng, law)(size=(n_tasks, size)) @ rng.normal(size=(size, size))
        means = group_means(points, np.zeros((size, size)))
        strong.append(np.sum(means**2) > 0.5 * n_tasks * points.var(axis=0).sum())
    assert np.mean(strong) <= 0.1


def test_too_many_tasks_are_refused_by_name_but_some_of_them_are_compared():
    rng, task = np.random.default_rng(0), np.arange(10_001).repeat(2)
    y = rng.normal(size=10_001)[task] + rng.normal(size=len(task))
    fitted = mx.MultiTaskRegressor(task_column="task").fit(pd.DataFrame({"task": task}), y)
    with pytest.raises(mx.InputError, match="relatedness compares at most 10,000 tasks"):
        fitted.relatedness()
    assert fitted.relatedness([3, 5]).to_numpy() == pytest.approx(np.eye(2), abs=0.1)
