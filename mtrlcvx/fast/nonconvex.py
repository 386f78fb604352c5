"""A problem with a term that is not convex, such as iASO's, by majorise–minimise.

iASO is alternating structure optimisation, in which the tasks share a subspace with the basis Θ.

It starts at the optimum of the convex relaxation. Each round replaces the term by a convex one
that touches it from above, and solves that problem. For iASO this is the alternation between the
coefficients and Θ. The relaxation's lower bound holds here too, so a point that meets it is global.

The gap need not close, so these rounds end when one gains nothing, and not by the driver's rule.

References
----------
Ando and Zhang (2005), A framework for learning predictive structures from multiple tasks.
Chen, Tang, Liu and Ye (2009), A convex formulation for learning shared structures.
"""

from dataclasses import replace

import numpy as np

from ..data import Array
from ..models.problem import Problem
from ..models.result import Result
from ..terms import NearSubspace
from ..terms.subspace import SubspaceRidge
from .dispatch import engine_for
from .driver import drive
from .general.engine import GeneralEngine
from .loss import ProfiledLoss, profile_loss
from .monitor import Monitor, Observer, Progress
from .proximal.alternating import rescored, solve_block
from .proximal.engines import first_parts, quickest_algorithm

MAX_ROUNDS = 2000
"""Each round is a convex solve, so this limit holds also under a larger `max_iter`."""
RELAXED_ITERATIONS = 20_000
"""The most iterations for one round's convex problem, where that needs the general engine."""
NO_GAIN = 0.01
"""A round that gains less than this share of the tolerance ends the search."""


def solve_nonconvex(
    problem: Problem,
    relaxed: Result,
    tol: float,
    max_iter: int,
    progress: Progress | None,
    observer: Observer | None,
) -> Result:
    """Go on from the relaxation's answer until its bound is met, or a round gains nothing."""
    gap, bound, rounds = problem.overall_gap, relaxed.lower_bound, Rounds(problem, tol)
    point = rescored(relaxed, problem.relaxed(), problem)
    if not all(problem.relaxed().components.values()) and gap(point.objective, bound) > tol:
        # A relaxation without a penalty overfits. Begin at the majorant that touches at 0.
        point = rounds.solve(first_parts(problem, None), point)[0]
    history, stationary = [(0, point.objective, bound)], False
    if observer is not None:
        observer(0, point)
    before, streak = first_parts(problem, point), 0
    while gap(point.objective, bound) > tol and len(history) <= min(max_iter, MAX_ROUNDS):
        # Nesterov's extrapolation of the point where the majorant touches, restarted on a failure.
        parts = first_parts(problem, point)
        following, least = rounds.solve(parts + streak / (streak + 3) * (parts - before), point)
        if gap(point.objective, following.objective) > NO_GAIN * tol:
            point, before, streak = following, parts, streak + 1
        elif streak:
            streak = 0
        else:
            stationary = gap(point.objective, least) <= tol
            break
        history.append((len(history), point.objective, bound))
        if observer is not None:
            observer(len(history) - 1, point)
        if progress is not None:
            progress(len(history) - 1, gap(history[-2][1], point.objective))
    return replace(
        point,
        lower_bound=min(bound, point.objective),
        assumption=relaxed.assumption,
        stationary=stationary or gap(point.objective, bound) <= tol,
        n_iter=len(history) - 1,
        history=history,
    )


class Rounds:
    """Solves the convex problem of each round. They share the loss and its factorisation."""

    def __init__(self, problem: Problem, tol: float) -> None:
        self.problem, self.tol, self.loss = problem, tol, profile_loss(problem)
        self.system = subspace_system(problem, self.loss)

    def solve(self, touching: Array, start: Result) -> tuple[Result, float]:
        """The best point under the majorant that touches there, and a bound on that problem."""
        names = self.problem.components
        convex = self.problem.majorized(dict(zip(names, touching, strict=True)))
        if engine_for(convex) == "general":
            monitor = Monitor(convex, self.tol / 10, RELAXED_ITERATIONS)
            drive(GeneralEngine(convex, self.loss, first_parts(convex, start)), monitor)
            found = monitor.result()
        elif self.system is None:
            found = solve_block(convex, self.loss, first_parts(convex, start), self.tol / 10)
        else:
            found = self.system.solve(convex)
        return rescored(found, convex, self.problem), found.lower_bound


class SubspaceSystem:
    """iASO's step for U at a fixed Θ, for the squared loss with Hessians Hₖ and gradients gₖ at 0.

    It solves (Hₖ + 2(α + β)I − 2βΘΘᵀ) uₖ = −gₖ for every task. By Woodbury's identity, one
    factorisation serves every Θ.
    """

    def __init__(self, loss: ProfiledLoss, shape: tuple[int, int], term: NearSubspace) -> None:
        gradient = loss.evaluate(np.zeros(shape))[1]
        shift = np.full((shape[0], 1), 2 * (term.alpha + term.beta))
        self.loss, self.invert = loss, loss.curvature(np.zeros(shape)).solver(shift)
        self.ridge, self.beta = self.invert(-gradient), term.beta

    def solve(self, convex: Problem) -> Result:
        """The optimum of a problem whose one term is the majorant at some Θ."""
        majorant = convex.terms[0]
        assert isinstance(majorant, SubspaceRidge)
        U, theta = self.ridge, majorant.basis
        if theta.size:
            ones = np.ones(U.shape[1])
            inverse_theta = np.array([self.invert(np.outer(column, ones)) for column in theta.T]).T
            capacitance = np.eye(theta.shape[1]) - 2 * self.beta * theta.T @ inverse_theta
            # At α = 0 a task's rows may say nothing about a direction in Θ, so it can be singular.
            values, vectors = np.linalg.eigh(capacitance)
            along = np.vecmat(U.T @ theta, vectors) / np.where(values > 1e-12, values, np.inf)
            U = U + 2 * self.beta * np.matvec(inverse_theta, np.matvec(vectors, along)).T
        at_U = self.loss.linearize(U)
        objective = at_U.value + majorant.value(U)
        return Result(dict.fromkeys(convex.components, U), at_U.intercepts, objective, objective)


def subspace_system(problem: Problem, loss: ProfiledLoss) -> SubspaceSystem | None:
    """The linear system for U, where there is one and factorising it is affordable."""
    term, *others = problem.terms
    if others or not isinstance(term, NearSubspace) or not term.beta or not loss.is_quadratic:
        return None
    affordable = quickest_algorithm(problem) == "splitting"
    return SubspaceSystem(loss, problem.shape, term) if affordable else None
