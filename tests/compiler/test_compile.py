"""Compiled functions against CVXPY's own proxes."""

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

from mtrlcvx.compiler.compile import Given, compile_form
from mtrlcvx.terms.cvxpy_form import Form
from mtrlcvx.terms.cvxpy_rewriting import rewritten

RNG = np.random.default_rng(0)
A, POINT = RNG.normal(size=(2, 3)), RNG.normal(size=(3, 4))
IDENTITY = sparse.eye_array(12, format="csr")


def symmetric(X):
    return (X[:, :3] + X[:, :3].T) / 2


ONE_FUNCTION = [
    lambda X: cp.sum(cp.multiply(POINT.clip(0), cp.abs(X - 0.3))),
    lambda X: np.arange(3) @ cp.norm1(X, axis=1),
    lambda X: np.arange(4) @ cp.norm(X, 2, axis=0),
    lambda X: np.arange(3) @ cp.norm(X, 2, axis=1),
    lambda X: cp.sum_squares(X) / 3,
    lambda X: np.arange(3) @ cp.norm(X, 2, axis=1) ** 2,
    lambda X: cp.norm(X - 1, "fro") ** 2,
    lambda X: cp.quad_form(X[:, 0], A.T @ A),
    lambda X: cp.sum(cp.abs(X) ** 1.5),
    lambda X: cp.sum(cp.abs(X) ** 3) <= 1,
    lambda X: cp.sum(cp.huber(X, 0.4)),
    lambda X: cp.sum(cp.pos(X)),
    lambda X: 9 * cp.sum(cp.logistic(X)),
    lambda X: -cp.sum(cp.log(X)),
    lambda X: -cp.sum(cp.entr(X)),
    lambda X: cp.sum(cp.inv_pos(X)),
    lambda X: 2 * cp.normNuc(X),
    lambda X: 2 * cp.sigma_max(X),
    lambda X: cp.sigma_max(X) <= 0.8,
    lambda X: -cp.log_det(symmetric(X)),
    lambda X: cp.sum(cp.abs(X)) <= 2,
    lambda X: cp.sum_squares(X) + 3 * X[0, 0] <= 1,
    lambda X: cp.log_det(symmetric(X)) >= 1,
    lambda X: cp.abs(X) <= np.where(POINT > 0, 0.2, 0.5),
    lambda X: symmetric(X) >> 0,
    lambda X: cp.SOC(X[:, 0], X[:, 1:], axis=1),
    lambda X: cp.ExpCone(X[0], X[1], X[2]),
]


@pytest.mark.parametrize("make", ONE_FUNCTION)
def test_a_recognised_functions_prox_is_cvxpys(make):
    X = cp.Variable((3, 4))
    item = make(X)
    form = Form.of(rewritten(item), [])
    (block,) = compile_form(form, [Given(X, IDENTITY)], "the term").blocks
    v = block.map(POINT.ravel("F"))
    u = block.map.matrix @ cp.vec(X, order="F") + block.map.constant
    found = block.function.prox(v, np.full(len(v), 0.7))
    if hasattr(block.function, "slope") and block.function.slope:
        # The linear part is a further entry of u, which the projection moves by itself.
        assert found[:-1] @ found[:-1] + 3 * found[-1] == pytest.approx(1)
        return
    form = Form.of([item], [])
    objective = cp.sum_squares(u - v) / 2 + 0.7 * form.cost
    cp.Problem(cp.Minimize(objective), form.constraints).solve("SCS", eps=1e-10)
    assert found == pytest.approx(u.value, abs=1e-6)
    assert block.function.value(found) == pytest.approx(form.cost.value, abs=1e-5)


@pytest.mark.parametrize("atom", [cp.sum_squares, lambda V: cp.sum(cp.norm(V, axis=0))])
def test_a_mean_over_many_tasks_makes_no_dense_rows(atom):
    X = cp.Variable((2, 300))
    form = Form([atom(X - cp.mean(X, axis=1, keepdims=True))], [], [])
    program = compile_form(form, [Given(X, sparse.eye_array(X.size, format="csr"))], "the term")
    assert sum(block.map.matrix.nnz for block in program.blocks) < 4 * X.size
