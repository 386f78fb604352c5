"""Terms on a covariance Ω in the user's own scale, as terms on U = Ω/t.

The algorithms work on a matrix with a trace near 1. To project a matrix S, substituting Ω = tU in

    minimise ‖Ω − S‖²/2 + penalties(Ω)

and dividing by t² gives ‖U − S/t‖²/2 + penalties(tU)/t². So a statement's limits are divided by t,
a function is called with tU, and its penalties are divided by t².
"""

import dataclasses
from dataclasses import dataclass

from ..data import Array, TaskIndex
from ..terms.constraint import Constraint, OmegaTerm, confidence_of
from ..terms.cvxpy_form import call_on_omega, describe
from ..terms.cvxpy_types import CvxpyForm, Expression
from ..terms.protocols import Projectable
from .compiled import has_projection
from .prior import NearPrior
from .statement import Statement


def rescaled(term: OmegaTerm, unit: float, trace: float | None) -> OmegaTerm:
    """The term on Ω/unit, where Ω has this trace, or any trace if that is None."""
    if isinstance(term, Statement):
        given = {name: getattr(term, name) for name in term.limits}
        limits = {name: value / unit for name, value in given.items() if value is not None}
        return dataclasses.replace(term, **limits)
    if isinstance(term, NearPrior):
        term = term.with_trace(trace)
    kind = _RescaledRegion if has_projection(term) else _Rescaled
    return kind(term, unit, confidence_of(term) or None)


@dataclass(frozen=True)
class _Rescaled(Constraint):
    term: OmegaTerm
    unit: float
    confidence: float | None

    def cvxpy(self, omega: Expression, tasks: TaskIndex) -> CvxpyForm:
        import cvxpy as cp

        items = call_on_omega(self.term, self.unit * omega, tasks).items
        return [x / self.unit**2 if isinstance(x, cp.Expression) else x for x in items]

    def __str__(self) -> str:
        return describe(self.term)


class _RescaledRegion(_Rescaled):
    def project(self, omega: Array, tasks: TaskIndex) -> Array:
        assert isinstance(self.term, Projectable)
        return self.term.project(self.unit * omega, tasks) / self.unit
