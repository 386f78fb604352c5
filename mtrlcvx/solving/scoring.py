"""Recompute the objective and the feasibility of any point, term by term and from the rows.

No solver's own record of them is used. Each term is evaluated by its NumPy methods or by its CVXPY
expression, which are written independently. W holds the coefficients, of d features by K tasks, b
the intercepts, and Ω the covariance of the tasks.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..data import Array
from ..exact.known_variables import KnownVariables
from ..exact.units import Units
from ..fast.factored.lagrangian import soft_cost
from ..fast.proximal.penalties import nearest_allowed
from ..knowledge.compiled import MAX_TASKS_DENSE
from ..knowledge.statement import Statement
from ..models.omega import Omega
from ..models.problem import Problem
from ..models.result import Result
from ..terms import SoftmaxLoss
from ..terms.cvxpy_form import penalty_name
from ..terms.penalty import Penalty, has_numpy_form
from ..terms.protocols import EvaluableLoss, Proximable

VARIANCE_FLOOR = 1e-10
"""Ω's eigenvalues count as at least this, since those of a matrix are known only up to rounding."""
LOSS, ON_OMEGA = "the loss", "the terms on Ω"


class TermScore(NamedTuple):
    """A term's cost, and how far the point is outside its constraints.

    The violation is a distance, as a share of the size of W or of Ω's trace. Times `unit`, it is
    the amount by which the constraint is missed as it is written.
    """

    name: str
    cost: float
    violation: float = 0.0
    unit: float = 1.0


class Score(NamedTuple):
    """The terms of the objective at one point."""

    terms: list[TermScore]

    @property
    def objective(self) -> float:
        return sum(term.cost for term in self.terms)

    @property
    def violation(self) -> float:
        return float(np.max([term.violation for term in self.terms]))


class _Method(NamedTuple):
    """The arguments of `score` that say how terms are to be evaluated."""

    by_cvxpy: bool
    solve: bool
    known: KnownVariables


def score(
    problem: Problem,
    point: Result,
    by_cvxpy: bool = False,
    solve: bool = True,
    variables_in_order: bool = False,
) -> Score:
    """Score by the NumPy forms where there are any or, `by_cvxpy`, by the CVXPY forms.

    A CVXPY form with variables of its own needs a solver, unless the point has their values.
    Without `solve`, the NumPy form stands in for it, or else the cost is NaN. With
    `variables_in_order`, the point has those of every term, so even unnamed ones can be matched.
    """
    problem = problem.as_rows()
    how = _Method(by_cvxpy, solve, KnownVariables(point.variables, variables_in_order))
    # Where W should be 0, a solver's noise is not to be measured against itself.
    natural = Units.guess(problem)
    size = max(float(np.abs(point.W).max()), 0.01 * natural.W)
    units = np.maximum(np.abs(point.W).max(axis=1, keepdims=True), natural.entries).clip(max=size)
    scores = problem.data.as_rows().scores(point.W, point.b)
    terms = [_of_loss(problem, scores, how)]
    placed = [(name, own, point.components[name]) for name, own in problem.components.items()]
    for place, own, part in [*placed, ("W", list(problem.on_sum), point.W)]:
        for term in own:
            name = penalty_name(term) + (f" on {place}" if len(placed) > 1 else "")
            terms.append(_on_w(problem, name, term, part, units, how))
    if problem.intercept_ridge:
        cost = problem.intercept_ridge / 2 * float(len(point.b) * point.b.var())
        terms.append(TermScore("the penalty on b", cost))
    if problem.omega is not None:
        terms.append(_covariance(problem.omega, point))
        if problem.omega.terms:
            costs, misses = zip(*_on_omega(problem, point, how), strict=True)
            terms.append(TermScore(ON_OMEGA, sum(costs), float(np.max(misses))))
    for joint in problem.joint:
        from ..exact.values import value_jointly

        found = value_jointly(problem, joint, point, units, how.known, how.solve)
        terms.append(_as_score(str(joint), found, size))
    return Score(terms)


def loss_at(problem: Problem, scores: Array, costs: Array) -> float:
    """Σ costsᵢ ℓ(scoresᵢ, yᵢ) over the observations."""
    loss, rows = problem.loss, problem.data.as_rows()
    if isinstance(loss, SoftmaxLoss):
        return -float(costs * (rows.y > 0) @ loss.log_probabilities(scores, rows.origin))
    if isinstance(loss, EvaluableLoss):
        return float(costs @ loss.value(scores, rows.y))
    from ..exact.values import loss_value

    return loss_value(problem, scores, costs)


def written_on_omega(problem: Problem) -> list[int]:
    """The positions of the terms on Ω that are known only by the user's CVXPY expressions."""
    knowledge = problem.knowledge
    projected = {region.owner for region in knowledge.regions}
    return [
        at
        for at, term in enumerate(knowledge.constraints)
        if not isinstance(term, Statement) and at not in projected
    ]


def _of_loss(problem: Problem, scores: Array, how: _Method) -> TermScore:
    if isinstance(problem.loss, EvaluableLoss | SoftmaxLoss) and not how.by_cvxpy:
        return TermScore(LOSS, loss_at(problem, scores, problem.costs))
    from ..exact.values import value_of_loss

    return _as_score(LOSS, value_of_loss(problem, scores, problem.costs, how.known, how.solve), 1.0)


def _as_score(name: str, found: tuple[float, float, float] | None, size: float) -> TermScore:
    """A `TermScore` from a cost, a distance and a residual, or with a NaN cost from None.

    `size` is its unit if no constraint is missed.
    """
    if found is None:
        return TermScore(name, np.nan)
    cost, distance, residual = found
    return TermScore(name, cost, distance, residual / distance if 0 < distance < np.inf else size)


def _on_w(
    problem: Problem, name: str, term: Penalty, W: Array, units: Array, how: _Method
) -> TermScore:
    """A term's cost and violation at W, or at one component. `units` is the scale of each row."""
    size = float(units.max())
    if how.by_cvxpy or not has_numpy_form(term):
        from ..exact.values import value_on_w

        if found := value_on_w(problem, term, W, units, how.known, how.solve):
            return _as_score(name, found, size)
    if not has_numpy_form(term):
        return TermScore(name, np.nan)
    allowed = nearest_allowed(term, W, problem.null_loss) if isinstance(term, Proximable) else W
    return TermScore(name, term.value(W), float(np.abs(allowed - W).max()) / size, size)


def _covariance(omega: Omega, point: Result) -> TermScore:
    """The penalty (weight/2) tr(Ω⁻¹(VᵀV + εI)) on the component V, and |tr Ω − 1|.

    It is summed in Ω's eigenvectors. Directions outside Ω's range get `VARIANCE_FLOOR`.
    """
    assert point.factor is not None
    V, R = omega.oriented(point.components[omega.component]), point.factor
    basis, lengths, _ = np.linalg.svd(R, full_matrices=False)
    variances, inside = np.maximum(lengths**2, VARIANCE_FLOOR), V @ basis
    outside = np.sum((V - inside @ basis.T) ** 2) + omega.epsilon * (len(R) - len(lengths))
    within = np.sum((np.sum(inside**2, axis=0) + omega.epsilon) / variances)
    cost = omega.weight / 2 * float(within + outside / VARIANCE_FLOOR)
    return TermScore("the covariance", cost, float(abs(np.sum(R * R) - 1)))


def _on_omega(problem: Problem, point: Result, how: _Method) -> Iterator[tuple[float, float]]:
    """Costs and violations that together cover all the terms on Ω."""
    assert point.factor is not None
    knowledge, R, written = problem.knowledge, point.factor, written_on_omega(problem)
    by_cvxpy = how.by_cvxpy and len(R) <= MAX_TASKS_DENSE
    if written or by_cvxpy:
        from ..exact.values import value_on_omega

        omega, terms = R @ R.T, dict(enumerate(knowledge.constraints))
        for at in written:
            found = value_on_omega(problem, [terms.pop(at)], omega, how.known, how.solve)
            yield (found.cost, found.distance) if found else (np.nan, 0.0)
        rest, unknown = list(terms.values()), KnownVariables({})
        if by_cvxpy and (found := value_on_omega(problem, rest, omega, unknown, how.solve)):
            yield found.cost, found.distance
            return
        knowledge = replace(
            knowledge, rows=knowledge.rows.take(~np.isin(knowledge.rows.owner, written))
        )
    rows = knowledge.rows
    missed = rows.violation(rows.slack_at_factor(R)) / rows.sizes
    yield soft_cost(knowledge, problem.soft_unit, R), missed[rows.confidence == 0].max(initial=0)
    for region in knowledge.regions:
        if not region.confidence:
            yield 0.0, float(np.linalg.norm(region.project(R @ R.T) - R @ R.T))
