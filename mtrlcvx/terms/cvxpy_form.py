"""Call a term's CVXPY form, sort what it returns, and refuse what is not convex."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import is_dataclass
from numbers import Real
from operator import is_not
from typing import Any, NamedTuple

import numpy as np

from ..data import TaskIndex
from ..errors import InputError
from .constraint import Constraint
from .penalty import FunctionOfW, Penalty

CORRELATION_ATOMS = {"power", "Power", "PowerApprox", "geo_mean", "GeoMean", "GeoMeanApprox"}


class Form(NamedTuple):
    """What a term returned: convex scalars, constraints, and the variables that it made."""

    penalties: list[Any]
    constraints: list[Any]
    variables: list[Any]

    @property
    def cost(self) -> Any:
        import cvxpy as cp

        return sum(self.penalties, cp.Constant(0.0))


class Returned(NamedTuple):
    """A term's items before they are checked. Variables with an id below `born` are older."""

    name: str
    items: list[Any]
    argument: Any
    born: int
    on_omega: bool

    def checked(self) -> Form:
        import cvxpy as cp

        given = {variable.id for variable in self.argument.variables()}
        own: dict[int, Any] = {}
        for item in self.items:
            if fault := self._fault(item):
                raise InputError(f"{self.name} {fault}")
            own |= {v.id: v for v in item.variables() if v.id not in given}
        for variable in own.values():
            if variable.id < self.born:
                raise InputError(
                    f"{self.name} uses the CVXPY variable {variable.name()!r}, which was made "
                    "outside it and so could be shared by mistake. Make it inside the function."
                )
            if any(variable.attributes[kind] for kind in ("boolean", "integer", "complex")):
                raise InputError(f"{self.name} makes a variable that is not real and continuous.")
        items = list(map(_well_shaped, self.items))
        return Form(
            [item for item in items if isinstance(item, cp.Expression)],
            [kept for item in items if isinstance(item, cp.Constraint) for kept in _limits(item)],
            [own[key] for key in sorted(own)],
        )

    def _fault(self, item: Any) -> str | None:
        import cvxpy as cp

        if not isinstance(item, cp.Constraint | cp.Expression):
            return (
                "must return CVXPY constraints and convex scalar penalties, "
                f"but it returned an object of type {type(item).__name__}."
            )
        is_penalty = isinstance(item, cp.Expression)
        if is_penalty and not item.is_scalar():
            return f"returned a penalty of shape {item.shape}. Sum it to a scalar."
        if any(parameter.value is None for parameter in item.parameters()):
            return "uses a CVXPY parameter that has no value."
        if item.is_convex() if is_penalty else item.is_dcp():
            return None
        atoms = {atom.__name__ for part in item.args for atom in part.atoms()}
        atoms |= {type(item).__name__} if is_penalty else set()
        kind = "penalty" if is_penalty else "constraint"
        fault = f"returned a {kind} that is not convex by CVXPY's rules"
        fault += f". It is built from {', '.join(sorted(atoms))}." if atoms else "."
        if self.on_omega and not is_penalty and atoms & CORRELATION_ATOMS:
            fault += (
                " A lower limit on a correlation is not convex. With EqualVariances(), the "
                "correlation is K times Ω's entry, and a limit on that is."
            )
        return fault


def distinct_names(names: Iterable[str]) -> list[str]:
    """A name that comes again gets "_2", "_3" and so on."""
    uses: Counter[str] = Counter()
    distinct = []
    for name in names:
        uses[name] += 1
        distinct.append(name if uses[name] == 1 else f"{name}_{uses[name]}")
    return distinct


def values_by_name(variables: list[Any]) -> dict[str, Any]:
    names = distinct_names(variable.name() for variable in variables)
    return {name: np.array(v.value) for name, v in zip(names, variables, strict=True)}


def _limits(item: Any) -> list[Any]:
    """A constraint without the entries that say nothing: those of x ≤ inf and of −inf ≤ x."""
    import cvxpy as cp

    dense = (leaf for leaf in item.constants() if isinstance(leaf.value, np.ndarray | float))
    endless = [leaf for leaf in dense if np.isinf(leaf.value).any()]
    if not endless or type(item) is not cp.constraints.Inequality:
        return [item]
    finite = {
        id(leaf): cp.Constant(np.where(np.isinf(leaf.value), 0, leaf.value)) for leaf in endless
    }
    ones = {id(variable): cp.Constant(np.ones(variable.shape)) for variable in item.variables()}
    with np.errstate(all="ignore"):
        given, cleaned = (item.expr.tree_copy(swaps).value for swaps in (ones, ones | finite))
    kept = np.ravel(given != -np.inf)
    if not np.array_equal(np.ravel(given)[kept], np.ravel(cleaned)[kept]):
        return [item]  # An entry that nothing meets, which is refused where it is compiled.
    return [cp.vec(item.expr.tree_copy(finite), order="C")[kept] <= 0] if kept.any() else []


def describe(term: Any) -> str:
    """A short name for a statement, a user's class or a function."""
    if type(term).__str__ is not object.__str__ or is_dataclass(term):
        return str(term)
    return getattr(term, "__name__", type(term).__name__)


def form_on_omega(term: Any, omega: Any, tasks: TaskIndex) -> Form:
    """The form of a statement, a `Constraint` or a function, at a CVXPY expression for Ω."""
    return call_on_omega(term, omega, tasks).checked()


def form_on_w(term: Penalty, W: Any) -> Form:
    """The form of a penalty, at a CVXPY expression for W."""
    return _call(penalty_name(term), lambda: term.cvxpy(W), W, on_omega=False).checked()


def form_in_units(term: Penalty, W: Any, unit: float) -> tuple[float, Form]:
    """The form at ``unit * W``, and the factor on its penalties."""
    factors = []

    def call() -> Any:
        factor, found = term.cvxpy_in_units(W, unit)
        factors.append(factor)
        return found

    form = _call(penalty_name(term), call, W, on_omega=False).checked()
    return factors[0], form


def penalty_name(term: Penalty) -> str:
    return describe(term.function) if isinstance(term, FunctionOfW) else type(term).__name__


def call_on_omega(term: Any, omega: Any, tasks: TaskIndex) -> Returned:
    from cvxpy.atoms.affine.wraps import symmetric_wrap

    omega = omega if omega.is_symmetric() else symmetric_wrap(omega)  # Some atoms insist on it.
    if isinstance(term, Constraint):
        return _call(describe(term), lambda: term.cvxpy(omega, tasks), omega, on_omega=True)
    if not callable(term) or isinstance(term, type):
        raise InputError(f"{term!r} is neither a Constraint object nor a function of omega.")
    return _call(describe(term), lambda: term(omega), omega, on_omega=True)


def _call(name: str, call: Callable[[], Any], argument: Any, on_omega: bool) -> Returned:
    import cvxpy as cp

    born = cp.Variable().id
    try:
        items = list(_flattened(call()))
    except InputError:
        raise
    except Exception as error:
        shape = " × ".join(map(str, argument.shape))
        raise InputError(
            f"{name} failed on a {shape} CVXPY {'Ω' if on_omega else 'W'}, which is indexed by "
            f"position. {type(error).__name__}: {str(error)[:300]}"
        ) from error
    return Returned(name, items, argument, born, on_omega)


def _flattened(found: Any) -> Iterator[Any]:
    """The items of lists at any depth. A number, such as a sum over nothing, is a constant."""
    import cvxpy as cp

    if isinstance(found, list | tuple | Iterator):
        for part in found:
            yield from _flattened(part)
    else:
        is_number = isinstance(found, Real) and not isinstance(found, bool)
        yield cp.Constant(found) if is_number else found


def _well_shaped(item: Any) -> Any:
    """CVXPY's `upper_tri` is a column with a flat value, so a sum with it would get a wrong one."""
    import cvxpy as cp

    arguments = list(map(_well_shaped, item.args))
    if any(map(is_not, arguments, item.args)):
        item = item.copy(arguments)
    return cp.reshape(item, item.shape, order="F") if type(item) is cp.upper_tri else item
