"""A function's signature says what it is given, and which parameters it adds to the model."""

import copy
import pickle
from functools import partial

import cvxpy as cp
import numpy as np
import pytest

import mtrlcvx as mx
from mtrlcvx.terms.signature import UNSET, call_term, signature_of


def sparse(omega, *, gamma):
    return [gamma * cp.sum(cp.abs(omega))]


def box(W, limit, b):
    return [W + b <= limit]


@pytest.mark.parametrize(
    ("function", "further", "parameters"),
    [
        (sparse, (), {"gamma": UNSET}),
        (partial(sparse, gamma=2), (), {"gamma": 2}),
        (partial(box, limit=1), ("b",), {}),
        (lambda anything, data, omega, k=1: [], ("data", "omega"), {}),
        (lambda *arguments, **named: [], (), {}),
    ],
)
def test_signatures(function, further, parameters):
    assert signature_of(function) == (further, parameters)


def test_further_arguments_are_filled_by_name():
    assert call_term(lambda x, data, b: (x, data, b), 1, {"b": 2, "data": 3, "W": 4}) == (1, 3, 2)


def test_a_parameter_is_set_shared_and_unset():
    terms = [sparse]
    model = mx.KMTRL(0.1, 0.1, terms, penalties=[lambda W, *, gamma, top=2: [gamma * W <= top]])
    assert model.unset == ["gamma"]
    changed = model.replace(gamma=0.05)
    assert (changed.get_params()["gamma"], changed.get_params()["top"]) == (0.05, 2)
    assert (model.unset, terms) == (["gamma"], [sparse])
    assert changed.replace(top=None).unset == ["top"]
    assert copy.deepcopy(changed) == changed != changed.replace(gamma=0.06)
    plain = mx.KMTRL(0.1, 0.1).replace(gamma=3, constraints=[sparse])
    assert pickle.loads(pickle.dumps(plain)).get_params()["gamma"] == 3


def test_a_default_reaches_the_terms_that_have_none():
    model = mx.KMTRL(0.1, 0.1, [sparse], penalties=[lambda W, *, gamma=2, mask=None: []])
    assert model.unset == []
    assert model.constraints[0](np.eye(3))[0].value == 6


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ([lambda W, gamma: []], "Nothing can fill the argument 'gamma'"),
        ([lambda W, *, g=1: [], lambda W, *, g=2: []], "parameter 'g' different values"),
        ([lambda W, *, alpha: []], "'alpha', a name that Ridge already has"),
    ],
)
def test_bad_signatures_are_named(terms, message):
    with pytest.raises(mx.InputError, match=message):
        mx.Ridge(0.1, penalties=terms)
