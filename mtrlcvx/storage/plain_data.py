"""Values as JSON and arrays, and back. Only the classes listed here are ever built."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..errors import InputError
from ..estimators.parameters import Unsaved
from ..hierarchy.gaussian import Prior
from ..hierarchy.kernel import Kernel
from ..hierarchy.moments import Moments
from ..hierarchy.posterior import Posterior
from ..hierarchy.roles import FeatureRoles
from ..hierarchy.task_noise import TaskNoise
from ..models import MODELS, MTFL, Hierarchical, Shared
from ..solving import Entry, Solution
from ..solving.scaling import Scaling
from ..tables.cells import as_text
from ..tables.labels import SAVED_AS_TEXT
from ..terms.losses import LOSSES, Quantile
from .statements import KINDS

_CLASSES: tuple[Any, ...] = (
    *(*MODELS.values(), MTFL, Hierarchical, Shared, *map(type, LOSSES.values()), Quantile),
    *(made for made, _ in KINDS.values()),
    *(
        Solution,
        Entry,
        Scaling,
        Posterior,
        Prior,
        Kernel,
        Moments,
        FeatureRoles,
        TaskNoise,
        Unsaved,
    ),
)
CLASSES = {made.__name__: made for made in _CLASSES}


def is_plain(value: Any) -> bool:
    """Whether `pack` takes the value. It does not take a user's own functions and classes."""
    try:
        pack(value, {})
    except InputError:
        return False
    return True


def pack(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """Give the value as JSON, in which an object's one key says what it is.

    Arrays of numbers are added to `arrays`, and referred to by name.
    """
    match value:
        case np.generic():
            return pack(value.item(), arrays)
        case None | bool() | int() | float() | str():
            return value
        case pd.Timestamp():
            return {"timestamp": value.isoformat()}
        case _ if isinstance(value, SAVED_AS_TEXT):
            return as_text(value)
        case list():
            return [pack(item, arrays) for item in value]
        case tuple():
            return {"tuple": pack(list(value), arrays)}
        case dict():
            return {"dict": pack([list(item) for item in value.items()], arrays)}
        case np.ndarray() if value.dtype == object:
            return {"objects": pack(value.tolist(), arrays)}
        case np.ndarray():
            arrays[name := f"array{len(arrays)}"] = value
            return {"array": name}
        case pd.DataFrame():
            parts = [value.to_numpy(), value.index.tolist(), value.columns.tolist()]
            return {"frame": pack(parts, arrays)}
        case _ if sparse.issparse(value):
            entries = sparse.coo_array(value)
            return {"sparse": pack([(entries.data, entries.coords), entries.shape], arrays)}
        case _ if type(value) in _CLASSES:
            names = [field.name for field in dataclasses.fields(value) if field.init]
            return {type(value).__name__: {at: pack(getattr(value, at), arrays) for at in names}}
    raise InputError(f"A model file cannot hold {value!r}, which is not plain data.")


def unpack(packed: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    """Undo `pack`."""
    if isinstance(packed, list):
        return [unpack(item, arrays) for item in packed]
    if not isinstance(packed, dict):
        return packed
    ((tag, content),) = packed.items()
    if tag == "Solution":
        content = _with_multipliers_outside_entries(content)
    if tag in CLASSES:
        return CLASSES[tag](**{name: unpack(item, arrays) for name, item in content.items()})
    builders: dict[str, Callable[[Any], Any]] = {
        "tuple": tuple,
        "dict": dict,
        "timestamp": pd.Timestamp,
        "objects": lambda items: np.array(items, dtype=object),
        "array": lambda name: arrays[name],
        "frame": lambda parts: pd.DataFrame(*parts),
        "sparse": lambda parts: sparse.csr_array(*parts),
    }
    return builders[tag](unpack(content, arrays))


def _with_multipliers_outside_entries(solution: dict[str, Any]) -> dict[str, Any]:
    """In format 1, each entry of the account holds its rows' multipliers."""
    entries = [dict(entry["Entry"]) for entry in solution["account"]]
    moved = [entry.pop("row_multipliers", None) for entry in entries]
    account = [{"Entry": entry} for entry in entries]
    return {"row_multipliers": moved if all(moved) else [], **solution, "account": account}
