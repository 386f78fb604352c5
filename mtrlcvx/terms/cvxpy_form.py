"""Call a term's CVXPY form, sort what it returns, and refuse what is not convex.

A term is seen in three stages:

- `call_on_w`, `call_on_omega`, `call_jointly` and `call_loss` give its items as they were written.
  An answer is judged by these.
- `Returned.checked` gives a `Form`: checked, sorted, and rewritten where CVXPY would get an item
  wrong. The compiler reads this.
- `form_on_w`, `form_on_omega` and `form_in_units` also zero what cancels to rounding. A conic
  solver gets this.

CVXPY is slow to import, so it is imported only when a form is needed.

W holds the coefficients, of d features by K tasks, and Ω is the K × K covariance of the tasks.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import is_dataclass
from numbers import Real
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from ..data import Array, TaskData, TaskIndex
from ..errors import InputError
from .constraint import Constraint, OmegaTerm
from .cvxpy_types import CvxpyConstraint, CvxpyForm, Expression, Variable
from .joint import JointTerm, Variables
from .loss import asked_by_loss
from .penalty import FunctionOfW
from .protocols import LossLike, PenaltyLike
from .signature import call_term, function_name

Item: TypeAlias = Expression | CvxpyConstraint
"""A penalty or a constraint."""


class Form(NamedTuple):
    """What a term returned: convex scalars, constraints, and the variables that it made."""

    penalties: list[Expression]
    constraints: list[CvxpyConstraint]
    variables: list[Variable]

    @classmethod
    def of(cls, items: list[Item], variables: list[Variable]) -> "Form":
        """Sort items into penalties and constraints."""
        import cvxpy as cp

        penalties = [item for item in items if isinstance(item, cp.Expression)]
        return cls(penalties, [i for i in items if isinstance(i, cp.Constraint)], variables)

    @property
    def cost(self) -> Expression:
        """The sum of the penalties."""
        import cvxpy as cp

        return sum(self.penalties, cp.Constant(0.0))

    @property
    def constrains(self) -> bool:
        """Whether the term is +∞ somewhere: it has constraints, or an atom with a domain."""
        from .cvxpy_adapter import domain_of

        return bool(self.constraints) or any(map(domain_of, self.penalties))


class Returned(NamedTuple):
    """A term's items as it returned them, when it was called with `argument` for Ω or W.

    CVXPY numbers its variables as they are made. One with an id below `first_id` is older than the
    call.
    """

    name: str
    items: list[Item]
    argument: Expression
    first_id: int
    on_omega: bool

    def checked(self) -> Form:
        """The items, sorted and rewritten into equal ones that CVXPY handles soundly."""
        from .cvxpy_rewriting import rewritten

        for item in self.items:
            self._require_well_formed(item)
        own = self._own_variables()
        try:
            items = [part for item in self.items for part in rewritten(item)]
        except ValueError as error:
            raise InputError(f"{self.name} has a part without a value: {error}") from error
        for item in items:
            self._require_convex(item)
        return Form.of(items, own)

    def for_solver(self) -> Form:
        """The checked form, with an exact 0 for what cancels to rounding."""
        from .cvxpy_rewriting import without_cancellation

        penalties, constraints, variables = self.checked()
        items = without_cancellation([*penalties, *constraints], self.argument)
        return Form.of(items, variables)

    def _own_variables(self) -> list[Variable]:
        """The variables that the term made, in the order in which it made them."""
        from .cvxpy_adapter import is_continuous

        given = {variable.id for variable in self.argument.variables()}
        own = {v.id: v for item in self.items for v in item.variables() if v.id not in given}
        for variable in own.values():
            if variable.id < self.first_id:
                raise InputError(
                    f"{self.name} uses the CVXPY variable {variable.name()!r}, which was made "
                    "outside it and so could be shared by mistake. Make it inside the function."
                )
            if not is_continuous(variable) or variable.is_complex():
                raise InputError(f"{self.name} makes a variable that is not real and continuous.")
        return [own[key] for key in sorted(own)]

    def _require_well_formed(self, item: Item) -> None:
        import cvxpy as cp

        if not isinstance(item, cp.Constraint | cp.Expression):
            raise InputError(
                f"{self.name} must return CVXPY constraints and convex scalar penalties, "
                f"but it returned an object of type {type(item).__name__}."
            )
        if isinstance(item, cp.Expression) and not item.is_scalar():
            raise InputError(
                f"{self.name} returned a penalty of shape {item.shape}. Sum it to a scalar."
            )
        if isinstance(item, cp.Expression) and item.is_complex():
            raise InputError(f"{self.name} returned a penalty that is complex.")
        if any(parameter.value is None for parameter in item.parameters()):
            raise InputError(f"{self.name} uses a CVXPY parameter that has no value.")

    def _require_convex(self, item: Item) -> None:
        import cvxpy as cp

        from .cvxpy_adapter import kind, nodes

        if kind(item) == "FiniteSet":  # CVXPY's rules accept it, by way of integer variables.
            raise InputError(f"{self.name} returned a FiniteSet, which is not convex.")
        is_penalty = isinstance(item, cp.Expression)
        if item.is_convex() if is_penalty else item.is_dcp():
            return
        atoms = [node for node in nodes(item) if node.args and isinstance(node, cp.Expression)]
        names = ", ".join(sorted({type(atom).__name__ for atom in atoms}))
        fault = f"returned a {'penalty' if is_penalty else 'constraint'} that is not convex by "
        fault += f"CVXPY's rules. It is built from {names}." if names else "CVXPY's rules."
        if is_penalty and item.is_concave():
            fault += " It is concave: is its weight, or a parameter that it takes, below 0?"
        if self.on_omega and not is_penalty and {"power", "geo_mean"} & set(map(kind, atoms)):
            fault += (
                " A lower limit on a correlation is not convex. With EqualVariances(), the "
                "correlation is K times Ω's entry, and a limit on that is."
            )
        raise InputError(f"{self.name} {fault}")


def distinct_names(names: Iterable[str]) -> list[str]:
    """A name that comes again gets "_2", "_3" and so on."""
    uses: Counter[str] = Counter()
    distinct = []
    for name in names:
        uses[name] += 1
        distinct.append(name if uses[name] == 1 else f"{name}_{uses[name]}")
    return distinct


def values_by_name(variables: list[Variable]) -> dict[str, Array]:
    """The variables' values, by their `distinct_names`."""
    names = distinct_names(variable.name() for variable in variables)
    values = (v.value.toarray() if sparse.issparse(v.value) else v.value for v in variables)
    return dict(zip(names, map(np.array, values), strict=True))


def describe(term: object) -> str:
    """A short name for a statement, a user's class or a function."""
    if type(term).__str__ is not object.__str__ or is_dataclass(term):
        return str(term)
    return function_name(term)


def form_on_omega(term: OmegaTerm, omega: Expression, tasks: TaskIndex) -> Form:
    """The form of a statement, a `Constraint` or a function, at a CVXPY expression for Ω."""
    return call_on_omega(term, omega, tasks).for_solver()


def form_on_w(term: PenaltyLike, W: Expression) -> Form:
    """The form of a penalty, at a CVXPY expression for W."""
    return call_on_w(term, W).for_solver()


def form_in_units(term: PenaltyLike, W: Expression, unit: float) -> tuple[float, Form]:
    """The form at ``unit * W``, and the factor on its penalties."""
    factors = []

    def call() -> CvxpyForm:
        factor, found = term.cvxpy_in_units(W, unit)
        factors.append(factor)
        return found

    form = _call(penalty_name(term), call, W, on_omega=False).for_solver()
    return factors[0], form


def penalty_name(term: PenaltyLike) -> str:
    return describe(term.function) if isinstance(term, FunctionOfW) else type(term).__name__


def call_on_w(term: PenaltyLike, W: Expression) -> Returned:
    """The items of a penalty, at a CVXPY expression for W."""
    return _call(penalty_name(term), lambda: term.cvxpy(W), W, on_omega=False)


def call_on_omega(term: OmegaTerm, omega: Expression, tasks: TaskIndex) -> Returned:
    """The items of a term on Ω, at a CVXPY expression for Ω."""
    from .cvxpy_adapter import as_symmetric

    omega = as_symmetric(omega)  # Some atoms insist on it.
    if isinstance(term, Constraint):
        return _call(describe(term), lambda: term.cvxpy(omega, tasks), omega, on_omega=True)
    if not callable(term) or isinstance(term, type):
        raise InputError(f"{term!r} is neither a Constraint object nor a function of omega.")
    return _call(describe(term), lambda: call_term(term, omega), omega, on_omega=True)


def call_jointly(term: JointTerm, variables: Variables) -> Returned:
    """The items of a term of several variables, at CVXPY expressions for them."""
    d, K = variables.W.shape
    given = f"CVXPY's {d} × {K} W and its {K} intercepts b, which are"
    return _call(
        str(term), lambda: term.cvxpy(variables), variables.stacked, term.sees("omega"), given
    )


def call_loss(loss: LossLike, p: Expression, y: Array, costs: Array, rows: TaskData) -> Returned:
    """The items of a loss, at a CVXPY expression for the score of each of the `rows`."""
    available = {"task": rows.task, "row": rows.origin}
    asked = {name: available[name] for name in asked_by_loss(loss)}
    given = f"the CVXPY scores of {len(y)} observations, which are"
    return _call(type(loss).__name__, lambda: loss.cvxpy(p, y, costs, **asked), p, False, given)


def _call(
    name: str, call: Callable[[], CvxpyForm], argument: Expression, on_omega: bool, given: str = ""
) -> Returned:
    """`given` says what the term was called on, if that is not simply Ω or W."""
    import cvxpy as cp

    first_id = cp.Variable().id
    try:
        items = list(_flattened(call()))
    except InputError:
        raise
    except Exception as error:
        shape = " × ".join(map(str, argument.shape))
        given = given or f"a {shape} CVXPY {'Ω' if on_omega else 'W'}, which is"
        raise InputError(
            f"{name} failed on {given} indexed by position. "
            f"{type(error).__name__}: {str(error)[:300]}"
        ) from error
    return Returned(name, items, argument, first_id, on_omega)


def _flattened(found: object) -> Iterator[Item]:
    """The items of lists at any depth. A number, such as a sum over nothing, is a constant."""
    import cvxpy as cp

    if isinstance(found, list | tuple | Iterator):
        for part in found:
            yield from _flattened(part)
    else:
        is_number = isinstance(found, Real) and not isinstance(found, bool)
        yield cp.Constant(found) if is_number else found
