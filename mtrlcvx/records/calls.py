"""Built-in models, losses and statements as plain data: the public call that makes each one.

Only the classes in `KINDS` are ever built from a file, so that opening one runs no user's code.
"""

import dataclasses
from collections.abc import Callable
from datetime import date, time, timedelta
from numbers import Number

import numpy as np
from scipy import sparse

from .. import knowledge
from ..errors import InputError
from ..models import MODELS, MTFL, DefaultModel, Hierarchical, MixedModel, Shared
from ..terms.losses import LOSSES, Quantile
from .schema import CallRecord

STATEMENTS: dict[str, type] = {
    "order": knowledge.Order,
    "similar": knowledge.Similar,
    "sign": knowledge.Sign,
    "bound": knowledge.Bound,
    "independent": knowledge.Independent,
    "must-link": knowledge.MustLink,
    "ranking": knowledge.Ranking,
    "decay": knowledge.Decay,
    "equal-variances": knowledge.EqualVariances,
    "clusters": knowledge.Clusters,
    "near-prior": knowledge.NearPrior,
}
"""The built-in statements, by their names in a model file and in a knowledge file."""

KINDS: dict[str, Callable[..., object]] = {
    **MODELS,
    "mtfl": MTFL,
    "hierarchical": Hierarchical,
    "mixed": MixedModel,
    "default": DefaultModel,
    "shared": Shared,
    **{name: type(loss) for name, loss in LOSSES.items()},
    "quantile": Quantile,
    **STATEMENTS,
    "dict": dict,  # As a call too, so that every dictionary among the arguments is one.
}
_KIND_OF = {made: kind for kind, made in KINDS.items()}


class NotPlainData(InputError):
    """The value holds a user's own function or class, which a model file cannot store."""


def to_calls(value: object) -> object:
    """The value, with each built-in model, loss and statement in it replaced by a `CallRecord`.

    Raises `NotPlainData` if anything else in it is not data.

    Examples
    --------
    >>> to_calls([Quantile(0.9), "tasks"])
    [{'kind': 'quantile', 'arguments': {'q': 0.9}}, 'tasks']
    >>> from_calls(_)
    [Quantile(q=0.9), 'tasks']
    """
    if isinstance(value, list | tuple):
        return _each(to_calls, value)
    if type(value) in _KIND_OF:
        arguments = {name: to_calls(item) for name, item in _arguments(value).items()}
        return CallRecord(kind=_KIND_OF[type(value)], arguments=arguments)
    if not _is_data(value):
        raise NotPlainData(f"A model file cannot hold {value!r}, which is not plain data.")
    return value


def to_calls_or(value: object, substitute: object) -> object:
    """`to_calls`, but a value that holds a user's code gives the substitute."""
    try:
        return to_calls(value)
    except NotPlainData:
        return substitute


def from_calls(value: object) -> object:
    """The inverse of `to_calls`."""
    if isinstance(value, list | tuple):
        return _each(from_calls, value)
    if isinstance(value, dict):
        arguments = {name: from_calls(item) for name, item in value["arguments"].items()}
        return KINDS[value["kind"]](**arguments)
    return value


def _each(convert: Callable[[object], object], items: list[object] | tuple[object, ...]) -> object:
    return tuple(map(convert, items)) if isinstance(items, tuple) else list(map(convert, items))


def _arguments(value: object) -> dict[str, object]:
    if dataclasses.is_dataclass(value):
        return {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.init}
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return value
    raise NotPlainData(f"A model file cannot hold {value!r}, whose keys are not all text.")


def _is_data(value: object) -> bool:
    """Whether this is a number, a name, or a matrix of them."""
    import pandas as pd  # Fitting arrays does without pandas, which is slow to import.

    if isinstance(value, np.ndarray | pd.DataFrame):
        cells = np.asarray(value)
        return cells.dtype != object or all(map(_is_data, cells.flat))
    names = str, date, time, timedelta, np.datetime64, pd.Period, pd.Interval
    return value is None or isinstance(value, (Number, np.bool_, *names)) or sparse.issparse(value)
