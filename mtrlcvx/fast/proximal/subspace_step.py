"""iASO's step for U at a fixed Θ, for the squared loss: one factorisation serves every Θ."""

from typing import Any

import numpy as np

from ...models.problem import Problem
from ...models.result import Result
from ...terms import NearSubspace
from ..loss import ProfiledLoss
from .engines import quickest_engine


class SubspaceSystem:
    """Solves (Hₖ + 2(α + β)I − 2βΘΘᵀ) uₖ = −gₖ for every task, by Woodbury's identity."""

    def __init__(self, loss: ProfiledLoss, shape: tuple[int, int], term: NearSubspace) -> None:
        gradient = loss.evaluate(np.zeros(shape))[1]
        shift = np.full((shape[0], 1), 2 * (term.alpha + term.beta))
        self.loss, self.invert = loss, loss.curvature(np.zeros(shape)).solver(shift)
        self.ridge, self.beta = self.invert(-gradient), term.beta

    def solve(self, convex: Problem) -> Result:
        """The optimum of a problem whose one term is the majorant at some Θ."""
        majorant: Any = convex.terms[0]
        U, theta = self.ridge, majorant.basis
        if theta.size:
            ones = np.ones(U.shape[1])
            pulled = np.array([self.invert(np.outer(column, ones)) for column in theta.T]).T
            core = np.eye(theta.shape[1]) - 2 * self.beta * theta.T @ pulled
            # At α = 0 a task's rows may say nothing about a direction in Θ, so it can be singular.
            values, vectors = np.linalg.eigh(core)
            along = np.vecmat(U.T @ theta, vectors) / np.where(values > 1e-12, values, np.inf)
            U = U + 2 * self.beta * np.matvec(pulled, np.matvec(vectors, along)).T
        at_U = self.loss.linearize(U)
        objective = at_U.value + majorant.value(U)
        return Result(dict.fromkeys(convex.components, U), at_U.intercepts, objective, objective)


def subspace_system(problem: Problem, loss: ProfiledLoss) -> SubspaceSystem | None:
    """The linear system for U, where there is one and factorising it is affordable."""
    term, *others = problem.terms
    if others or not isinstance(term, NearSubspace) or not term.beta or not loss.is_quadratic:
        return None
    affordable = quickest_engine(problem) == "splitting"
    return SubspaceSystem(loss, problem.shape, term) if affordable else None
