"""The marginal likelihood, against the Gaussian density written out on all rows."""

import numpy as np
import pytest
from scipy.linalg import block_diag
from scipy.optimize import approx_fprime

import mtrlcvx as mx
from mtrlcvx.hierarchy.evidence import Evidence
from mtrlcvx.hierarchy.hyperprior import Hyperprior
from mtrlcvx.hierarchy.variational import fit_posterior


@pytest.fixture
def uneven(data):
    """Tasks of 1, 2, 3, 5, 8 and 20 rows, so that some have fewer rows than features."""
    rank = np.arange(data.n_rows) - data.starts[data.task]
    return data.take(rank < np.array([1, 2, 3, 5, 8, 20])[data.task])


def dense_deviance(data, covariance, ridge, precisions, known_noise):
    Z = np.insert(data.X, 0, 1, axis=1)
    blocks = [
        Z[data.span(k)] @ covariance @ Z[data.span(k)].T / np.sqrt(p) + np.eye(data.counts[k]) / p
        for k, p in enumerate(precisions)
    ]
    variance = block_diag(*blocks) + data.X @ data.X.T / ridge
    inverse = np.linalg.inv(variance)
    residual = data.y - (inverse @ data.y).sum() / inverse.sum()
    misfit = residual @ inverse @ residual
    misfit = misfit if known_noise else (data.n_rows - 1) * np.log(misfit)
    return np.linalg.slogdet(variance)[1] + np.log(inverse.sum()) + misfit


@pytest.mark.parametrize("known_noise", [False, True])
def test_gradient_through_the_hyperprior(uneven, known_noise):
    prior = Hyperprior(Evidence(mx.TaskStatistics.from_data(uneven), uneven.mass, known_noise))
    normals = 0.5 * np.random.default_rng(1).normal(size=prior.size)

    def negative_log_likelihood(point):
        at = prior.unknowns(point)
        return dense_deviance(uneven, at.covariance, at.ridge, at.precisions, known_noise) / 2

    expected = approx_fprime(normals, negative_log_likelihood, 1e-6)
    np.testing.assert_allclose(prior.gradient(normals), expected, atol=2e-4)


@pytest.mark.parametrize("known_noise", [False, True])
def test_deviance_along_the_ridge(uneven, known_noise):
    evidence = Evidence(mx.TaskStatistics.from_data(uneven), uneven.mass, known_noise)
    covariance, ridges = np.eye(4) + 0.3, np.array([0.01, 1, 100])
    expected = [dense_deviance(uneven, covariance, r, np.ones(6), known_noise) for r in ridges]
    found = evidence.ridge_deviances(covariance, ridges)
    np.testing.assert_allclose(np.diff(found), np.diff(expected), atol=1e-6)


def test_a_gaussian_posterior_is_recovered():
    curvature, observed = np.array([0.5, 3, 50]), np.array([2, -1, 1.5])
    mean, widths = fit_posterior(lambda x: curvature * (x - observed), np.full(3, 0.5), 1.0, seed=0)
    np.testing.assert_allclose(mean, curvature * observed / (1 + curvature), atol=0.01)
    np.testing.assert_allclose(widths, (1 + curvature) ** -0.5, rtol=0.3)
