"""Alternating optimisation: minimise over one block of variables at a time, the others fixed.

The blocks are W and cASO's M or, in a model without M, the components of W. It stops on the same
certificate as the other engines, and an iteration is one round over all blocks.
"""

from dataclasses import replace

import numpy as np

from ...data import Array
from ...models.problem import Problem, Result
from ...terms import HingeLoss, SharedSubspace
from ..loss.curvature import Curvature
from ..loss.profiled import Linearization, ProfiledLoss, profile_loss
from ..monitor import Monitor
from .certificate import Composition
from .engines import ENGINES, quickest_engine

STEP_ITERATIONS = 5000


def why_not_alternating(problem: Problem) -> str | None:
    """Why there is nothing to alternate between, or None if there is."""
    if _has_subspace(problem):
        return None
    if len(problem.components) == 1:
        hint = "" if problem.omega is None else " (method='paper' alternates W and Ω)"
        return f"the model has neither a shared subspace nor several components{hint}"
    if isinstance(problem.loss, HingeLoss):
        return "one component at a time can come to a stand at a kink of the hinge loss"
    return None


def run_alternating(problem: Problem, parts: Array, monitor: Monitor) -> None:
    fit = profile_loss(problem)
    whole = Composition(problem, fit, parts)
    steps = 1 / whole.metric
    while not monitor.done:
        tol = np.clip(0.1 * monitor.gap, 0.1 * monitor.tol, 1e-3)
        if _has_subspace(problem):
            step = Step(_at_best_subspace(problem, parts), fit, parts, tol)
            parts, cut, feasible = step.parts, step.cut, step.is_feasible
        else:
            parts, feasible = _round_of_components(problem, fit, parts, tol)
            cut = fit.linearize(parts.sum(axis=0))
        # This prox only supplies the penalties' slopes for the bound. Its point is not taken.
        whole.prox(parts - steps * (cut.slope + whole.smooth_gradient(parts)), steps)
        answer, bound = whole.score(parts, cut)
        monitor.n_iter += 1
        monitor.record(answer if feasible else replace(answer, objective=np.inf), bound)


class Step(Composition):
    """One block's problem, solved. It keeps its best point, and the loss's plane from there."""

    def __init__(self, problem: Problem, fit: ProfiledLoss, start: Array, tol: float) -> None:
        super().__init__(problem, fit, start)
        self.objective = np.inf
        monitor = Monitor(problem, tol, STEP_ITERATIONS)
        monitor.min_iter = 2  # A start that is already within `tol` must still be improved.
        ENGINES[quickest_engine(problem)](self, start, monitor)
        self.lower_bound, self.is_feasible = monitor.lower_bound, np.isfinite(self.objective)

    def score(self, parts: Array, cut: Linearization) -> tuple[Result, float]:
        answer, bound = super().score(parts, cut)
        if answer.objective <= self.objective * (1 + 1e-13):
            self.parts, self.cut, self.objective = parts.copy(), cut, answer.objective
        return answer, bound


class ShiftedLoss(ProfiledLoss):
    """The loss as a function of one component, with the sum of the others held fixed."""

    def __init__(self, fit: ProfiledLoss, others: Array) -> None:
        self.fit, self.others, self.is_quadratic = fit, others, fit.is_quadratic

    def evaluate(self, W: Array) -> tuple[float, Array]:
        return self.fit.evaluate(W + self.others)

    def linearize(self, W: Array) -> Linearization:
        cut = self.fit.linearize(W + self.others)
        return cut._replace(offset=cut.offset + float(np.sum(cut.slope * self.others)))

    def curvature(self, damping: float = 0.0) -> Curvature:
        return self.fit.curvature(damping)


def _has_subspace(problem: Problem) -> bool:
    return any(isinstance(term, SharedSubspace) for term in problem.terms)


def _at_best_subspace(problem: Problem, parts: Array) -> Problem:
    components = {
        name: [term.majorant(part) if isinstance(term, SharedSubspace) else term for term in terms]
        for (name, terms), part in zip(problem.components.items(), parts, strict=True)
    }
    return replace(problem, components=components)


def _round_of_components(
    problem: Problem, fit: ProfiledLoss, parts: Array, tol: float
) -> tuple[Array, bool]:
    """The components after one round, and whether they all meet their constraints."""
    parts, feasible = parts.copy(), True
    for at, (name, terms) in enumerate(problem.components.items()):
        shifted = ShiftedLoss(fit, np.delete(parts, at, axis=0).sum(axis=0))
        step = Step(replace(problem, components={name: terms}), shifted, parts[[at]], tol)
        parts[at], feasible = step.parts[0], feasible and step.is_feasible
    return parts, feasible
