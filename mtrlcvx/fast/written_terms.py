"""Terms on W that have only a CVXPY form: their programs, and a prox where one can be found.

Calling a user's function and taking its result apart often costs as much as the iterations. So it
is done once for a problem, and for other units the sparse maps are scaled, or at most read again.

W holds the coefficients, with a row for each of d features and a column for each of K tasks.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from scipy import sparse

from ..compiler.program import Program
from ..compiler.selection import as_penalties
from ..data import Array
from ..models.problem import Problem
from ..terms import Penalty, SquaredNorm
from ..terms.cvxpy_form import call_on_w, penalty_name, values_by_name
from ..terms.protocols import PenaltyLike, Proximable, Smooth
from .duality import can_absorb

if TYPE_CHECKING:
    from ..compiler.compile import Given

Term = TypeVar("Term", bound=PenaltyLike)


class WrittenTerm:
    """A term's CVXPY form. Asking for a program raises NotCompiled as `compile_parts` does."""

    def __init__(self, term: PenaltyLike, shape: tuple[int, ...]) -> None:
        import cvxpy as cp

        from ..compiler.reuse import Reusable

        self.term, self._W = term, cp.Variable(shape, name="W")
        form = call_on_w(term, self._W).checked()
        self._form = Reusable(
            form, self._given(np.ones(shape)), penalty_name(term), eliminates=True
        )
        self.has_variables = bool(form.variables)
        self._plain: Program | None = None

    def program(self, units: Array) -> Program:
        """The equilibrated program, for an x that is W over the units, column after column."""
        from ..compiler.equilibration import equilibrated

        return self._form.program(self._given(units), equilibrated)

    def _given(self, units: Array) -> list["Given"]:
        from ..compiler.compile import Given

        return [Given(self._W, sparse.diags_array(units.ravel("F"), format="csr"))]

    def plain(self) -> Program:
        """The program for x = W."""
        self._plain = self._plain or self._form.program(self._given(np.ones(self._W.shape)))
        return self._plain

    @cached_property
    def penalties(self) -> list[Penalty] | None:
        """Penalties with a prox whose sum is the term, if it only selects entries of W."""
        return as_penalties(self.plain(), self._W.shape)


def written(problem: Problem, term: PenaltyLike) -> WrittenTerm:
    """A term of this problem, taken apart at the first call."""
    if (key := (id(term), problem.shape)) not in problem.written_terms:
        problem.written_terms[key] = WrittenTerm(term, problem.shape)
    found = problem.written_terms[key]
    assert isinstance(found, WrittenTerm)
    return found


def with_proxes(
    problem: Problem, terms: Sequence[Term], with_variables: bool = False
) -> list[Term | Penalty]:
    """The terms on one matrix, with proxes for the written ones if nothing then needs compiling.

    At most one of the resulting terms may be a constraint, so that its projection meets them all.
    And one must be able to absorb a dual residual, as a ridge can. The general engine may otherwise
    prove more, from the limits that the whole program puts on W. A term with variables of its own
    counts only `with_variables`, for a caller that then reports the `own_variables`.
    """
    found: list[Term | Penalty] = []
    for term in terms:
        if isinstance(term, Proximable) or type(term) is SquaredNorm:
            found.append(term)
        elif isinstance(term, Smooth) or (own := written(problem, term).penalties) is None:
            return list(terms)
        elif with_variables or not written(problem, term).has_variables:
            found += own
        else:
            return list(terms)
    n_constraints = sum(term.constrains is not False for term in found)
    return found if n_constraints <= 1 and any(map(can_absorb, found)) else list(terms)


def own_variables(problem: Problem, components: dict[str, Array]) -> dict[str, Array]:
    """The best values of the variables that were minimised out of the written terms."""
    variables = []
    for name, terms in problem.components.items():
        for term in terms:
            found = problem.written_terms.get((id(term), problem.shape))
            if isinstance(found, WrittenTerm) and found.has_variables:
                variables += found.plain().variables(components[name].ravel("F"))
    return values_by_name(variables)
