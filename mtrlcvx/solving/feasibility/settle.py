"""Make sure that the knowledge can be met, before any route runs."""

from dataclasses import replace

from ...knowledge.compiled import Knowledge
from ...knowledge.feasibility import FeasibilityProblem
from ...models import Problem
from .conflicts import explain
from .margins import examine


def settle_knowledge(problem: Problem) -> Problem:
    """Choose the margins that were left as None, and raise InfeasibleError on a conflict."""
    covariance = problem.omega
    if covariance is None or not covariance.terms:
        return problem
    return replace(problem, omega=replace(covariance, knowledge=settled(covariance.knowledge)))


def settled(knowledge: Knowledge) -> Knowledge:
    """The same for knowledge without a problem."""
    hard = FeasibilityProblem.of(knowledge)
    margin, suspects = examine(hard)
    if suspects:
        raise explain(hard, suspects)
    return knowledge.with_default_margin(margin)
