import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from mtrlcvx.storage.plain_data import decode, encode

KEYS = ["a", "$array", "$", "class", "", 3, ("a", 1)]
LEAVES = [
    None,
    True,
    2**70,
    -0.1,
    np.inf,
    np.nan,
    "$tuple",
    "Zoë",
    pd.Timestamp("2024-03-01 12:30"),
]
LEAVES += [np.eye(2), np.zeros((3, 0)), np.array([True]), np.array(["a", 1], dtype=object)]
LEAVES += [pd.DataFrame({"a": [1.5], 2: [3.0]}, ["x"]), sparse.csr_array(np.eye(2))]


def random_value(rng, depth):
    kind = rng.integers(4) if depth else 3
    if kind == 3:
        return LEAVES[rng.integers(len(LEAVES))]
    items = [random_value(rng, depth - 1) for _ in range(rng.integers(4))]
    if kind == 2:
        return {KEYS[rng.integers(len(KEYS))]: item for item in items}
    return (list, tuple)[kind](items)


@pytest.mark.parametrize("seed", range(5))
def test_random_values_come_back_through_strict_json(seed):
    rng = np.random.default_rng(seed)
    for _ in range(40):
        value, arrays = random_value(rng, 3), {}
        text = json.dumps(encode(value, arrays), allow_nan=False)
        assert all(array.dtype != object for array in arrays.values())
        assert repr(decode(json.loads(text), arrays)) == repr(value)
