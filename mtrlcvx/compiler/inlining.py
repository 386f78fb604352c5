"""Replace a user's epigraph variables by the norms that they bound.

In ‖xᵢ‖ ≤ t with a cost on t, the least t is maxᵢ ‖xᵢ‖, and that maximum has a prox where the
constraints need cones. The least t is the best one if every other part of the term rises with t.
CVXPY's rules check this: they accept a convex argument only where the function rises with it.

References
----------
Grant, Boyd and Ye (2006), Disciplined convex programming.
"""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import cvxpy as cp
import numpy as np

from ..data import Array, Indices
from ..terms import cvxpy_adapter as adapter
from ..terms.cvxpy_adapter import kind
from ..terms.cvxpy_form import Form
from ..terms.cvxpy_rewriting import rewritten
from ..terms.cvxpy_types import CvxpyConstraint, Expression, Variable
from .atoms import as_norms
from .program import Program
from .reading import flat


class Inlined(NamedTuple):
    """An equal form, and each variable that it has lost, with its value."""

    form: Form
    values: list[tuple[Variable, Expression]]

    def completed(self, program: Program) -> Program:
        """The form's program, which also sets and reports the lost variables."""

        def variables(x: Array) -> list[Variable]:
            own = program.variables(x)
            for variable, expression in self.values:
                adapter.assign(variable, expression.value)
            return sorted([*own, *(variable for variable, _ in self.values)], key=lambda v: v.id)

        return replace(program, variables=variables) if self.values else program


class _Bound(NamedTuple):
    """A constraint, as norms ≤ vec(variable)[places]."""

    constraint: CvxpyConstraint
    norms: Expression
    places: Indices


def inlined(form: Form) -> Inlined:
    """The form without such variables or, if some part does not rise with them, as it is."""
    free = {v.id: v for v in form.variables if adapter.stated_attributes(v).keys() <= {"nonneg"}}
    bounds: dict[int, list[_Bound]] = defaultdict(list)
    for constraint in form.constraints if free else ():
        if found := _as_bound(constraint, free):
            bounds[found[0].id].append(found[1])
    inside = {v.id for own in bounds.values() for bound in own for v in bound.norms.variables()}
    least = {key: _largest(own, free[key]) for key, own in bounds.items() if key not in inside}
    if not (values := {key: value for key, value in least.items() if value is not None}):
        return Inlined(form, [])
    used = {id(bound.constraint) for key in values for bound in bounds[key]}
    items = []
    for item in (each for each in [*form.penalties, *form.constraints] if id(each) not in used):
        try:
            other = adapter.replaced(
                item, lambda n: values.get(n.id) if kind(n) == "variable" else None
            )
        except ValueError:  # Some cones refuse an argument that is not affine.
            return Inlined(form, [])
        if not (other.is_convex() if isinstance(other, cp.Expression) else other.is_dcp()):
            return Inlined(form, [])
        items += [item] if other is item else rewritten(other)
    # A variable that is in nothing but the norms would be left without a value.
    if inside - {variable.id for item in items for variable in item.variables()}:
        return Inlined(form, [])
    new = Form.of(items, [variable for variable in form.variables if variable.id not in values])
    return Inlined(new, [(free[key], value) for key, value in values.items()])


def _as_bound(
    constraint: CvxpyConstraint, free: dict[int, Variable]
) -> tuple[Variable, _Bound] | None:
    if kind(constraint) not in ("<=", "SOC"):
        return None
    lower, upper = constraint.args[:: 1 if kind(constraint) == "<=" else -1]
    chain = [upper]
    while kind(chain[-1]) in adapter.REARRANGEMENTS and len(chain[-1].args) == 1:
        chain.append(chain[-1].args[0])
    if kind(variable := chain.pop()) != "variable" or variable.id not in free:
        return None
    if kind(constraint) == "SOC":
        entries = cp.vec(lower, order="F")[adapter.cone_entries(constraint)]
        lower = cp.reshape(cp.norm(entries, 2, axis=1), upper.shape, order="F")
    if lower.is_affine() or np.broadcast_shapes(lower.shape, upper.shape) != lower.shape:
        return None
    numbers = np.arange(1.0, variable.size + 1).reshape(variable.shape, order="F")
    for operator in reversed(chain):
        numbers = adapter.applied(operator, [numbers])
    places = flat(np.broadcast_to(numbers, lower.shape)).astype(np.intp) - 1
    return (variable, _Bound(constraint, lower, places)) if places.min() >= 0 else None


def _largest(bounds: list[_Bound], variable: Variable) -> Expression | None:
    """For each entry of the variable the largest of its bounds, if all have equally many norms."""
    places = np.concatenate([bound.places for bound in bounds])
    if np.ptp(np.bincount(places, minlength=variable.size)):
        return None
    norms = cp.hstack([b.norms if b.norms.ndim < 2 else cp.vec(b.norms, order="F") for b in bounds])
    order = np.argsort(places, kind="stable").reshape(variable.size, -1)
    largest = cp.max(norms[order], axis=1) if order.shape[1] > 1 else norms[order[:, 0]]
    return cp.reshape(largest, variable.shape, order="F") if as_norms(largest) else None
