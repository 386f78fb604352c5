"""Plain data as JSON and NumPy arrays, and back.

A value that JSON lacks is written as an object with one key, the tag, which starts with "$". So a
tuple is ``{"$tuple": [1, 2]}``, and an array is ``{"$array": "array0"}``, with the name under which
it is stored beside the JSON.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from ..data import Array
from ..errors import InputError
from ..tables.cells import as_text
from ..tables.labels import SAVED_AS_TEXT

Json: TypeAlias = bool | int | float | str | list["Json"] | dict[str, "Json"] | None
Plain: TypeAlias = Any
"""What was read from a file. Its type is not known until a record has been built from it."""


def encode(value: object, arrays: dict[str, Array]) -> Json:
    """The value as JSON. Its arrays of numbers are added to `arrays`, and referred to by name.

    Examples
    --------
    >>> encode({"pair": ("a", "b"), "weights": np.ones(2)}, arrays := {})
    {'pair': {'$tuple': ['a', 'b']}, 'weights': {'$array': 'array0'}}
    >>> decode(_, arrays)
    {'pair': ('a', 'b'), 'weights': array([1., 1.])}
    """
    match value:
        case np.generic():
            return encode(value.item(), arrays)
        case float() if not math.isfinite(value):
            return {"$float": str(value)}
        case None | bool() | int() | float() | str():
            return value
        case pd.Timestamp():
            return {"$timestamp": value.isoformat()}
        case _ if isinstance(value, SAVED_AS_TEXT):
            return as_text(value)
        case list():
            return [encode(item, arrays) for item in value]
        case tuple():
            return {"$tuple": encode(list(value), arrays)}
        case dict() if all(isinstance(key, str) and key[:1] != "$" for key in value):
            return {key: encode(item, arrays) for key, item in value.items()}
        case dict():
            return {"$dict": encode([list(item) for item in value.items()], arrays)}
        case np.ndarray() if value.dtype == object:
            return {"$objects": encode(value.tolist(), arrays)}
        case np.ndarray():
            arrays[name := f"array{len(arrays)}"] = value
            return {"$array": name}
        case pd.DataFrame():
            parts = [value.to_numpy(), value.index.tolist(), value.columns.tolist()]
            return {"$frame": encode(parts, arrays)}
        case _ if sparse.issparse(value):
            entries = sparse.coo_array(value)
            return {"$sparse": encode([(entries.data, entries.coords), entries.shape], arrays)}
    raise InputError(f"A model file cannot hold {value!r}, which is not plain data.")


def decode(encoded: Json, arrays: Mapping[str, Array]) -> Plain:
    """The inverse of `encode`."""
    if isinstance(encoded, list):
        return [decode(item, arrays) for item in encoded]
    if not isinstance(encoded, dict):
        return encoded
    fields = {key: decode(item, arrays) for key, item in encoded.items()}
    if not any(key.startswith("$") for key in fields):
        return fields
    ((tag, content),) = fields.items()
    return _untagged(tag.removeprefix("$"), content, arrays)


def decode_formats_1_and_2(manifest: Plain, arrays: Mapping[str, Array]) -> dict[str, Plain]:
    """The parts of an older file's estimator. Each pair of classes is an estimator too."""
    parts = "estimator", "model", "solution", "posterior", "parameters"
    pairs = [decode_formats_1_and_2(pair, arrays) for pair in manifest.get("pairs", ())]
    return {name: _decode_older(manifest.get(name), arrays) for name in parts} | {"pairs": pairs}


def _decode_older(encoded: Json, arrays: Mapping[str, Array]) -> Plain:
    """In formats 1 and 2, every JSON object within a part is a tag, written without "$".

    A tag with a capital letter was the name of a class, and holds that class's fields. It becomes
    a dictionary of the fields, with the name under "class". No class is looked up.
    """
    if isinstance(encoded, list):
        return [_decode_older(item, arrays) for item in encoded]
    if not isinstance(encoded, dict):
        return encoded
    ((tag, content),) = encoded.items()
    if tag[0].isupper() and isinstance(content, dict):
        return {"class": tag} | {name: _decode_older(x, arrays) for name, x in content.items()}
    return _untagged(tag, _decode_older(content, arrays), arrays)


def _untagged(tag: str, content: Plain, arrays: Mapping[str, Array]) -> Plain:
    builders: dict[str, Callable[[Plain], object]] = {
        "float": float,
        "tuple": tuple,
        "dict": dict,
        "timestamp": pd.Timestamp,
        "objects": lambda items: np.array(items, dtype=object),
        "array": lambda name: arrays[name],
        "frame": lambda parts: pd.DataFrame(*parts),
        "sparse": lambda parts: sparse.csr_array(*parts),
    }
    return builders[tag](content)
