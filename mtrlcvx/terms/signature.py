"""Read the signature of a user's function, which says what the term needs.

In ``def tie(omega, W, data, *, gamma, limit=3)``

- the first argument is the matrix that the term is on, whatever it is called;
- further ones without a default are filled by name, from `FILLED`;
- keyword-only ones are parameters of the model. One without a default is unset.

A parameter's value is kept with the function, in a `WithValues`, so a term is complete wherever
it is taken.
"""

import inspect
import textwrap
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeAlias, TypeVar, cast

import numpy as np
from scipy import sparse

from ..errors import InputError, listing
from .cvxpy_types import CvxpyForm, Expression
from .source import pieces_of

FILLED = ("W", "b", "omega", "data")
"""The names by which a function may ask for more than its first argument."""
UNSET = inspect.Parameter.empty
"""The value of a parameter that has none."""
NAME_LENGTH = 60
"""The most characters of a lambda that stand for it in a message."""

T = TypeVar("T")
TermFunction: TypeAlias = Callable[..., CvxpyForm]


class Signature(NamedTuple):
    """The names that a function wants filled, and its parameters with their values or `UNSET`."""

    further: tuple[str, ...]
    parameters: dict[str, object]


@dataclass(frozen=True, eq=False)
class WithValues:
    """A user's function, with values in place of the defaults of its keyword-only arguments."""

    function: TermFunction
    values: Mapping[str, object]

    def __call__(self, *arguments: object, **named: object) -> CvxpyForm:
        given = {name: value for name, value in self.values.items() if value is not UNSET}
        return self.function(*arguments, **given | named)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, WithValues)
            and (self.function, self.values.keys()) == (other.function, other.values.keys())
            and all(is_same(value, other.values[name]) for name, value in self.values.items())
        )

    def __hash__(self) -> int:
        return id(self.function)

    def __str__(self) -> str:
        return function_name(self.function)

    def __repr__(self) -> str:
        values = (f"{n}={None if x is UNSET else x!r}" for n, x in self.values.items())
        return f"{self}({', '.join(values)})"


def as_written(function: T) -> T:
    """The function itself, without the values that it has been given."""
    if isinstance(function, WithValues | partial):
        inner = function.func if isinstance(function, partial) else function.function
        return cast(T, as_written(inner))
    return function


def function_name(function: object) -> str:
    """A function's name, a callable object's class, or the start of a lambda's expression."""
    name = getattr(function := as_written(function), "__name__", type(function).__name__)
    if name == "<lambda>" and (pieces := pieces_of(function)):
        return textwrap.shorten(", ".join(x.text for x in pieces), NAME_LENGTH, placeholder=" …")
    return name


def is_function(term: object) -> bool:
    """Whether a term is a user's function, or an object that is called like one."""
    return callable(term) and not isinstance(term, type)


def signature_of(function: TermFunction) -> Signature:
    """What a function needs beyond its first argument.

    Examples
    --------
    >>> signature_of(lambda W, b, k=2, *, limit=3: [W[k] + b <= limit])
    Signature(further=('b',), parameters={'limit': 3})
    """
    if isinstance(function, WithValues):
        further, parameters = signature_of(function.function)
        return Signature(further, parameters | dict(function.values))
    arguments = list(inspect.signature(function).parameters.values())
    # A `partial` that gives an ordinary argument by name makes it, and all later ones, look
    # keyword-only. So the function as it was written decides.
    is_partial = isinstance(function, partial)
    written = (
        inspect.signature(as_written(function)).parameters.values() if is_partial else arguments
    )
    kinds = {x.name: x.kind for x in written}
    parameters = {x.name: x.default for x in arguments if kinds.get(x.name) is x.KEYWORD_ONLY}
    further = tuple(
        x.name
        for x in arguments[1:]
        if x.default is UNSET
        and x.name not in parameters
        and x.kind not in (x.VAR_POSITIONAL, x.VAR_KEYWORD)
    )
    if unknown := [name for name in further if name not in FILLED]:
        raise InputError(
            f"Nothing can fill the argument {unknown[0]!r} of {function_name(function)}. After its "
            f"first argument a term may ask for {', '.join(FILLED)}. To make {unknown[0]} a "
            f"parameter of the model, put a * before it: (..., *, {unknown[0]})."
        )
    return Signature(further, parameters)


def call_term(
    function: TermFunction, first: Expression, available: Mapping[str, object] = {}
) -> CvxpyForm:
    """Call a function on its matrix, and fill its further arguments from those available."""
    further, parameters = signature_of(function)
    if missing := [name for name in further if name not in available]:
        raise InputError(
            f"Nothing can fill the argument {missing[0]!r} of {function_name(function)}: there is "
            f"no {missing[0]} here."
        )
    if unset := [name for name, value in parameters.items() if value is UNSET]:
        raise InputError(f"{function_name(function)} has no value for {listing(unset)}.")
    return function(first, **{name: available[name] for name in further})


def parameters_of(functions: Iterable[TermFunction]) -> dict[str, object]:
    """The parameters of several functions. Those of one name are one, and must agree."""
    found: dict[str, object] = {}
    for function in functions:
        for name, value in signature_of(function).parameters.items():
            if found.get(name, UNSET) is UNSET:
                found[name] = value
            elif value is not UNSET and not is_same(value, found[name]):
                raise InputError(
                    f"Two terms give the parameter {name!r} different values, {found[name]!r} and, "
                    f"in {function_name(function)}, {value!r}. Rename one, or give them one value."
                )
    return found


def with_values(function: TermFunction, values: Mapping[str, object]) -> TermFunction:
    """The function with those of these values that are its parameters.

    None unsets a parameter, unless it is the default that the function was written with.
    """
    own = signature_of(function).parameters
    written = function.function if isinstance(function, WithValues) else function
    defaults = signature_of(written).parameters
    wanted = {name: values.get(name, value) for name, value in own.items()}
    wanted = {n: UNSET if x is None and defaults[n] is not None else x for n, x in wanted.items()}
    if all(wanted[name] is value for name, value in own.items()):
        return function
    return WithValues(written, wanted)


def is_same(first: object, second: object) -> bool:
    """Whether two values of a parameter, which may be arrays, are equal."""
    if first is second or sparse.issparse(first) or sparse.issparse(second):
        return first is second
    return np.array_equal(np.asarray(first, dtype=object), np.asarray(second, dtype=object))
