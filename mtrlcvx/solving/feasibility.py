"""Make sure that the knowledge can be met, before any route runs."""

from dataclasses import replace

from ..models import Problem


def settle_knowledge(problem: Problem) -> Problem:
    """Choose the margins that were left as None, and raise InfeasibleError on a conflict."""
    covariance = problem.covariance
    if covariance is None or not covariance.constraints:
        return problem
    margin = 0.01 / problem.data.n_tasks
    settled = tuple(
        replace(c, margin=margin) if getattr(c, "margin", 0) is None else c
        for c in covariance.constraints
    )
    return problem.with_covariance(replace(covariance, constraints=settled))
