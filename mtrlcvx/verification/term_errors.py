"""Measure how far each NumPy method of a term is from its CVXPY expression, at random points.

Each public function yields pairs of a method's name and a relative error. For a penalty g, CVXPY
computes the proximal point W = argmin step · g(W) + ‖W − V‖²/2 of a random V. That gives g(W) and
the subgradient (V − W)/step, and so a known answer for every method.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol, TypeAlias, runtime_checkable

import cvxpy as cp
import numpy as np

from ..data import Array, Mask, TaskIndex
from ..errors import InputError
from ..exact.solvers import run
from ..terms import Constraint
from ..terms.cvxpy_form import form_in_units, form_on_omega, form_on_w
from ..terms.protocols import (
    Evaluable,
    EvaluableLoss,
    HasConjugate,
    LossLike,
    Norm,
    PenaltyLike,
    Projectable,
)

Errors: TypeAlias = Iterator[tuple[str, float]]

TRIALS = [(1.0, 0.02), (1.0, 0.3), (1.0, 3.0), (0.03, 0.3), (30.0, 0.3)]
"""Pairs of the size of V's entries and the step, as a multiple of ‖V‖²/g(V). For a norm, that is
about the step whose prox is 0."""


# The protocols of the engines ask for `value` as well. Here each method is tested by itself.
@runtime_checkable
class _HasProx(Protocol):
    prox: Callable[..., Array]


@runtime_checkable
class _HasGradient(Protocol):
    def gradient(self, W: Array, /) -> Array: ...


@runtime_checkable
class _HasDerivatives(Protocol):
    def derivatives(self, p: Array, y: Array, /) -> tuple[Array, Array]: ...


@runtime_checkable
class _HasRows(Protocol):
    def rows(self, tasks: TaskIndex, /) -> Iterable[tuple[list[tuple[int, int, float]], float]]: ...


NUMPY_METHODS = (
    Evaluable,
    EvaluableLoss,
    Projectable,
    _HasProx,
    _HasGradient,
    _HasDerivatives,
    _HasRows,
)
"""A term that meets none of these has nothing to test."""


class ReferenceProx(NamedTuple):
    """CVXPY's W for a point V and a step, with the term's value there."""

    V: Array
    step: float
    W: Array
    value: float

    @property
    def subgradient(self) -> Array:
        """A subgradient of the term at W."""
        return (self.V - self.W) / self.step

    def point_error(self, W: Array) -> float:
        """The distance from CVXPY's proximal point, relative to ‖V‖."""
        return _distance(W, self.W) / float(np.linalg.norm(self.V))

    def value_error(self, value: float, expected: float | None = None) -> float:
        """The error in the term's value, or against `expected`, relative to ‖V‖²/step."""
        difference = _distance(value, self.value if expected is None else expected)
        return self.step * difference / float(np.sum(self.V**2))


def penalty_errors(term: PenaltyLike, shape: tuple[int, int], rng: np.random.Generator) -> Errors:
    """The errors of a penalty's methods, and of its claims to homogeneity and separability."""
    for size, share in TRIALS:
        V = _frozen(size * rng.normal(size=shape))
        at_V = term.value(V) if isinstance(term, Evaluable) else 0.0
        known = _prox(term, V, share * (np.sum(V**2) / at_V if 0 < at_V < np.inf else 1.0))
        yield from _part_errors(term, known)
        if isinstance(term, Norm):
            # A norm equals its product with a subgradient.
            yield "dual_norm", known.value_error(np.sum(known.subgradient * known.W))
            yield "dual_norm", _dual_norm_error(term, known)
        if term.degree is not None:
            yield "degree", known.point_error(_prox(term, V, known.step, unit=2.0).W)
        if term.rowwise:
            yield from (("rowwise", error) for error in _rowwise_errors(term, known, rng))
        if term.entrywise and isinstance(term, _HasProx):
            column = _distance(term.prox(V[:, :1], known.step), known.W[:, :1])
            yield "entrywise", column / np.linalg.norm(V)
            yield "entrywise", _mixed_steps_error(term, known, rng.random(shape) < 0.5)


def loss_errors(loss: LossLike, rng: np.random.Generator) -> Errors:
    """The errors of a loss's methods. Derivatives are compared with central differences."""
    p = _frozen(rng.normal(size=24) * np.repeat([0.3, 1.5, 6.0], 8))
    y = _frozen(loss.sample(rng, len(p)))
    costs, h = rng.uniform(0.5, 2, len(p)), 1e-5

    def values(at: Array) -> Array:
        own = (loss.cvxpy(cp.Constant(at), y, row).value for row in np.diag(costs))
        return np.fromiter(own, float) / costs

    if isinstance(loss, EvaluableLoss):
        yield "value", _relative(loss.value(p, y), values(p))
    if isinstance(loss, _HasDerivatives):
        first, second = loss.derivatives(p, y)
        yield "first derivative", _relative(first, (values(p + h) - values(p - h)) / (2 * h))
        rise = loss.derivatives(p + h, y)[0] - loss.derivatives(p - h, y)[0]
        yield "second derivative", _relative(second, rise / (2 * h))
    if isinstance(loss, _HasProx):
        steps, moved = _frozen(10 ** rng.uniform(-2, 0.5, len(p))), cp.Variable(len(p))
        _minimise(loss.cvxpy(moved, y, steps) + cp.sum_squares(moved - p) / 2, [])
        yield "prox", _relative(loss.prox(p, y, steps), np.array(moved.value))


def constraint_errors(constraint: Constraint, tasks: TaskIndex, rng: np.random.Generator) -> Errors:
    """The errors of a constraint on the K × K covariance, in projecting matrices around I/K."""
    n_tasks = len(tasks)
    omega = cp.Variable((n_tasks, n_tasks), symmetric=True)
    for deviation in (0.3, -0.3, 1.0, -1.0, 5.0, -5.0):
        # A point and its mirror image, so that each side of a hyperplane is tried.
        if deviation > 0:
            noise = rng.normal(size=omega.shape)
        V = _frozen((np.eye(n_tasks) + deviation * (noise + noise.T) / 2) / n_tasks)
        known = _nearest(omega, V, form_on_omega(constraint, omega, tasks).constraints)
        if isinstance(constraint, Projectable):
            yield "project", _relative(constraint.project(V, tasks), known)
        if isinstance(constraint, _HasRows):
            slacks = [
                sum(weight * omega[i, j] for i, j, weight in entries) - bound
                for entries, bound in constraint.rows(tasks)
            ]
            is_equation = getattr(constraint, "equality", False)
            posed = [slack == 0 if is_equation else slack >= 0 for slack in slacks]
            yield "rows", _relative(_nearest(omega, V, posed), known)


def _part_errors(term: PenaltyLike, known: ReferenceProx) -> Errors:
    """The errors of `value`, `prox`, `gradient` and `conjugate` at one proximal point."""
    if isinstance(term, Evaluable):
        yield "value", known.value_error(term.value(known.W))
    if isinstance(term, _HasProx):
        yield "prox", known.point_error(term.prox(known.V, known.step))
    if isinstance(term, _HasGradient):
        gradient = term.gradient(known.W)
        yield (
            "gradient",
            known.step * _distance(gradient, known.subgradient) / np.linalg.norm(known.V),
        )
    # Fenchel's equality. An infinite conjugate is never used, and so does no harm.
    if isinstance(term, HasConjugate) and (found := term.conjugate(known.subgradient)) != np.inf:
        yield (
            "conjugate",
            known.value_error(found, np.sum(known.subgradient * known.W) - known.value),
        )


def _dual_norm_error(term: Norm, known: ReferenceProx) -> float:
    """The error in 1/dual_norm(G), which is the least g(W) subject to ⟨G, W⟩ = 1."""
    G, squares = known.V, np.sum(known.V**2)
    Z = cp.Variable(G.shape)
    W = np.sqrt(squares) * Z
    form = form_on_w(term, W)
    cost, constraints = form.cost, form.constraints
    _minimise(known.step / squares * cost, [*constraints, cp.sum(cp.multiply(G, W)) == squares])
    return abs(term.dual_norm(G) * float(cost.value) / squares - 1)


def _rowwise_errors(
    term: PenaltyLike, known: ReferenceProx, rng: np.random.Generator
) -> Iterator[float]:
    """Test separability by rows: two halves must give what the whole does, and 0 must stay 0."""
    V, W, step = known.V, known.W, known.step
    size = float(np.linalg.norm(V))
    halves = [rows for rows in np.array_split(rng.permutation(len(V)), 2) if len(rows)]
    if isinstance(term, Evaluable):
        yield known.value_error(sum(term.value(W[rows]) for rows in halves))
    if isinstance(term, _HasGradient):
        yield step * _distance(term.gradient(0 * V), 0 * V) / size
    if isinstance(term, _HasProx):
        yield _distance(term.prox(0 * V, step), 0 * V) / size
        for rows in halves:
            yield _distance(term.prox(V[rows], step), W[rows]) / size
        yield _mixed_steps_error(term, known, np.isin(np.arange(len(V)), halves[0])[:, None])


def _mixed_steps_error(term: _HasProx, known: ReferenceProx, mask: Mask) -> float:
    """Give the prox an array of steps: the known one under the mask, and a shorter elsewhere."""
    short = known.step / 3
    expected = np.where(mask, known.W, term.prox(known.V, short))
    found = term.prox(known.V, np.where(mask, known.step, short))
    return _distance(found, expected) / float(np.linalg.norm(known.V))


def _prox(term: PenaltyLike, V: Array, step: float, unit: float | None = None) -> ReferenceProx:
    """CVXPY's proximal point. With a `unit`, the term is rescaled by its claimed `degree`."""
    size, Z = np.linalg.norm(V), cp.Variable(V.shape)
    W = size * Z
    factor, form = (
        (1.0, form_on_w(term, W)) if unit is None else form_in_units(term, W / unit, unit)
    )
    cost, constraints = form.cost, form.constraints
    _minimise(step * factor / size**2 * cost + cp.sum_squares(Z - V / size) / 2, constraints)
    return ReferenceProx(V, float(step), _frozen(W.value), factor * float(cost.value))


def _nearest(omega: cp.Variable, V: Array, constraints: Sequence[cp.Constraint]) -> Array:
    _minimise(cp.sum_squares(omega - V), constraints)
    return np.array(omega.value)


def _minimise(cost: cp.Expression, constraints: Sequence[cp.Constraint]) -> None:
    # SCS comes first: where the cost is nonsmooth, an interior-point method's answer is only as
    # accurate as the square root of its duality gap.
    problem = cp.Problem(cp.Minimize(cost), list(constraints))
    if run(problem, "SCS", 1e-9, {"max_iter": 5000}).status != cp.OPTIMAL:
        status = run(problem, "CLARABEL", 1e-9).status
        if status not in cp.settings.SOLUTION_PRESENT:
            raise InputError(f"The term's CVXPY form could not be solved: it is {status!r}.")


def _distance(found: Array | float, expected: Array | float) -> float:
    if np.shape(found) != np.shape(expected) or not np.isfinite(found).all():
        return np.inf
    return float(np.linalg.norm(found - expected))


def _relative(found: Array, expected: Array) -> float:
    return _distance(found, expected) / (float(np.linalg.norm(expected)) or 1.0)


def _frozen(array: Array) -> Array:
    """A term must not write into its argument, and with this it cannot."""
    array.flags.writeable = False
    return array
