"""The Karush–Kuhn–Tucker (KKT) conditions at a solution, and its dual variables by name.

The coefficients W are a sum of components. A model that learns the task covariance Ω has the
penalty (λ₂/2) tr(Ω⁻¹(VᵀV + εI)) on one component V. With G the gradient in V of the loss and all
other terms, the Lagrangian's derivatives in V and Ω vanish where

    GΩ + λ₂V = 0    and    Z = νI − GᵀG/(2λ₂) − (λ₂ε/2)Ω⁻² − Σ μᵢAᵢ,

for the multipliers ν of tr Ω = 1, Z ⪰ 0 of Ω ⪰ 0, and μᵢ of ⟨Aᵢ, Ω⟩ ≥ cᵢ.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..data import Array, Data
from ..errors import InputError
from ..fast.loss import profile_loss
from ..knowledge.compiled import MAX_TASKS_DENSE
from ..models import Model, Problem
from ..models.result import Result
from ..terms.cvxpy_form import describe, distinct_names, penalty_name
from ..terms.penalty import has_numpy_form
from ..terms.protocols import Proximable, Smooth
from ..terms.soft import SoftPenalty
from .preparation import prepare_problem
from .scoring import score
from .solution import Solution
from .threads import one_blas_thread
from .warm_start import as_start


@dataclass(frozen=True, repr=False)
class Optimality:
    """The result of `optimality`.

    Attributes
    ----------
    residuals : dict
        The largest error in "stationarity", "primal feasibility", "dual feasibility" and
        "complementarity". All are 0 at an optimum.
    duals : dict
        "trace" is ν and "psd" is Z. A term on Ω has the multipliers of its constraints, and a
        term on W its subgradient, which for a constraint is the multiplier of its normal.
    source : {"fast", "exact"}
        The route that the multipliers come from.
    """

    residuals: dict[str, float]
    duals: dict[str, Any]
    source: str
    _problem: Problem = field(compare=False)

    @cached_property
    def multipliers(self) -> dict[str, list[Array]]:
        """For each of your functions by name, the optimal multiplier of each of its constraints.

        They come in the order in which it returns them, with the shapes and the signs of CVXPY's
        `dual_value`. The first use takes one solve by a conic solver.
        """
        from ..exact.multipliers import multipliers_as_written

        with one_blas_thread():
            return multipliers_as_written(self._problem)

    def __repr__(self) -> str:
        lines = [f"{name:<20}{value:.1e}" for name, value in self.residuals.items()]
        return "\n".join([*lines, f"duals of the {self.source} route: {'; '.join(self.duals)}"])


def optimality(model: Model, data: Data, solution: Solution) -> Optimality:
    """The KKT residuals of a solution, and the dual variables that go with it.

    They come from the fast route's own multipliers if the loss is smooth, the terms on Ω are
    linear, and no component has two nonsmooth terms. Otherwise they are those of one proximal
    step from the solution, which the exact route takes.

    Parameters
    ----------
    model : Model
        The loss and the terms, with a value for every hyperparameter.
    data : TaskData or TaskStatistics
        The tasks' rows, or their sufficient statistics.
    solution : Solution
        What `solve` returned for this model and data.

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> data = mx.TaskData.from_arrays([[[0], [1]], [[0], [2]]], [[0, 1], [0, 4]])
    >>> model = mx.KMTRL(0.1, 0.1, [mx.Order((0, 0), (1, 1), margin=0)])
    >>> found = mx.optimality(model, data, mx.solve(model, data, tol=1e-10))
    >>> list(found.duals)
    ['SquaredNorm', '(0, 0) is more related than (1, 1)', 'trace', 'psd']
    >>> max(found.residuals.values()) < 1e-4
    True
    """
    with one_blas_thread():
        given = Problem.bind(model, data)
        problem = prepare_problem(given, "auto")[0].majorized(solution.components)
        statements = given.statements
        same_terms = [entry.statement for entry in solution.account] == list(statements)
        if not same_terms or set(solution.components) != set(problem.components):
            raise InputError("The solution is not a fit of this model: their terms differ.")
        if problem.omega is not None and problem.omega.size > MAX_TASKS_DENSE:
            raise InputError(
                f"The multiplier of Ω ⪰ 0 is formed for up to {MAX_TASKS_DENSE:,} tasks."
            )
        point = replace(as_start(problem, statements, solution), variables=solution.variables)
        own = solution.method == "fast" and _needs_no_solver(problem)
        if own:
            found = _from_multipliers(problem, point)
        else:
            from ..exact.duals import proximal_step

            found = proximal_step(problem, point)
        stationarity, slackness, duals = found
        names = [*map(penalty_name, problem.terms), *map(describe, statements), "trace", "psd"]
        named = dict(zip(distinct_names(names), duals, strict=False))
        negative = 0.0
        if point.factor is not None and problem.omega is not None:
            negative = max(-np.linalg.eigvalsh(named["psd"])[0], 0.0)
            slackness = _largest([slackness, np.sum(named["psd"] @ point.factor * point.factor)])
        violation = max(term.violation * term.unit for term in score(problem, point).terms)
    residuals = {
        "stationarity": stationarity,
        "primal feasibility": violation,
        "dual feasibility": float(negative),
        "complementarity": slackness,
    }
    return Optimality(residuals, named, "fast" if own else "exact", problem)


def _needs_no_solver(problem: Problem) -> bool:
    """Whether stationarity alone determines each term's subgradient."""
    omega, knowledge = problem.omega, problem.knowledge
    n_nonsmooth = [
        sum(not isinstance(term, Smooth) for term in terms)
        + bool(omega and omega.component == name)
        for name, terms in problem.components.items()
    ]
    linear = not (knowledge.regions or knowledge.cvxpy_only or (omega and not omega.weight))
    plain = all(map(has_numpy_form, problem.terms)) and not (problem.on_sum or problem.joint)
    return problem.has_smooth_loss and linear and plain and max(n_nonsmooth) <= 1


def _from_multipliers(problem: Problem, point: Result) -> tuple[float, float, list[Array | float]]:
    """The residuals of stationarity and of complementarity, and the duals in the terms' order."""
    # The loss is linearised at the best intercepts for this W, which should be the solution's.
    minorant = profile_loss(problem).linearize(point.W)
    residuals, slackness = [minorant.intercepts - point.b], 0.0
    duals: list[Array | float] = []
    on_omega: list[Array | float] = []
    for name in problem.components:
        V, terms = point.components[name], problem.components[name]
        smooth = {id(term): term.gradient(V) for term in terms if isinstance(term, Smooth)}
        residual = G = minorant.gradient + sum(smooth.values())
        for term in terms:
            if id(term) in smooth:
                duals.append(smooth[id(term)])
            else:
                assert isinstance(term, Proximable)
                duals.append(_subgradient(term, V, G))
                residual = G + duals[-1]
        if problem.omega is not None and name == problem.omega.component:
            residual, slackness, on_omega = _on_omega(problem, point, G)
        residuals.append(residual)
    return _largest(residuals), slackness, duals + on_omega


def _subgradient(term: Proximable, V: Array, G: Array) -> Array:
    """A subgradient of the term at the result of one proximal gradient step from V.

    At an optimum that step stays at V, and the subgradient is −G.
    """
    step = float(np.linalg.norm(V) or 1.0) / float(np.linalg.norm(G) or 1.0)
    return (V - step * G - term.prox(V - step * G, step)) / step


def _on_omega(
    problem: Problem, point: Result, G: Array
) -> tuple[Array, float, list[Array | float]]:
    """The residual GΩ + λ₂V, the largest |μᵢ · slackᵢ|, and the duals μ, ν and Z.

    Z = νI − M by the module's second equation, and ⟨Z, Ω⟩ = 0 then gives ν = ⟨M, Ω⟩.
    """
    omega, rows, R = problem.omega, problem.knowledge.rows, point.factor
    assert omega is not None
    assert R is not None
    V, G, matrix = omega.oriented(point.components[omega.component]), omega.oriented(G), R @ R.T
    slack = rows.slack(matrix)
    soft = SoftPenalty(problem.soft_unit * rows.confidence, len(R)).multipliers(slack)
    hard = np.where(
        rows.confidence > 0, 0.0, 0.0 if point.multipliers is None else point.multipliers
    )
    M = G.T @ G / (2 * omega.weight) + rows.combination(hard + soft).toarray()
    if omega.epsilon:
        M += omega.weight * omega.epsilon / 2 * np.linalg.matrix_power(matrix, -2)
    trace = float(np.vdot(M, matrix))
    multipliers = [(hard + soft)[rows.owner == owner] for owner in range(len(omega.terms))]
    duals: list[Array | float] = [*multipliers, trace, trace * np.eye(len(R)) - M]
    return G @ matrix + omega.weight * V, _largest([hard * slack]), duals


def _largest(parts: Iterable[Array | float]) -> float:
    return max(float(np.abs(part).max(initial=0)) for part in parts)
