"""A kept program serves other weights, and never a term whose data has changed."""

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

import mtrlcvx as mx
from mtrlcvx.compiler import reuse
from mtrlcvx.terms.cvxpy_adapter import digest
from tests.solving.oracle import synthetic

DATA = mx.TaskData.from_arrays(*synthetic(0, 3, [10, 12, 9]))


@pytest.fixture
def compiled(monkeypatch):
    """The names of the terms that have been compiled."""
    names, original = [], reuse.compile_parts
    monkeypatch.setattr(reuse, "_STORE", reuse._Store())
    monkeypatch.setattr(reuse, "compile_parts", lambda *x: names.append(x[2]) or original(*x))
    return names


def exact(model):
    return pytest.approx(mx.solve(model, DATA, "exact", tol=1e-8).objective, rel=1e-6)


@pytest.mark.parametrize(
    "term",
    [
        lambda M, *, g: g * cp.sum(cp.abs(M)) / 2,
        lambda M, *, g: [cp.sum(g * cp.square(M - 0.1)), M <= 0.5],
        lambda M, *, g: sum(g * cp.norm(M[j]) ** 2 for j in range(3)),
        lambda M, *, g: -g * (cp.log_det(M + M.T + 9 * np.eye(3)) + cp.sum(M) + 1),
        lambda M, *, g: g * cp.norm_inf(M - cp.Variable()),
    ],
)
@pytest.mark.parametrize("on_omega", [False, True])
def test_another_weight_is_not_compiled(compiled, term, on_omega):
    model = mx.KMTRL(0.1, 0.1, [term]) if on_omega else mx.Ridge(0.1, penalties=[term])
    first = mx.solve(model.replace(g=0.1), DATA, "fast")
    compiled.clear()
    second = mx.solve(model := model.replace(g=0.25), DATA, "fast", start=first)
    assert not compiled
    assert second.proved
    assert second.objective == exact(model)


@pytest.mark.parametrize("kind", [np.array, sparse.csr_array])
def test_a_closure_that_changes_in_place_is_compiled_again(compiled, kind):
    def near(matrix):
        return mx.Ridge(0.1, penalties=[lambda W: cp.norm1(matrix @ W - 1)])

    matrix = kind(np.triu(np.ones((3, 3))))
    model, twin = near(matrix), near(matrix.copy())
    first = mx.solve(model, DATA, "fast")
    (matrix.data if sparse.issparse(matrix) else matrix)[0] = 3
    assert mx.solve(model, DATA, "fast", start=first).objective == exact(model)
    assert mx.solve(twin, DATA, "fast").objective == first.objective


def test_equal_terms_keep_their_own_variables(compiled):
    def centre(V):
        return cp.sum_squares(V - cp.Variable(name="centre")) + cp.norm1(V) / 10

    found = mx.solve(mx.Composite({"a": [centre], "b": [centre, mx.terms.L1Norm(0.1)]}), DATA)
    means = [part.mean() for part in found.components.values()]
    assert list(found.variables.values()) == pytest.approx(means, abs=1e-3)


def test_the_digest_tells_apart_whatever_differs():
    def digests():
        x, y = cp.Variable((3, 3)), cp.Variable((3, 3))
        trees = [
            *(x - y, y - x, x[0], x[:, 0], x[[0, 1], [1, 2]], x[[0, 1], [2, 1]], x <= 1, x >= 1),
            *(cp.diag(x, 1), cp.diag(x, -1), cp.sum(x, 0), cp.sum(x, 1), x == 1, x >> 0),
            *(cp.huber(x, 1), cp.huber(x, 2), x**2, x**4, cp.pnorm(x, 3), cp.pnorm(x, 4)),
            *(cp.vec(x, "C"), cp.vec(x, "F"), cp.sum_largest(x, 2), cp.sum_largest(x, 3)),
            *(cp.SOC(y[0], x, axis=0), cp.SOC(y[0], x, axis=1), x + 1, x + (1 + 1e-15)),
            *(x + cp.Parameter(value=value) for value in (1, 2)),
        ]
        return [digest(tree, [x, y]) for tree in trees]

    found = digests()
    assert found == digests()
    assert len(set(found) - {None}) == len(found)
