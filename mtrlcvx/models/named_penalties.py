"""Follow a model's penalties into its terms, by giving each a number that knows its name."""

from typing import Any


class Named(int):
    """The number 1, standing for a penalty. It passes the checks on a weight and on a count."""

    name: str
    value: float | None


def with_named_penalties(model: Any) -> Any:
    """A copy of the model with a `Named` for each penalty that could be tuned."""
    named = {name: Named(1) for name in model.tunable_values}
    for name, value in model.tunable_values.items():
        named[name].name, named[name].value = name, value
    return model.replace(**named)


def named_in(term: Any) -> dict[str, Named]:
    """The attributes of a term that are such a penalty itself."""
    return {key: x for key, x in getattr(term, "__dict__", {}).items() if isinstance(x, Named)}
