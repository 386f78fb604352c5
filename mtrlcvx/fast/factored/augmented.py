"""The constraints on Ω as one smooth penalty: an augmented Lagrangian, and soft statements."""

from typing import Any, NamedTuple

import numpy as np

from ...data import Array
from ...knowledge.compiled import Knowledge
from ...models import Problem
from ...terms.soft import SoftPenalty

MIN_STIFFNESS, MAX_STIFFNESS = 5.0, 1e7
"""The range of the penalty parameter. A high one saves rounds, and makes each of them harder."""


class Penalized(NamedTuple):
    """The penalty at one Ω.

    Attributes
    ----------
    slack, multipliers : arrays
        For each row. A multiplier is minus the penalty's derivative in the slack.
    """

    value: float
    slack: Array
    multipliers: Array


class ConstraintPenalty:
    """Holds the multipliers' estimates and the penalty parameters σ from round to round."""

    def __init__(self, problem: Problem, estimates: Array) -> None:
        knowledge, soft_unit = problem.knowledge, problem.soft_unit
        self.rows, size = knowledge.rows, knowledge.rows.n_tasks
        self.is_soft = np.flatnonzero(self.rows.confidence)
        self.soft = SoftPenalty(soft_unit * self.rows.confidence[self.is_soft], size)
        self.least = np.where(self.rows.equality, -np.inf, 0.0)
        self.estimates = estimates
        self.stiffness, self.last_miss = MIN_STIFFNESS, np.inf

    def set_scale(self, R: Array, scale: float) -> None:
        """Make each constraint `stiffness` times as stiff as R, whose curvature is 2·scale."""
        rows, variances = self.rows, np.vecdot(R, R)
        terms = rows.coefficient**2 * (variances[rows.first] + variances[rows.second])
        gradients = np.bincount(rows.row, terms, len(rows)) + 0.2 * rows.sizes**2 / len(R)
        self.sigma = 2 * scale * self.stiffness / np.maximum(gradients, 1e-100)

    def evaluate(self, R: Array) -> Penalized:
        """The penalty at Ω = RRᵀ."""
        slack = self.rows.slack_at_factor(R)
        multipliers = np.maximum(self.estimates - self.sigma * slack, self.least)
        values = (multipliers - self.estimates) * (multipliers + self.estimates) / (2 * self.sigma)
        if self.is_soft.size:
            values[self.is_soft] = self.soft.values(slack[self.is_soft])
            multipliers[self.is_soft] = self.soft.multipliers(slack[self.is_soft])
        return Penalized(float(values.sum()), slack, multipliers)

    def matrix(self, at: Penalized) -> Any:
        """M, which is minus the gradient in Ω. It is overwritten by the next call."""
        return self.rows.combination(at.multipliers)

    def curvature(self, at: Penalized) -> Array:
        """The second derivative in each row's slack."""
        second = np.where(at.multipliers > self.least, self.sigma, 0.0)
        second[self.is_soft] = self.soft.curvature(at.multipliers[self.is_soft])
        return second

    def miss(self, at: Penalized) -> float:
        """How far the multipliers are from settling, in units of the objective."""
        changes = (at.multipliers - self.estimates) ** 2 / self.sigma
        changes[self.is_soft] = 0
        return float(changes.sum())

    def update(self, at: Penalized, solved: bool) -> None:
        """Adopt the multipliers. Stiffen if they settle slowly, and relax after a hard round."""
        miss = self.miss(at)
        if solved and miss > 0.1 * self.last_miss:
            self.stiffness = min(3 * self.stiffness, MAX_STIFFNESS)
        elif not solved:
            self.stiffness = max(self.stiffness / 2, MIN_STIFFNESS)
        self.estimates, self.last_miss = at.multipliers, miss

    def dual_offset(self, at: Penalized) -> float:
        """The constant c for which the constraints' true cost is at least c − ⟨M, Ω⟩."""
        offset = at.multipliers @ self.rows.bound + self.soft.offset(at.multipliers[self.is_soft])
        return float(offset)


def soft_cost(knowledge: Knowledge, soft_unit: float, R: Array) -> float:
    """What the soft statements add to the objective at Ω = RRᵀ."""
    soft, cost = SoftPenalty(knowledge.rows.confidence, len(R)), 0.0
    if soft.weights.any():
        cost += float(soft.values(knowledge.rows.slack_at_factor(R)).sum())
    for region in knowledge.regions:
        if region.confidence:
            distance = np.linalg.norm(R @ R.T - region.project(R @ R.T))
            cost += region.confidence / 2 * float(distance / soft.width) ** 2
    return soft_unit * cost
