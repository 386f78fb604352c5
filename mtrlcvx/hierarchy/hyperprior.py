"""A prior on the unknowns of `Evidence`, written in terms of independent standard normals.

Maximum likelihood overfits Σ, which has (d + 1)(d + 2)/2 entries, unless there are many tasks.
This prior leans towards slopes that vary alike and independently, and towards equally noisy
tasks, and gives way as the data insists. Its constants were chosen on public grouped tables
other than the held-out ones of `benchmarks.prediction`.
"""

from typing import NamedTuple

import numpy as np

from ..data import Array
from .evidence import Evidence

# Standard deviations, of logarithms unless they concern correlations.
INTERCEPT_SD = 2.0  # The intercepts' spread, relative to the noise.
SLOPES_SD = 1.3  # The slopes' typical spread, given the intercepts'.
FEATURE_SD, FEATURE_SD_SD = 0.8, 0.5  # One slope's spread about it, and the doubt about that.
RIDGE_SD = 4.0
CORRELATION_SD, CORRELATION_SD_SD = 0.5, 0.5  # Their size over √d, and the doubt about that size.
PRECISION_SD, PRECISION_SD_SD = 0.15, 1.0  # The tasks' precisions, likewise.
SLOPES_FOLLOW_INTERCEPTS = 0.65
N_OVERALL = 6
# Bounds on logarithms. Data without noise would otherwise drive them to overflow.
MAX_LOG_SPREAD, MAX_LOG_PRECISION = 14, 6


def typical_ridge(n_features: int) -> float:
    """The ridge at which the common slopes explain several times as much as the noise."""
    return n_features * float(np.exp(-2))


def likeliest_ridge(evidence: Evidence, covariance: Array) -> float:
    """The posterior mode of the ridge alone."""
    normals = np.linspace(-6, 3, 181)
    ridges = typical_ridge(evidence.n_features) * np.exp(RIDGE_SD * normals)
    return float(ridges[np.argmin(evidence.ridge_deviances(covariance, ridges) + normals**2)])


class Unknowns(NamedTuple):
    """Σ = factor · factorᵀ, the ridge, and the tasks' precisions."""

    factor: Array
    ridge: float
    precisions: Array

    @property
    def covariance(self) -> Array:
        return self.factor @ self.factor.T


class Sizes(NamedTuple):
    """The factors on the normals of the slopes' spreads, their correlations and the precisions."""

    features: float
    pairs: float
    tasks: float


class Hyperprior:
    """The map from standard normals to `Unknowns`, and the chain rule back through it.

    Σ's factor is exp(S), for a symmetric S with a zero diagonal, with each row then scaled to
    the spread of its intercept or slope.
    """

    def __init__(self, evidence: Evidence) -> None:
        self.evidence, self.n_features = evidence, evidence.n_features
        self.upper = np.triu_indices(self.n_features + 1, 1)
        first_task = N_OVERALL + self.n_features + len(self.upper[0])
        self.features = slice(N_OVERALL, N_OVERALL + self.n_features)
        self.pairs = slice(self.features.stop, first_task)
        self.tasks = slice(first_task, None)
        self.size = first_task + evidence.n_tasks

    @property
    def first_widths(self) -> Array:
        """Rough posterior standard deviations. The data says most about the first three."""
        return np.where(np.arange(self.size) < 3, 0.15, 0.5)

    def estimate(self, mean: Array, widths: Array) -> Unknowns:
        """One value to stand for a Gaussian posterior of the normals.

        The data knows the sum of many slopes' variances better than any one of them. Their
        medians would add up to too little, so each is raised to its log-normal mean.
        """
        normals = mean.copy()
        doubt = widths[self.features] ** 2 * (1 - 1 / self.n_features)
        normals[self.features] += self._sizes(mean).features * doubt
        return self.unknowns(normals)

    def unknowns(self, normals: Array) -> Unknowns:
        return self._expand(normals, *self._spectrum(normals))[0]

    def gradient(self, normals: Array) -> Array:
        """The gradient of the negative log-likelihood."""
        values, vectors = self._spectrum(normals)
        unknowns, row_scales = self._expand(normals, values, vectors)
        factor = unknowns.factor
        slope = self.evidence.gradient(unknowns.covariance, unknowns.ridge, unknowns.precisions)
        in_factor = slope.covariance @ factor
        in_spreads = np.vecdot(in_factor, factor)
        along_rows = (in_spreads / np.vecdot(factor, factor))[:, None] * factor
        in_logarithm = _through_exp(values, vectors, row_scales * (in_factor - along_rows))
        feature_sd, correlation_sd, precision_sd = self._sizes(normals)
        in_features = feature_sd * in_spreads[1:]
        in_pairs = correlation_sd * (in_logarithm + in_logarithm.T)[self.upper]
        unbounded = np.abs(precision_sd * normals[self.tasks]) < MAX_LOG_PRECISION
        in_tasks = precision_sd * slope.log_precisions / 2 * unbounded
        overall = [
            INTERCEPT_SD * (in_spreads[0] + SLOPES_FOLLOW_INTERCEPTS * in_spreads[1:].sum()),
            SLOPES_SD * in_spreads[1:].sum(),
            RIDGE_SD * slope.log_ridge / 2,
            FEATURE_SD_SD * in_features @ normals[self.features],
            CORRELATION_SD_SD * in_pairs @ normals[self.pairs],
            PRECISION_SD_SD * in_tasks @ normals[self.tasks],
        ]
        return np.concatenate([overall, in_features, in_pairs, in_tasks])

    def _sizes(self, normals: Array) -> Sizes:
        return Sizes(
            FEATURE_SD * np.exp(FEATURE_SD_SD * normals[3]),
            CORRELATION_SD * np.exp(CORRELATION_SD_SD * normals[4]) / self.n_features**0.5,
            0 if self.evidence.known_noise else PRECISION_SD * np.exp(PRECISION_SD_SD * normals[5]),
        )

    def _spectrum(self, normals: Array) -> tuple[Array, Array]:
        logarithm = np.zeros((self.n_features + 1,) * 2)
        logarithm[self.upper] = self._sizes(normals).pairs * normals[self.pairs]
        return np.linalg.eigh(logarithm, UPLO="U")

    def _expand(self, normals: Array, values: Array, vectors: Array) -> tuple[Unknowns, Array]:
        intercept = INTERCEPT_SD * normals[0]
        typical = SLOPES_FOLLOW_INTERCEPTS * intercept + SLOPES_SD * normals[1]
        apart = self._sizes(normals).features * normals[self.features]
        slopes = typical - np.log(self.n_features) / 2 + apart
        spreads = np.exp(np.append(intercept, slopes).clip(-MAX_LOG_SPREAD, MAX_LOG_SPREAD))
        shape = (vectors * np.exp(values)) @ vectors.T
        row_scales = (spreads / np.sqrt(np.vecdot(shape, shape)))[:, None]
        ridge = typical_ridge(self.n_features) * np.exp(RIDGE_SD * normals[2])
        logarithms = self._sizes(normals).tasks * normals[self.tasks]
        precisions = np.exp(logarithms.clip(-MAX_LOG_PRECISION, MAX_LOG_PRECISION))
        return Unknowns(row_scales * shape, ridge, precisions), row_scales


def _through_exp(values: Array, vectors: Array, gradient: Array) -> Array:
    """Turn a gradient in exp(S) into one in S, by the formula of Daleckii and Krein."""
    half_gap = (values[:, None] - values) / 2 + 1e-30
    quotients = np.exp((values[:, None] + values) / 2) * np.sinh(half_gap) / half_gap
    return vectors @ (vectors.T @ gradient @ vectors * quotients) @ vectors.T
