"""Functions that ask for more than their first argument: W, b, Ω or the data.

W holds the coefficients, of d features by K tasks, b the intercepts, and Ω the covariance of the
tasks. A function that asks only for `data` is an ordinary term once it has that. One that asks for
another variable is a *joint* term, which belongs to no single variable.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np

from ..data import Data, TaskIndex
from .constraint import Constraint
from .cvxpy_types import CvxpyForm, Expression
from .penalty import Penalty
from .signature import TermFunction, call_term, function_name, is_function, signature_of


class Variables(NamedTuple):
    """CVXPY expressions for the components that sum to W, for b and, if there is one, for Ω."""

    components: Mapping[str, Expression]
    b: Expression
    omega: Expression | None = None

    @property
    def W(self) -> Expression:
        first, *others = self.components.values()
        return sum(others, first)

    @property
    def stacked(self) -> Expression:
        """All their entries in one vector."""
        import cvxpy as cp

        parts = [*self.components.values(), self.b, self.omega]
        return cp.hstack([cp.vec(part, order="F") for part in parts if part is not None])


@dataclass(frozen=True, eq=False)
class WithData:
    """A function whose argument `data` is filled."""

    function: TermFunction
    data: Data

    def __call__(self, first: Expression) -> CvxpyForm:
        return call_term(self.function, first, {"data": self.data})

    def __str__(self) -> str:
        return function_name(self.function)


@dataclass(frozen=True, eq=False)
class JointTerm:
    """A function of several variables, bound to the data that is fitted.

    Attributes
    ----------
    component : str or None
        The component that is its first argument. None stands for W, or for Ω if there is an owner.
    owner : int
        Its position among the constraints on Ω, or −1 if it was listed with the terms on W.
    """

    function: TermFunction
    data: Data
    component: str | None = None
    owner: int = -1

    def __str__(self) -> str:
        return function_name(self.function)

    def sees(self, name: str) -> bool:
        """Whether it gets "b" or "omega"."""
        return name in asked_by(self.function) or (name == "omega" and self.owner >= 0)

    def cvxpy(self, variables: Variables) -> CvxpyForm:
        """The function's items. If the data was standardised, it sees the original units."""
        from .cvxpy_adapter import as_symmetric

        data = self.data
        if data.unscaled is not None:
            data, variables = cast(Data, data.unscaled.data), _in_original_units(variables, data)
        available = {"W": variables.W, "b": variables.b, "data": data}
        if variables.omega is not None:
            available["omega"] = as_symmetric(variables.omega)  # Some atoms insist on it.
        first = available["omega" if self.owner >= 0 else "W"]
        if self.component is not None:
            first = variables.components[self.component]
        return call_term(self.function, cast(Expression, first), available)


@dataclass(frozen=True)
class Placeholder(Constraint):
    """Keeps a joint term's position among the constraints on Ω. It says nothing of Ω alone."""

    def cvxpy(self, omega: Expression, tasks: TaskIndex) -> CvxpyForm:
        return []


def asked_by(term: object) -> tuple[str, ...]:
    """The names that a term wants filled. Only a function can ask for any."""
    if isinstance(term, Penalty | Constraint) or not is_function(term):
        return ()
    return signature_of(cast(TermFunction, term)).further


def _in_original_units(variables: Variables, data: Data) -> Variables:
    """The variables that give, on the original rows, the predictions that these give on `data`."""
    import cvxpy as cp

    assert data.unscaled is not None
    _, centre, factors, target_scale = data.unscaled
    units = np.outer(factors, target_scale)
    components = {name: cp.multiply(units, V) for name, V in variables.components.items()}
    variables = variables._replace(components=components)
    return variables._replace(b=cp.multiply(target_scale, variables.b) - centre @ variables.W)
