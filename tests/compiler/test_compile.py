"""Compiled functions against CVXPY's own proxes."""

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

import mtrlcvx as mx
from mtrlcvx.compiler.compile import Given
from mtrlcvx.compiler.functions import Dualizable
from mtrlcvx.compiler.separable import Exp, HuberFunction, Softplus, SquaredPositiveSide
from mtrlcvx.compiler.sublevel import Sublevel
from mtrlcvx.terms.cvxpy_form import Form
from mtrlcvx.terms.cvxpy_rewriting import rewritten
from tests.problems.programs import compile_form
from tests.problems.ridge_oracle import assert_brackets_clarabel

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
    lambda X: cp.sum(cp.exp(X)),
    lambda X: cp.sum(cp.neg(X)),
    lambda X: cp.sum(X**4),
    *(lambda X, p=p: cp.sum(X**p) for p in (-2, -0.5, 3)),
    lambda X: cp.sum((X + 3) ** 1.5),
    *(lambda X, p=p: -cp.sum(X**p) for p in (0.25, 0.5)),
    # Loops.
    lambda X: sum((k + 1) / 3 * cp.norm(X[:, k]) for k in range(4)),
    lambda X: sum(cp.pnorm(row, 1.5) for row in X),
    lambda X: sum(cp.huber(cp.norm1(row), 0.8) for row in X),
    lambda X: [cp.norm1(row) <= 1 + j for j, row in enumerate(X)],
    lambda X: [cp.SOC(row[0], row[1:]) for row in X],
    lambda X: np.arange(3) @ cp.sum(cp.square(cp.pos(X - 0.3)), axis=1),
    lambda X: cp.sum_squares(cp.neg(X + 0.2)),
    # Norms, and norms of norms.
    *(lambda X, p=p: cp.pnorm(X, p) for p in (1.1, 1.6, 3, 6)),
    lambda X: 9 * cp.pnorm(X, 1.6),
    lambda X: np.arange(3) @ cp.norm(X, "inf", axis=1),
    lambda X: cp.sum(cp.max(cp.multiply(np.abs(POINT), cp.abs(X)), axis=0)),
    lambda X: cp.sum_largest(cp.abs(X), 4.5),
    lambda X: cp.dotsort(cp.norm(X, 2, axis=0), [0.5, 2, 1]),
    lambda X: cp.cvar(cp.norm(X, 2, axis=0), 0.6),
    lambda X: cp.max(cp.hstack([cp.norm(row) * (j + 1) for j, row in enumerate(X)])),
    lambda X: cp.pnorm(cp.norm(X, 2, axis=1), 3),
    lambda X: cp.norm(cp.norm(X, 2, axis=1)),
    lambda X: sum(cp.normNuc(X[:, k : k + 2]) for k in (0, 2)),
    # Limits on them.
    lambda X: cp.norm(X, 2, axis=0) <= np.array([0.2, 0.5, 1, 9]),
    lambda X: 2 * cp.sum(cp.abs(X), axis=1) <= 3,
    lambda X: cp.norm(X, "inf", axis=0) <= 0.4,
    lambda X: cp.pnorm(X, 1.5) <= 1,
    lambda X: cp.pnorm(X, 2.5) <= 1,
    lambda X: cp.sum_largest(cp.abs(X), 3) <= 2,
    lambda X: cp.sum(cp.norm(X, 2, axis=1)) <= 1,
    lambda X: cp.normNuc(X) <= 1,
    lambda X: cp.normNuc(X) + cp.Constant(1) <= 2,
    lambda X: cp.square(X - 0.1) <= 0.3,
    lambda X: cp.sum(X**4, axis=0) <= 0.3,
    lambda X: cp.quad_over_lin(X, 3) <= 0.5,
    lambda X: cp.norm1(X, axis=0) ** 2 <= 2,
    lambda X: cp.sum(cp.norm(X, 2, axis=0) ** 3) <= 2,
    lambda X: cp.sum(cp.huber(X)) <= 2,
    lambda X: cp.SOC(X[0, 0] + X[1, 0], cp.hstack([2 * X[2], X[0, 0] - X[1, 0]])),
    # Rising functions of them.
    lambda X: cp.sum_squares(cp.sum(cp.abs(X), axis=1)),
    lambda X: cp.sum(cp.norm(X, 2, axis=1)) ** 2,
    lambda X: cp.normNuc(X) ** 2,
    lambda X: cp.norm(X, "inf", axis=0) ** 1.5 @ np.arange(4),
    lambda X: cp.sum(cp.norm(X, 2, axis=0) ** 3),
    lambda X: cp.sum(cp.pos(cp.abs(X) - 0.5)),
    lambda X: cp.sum(cp.pos(cp.norm1(X, axis=0) - np.array([0, 1, 2, 9]))),
    lambda X: cp.sum(cp.exp(cp.norm1(X, axis=0) + np.array([-2, -1, 0, 2]))),
    lambda X: 3 * cp.log_sum_exp(cp.norm(X, 2, axis=0)),
    lambda X: 9 * cp.log_sum_exp(cp.abs(X)),
    lambda X: cp.norm(cp.pos(X), 2, axis=1) @ np.arange(3),
    lambda X: cp.sum(cp.huber(cp.neg(X - 0.5), 0.3)),
    lambda X: cp.log_sum_exp(cp.pos(X)),
    lambda X: cp.sum_largest(cp.neg(X), 2),
    lambda X: cp.sum(cp.exp(cp.pos(X))),
    lambda X: cp.sum_squares(cp.pos(cp.abs(X) - 0.5)),
    lambda X: cp.pos(cp.norm1(X, axis=0) - 1) ** 2 @ np.arange(4),
    # Maxima.
    lambda X: np.arange(3) @ cp.max(X, axis=1),
    lambda X: -cp.sum(cp.min(X, axis=0)),
    lambda X: -cp.sum_smallest(X, 5),
    lambda X: cp.dotsort(X, [2, -1, 0.5]),
    lambda X: np.array([0.1, 0, 1, 50]) @ cp.log_sum_exp(X, axis=0),
    lambda X: cp.log_sum_exp(X) <= 2,
    lambda X: cp.max(X) <= 0.2,
    lambda X: cp.lambda_max(symmetric(X)),
    lambda X: cp.lambda_sum_largest(symmetric(X), 2),
]


@pytest.mark.parametrize("make", ONE_FUNCTION)
def test_a_recognised_functions_prox_is_cvxpys(make):
    X = cp.Variable((3, 4))
    items = items if isinstance(items := make(X), list) else [items]
    form = Form.of([part for item in items for part in rewritten(item)], [])
    (block,) = compile_form(form, [Given(X, IDENTITY)], "the term").blocks
    v = block.map(POINT.ravel("F"))
    u = block.map.matrix @ cp.vec(X, order="F") + block.map.constant
    found = block.function.prox(v, np.full(len(v), 0.7))
    if isinstance(block.function, Sublevel) and block.function.slopes.any():
        # The linear part is a further entry of u, which the projection moves by itself.
        assert found[:-1] @ found[:-1] + 3 * found[-1] == pytest.approx(1)
        return
    form = Form.of(items, [])
    objective = cp.sum_squares(u - v) / 2 + 0.7 * form.cost
    cp.Problem(cp.Minimize(objective), form.constraints).solve("SCS", eps=1e-10)
    assert found == pytest.approx(u.value, abs=1e-6)
    assert block.function.value(found) == pytest.approx(form.cost.value, abs=1e-5)
    if isinstance(function := block.function, Dualizable):
        # Fenchel's inequality is tight at a subgradient, and that lies in the conjugate's domain.
        y = (v - found) / 0.7
        assert function.conjugate(y) == pytest.approx(y @ found - function.value(found), abs=1e-7)
        if (domain := function.dual_domain(len(y))) is not None and domain.linear is None:
            assert domain.region.contains(y - domain.centre, -1e-9)
            if not isinstance(function, Exp | Softplus | HuberFunction | SquaredPositiveSide):
                # Where the conjugate is 0 on its domain, Moreau's identity is a projection.
                nearest = domain.region.project(v / 0.7 - domain.centre, 0.0) + domain.centre
                assert nearest == pytest.approx(y, abs=1e-9)


LIKE_ATOMS = [
    lambda V, axis: cp.norm(V, 2, axis=axis),
    lambda V, axis: cp.norm(V, "inf", axis=axis),
    lambda V, axis: cp.norm1(V, axis=axis) ** 2,
    lambda V, axis: cp.pos(cp.norm(V, 2, axis=axis) - 1),
    lambda V, axis: cp.max(V, axis=axis),
    lambda V, axis: cp.log_sum_exp(V, axis=axis),
    lambda V, axis: cp.log_sum_exp(cp.abs(V), axis=axis),
    lambda V, axis: cp.huber(V, 0.5 + axis),
    lambda V, axis: cp.abs(V) ** (1.5 + axis),
    lambda V, axis: cp.pnorm(V, 1.5 + axis),
    lambda V, axis: cp.sum_largest(cp.abs(V), 1 + axis),
    lambda V, axis: cp.normNuc(V.T if axis else V),
]


@pytest.mark.parametrize("atom", LIKE_ATOMS)
def test_atoms_are_joined_only_where_their_sum_keeps_its_value(atom):
    rng, X = np.random.default_rng(0), cp.Variable((3, 4), value=POINT)
    pieces = [X, 2 * X[::-1] - 1, X[:, :2], X[:, 2:] - X[:, :2], X[:2, :3], X[1:]]
    cost = sum(rng.uniform() * cp.sum(atom(V, axis)) for V in pieces for axis in (0, 1))
    program = compile_form(Form.of([cost], []), [Given(X, IDENTITY)], "the term")
    assert program.width == 12
    assert len(program.blocks) < 2 * len(pieces)
    assert program.value(POINT.ravel("F")) == pytest.approx(cost.value)


ON_DEVIATIONS = [
    lambda X: cp.sum_squares(X - cp.mean(X, axis=1, keepdims=True)),
    lambda X: cp.sum(cp.huber(X - cp.mean(X, axis=1, keepdims=True), 0.1)),
    lambda X: cp.abs(X - cp.mean(X, axis=1, keepdims=True)) <= 0.2,
    lambda X: cp.sum(X, axis=1, keepdims=True) / X.shape[1] + 0.2 >= X,
    lambda X: cp.sum(cp.pos(X - X @ np.full((X.shape[1], 1), 1 / X.shape[1]))) <= 1,
    lambda X: sum(cp.norm(X[:, k] - cp.mean(X, axis=1)) for k in range(X.shape[1])) / 5,
]


@pytest.mark.parametrize("make", ON_DEVIATIONS)
def test_a_mean_over_many_tasks_makes_no_dense_rows(make):
    X = cp.Variable((2, 60))
    form = Form.of([make(X)], [])
    program = compile_form(form, [Given(X, sparse.eye_array(X.size, format="csr"))], "the term")
    assert sum(block.map.matrix.nnz for block in program.blocks) < 4 * X.size


@pytest.mark.parametrize("make", ON_DEVIATIONS)
def test_a_variable_for_a_mean_keeps_the_optimum_and_the_bound(make):
    X, Y = np.split(np.random.default_rng(1).normal(size=(6, 26)), [2], axis=1)
    model = mx.Ridge(0.1, penalties=[make])
    found = mx.solve(model, mx.TaskData.from_matrix(X, Y), "fast")
    W, b = cp.Variable((2, 24)), cp.Variable((1, 24))
    form = Form.of([make(W)], [])
    cost = cp.sum_squares(X @ W + b - Y) / 6 + 0.05 * cp.sum_squares(W) + form.cost
    best = cp.Problem(cp.Minimize(cost), form.constraints).solve("CLARABEL")
    assert found.converged
    assert found.lower_bound <= best * (1 + 1e-7)
    assert found.objective == pytest.approx(best, rel=2e-6)


def test_distinct_rows_with_equal_values_at_the_probing_point_are_kept():
    # The point comes from this stream too, so row i of task k and row k of task i agree there.
    A, rng = np.random.default_rng(0).normal(size=(15, 4)), np.random.default_rng(1)
    X = np.linalg.qr(rng.normal(size=(20, 4)))[0]
    data = mx.TaskData.from_matrix(X, X @ (9 * A.T))
    solution = mx.solve(mx.Ridge(0.01, penalties=[lambda W: [A @ W <= 0.2]]), data, "fast")
    assert solution.converged
    assert (A @ solution.W).max() <= 0.2 + 1e-9


@pytest.mark.parametrize("side", ["left", "right"])
def test_a_product_with_a_centring_matrix_stays_sparse(side):
    def term(W):
        return [cp.norm1(H @ W if side == "left" else W @ H) / 9]

    H, shape = np.eye(24) - 0.9 / 24, (24, 2) if side == "left" else (2, 24)
    X = cp.Variable(shape)
    program = compile_form(Form.of(term(X), []), [Given(X, sparse.eye_array(48).tocsr())], "term")
    assert sum(block.map.matrix.nnz for block in program.blocks) < 4 * 48
    assert_brackets_clarabel(term, *shape, seed=0)
