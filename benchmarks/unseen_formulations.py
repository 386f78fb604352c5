"""Formulations that were written down before the engines' last changes, and informed none of them.

Each entry is a function that returns CVXPY penalties and constraints, as a user would write it.
"""

import cvxpy as cp
import numpy as np

from .varied_formulations import Term

Items = list[cp.Expression | cp.Constraint]


def on_w(d: int, K: int) -> dict[str, Term]:
    """Functions of the d × K matrix W."""
    rng = np.random.default_rng(0)
    profiles, region = rng.normal(size=(3, d)), np.arange(K) % 6
    membership = np.eye(6)[region]

    def wedge(W: cp.Expression) -> Items:
        """Micchelli, Morales and Pontil (2013): earlier features may be larger."""
        size = cp.Variable(d)
        spread = sum(cp.quad_over_lin(W[j], size[j]) for j in range(d))
        return [0.3 * (spread + cp.sum(size)), cp.diff(size) <= 0]

    def regions_and_exceptions(W: cp.Expression) -> Items:
        centres = cp.Variable((d, 6))
        exceptions = cp.norm(W - centres @ membership.T, 2, axis=0)
        return [0.15 * cp.sum(exceptions), 0.1 * cp.sum(cp.abs(centres))]

    def reverse_huber(W: cp.Expression) -> Items:
        """Owen (2007)."""
        return [0.02 * cp.sum(cp.abs(W) + 5 * cp.square(cp.pos(cp.abs(W) - 0.1)))]

    def mixtures_of_profiles(W: cp.Expression) -> Items:
        shares = cp.Variable((3, K), nonneg=True)
        return [cp.sum_squares(W - 0.1 * profiles.T @ shares), cp.sum(shares, axis=0) == 1]

    return {
        "a wedge of feature sizes": wedge,
        "regions and exceptions": regions_and_exceptions,
        "reverse Huber": reverse_huber,
        "near mixtures of three profiles": mixtures_of_profiles,
        "a small range for each feature": lambda W: [cp.sum(cp.max(W, axis=1) - cp.min(W, axis=1))],
        "limited steps between tasks": lambda W: [cp.norm(cp.diff(W, axis=1), 2, axis=0) <= 0.1],
        "low rank about the mean": lambda W: [
            0.7 * cp.normNuc(W - cp.mean(W, axis=1, keepdims=True))
        ],
        "three profiles scored alike": lambda W: [
            cp.abs(profiles @ (W[:, 1:] - W[:, :1])) <= 0.1,
            0.01 * cp.sum(cp.abs(W)),
        ],
    }


def on_omega(K: int) -> dict[str, Term]:
    """Functions of the K × K task covariance Ω. The factors of K help SCS."""
    rng = np.random.default_rng(0)
    region = np.eye(6)[np.arange(K) % 6]
    distance = abs(np.subtract.outer(np.arange(K), np.arange(K)))
    prior = (np.eye(K) + region @ region.T) / (2 * K)
    links = np.triu(rng.random((K, K)) < 0.2, 1)
    first, second = np.nonzero(links)

    def regional_covariance(omega: cp.Expression) -> Items:
        between, own = cp.Variable((6, 6), PSD=True), cp.Variable(K, nonneg=True)
        return [K * omega == region @ between @ region.T + cp.diag(own)]

    return {
        "a regional covariance plus a diagonal": regional_covariance,
        "a fifth of the pairs unrelated": lambda omega: [K * omega[first, second] == 0],
        "a box around a prior": lambda omega: [K * cp.abs(omega - prior) <= 0.4],
        "above a share of a prior": lambda omega: [K * omega >> 0.3 * K * prior],
        "rows in the ℓ1 ball": lambda omega: [K * cp.sum(cp.abs(omega), axis=1) <= 20],
        "columns' distances from a prior": lambda omega: [
            0.01 * cp.sum(cp.norm(K * (omega - prior), 2, axis=0))
        ],
        "neighbours close": lambda omega: [
            K * (cp.diag(omega)[1:] + cp.diag(omega)[:-1] - 2 * cp.diag(omega, 1)) <= 0.3
        ],
        "a cost on far positive relations": lambda omega: [
            0.2 * cp.sum(cp.pos(cp.multiply(distance > 10, omega)))
        ],
    }
