"""Ω as a product of Matérn kernels, one for each attribute, held as a factor of low rank.

The factor is Nyström's: Ω is exact between any task and a few landmark tasks, and all other
entries follow from those (Williams and Seeger, 2001). With enough landmarks it is exact.

Ω = ΦΦᵀ is the tasks' correlation matrix. An *attribute* is a column that is constant within tasks.
"""

import copy
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from ..data import Array, Indices

JITTER = 1e-6
"""Added to the landmarks' variances. It bounds the condition of their kernel."""
LANDMARKS_PER_COORDINATE = 32
"""The most landmarks for each coordinate. More approximate Ω better, and add unknowns to the
fit."""


@dataclass
class Kernel:
    """What gives a task its row of Φ, from its coordinates.

    Attributes
    ----------
    landmarks : list of arrays
        Their coordinates, attribute by attribute.
    rates : array
        The inverse of each attribute's length scale. At 0 the attribute has no effect.
    whitener : array
        Takes covariances with the landmarks to rows of Φ.
    """

    landmarks: list[Array]
    rates: Array
    whitener: Array

    def factor(self, coordinates: Sequence[Array], n_tasks: int) -> Array:
        """Φ. An attribute past those that are given is averaged over the landmarks."""
        covariance = np.ones((n_tasks, len(self.whitener)))
        for at, (points, rate) in enumerate(zip(self.landmarks, self.rates, strict=True)):
            known = at < len(coordinates)
            part = matern(rate * distances(coordinates[at] if known else points, points))
            covariance *= part if known else part.mean(axis=0)
        return covariance @ self.whitener


class Kernels:
    """The kernels of some tasks at any rates, with their derivatives."""

    def __init__(self, coordinates: Sequence[Array], most: int) -> None:
        everywhere = np.hstack(coordinates)
        most = min(most, LANDMARKS_PER_COORDINATE * everywhere.shape[1])
        self.at = _far_apart(everywhere, most)
        self.landmarks = [part[self.at] for part in coordinates]
        self.distances = np.array(list(map(distances, coordinates, self.landmarks)))
        self.among = self.distances[:, self.at]

    def for_tasks(self, tasks: Indices) -> "Kernels":
        """The same landmarks with only some of the tasks."""
        other = copy.copy(self)
        other.distances = self.distances[:, tasks]
        return other

    def at_rates(self, rates: Array) -> tuple[Kernel, Array]:
        """The kernel, and the tasks' Φ."""
        among = _product(rates, self.among) + JITTER * np.eye(len(self.at))
        whitener = lapack.dtrtri(np.linalg.cholesky(among).T)[0]
        return Kernel(self.landmarks, rates, whitener), _product(rates, self.distances) @ whitener

    def derivatives(self, kernel: Kernel, factor: Array) -> Array:
        """For each log rate, a dΦ with dΩ = dΦ Φᵀ + Φ dΦᵀ."""
        across, among = (
            _changes(kernel.rates, part) @ kernel.whitener for part in (self.distances, self.among)
        )
        return across - factor @ (kernel.whitener.T @ among) / 2


def _product(rates: Array, apart: Array) -> Array:
    return matern(rates[:, None, None] * apart).prod(axis=0)


def _changes(rates: Array, apart: Array) -> Array:
    """The derivative of the product kernel in each log rate, at the distances `apart`."""
    scaled = rates[:, None, None] * apart
    return -_product(rates, apart) * scaled**2 / (1 + scaled)


def matern(distance: Array) -> Array:
    """The Matérn correlation of order 3/2: a function with one derivative, as most trends have."""
    return (1 + distance) * np.exp(-distance)


def distances(points: Array, others: Array) -> Array:
    if points.shape[1] == 1:
        return np.abs(points - others.T)
    squares = np.vecdot(points, points)[:, None] + np.vecdot(others, others) - 2 * points @ others.T
    return np.sqrt(squares.clip(0))


def _far_apart(points: Array, most: int) -> Indices:
    """Up to `most` landmarks by farthest-point sampling, independent of the points' order."""
    centred = points - points.mean(axis=0)
    order = np.lexsort(centred.round(9).T)
    centred, chosen = centred[order], []
    lengths = np.vecdot(centred, centred)
    gaps = lengths.max() + 1 - lengths  # The first is the most central.
    for count in range(most):
        if gaps[best := int(gaps.round(9).argmax())] < 1e-9:
            break
        chosen.append(best)
        new = lengths + lengths[best] - 2 * centred @ centred[best]
        gaps = np.minimum(gaps, new) if count else new
    return order[chosen]
