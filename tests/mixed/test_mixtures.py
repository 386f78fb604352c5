"""The predictive distributions, against sums over a fine grid of scores."""

import numpy as np
import pytest
from scipy import special, stats

import mtrlcvx as mx
from mtrlcvx.mixed import mixtures
from mtrlcvx.mixed.posterior import RESIDUAL_SHARES, Noise

GRID = special.ndtri((np.arange(20_000) + 0.5) / 20_000)


@pytest.mark.parametrize("alpha", [0, 1e-9, 0.05, 3])
@pytest.mark.parametrize("share", [0.05, 0.5, 0.975])
def test_a_counts_quantile_is_where_its_distribution_passes_the_share(alpha, share):
    rng = np.random.default_rng(0)
    centres, sds = rng.uniform(-3, 9, 12), np.geomspace(0.01, 3, 12)
    found = mixtures.count_quantile(centres, sds**2, alpha, share)[:, None]
    rates = np.exp(centres[:, None] + sds[:, None] * GRID[5::10])
    law = stats.nbinom(1 / alpha, 1 / (1 + alpha * rates)) if alpha else stats.poisson(rates)
    assert (law.cdf(found).mean(axis=1) > share - 0.002).all()
    assert (law.cdf(found - 1).mean(axis=1) < share + 0.002).all()


def test_the_mean_probability_is_that_over_the_scores():
    means, sds = np.linspace(-4, 6, 20), np.geomspace(20, 0.01, 20)
    expected = special.expit(means[:, None] + sds[:, None] * GRID).mean(axis=1)
    found = mixtures.mean_log_odds(means, sds**2)
    np.testing.assert_allclose(found, special.logit(expected), atol=1e-3)


@pytest.mark.parametrize("variance", [0, 0.1, 1, 30])
def test_skewed_residuals_are_convolved_with_the_scores_error(variance):
    noise = Noise(mx.Huber(), *np.ones((2, 2)), 1, 1, 0, stats.expon.ppf(RESIDUAL_SHARES))
    found = mixtures.residual_quantile(noise, np.array(4.0), np.array(variance), 0.9)
    below = stats.expon.cdf((found - np.sqrt(variance) * GRID) / 2).mean()
    assert below == pytest.approx(0.9, abs=0.004)
