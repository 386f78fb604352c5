"""Where a file of format 2 does not answer as its release did, it gives the right answer.

The oracle is the joint normal distribution of all effects, from the file's sums, by dense algebra.
"""

import numpy as np
import pytest
from scipy import linalg, stats
from scipy.special import log_expit

import mtrlcvx as mx
from mtrlcvx.mixed.predictive import place
from tests.storage.released.observations import table
from tests.storage.test_released_files import EXPECTED, FOLDER

MIXED = [name for name, entry in EXPECTED.items() if "summary" in entry["gave"]]
pytestmark = pytest.mark.filterwarnings("ignore::mtrlcvx.errors.DataWarning")


class Joint:
    """The unknowns are θ, Γ and every δₖ. With `flat`, θ has no prior."""

    def __init__(self, posterior, flat=False):
        prior, sums = posterior.prior, posterior.sums
        self.prior, size, q = prior, len(prior.shared_sd), len(prior.varying)
        n_related = prior.factor.shape[1] * prior.related.shape[1]
        own = np.linalg.inv(prior.own_covariances)
        precision = linalg.block_diag(
            np.diag(prior.shared_sd**-2.0 * (not flat)), np.eye(n_related), *own
        )
        self.theta, self.gamma, deltas = np.split(np.eye(len(precision)), [size, size + n_related])
        self.deltas = deltas.reshape(len(own), q, -1)
        precision += self.theta.T @ sums.total[:-1, :-1] @ self.theta
        pull = self.theta.T @ sums.total[:-1, -1]
        for phi, delta, block in zip(
            prior.factor, self.deltas, sums.tasks.reshape(len(own), q, -1), strict=True
        ):
            effects = delta + self.related(phi)
            across = effects.T @ block[:, :-1] @ self.theta
            precision += across + across.T + effects.T @ block[:, prior.varying] @ effects
            pull += effects.T @ block[:, -1]
        self.covariance = np.linalg.pinv(precision, 1e-12, hermitian=True)
        self.mean = self.covariance @ pull

    def related(self, phi):
        return np.kron(phi, self.prior.related) @ self.gamma

    def coefficients(self, varying_effects):
        found = self.theta.copy()
        found[self.prior.varying] += varying_effects
        return found

    def sd(self, functions):
        return np.sqrt(np.vecdot(functions @ self.covariance, functions))


def reported(fit, joint, varying_effects):
    """The intercept and the coefficients in the user's units, as functions of the unknowns."""
    posterior, scaling = fit.posterior, fit.posterior.scaling
    found = joint.coefficients(varying_effects)
    if scaling.attributes is not None and posterior.prior.factor.size:
        # The line that Ω's intercepts follow in the attributes is the attributes' own effect.
        values = scaling.attributes.toarray()
        intercepts = np.array([joint.related(phi)[0] for phi in posterior.prior.factor])
        line = np.linalg.pinv(values - values.mean(axis=0), 1e-8) @ intercepts
        found += line
        found[0] -= values.mean(axis=0) @ line
    found[1:] *= scaling.transform[:, None]
    found[0] -= scaling.centre @ found[1:]
    features = posterior.features
    for column in set(features.column[features.is_indicator]):
        mean = found[features.column == column].mean(axis=0)
        found[features.column == column] -= mean
        found[0] += mean
    return found


@pytest.mark.parametrize("name", MIXED)
def test_the_summary_is_generalised_least_squares_and_the_tasks_errors_are_the_posteriors(name):
    loaded = mx.load_model(FOLDER / f"{name}.mtrl")
    for fit in loaded.fit_.linear_fits:
        posterior, scaling = fit.posterior, fit.posterior.scaling
        scales, phi = scaling.target_scale, posterior.prior.factor
        unit = scales[0] if np.ptp(scales) == 0 else 1
        joint = Joint(posterior, flat=True)
        functions = reported(fit, joint, joint.related(phi.mean(axis=0)))
        estimate = functions @ joint.mean
        estimate[0] += scaling.level + scaling.offset
        found = fit.fixed_effects()
        at = np.isfinite(found.value)
        assert at[posterior.prior.varying[1:]].all()
        np.testing.assert_allclose(found.value[at], unit * estimate[at], 1e-6)
        np.testing.assert_allclose(found.std_error[at], unit * joint.sd(functions)[at], 1e-6)

        joint = Joint(posterior)
        functions = reported(fit, joint, joint.deltas[0] + joint.related(phi[0]))
        errors = fit.task_effects().std_error[0]
        np.testing.assert_allclose(errors[1:], scales[0] * joint.sd(functions)[1:], 1e-6)
    # The first task's intercept has a random effect, and so had its posterior's error all along.
    released = EXPECTED[name]["gave"]["task effects"][0][1]
    assert loaded.task_effects()["std_error"].iloc[0] == pytest.approx(released, 1e-8)


def test_a_new_tasks_counts_have_the_quantiles_of_their_predictive_distribution():
    """The rate is log-normal, with the mean and the variance that the release gave the count."""
    entry, n_known = EXPECTED["format_2/poisson"], len(table("known"))
    loaded = mx.load_model(FOLDER / "format_2/poisson.mtrl")
    alpha, found = (
        loaded.posterior_.noise.overdispersion,
        loaded.predict_interval(table("new")[entry["columns"]]),
    )
    mean, sd = np.array(entry["gave"]["new tasks"]), np.array(entry["gave"]["standard deviations"])
    variance = np.log((1 + (sd[n_known:] ** 2 - mean) / mean**2) / (1 + alpha))
    # How much tasks differ is known from the six that were seen.
    widening = stats.t.ppf(0.95, 5) / stats.norm.ppf(0.95)
    z = stats.norm.ppf((np.arange(2000) + 0.5) / 2000)[:, None]
    for row, ends in enumerate(found):
        rates = mean[row] * np.exp(widening * np.sqrt(variance[row]) * z - variance[row] / 2)
        counts = stats.nbinom(1 / alpha, 1 / (1 + alpha * rates)) if alpha else stats.poisson(rates)
        below = counts.cdf(np.arange(200)).mean(axis=0)
        np.testing.assert_array_equal(ends, np.searchsorted(below, [0.05, 0.95]))


def log_likelihoods(noise, scores, y):
    loss, residuals = noise.loss, y - scores
    if loss.binary:
        return log_expit(np.where(y > 0, scores, -scores))
    if isinstance(loss, mx.Huber):
        inner = np.abs(residuals).clip(max=loss.threshold)
        return -inner * (np.abs(residuals) - inner / 2) / noise.scale**2
    if isinstance(loss, mx.Quantile):
        rate = stats.norm.pdf(stats.norm.ppf(loss.q)) / (loss.q * (1 - loss.q) * noise.scale)
        return -rate * residuals * (loss.q - (residuals < 0))
    size = 1 / max(noise.overdispersion, 1e-9)
    return y * scores - (y + size) * np.log1p(np.exp(scores) / size)


@pytest.mark.parametrize(
    "name",
    ["logistic", "attributes_and_knowledge", "three_classes", "huber", "quantile", "poisson"],
)
def test_an_added_task_has_the_moments_of_its_exact_posterior(name):
    """Its release gave the mode. The moments are by importance sampling.

    Expectation propagation is an approximation, and is held to 2% of a standard deviation. The
    kink of a quantile's likelihood costs it up to twice that in the standard deviation itself.
    """
    entry, rows = EXPECTED[f"format_2/{name}"], table("added")
    loaded = mx.load_model(FOLDER / f"format_2/{name}.mtrl")
    grown = loaded.add_tasks(rows[entry["columns"]], rows[entry["target"]])
    if name == "three_classes":
        pair = next(iter(loaded.pairs_))
        loaded, grown = loaded.pairs_[pair], grown.pairs_[pair]
        rows = rows[rows[entry["target"]].isin(pair)]
    data = loaded.task_data(rows[entry["columns"]], rows[entry["target"]])
    posterior, prior, scaling = loaded.posterior_, loaded.posterior_.prior, loaded.scaling_
    X, y = scaling.rows(data.X), data.y / scaling.target_scale[0] - scaling.level
    joint, ((phi,), (unexplained,)) = Joint(posterior), place(posterior, X[:1])
    functions, Z = X @ joint.coefficients(joint.related(phi)), X[:, prior.varying]
    own = prior.own @ prior.own.T + unexplained * prior.related @ prior.related.T
    values, vectors = np.linalg.eigh(functions @ joint.covariance @ functions.T + Z @ own @ Z.T)
    root = (vectors * np.sqrt(values.clip(0)))[:, values > 1e-10]
    size = root.shape[1]
    draws = stats.norm.ppf(stats.qmc.Sobol(size, rng=0).random_base2(14))
    centre, spread = np.zeros(size), np.eye(size)
    for _ in range(4):
        u = centre + 1.3 * draws @ np.linalg.cholesky(spread).T
        scores = functions @ joint.mean + u @ root.T
        logs = log_likelihoods(posterior.noise, scores, y).sum(axis=1)
        logs += (np.vecdot(draws, draws) - np.vecdot(u, u)) / 2
        weights = np.exp(logs - logs.max())
        centre, spread = weights @ u / weights.sum(), np.cov(u.T, aweights=weights)
    mean = functions @ joint.mean + root @ centre + scaling.level + scaling.offset
    sd = np.sqrt(np.vecdot(root @ spread, root))
    found = grown.fit_._score_distribution(data.X, np.full(len(y), posterior.n_tasks))
    unit = scaling.target_scale[0]
    assert (np.abs(found.mean / unit - mean) / sd).max() < 0.02
    np.testing.assert_allclose(
        np.sqrt(found.variance) / unit, sd, 0.04 if name == "quantile" else 0.02
    )
