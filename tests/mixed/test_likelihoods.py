"""The tilted distributions, against SciPy's densities on a fine grid."""

import numpy as np
import pytest
from scipy import integrate, special, stats

from mtrlcvx.mixed.likelihoods import AsymmetricLaplace, HuberDensity, Linked, NegativeBinomial
from mtrlcvx.terms import LogisticLoss

GRID = np.linspace(-30, 30, 60_001)[:, None]


def labels(rng, weights):
    y = rng.choice([-1.0, 1.0], len(weights))
    return Linked(y, weights, loss=LogisticLoss()), special.expit(y * GRID) ** weights


def counts(rng, exposures):
    count, alpha = rng.choice([0, 1, 3, 40], len(exposures)), rng.choice([1e-3, 0.3, 2])
    density = stats.nbinom.pmf(count, 1 / alpha, 1 / (1 + alpha * exposures * np.exp(GRID)))
    likelihood = NegativeBinomial(count / exposures, exposures, np.log(alpha))
    return likelihood, density / stats.poisson.pmf(count, count)


def outliers(rng, weights):
    y, sd = 2 * rng.normal(size=len(weights)), rng.uniform(0.3, 1)
    density = np.exp(-weights * special.huber(1.345 * sd, GRID - y) / sd**2)
    density /= integrate.trapezoid(density, GRID, axis=0)
    return HuberDensity(y, weights, np.log(sd)), density


def quantiles(rng, weights):
    y, q = 2 * rng.normal(size=len(weights)), rng.uniform(0.1, 0.9)
    rate = weights * stats.norm.pdf(stats.norm.ppf(q)) / (q * (1 - q))
    kappa, scale = np.sqrt(q / (1 - q)), 1 / (rate * np.sqrt(q * (1 - q)))
    return AsymmetricLaplace(y, weights, q=q), stats.laplace_asymmetric.pdf(y, kappa, GRID, scale)


@pytest.mark.parametrize("make", [labels, counts, outliers, quantiles])
@pytest.mark.parametrize("seed", range(3))
def test_tilted_moments(make, seed):
    rng = np.random.default_rng(seed)
    likelihood, density = make(rng, rng.uniform(0.7, 3, 10))
    mean, sd = rng.normal(size=10), np.geomspace(0.05, 3, 10)
    tilted = density * stats.norm.pdf(GRID, mean, sd)
    mass, first, second = (integrate.trapezoid(tilted * GRID**n, GRID, axis=0) for n in range(3))
    exact = likelihood.without_gross_errors if make is outliers else likelihood.tilted
    found = exact(mean, sd**2)
    assert found.log_mass == pytest.approx(np.log(mass), abs=1e-3)
    assert found.mean == pytest.approx(first / mass, abs=2e-3)
    assert found.variance == pytest.approx(second / mass - (first / mass) ** 2, rel=5e-3)
