"""Solve a problem with CVXPY, and read the answer back."""

from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np

from ..data import Array, TaskData, TaskStatistics
from ..errors import InputError
from ..models.problem import Problem, Result
from ..terms import Penalty, SquaredLoss
from ..terms.cvxpy_form import form_on_w
from .formulation import Formulation, Units
from .knowledge import PosedKnowledge
from .solvers import Outcome, run


def solve_exact(
    problem: Problem,
    accuracy: float,
    solver: str | None = None,
    options: dict[str, Any] | None = None,
    like: Result | None = None,
    fixed_W: Array | None = None,
) -> tuple[Result | None, Outcome]:
    """The solver's point, with the solver's own objective. `like` only suggests the units."""
    problem = _compressed(problem)
    form = Formulation(problem, Units.guess(problem, like))
    posed = form.problem
    if fixed_W is not None:
        fixed = fixed_W / form.units.W == form.W / form.units.W
        posed = cp.Problem(posed.objective, [*posed.constraints, fixed])
    outcome = run(posed, solver, accuracy, options)
    if form.W.value is None or not np.isfinite(form.W.value).all():
        return None, outcome
    unit = form.units.objective
    components = {name: np.array(part.value) for name, part in form.components.items()}
    objective = unit * float(posed.objective.value)
    answer = Result(components, np.array(form.b.value), objective, objective - unit * outcome.error)
    answer.n_iter = outcome.n_iter
    if problem.omega is not None:
        _read_covariance(problem, form, answer)
    return answer, outcome


def _read_covariance(problem: Problem, form: Formulation, answer: Result) -> None:
    """Take Ω and V from one factorisation of the block, so that V lies in Ω's range exactly."""
    assert problem.omega is not None
    n_tasks = problem.omega.size
    n_features = sum(problem.shape) - n_tasks
    values, vectors = np.linalg.eigh(form.block.value)
    root = vectors * np.sqrt(values.clip(0))
    basis, lengths, rotation = np.linalg.svd(root[:n_tasks], full_matrices=False)
    kept = lengths > 1e-7 * lengths[0]
    answer.factor = basis[:, kept] * lengths[kept] / np.linalg.norm(lengths[kept])
    if problem.omega.weight > 0:
        U = root[n_tasks : n_tasks + n_features] @ rotation[kept].T
        answer.components[problem.omega.component] = problem.omega.oriented(
            form.units.W * (U * lengths[kept]) @ basis[:, kept].T
        )
    answer.totals = form.units.objective * form.knowledge.multipliers()


def _compressed(problem: Problem) -> Problem:
    """Replace many rows by their statistics, which give the same squared loss."""
    data = problem.data
    if not isinstance(data, TaskData) or not isinstance(problem.loss, SquaredLoss):
        return problem
    if data.n_rows > 4 * (data.n_features + 1) * data.n_tasks:
        return replace(problem, data=TaskStatistics.from_data(data))
    return problem


def term_value(term: Penalty, W: Array) -> tuple[float, float]:
    """A term's value at W by its CVXPY form, and by how much W misses its constraints."""
    form = form_on_w(term, cp.Constant(W))
    return _least_cost(form.cost, form.constraints)


def knowledge_value(problem: Problem, constraints: list[Any], omega: Array) -> tuple[float, float]:
    """The same for constraints on Ω."""
    tasks, unit = problem.knowledge.tasks, problem.soft_unit
    posed = PosedKnowledge(constraints, cp.Constant(omega), tasks, unit)
    return _least_cost(posed.cost, posed.constraints)


def _least_cost(cost: Any, constraints: list[Any]) -> tuple[float, float]:
    """A cost at the best values of any variables that it has, and the largest violation."""
    inner = cp.Problem(cp.Minimize(cost), constraints)
    if inner.variables():
        status = run(inner, None, 1e-8).status
        if status in cp.settings.INF_OR_UNB:
            return np.inf, np.inf
        if status not in cp.settings.SOLUTION_PRESENT:
            raise InputError(f"A term could not be evaluated: the solver ended with {status!r}.")
    violation = max((np.max(item.violation(), initial=0) for item in constraints), default=0.0)
    return float(cost.value), float(violation)
