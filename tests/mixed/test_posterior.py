"""All that follows from a posterior, against the dense covariance of every row."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from scipy.linalg import block_diag

import mtrlcvx as mx
from mtrlcvx.mixed import effects
from mtrlcvx.mixed.covariance import Covariance
from mtrlcvx.mixed.posterior import Features, Noise, Posterior, Prior
from mtrlcvx.mixed.predictive import known_task_variances
from mtrlcvx.mixed.scaling import MixedScaling
from mtrlcvx.mixed.sums import Interactions, sums_of
from mtrlcvx.terms import SquaredLoss

K = 7


def posterior_of(data, prior, columns, is_random, is_task_level=None):
    size = data.n_features
    no, none = np.zeros(size, bool), np.full(size, -1)
    is_task_level = no if is_task_level is None else is_task_level
    features = Features(
        np.array(columns), is_random, is_random, is_task_level, none, none * np.nan, is_random
    )
    ones = np.ones(data.n_tasks)
    scaling = MixedScaling(data.names, np.zeros(size - 1), np.ones(size - 1), ones, ones)
    noise = Noise(SquaredLoss(), *np.ones((2, data.n_tasks + 1)), 1.0, data.n_rows)
    sums = sums_of(data, prior)
    covariance = Covariance(prior, sums, features)
    return Posterior(scaling, features, prior, noise, sums, *covariance.split(covariance.mean), 0.0)


def random_model(seed, n_interactions):
    """A constant, two numbers of which one varies, and factors of four and three levels."""
    rng = np.random.default_rng(seed)
    task = np.sort(np.append(np.arange(K), rng.integers(K, size=53)))
    levels = [np.eye(size)[rng.integers(size, size=60)] for size in (4, 3)]
    X = np.column_stack([np.ones(60), rng.normal(size=(60, 2)), *levels])
    stored = sparse.csr_array(X) if seed % 2 else X
    data = mx.TaskData.from_rows(stored, rng.normal(size=60), task, weights=rng.uniform(0.5, 3, 60))
    columns = np.array([-1, 0, 1, 2, 2, 2, 2, 3, 3, 3])
    rank = 3 * (seed > 1)
    prior = Prior(
        shared_sd=np.array([3, 1, 0.5, *[0.7] * 4, *[1.2] * 3]),
        varying=np.array([0, 2]),
        own=rng.normal(size=(2, 2)),
        related=rng.normal(size=(2, min(rank, 2))),
        factor=rng.normal(size=(K, rank)),
        unexplained=rng.uniform(size=K),
        interaction_sd=0.6 * ((columns >= 2) & (columns < 2 + n_interactions)),
        own_scale=rng.uniform(0.5, 2, (K, 2)),
    )
    return data, X, posterior_of(data, prior, columns, columns >= 2)


def dense_prior(prior):
    """The covariance of all tasks' coefficients, one task after the other."""
    place = np.eye(len(prior.shared_sd))[:, prior.varying]
    own, related = place @ prior.own, place @ prior.related
    omega = prior.factor @ prior.factor.T + np.diag(prior.unexplained)
    scales = (prior.own_scale @ place.T).ravel()
    return (
        np.kron(np.ones((K, K)), np.diag(prior.shared_sd**2))
        + np.kron(np.eye(K), own @ own.T) * np.outer(scales, scales)
        + np.kron(omega, related @ related.T)
        + np.kron(np.eye(K), np.diag(prior.interaction_sd**2))
    )


@pytest.mark.parametrize("n_interactions", [0, 1, 2])
@pytest.mark.parametrize("seed", range(4))
def test_means_variances_and_fixed_effects_are_those_of_the_dense_model(seed, n_interactions):
    data, X, posterior = random_model(seed, n_interactions)
    prior, design = posterior.prior, block_diag(*np.split(X, data.starts[1:]))
    C, noise = dense_prior(prior), np.diag(1 / data.weights)
    gain = C @ design.T @ np.linalg.inv(design @ C @ design.T + noise)

    covariance = Covariance(prior, posterior.sums, posterior.features)
    W = np.tile(posterior.shared_mean, (K, 1))
    related = prior.factor @ posterior.related_mean @ prior.related.T
    W[:, prior.varying] += covariance.own_means() + related
    if n_interactions:
        W += Interactions(data, prior).means(data.y - np.vecdot(X, W[data.task])).toarray()
    np.testing.assert_allclose(W.ravel(), gain @ data.y, atol=1e-8)

    exact = np.diag(design @ (C - gain @ design @ C) @ design.T)
    found = known_task_variances(posterior, covariance, data.X, data.task)
    if n_interactions:  # A cell's rows are taken to be alike, so this is approximate.
        assert np.abs(np.sqrt((found + 1) / (exact + 1)) - 1).mean() < 0.05
    else:
        np.testing.assert_allclose(found, exact, rtol=1e-7)

    random = dense_prior(replace(prior, shared_sd=prior.shared_sd * posterior.features.is_random))
    weighted = np.linalg.solve(design @ random @ design.T + noise, X[:, :3])
    errors = np.linalg.inv(X[:, :3].T @ weighted)
    estimate, std_error, _ = effects.fixed_effects(posterior)
    np.testing.assert_allclose(estimate, errors @ weighted.T @ data.y, atol=1e-8)
    np.testing.assert_allclose(std_error, np.sqrt(errors.diagonal()), rtol=1e-7)


@pytest.mark.parametrize("seed", range(4))
def test_a_factor_too_large_for_the_dense_block_has_the_same_effects(seed, monkeypatch):
    data, _, posterior = random_model(seed, 0)
    parts, found = (posterior.prior, posterior.sums, posterior.features), []
    for most in (10, 3):
        monkeypatch.setattr("mtrlcvx.mixed.covariance.MAX_DENSE_LEVELS", most)
        covariance = Covariance(*parts)
        variances = covariance.score_variances(data.X, data.task)
        found.append(
            (covariance.mean, effects.fixed_effects(posterior)[:2], np.sqrt(1 + variances))
        )
    for exact, iterated, tolerance in zip(*found, (1e-7, 1e-7, 0.02), strict=True):
        np.testing.assert_allclose(iterated, exact, rtol=tolerance)


@pytest.mark.parametrize("rows_per_task", [6, 24])
def test_a_balanced_design_has_the_degrees_of_freedom_of_its_analysis_of_variance(rows_per_task):
    """Twelve schools of four classes of six rows, with a contrast at each of the three levels.
    Either the classes or the schools are the tasks."""
    row = np.arange(288)
    room, school = row // 6, row // 24
    task, level = (room, school) if rows_per_task == 6 else (school, room)
    n_tasks, size = task.max() + 1, level.max() + 5
    X = np.column_stack([row * 0 + 1, school % 2, room % 2, row % 2, np.eye(size - 4)[level]])
    data = mx.TaskData.from_rows(X.astype(float), np.cos(row), task)
    no_omega = np.zeros((1, 0)), np.zeros((n_tasks, 0)), np.zeros(n_tasks)
    prior = Prior(np.ones(size), np.array([0]), np.array([[0.5]]), *no_omega, np.zeros(size))
    at, columns = np.arange(size), [-1, 0, 1, 2, *[3] * (size - 4)]
    is_task_level = (at > 0) & (X[task * rows_per_task] == X).all(axis=0)
    found = effects.fixed_effects(posterior_of(data, prior, columns, at > 3, is_task_level))
    assert found.degrees_of_freedom[1] == pytest.approx(12 - 2, rel=0.02)
    assert found.degrees_of_freedom[2] == pytest.approx(48 - 12 - 1, rel=0.05)
    assert found.degrees_of_freedom[3] == pytest.approx(288 - 48 - 1, rel=0.02)
