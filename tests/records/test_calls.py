import numpy as np
import pytest

import mtrlcvx as mx
from mtrlcvx.models import MODELS
from mtrlcvx.records.calls import KINDS, NotPlainData, from_calls, to_calls
from mtrlcvx.storage.migrations import KINDS_OF_CLASSES


@pytest.mark.parametrize("name", sorted(MODELS.keys() - {"emtrl", "graph"}))
def test_a_named_model_comes_back(name):
    model = MODELS[name](loss=mx.Huber(2.0))
    assert to_calls(model)["kind"] == name
    assert from_calls(to_calls(model)) == model


def test_every_class_of_the_released_formats_can_still_be_built():
    assert {KINDS[kind].__name__: kind for kind in KINDS_OF_CLASSES.values()} == KINDS_OF_CLASSES


def test_a_dictionary_is_not_mistaken_for_a_call():
    value = [{"kind": "ridge", "arguments": {}}]
    assert from_calls(to_calls(value)) == value


class Subclass(mx.Ridge):
    pass


@pytest.mark.parametrize(
    "value",
    [Subclass(), mx.Ridge(penalties=[abs]), [1, (2, print)], np.array([print]), {1: 2}, b"text"],
)
def test_anything_else_is_refused(value):
    with pytest.raises(NotPlainData):
        to_calls(value)
