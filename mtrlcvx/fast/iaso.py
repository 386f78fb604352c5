"""iASO, the one model that is not convex: alternate between U and Θ, from cASO's optimum.

cASO is a relaxation, so its lower bound holds for iASO too. An answer that meets it is global.
"""

from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..data import Array, Data
from ..models import IASO, Composite, Problem
from ..models.problem import Result, check_arguments
from ..terms import NonNegative, Penalty, SharedSubspace, SquaredNorm, SubspaceRidge
from ..terms.parameters import check_count
from . import solve_fast
from .loss.fit import Fit, make_fit
from .monitor import Progress
from .proximal.alternating import Step
from .proximal.engines import quickest_engine
from .proximal.subspace_step import SubspaceSystem

ROUNDS, RELAXED_ITERATIONS = 2000, 20_000


class Alternated(NamedTuple):
    """An answer, and whether it is settled: neither U nor Θ can be bettered by itself."""

    answer: Result
    settled: bool


class Subspaces:
    """iASO on some data, as its convex relaxation and as a convex problem for each Θ."""

    def __init__(self, model: IASO, data: Data) -> None:
        check_arguments(model, data)
        check_count(model.rank, "rank", data.n_features, "features")
        # As α or β goes to 0, cASO's penalty goes to α‖U‖².
        relaxation: Penalty = SquaredNorm(2 * model.alpha)
        if model.alpha and model.beta:
            relaxation = SharedSubspace(model.alpha, model.beta, model.rank)
        options = {
            name: getattr(model, name)
            for name in ("loss", "weighting", "shared", "nonnegative", "fit_intercept")
        }
        self.model, self.relaxed = model, Problem.bind(Composite([relaxation], **options), data)

    def at_best_theta(self, U: Array) -> Problem:
        """The problem in U while Θ is held at these coefficients' leading singular vectors."""
        alpha, beta, theta = self.model.alpha, self.model.beta, self._theta(U)
        fixed = SubspaceRidge(theta, np.full(theta.shape[1], alpha), alpha + beta)
        signs = [term for term in self.relaxed.components["W"] if isinstance(term, NonNegative)]
        return replace(self.relaxed, components=self.relaxed.components | {"W": [fixed, *signs]})

    def solve(
        self,
        tol: float,
        max_iter: int | None = None,
        start: Result | None = None,
        progress: Progress | None = None,
    ) -> Alternated:
        """Alternate until the bound is met, or a round gains less than a hundredth of `tol`."""
        relaxed = solve_fast(self.relaxed, tol / 10, RELAXED_ITERATIONS, start)
        gap, bound = self.relaxed.gap, relaxed.lower_bound
        point = self._rescored(self.relaxed, relaxed)
        if not self.model.alpha and gap(point.objective, bound) > tol:
            # ASO's relaxation has no penalty, and overfits. Begin with a ridge, which is Θ = 0.
            point = self._round(np.zeros(self.relaxed.shape), point, tol)[0]
        history, settled = [(0, point.objective, bound)], False
        before, streak = point.components["W"], 0
        while gap(point.objective, bound) > tol and len(history) <= (max_iter or ROUNDS):
            # Θ turns slowly but steadily, so take it from a U ahead of this one while that pays.
            U = point.components["W"]
            following, least = self._round(U + streak / (streak + 3) * (U - before), point, tol)
            if gap(point.objective, following.objective) > tol / 100:
                point, before, streak = following, U, streak + 1
            elif streak:
                streak = 0
            else:
                settled = gap(point.objective, least) <= tol
                break
            history.append((len(history), point.objective, bound))
            if progress is not None:
                progress(len(history) - 1, gap(history[-2][1], point.objective))
        bound = min(bound, point.objective)
        answer = replace(point, lower_bound=bound, n_iter=len(history) - 1, history=history)
        return Alternated(answer, settled or gap(point.objective, bound) <= tol)

    @cached_property
    def _fit(self) -> Fit:
        return make_fit(self.relaxed)

    @cached_property
    def _system(self) -> SubspaceSystem | None:
        """The linear system for U, where there is one and factorising it is affordable."""
        model, problem = self.model, self.relaxed
        plain = model.shared is None and not model.nonnegative and model.beta
        if plain and self._fit.is_quadratic and quickest_engine(problem) == "splitting":
            return SubspaceSystem(self._fit, problem.shape, model.alpha, model.beta)
        return None

    def _round(self, U: Array, start: Result, tol: float) -> tuple[Result, float]:
        """The best point at U's Θ, and a lower bound on what any point reaches there."""
        fixed = self.at_best_theta(U)
        if self._system is None:
            step = Step(fixed, self._fit, np.array(list(start.components.values())), tol / 10)
            parts, cut, objective, least = step.parts, step.cut, step.objective, step.lower_bound
        else:
            parts = self._system.solve(self._theta(U))[None]
            cut = self._fit.cut(parts[0])
            objective = least = cut.value + _penalty(fixed, parts[0])
        moved = Result(dict(zip(fixed.components, parts, strict=True)), cut.intercepts, objective)
        return self._rescored(fixed, moved), least

    def _rescored(self, scored_by: Problem, answer: Result) -> Result:
        """The answer to another problem on the same loss, with iASO's objective for its own."""
        U = answer.components["W"]
        change = _penalty(self.at_best_theta(U), U) - _penalty(scored_by, U)
        return replace(answer, objective=answer.objective + change)

    def _theta(self, U: Array) -> Array:
        return np.linalg.svd(U, full_matrices=False)[0][:, : self.model.rank if U.any() else 0]


def _penalty(problem: Problem, U: Array) -> float:
    terms: list[Any] = problem.components["W"]
    return sum(term.value(U) for term in terms)
