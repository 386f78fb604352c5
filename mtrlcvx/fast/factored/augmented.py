"""The constraints on Ω as one smooth penalty, by the method of multipliers."""

from typing import Any

import numpy as np
from scipy.special import entr, expit

from ...data import Array
from ...knowledge.compiled import Knowledge
from ...models import Problem
from ...terms.constraint import SOFT_WIDTH

MIN_STIFFNESS, MAX_STIFFNESS = 5.0, 1e7


class Multipliers:
    """Hard constraints as an augmented Lagrangian, and soft ones as their own penalties.

    Attributes
    ----------
    force : array
        Each row's multiplier at the point that was evaluated last: minus the penalty's slope.
    normals : list of K × K arrays
        The same for each region.
    """

    def __init__(self, problem: Problem, force: Array) -> None:
        knowledge, soft_unit = problem.knowledge, problem.soft_unit
        self.rows, self.regions = knowledge.rows, knowledge.regions
        self.soft = np.flatnonzero(self.rows.confidence)
        self.weights = soft_unit * self.rows.confidence[self.soft]
        self.width = SOFT_WIDTH / self.rows.n_tasks
        self.region_weights = [soft_unit * r.confidence / self.width**2 for r in self.regions]
        self.soft_weight = self.weights.sum() + sum(self.region_weights) * self.width**2
        self.least = np.where(self.rows.equality, -np.inf, 0.0)
        self.force = self.estimate = force
        self.normals = self.normal_estimates = [
            np.zeros((self.rows.n_tasks,) * 2) for _ in self.regions
        ]
        self.stiffness, self.last_miss = MIN_STIFFNESS, np.inf

    def set_scale(self, R: Array, scale: float) -> None:
        """Make each constraint `stiffness` times as stiff as R, whose curvature is 2·scale."""
        rows, variances = self.rows, np.vecdot(R, R)
        terms = rows.coefficient**2 * (variances[rows.first] + variances[rows.second])
        slopes = np.bincount(rows.row, terms, len(rows)) + 0.2 * rows.sizes**2 / len(R)
        self.sigma = 2 * scale * self.stiffness / np.maximum(slopes, 1e-100)
        region_sigma = 0.1 * scale * self.stiffness * R.shape[1]
        self.region_sigmas = [weight or region_sigma for weight in self.region_weights]

    def evaluate(self, R: Array) -> tuple[float, Array]:
        """The penalty at Ω = RRᵀ, and MR, where −M is its gradient in Ω."""
        self.slack = self.rows.slack_at_factor(R)
        force = np.maximum(self.estimate - self.sigma * self.slack, self.least)
        values = (force - self.estimate) * (force + self.estimate) / (2 * self.sigma)
        if self.soft.size:
            scaled = -self.slack[self.soft] / self.width
            values[self.soft] = self.weights * np.logaddexp(0, scaled)
            force[self.soft] = self.weights / self.width * expit(scaled)
        self.force, value = force, float(values.sum())
        if self.regions:
            value += self._evaluate_regions(R @ R.T)
        self.matrix: Any = self.rows.combination(force)
        if self.regions:
            self.matrix = self.matrix.toarray() + sum(self.normals)
        return value, self.matrix @ R

    def _evaluate_regions(self, omega: Array) -> float:
        self.normals, self.touching, value = [], [], 0.0
        for region, estimate, sigma in zip(
            self.regions, self.normal_estimates, self.region_sigmas, strict=True
        ):
            shifted = omega if region.confidence else omega - estimate / sigma
            nearest = region.project(shifted)
            normal = sigma * ((nearest + nearest.T) / 2 - shifted)
            self.normals.append(normal)
            self.touching.append(float(np.sum(normal * nearest)))
            value += float(np.sum(normal**2)) / (2 * sigma)
        return value

    def curvature(self) -> Array:
        """The penalty's second derivative in each row's slack."""
        second = np.where(self.force > self.least, self.sigma, 0.0)
        share = self.force[self.soft] * self.width / self.weights
        second[self.soft] = self.weights / self.width**2 * share * (1 - share)
        return second

    def miss(self) -> float:
        """How far the multipliers are from settling, in units of the objective."""
        changes = (self.force - self.estimate) ** 2 / self.sigma
        changes[self.soft] = 0
        return float(changes.sum()) + sum(
            float(np.sum((normal - estimate) ** 2)) / sigma
            for region, normal, estimate, sigma in zip(
                self.regions, self.normals, self.normal_estimates, self.region_sigmas, strict=True
            )
            if not region.confidence
        )

    def useful_accuracy(self) -> float:
        """The decrease at which to update. Stiff constraints magnify the errors of a round."""
        return 0.05 * self.miss() / np.sqrt(max(self.stiffness / 30, 1))

    def update(self, solved: bool, negligible: float) -> None:
        """Adopt the forces. Stiffen if they settle slowly, and relax if the round was too hard."""
        miss = self.miss()
        if solved and miss > max(0.1 * self.last_miss, negligible):
            self.stiffness = min(3 * self.stiffness, MAX_STIFFNESS)
        elif not solved:
            self.stiffness = max(self.stiffness / 2, MIN_STIFFNESS)
        self.estimate, self.normal_estimates, self.last_miss = self.force, self.normals, miss

    def dual_offset(self) -> float:
        """The constant c for which the constraints' true cost is at least c − ⟨M, Ω⟩."""
        share = self.force[self.soft] * self.width / self.weights
        offset = self.force @ self.rows.bound + self.weights @ (
            entr(share) + entr((1 - share).clip(0))
        )
        for j, weight in enumerate(self.region_weights):
            offset += self.touching[j]
            offset -= np.sum(self.normals[j] ** 2) / (2 * weight) if weight else 0
        return float(offset)


def soft_cost(knowledge: Knowledge, soft_unit: float, R: Array) -> float:
    """What the soft statements add to the objective at Ω = RRᵀ."""
    rows, width, cost = knowledge.rows, SOFT_WIDTH / len(R), 0.0
    if rows.confidence.any():
        cost += float(rows.confidence @ np.logaddexp(0, -rows.slack_at_factor(R) / width))
    for region in knowledge.regions:
        if region.confidence:
            omega = R @ R.T
            cost += region.confidence / 2 * np.sum((omega - region.project(omega)) ** 2) / width**2
    return soft_unit * float(cost)
