"""iASO, the one model that is not convex: alternate between U and Θ, from cASO's optimum.

cASO is a relaxation, so its lower bound holds for iASO too. An answer that meets it is global.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..data import Array, Data
from ..fast import solve_fast
from ..fast.alternating import Step
from ..fast.fit import Fit, make_fit
from ..fast.monitor import Progress
from ..models import IASO, Composite, Problem
from ..models.problem import Answer, check_arguments
from ..terms import NonNegative, Penalty, SharedSubspace, SquaredNorm, SubspaceRidge
from ..terms.parameters import check_count

ROUNDS, RELAXED_ITERATIONS = 3000, 20_000


class Alternated(NamedTuple):
    """An answer, and whether it is settled: neither U nor Θ can be bettered by itself."""

    answer: Answer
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
            name: getattr(model, name) for name in ("loss", "weighting", "shared", "nonnegative")
        }
        self.model, self.relaxed = model, Problem.bind(Composite([relaxation], **options), data)

    def at_best_theta(self, U: Array) -> Problem:
        """The problem in U while Θ is held at these coefficients' leading singular vectors."""
        alpha, beta = self.model.alpha, self.model.beta
        theta = np.linalg.svd(U, full_matrices=False)[0][:, : self.model.rank if U.any() else 0]
        fixed = SubspaceRidge(theta, np.full(theta.shape[1], alpha), alpha + beta)
        signs = [term for term in self.relaxed.components["W"] if isinstance(term, NonNegative)]
        return replace(self.relaxed, components=self.relaxed.components | {"W": [fixed, *signs]})

    def solve(
        self,
        tol: float,
        max_iter: int | None = None,
        start: Answer | None = None,
        progress: Progress | None = None,
    ) -> Alternated:
        """Alternate until the bound is met, or a round gains less than a hundredth of `tol`."""
        relaxed = solve_fast(self.relaxed, tol / 10, RELAXED_ITERATIONS, start)
        fit, gap, bound = make_fit(self.relaxed), self.relaxed.gap, relaxed.lower_bound
        point = self._rescored(self.relaxed, relaxed)
        if not self.model.alpha and gap(point.objective, bound) > tol:
            # ASO's relaxation has no penalty, and overfits. Begin with a ridge, which is Θ = 0.
            point = self._next(replace(point, components=_zeros(point)), fit, tol)[0]
        history, settled = [(0, point.objective, bound)], False
        while gap(point.objective, bound) > tol and len(history) <= (max_iter or ROUNDS):
            following, least = self._next(point, fit, tol)
            if gap(point.objective, following.objective) <= tol / 100:
                settled = gap(point.objective, least) <= tol
                break
            point = following
            history.append((len(history), point.objective, bound))
            if progress is not None:
                progress(len(history) - 1, gap(history[-2][1], least))
        bound = min(bound, point.objective)
        answer = replace(point, lower_bound=bound, n_iter=len(history) - 1, history=history)
        return Alternated(answer, settled or gap(point.objective, bound) <= tol)

    def _next(self, point: Answer, fit: Fit, tol: float) -> tuple[Answer, float]:
        """One round, and a bound on what any U can reach at the point's own Θ."""
        fixed = self.at_best_theta(point.components["W"])
        step = Step(fixed, fit, np.array(list(point.components.values())), tol / 10)
        components = dict(zip(fixed.components, step.parts, strict=True))
        moved = Answer(components, step.cut.intercepts, step.objective)
        return self._rescored(fixed, moved), step.lower_bound

    def _rescored(self, scored_by: Problem, answer: Answer) -> Answer:
        """The answer to another problem on the same loss, with iASO's objective for its own."""
        U = answer.components["W"]

        def penalty(problem: Problem) -> float:
            terms: list[Any] = problem.components["W"]
            return sum(term.value(U) for term in terms)

        objective = answer.objective - penalty(scored_by) + penalty(self.at_best_theta(U))
        return replace(answer, objective=objective)


def _zeros(answer: Answer) -> dict[str, Array]:
    return {name: np.zeros_like(part) for name, part in answer.components.items()}
