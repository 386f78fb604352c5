"""Recompute the objective and the feasibility of any point, from the rows and by no solver."""

from typing import Any

import numpy as np

from ..data import Array, TaskData
from ..fast.factored.augmented import soft_cost
from ..fast.proximal.penalties import nearest_allowed
from ..models.problem import Problem, Result
from ..terms import Penalty, SquaredNuclearNorm

VARIANCE_FLOOR = 1e-10
"""Ω's eigenvalues count as at least this, since those of a matrix are known only up to rounding."""


def evaluate(problem: Problem, answer: Result) -> tuple[float, float]:
    """The objective, and the largest violation of any constraint relative to its size."""
    apart = answer.b - answer.b.mean()
    objective = _loss(problem, answer) + problem.intercept_ridge / 2 * float(apart @ apart)
    violation, size = 0.0, float(np.abs(answer.W).max()) or 1.0
    omega = problem.omega
    if omega is not None and answer.factor is None:
        problem = problem.with_omega_replaced(SquaredNuclearNorm(omega.weight))
    elif omega is not None and answer.factor is not None:
        V = omega.oriented(answer.components[omega.component])
        value, violation = _covariance(problem, V, answer.factor)
        objective += value
    placed = [(terms, answer.components[name]) for name, terms in problem.components.items()]
    for terms, part in [*placed, (problem.on_sum, answer.W)]:
        for term in terms:
            value, missed = _penalty(problem, term, part)
            objective, violation = objective + value, max(violation, missed / size)
    return objective, violation


def _loss(problem: Problem, answer: Result) -> float:
    if not isinstance(problem.data, TaskData):
        problem = problem.as_rows()
    data, W = problem.data, answer.W
    assert isinstance(data, TaskData)
    scores = [data.task_rows(k)[0] @ W[:, k] + answer.b[k] for k in range(data.n_tasks)]
    loss: Any = problem.loss
    if hasattr(loss, "value"):
        return float(problem.costs @ loss.value(np.concatenate(scores), data.y))
    import cvxpy as cp

    return float(loss.cvxpy(cp.Constant(np.concatenate(scores)), data.y, problem.costs).value)


def _penalty(problem: Problem, term: Penalty, W: Array) -> tuple[float, float]:
    if not hasattr(term, "value"):
        from ..exact.route import term_value

        return term_value(term, W)
    if not hasattr(term, "prox"):
        return term.value(W), 0.0
    return term.value(W), float(np.abs(nearest_allowed(term, W, problem.spread) - W).max())


def _covariance(problem: Problem, V: Array, R: Array) -> tuple[float, float]:
    assert problem.omega is not None
    knowledge, epsilon = problem.knowledge, problem.omega.epsilon
    basis, lengths, _ = np.linalg.svd(R, full_matrices=False)
    variances, inside = np.maximum(lengths**2, VARIANCE_FLOOR), V @ basis
    outside = np.sum((V - inside @ basis.T) ** 2) + epsilon * (len(R) - len(lengths))
    trace = np.sum((np.sum(inside**2, axis=0) + epsilon) / variances) + outside / VARIANCE_FLOOR
    value = problem.omega.weight / 2 * float(trace) + soft_cost(knowledge, problem.soft_unit, R)

    rows = knowledge.rows
    missed = rows.violation(rows.slack_at_factor(R)) / rows.sizes
    violations = [abs(np.sum(R * R) - 1), missed[rows.confidence == 0].max(initial=0)]
    for region in knowledge.regions:
        if not region.confidence:
            violations.append(np.linalg.norm(region.project(R @ R.T) - R @ R.T))
    if knowledge.exact_only:
        from ..exact.route import knowledge_value

        cost, violation = knowledge_value(problem, knowledge.exact_only, R @ R.T)
        value += cost
        violations.append(violation)
    return value, float(max(violations))
