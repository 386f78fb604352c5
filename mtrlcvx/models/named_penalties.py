"""Trace a model's hyperparameters into its terms, by passing a number that knows its name.

`Model.components` is plain code that builds terms from numbers. Calling it with such tracers shows
which weight of which term is, say, alpha, so that a formula can print α.
"""

from typing import Protocol, Self, TypeVar


class Named(int):
    """The number 1, standing for a hyperparameter. It passes the checks on a weight or a count."""

    name: str
    value: float | None


class Tunable(Protocol):
    """What this module needs of a `Model`, which imports it."""

    @property
    def tunable_values(self) -> dict[str, float | None]: ...
    @property
    def term_parameters(self) -> dict[str, object]: ...
    def replace(self, **changes: object) -> Self: ...


TunableModel = TypeVar("TunableModel", bound=Tunable)


def with_named_penalties(model: TunableModel) -> TunableModel:
    """A copy of the model with a `Named` for each of its own tunable hyperparameters."""
    values = {n: x for n, x in model.tunable_values.items() if n not in model.term_parameters}
    named = {name: Named(1) for name in values}
    for name, value in values.items():
        named[name].name, named[name].value = name, value
    return model.replace(**named)


def named_in(term: object) -> dict[str, Named]:
    """The attributes of a term that are a hyperparameter itself, and not computed from one."""
    return {key: x for key, x in getattr(term, "__dict__", {}).items() if isinstance(x, Named)}
