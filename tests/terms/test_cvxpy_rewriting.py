"""Awkward spellings of a term, on both routes, against a plain spelling solved by Clarabel."""

import cvxpy as cp
import numpy as np
import pytest
from cvxpy.transforms.partial_optimize import partial_optimize
from scipy import sparse

import mtrlcvx as mx
from mtrlcvx.terms.cvxpy_rewriting import rewritten

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(12, 3)), RNG.normal(size=(12, 4))
DATA, TIMES = mx.TaskData.from_matrix(X, Y), np.arange(4.0)
MASK = np.array([0.0, 1, 2])


def by_clarabel(term):
    W = cp.Variable((3, 4))
    items = term(W)
    costs = [item for item in items if not isinstance(item, cp.Constraint)]
    objective = cp.sum_squares(X @ W - Y) / 12 + 0.05 * cp.sum_squares(W) + sum(costs)
    constraints = [item for item in items if isinstance(item, cp.Constraint)]
    return cp.Problem(cp.Minimize(objective), constraints).solve("CLARABEL")


def parameter(value):
    return cp.Parameter(np.shape(value), nonneg=True, value=value)


def envelope(W):
    V = cp.Variable(W.shape)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(W - V) + 0.2 * cp.norm1(V)))
    return [partial_optimize(problem, opt_vars=[V])]


def trend(times):
    return lambda W: [cp.sum_squares(W - cp.Variable((3, 3)) @ np.vander(times, 3).T)]


def support_function(W):
    x = cp.Variable(4)
    return [cp.suppfunc(x, [cp.abs(x) <= 0.1])(W[0])]


class Doubled(cp.abs):
    """An atom that only looks like a known one."""

    def numeric(self, values):
        return 2 * np.abs(values[0])


SPELLINGS = {
    "power 1": (lambda W: [cp.sum(cp.power(W, 1))], lambda W: [cp.sum(W)]),
    "power 0": (lambda W: [cp.sum(cp.power(W, 0))], lambda W: [cp.Constant(12)]),
    "a sparse factor": (
        lambda W: [cp.norm1(cp.multiply(sparse.eye_array(3, 4, format="csc"), W) - 1)],
        lambda W: [cp.norm1(cp.diag(W[:, :3]) - 1) + 9],
    ),
    "an own variable that cancels": (
        lambda W: [0.1 * (z := cp.Variable()) + 0.2 * z - 0.3 * z + W[0, 0] == 1],
        lambda W: [W[0, 0] == 1],
    ),
    "infinite limits": (
        lambda W: [cp.abs(W) <= np.array([[np.inf], [0.05], [np.inf]])],
        lambda W: [cp.abs(W[1]) <= 0.05],
    ),
    "empty pieces": (
        lambda W: [cp.norm1(cp.vstack([W[3:], W])) / 9 + cp.sum_squares(W[:0]), W[:, 4:] >= 1],
        lambda W: [cp.norm1(W) / 9],
    ),
    "indicator": (
        lambda W: [cp.sum(W) + 2 * cp.transforms.indicator([W >= -0.1])],
        lambda W: [cp.sum(W), W >= -0.1],
    ),
    "partial minimum": (envelope, lambda W: [cp.sum(cp.huber(W, 0.1))]),
    "support function": (support_function, lambda W: [cp.norm1(W[0]) / 10]),
    "array threshold": (
        lambda W: [cp.sum(cp.huber(W, np.array([0.1])))],
        lambda W: [cp.sum(cp.huber(W, 0.1))],
    ),
    "a weight of 0": (lambda W: [0 * cp.sum(cp.inv_pos(W - 1))], lambda W: [W >= 1]),
    "a Parameter of 0": (lambda W: [-parameter(0.0) * cp.sum(cp.sqrt(W))], lambda W: [W >= 0]),
    "some weights of 0": (
        lambda W: [MASK @ -cp.log(W[:, 0] - 1)],
        lambda W: [MASK[1:] @ -cp.log(W[1:, 0] - 1), W[0, 0] >= 1],
    ),
    "a function of a Parameter": (
        lambda W: [cp.max(cp.sqrt(parameter(4.0)) * W)],
        lambda W: [2 * cp.max(W)],
    ),
    "a tuple of axes": (
        lambda W: [MASK @ cp.sum(cp.abs(W), axis=(1,)) / 9],
        lambda W: [cp.norm1(np.diag(MASK) @ W) / 9],
    ),
    "three dimensions": (
        lambda W: [cp.sum(cp.norm1(cp.reshape(W, (3, 2, 2), order="F"), axis=1)[1:, 0]) / 9],
        lambda W: [cp.norm1(W[1:, :2]) / 9],
    ),
    "an eigenvalue needs symmetry": (
        lambda W: [cp.lambda_max(W[:, :3]) / 9],
        lambda W: [cp.lambda_max(W[:, :3] + W[:, :3].T) / 18, W[:, :3] == W[:, :3].T],
    ),
    "a quadratic form of a convex argument": (
        lambda W: [cp.quad_form(cp.abs(W[0]), np.ones((4, 4)) + np.eye(4))],
        lambda W: [cp.norm1(W[0]) ** 2 + cp.sum_squares(W[0])],
    ),
}


@pytest.mark.parametrize("method", ["auto", "exact"])
@pytest.mark.parametrize("name", SPELLINGS)
def test_a_spelling_has_the_optimum_of_the_plain_one(name, method):
    awkward, plain = SPELLINGS[name]
    found = mx.solve(mx.Ridge(0.1, penalties=[awkward], fit_intercept=False), DATA, method)
    assert found.objective == pytest.approx(by_clarabel(plain), rel=1e-5)


U, V = np.diag([1e-4, 1, 1e3, 1e6]), np.array([1.0, -1, 0, 0])
Q, EYE = np.linalg.qr(RNG.normal(size=(4, 4)))[0], np.eye(4)
ON_OMEGA = {
    "floor": (lambda o: [U @ o @ U >> 0.2 * U @ U], lambda o: [o >> 0.2 * EYE]),
    "cap": (lambda o: [U @ Q @ o @ Q.T @ U << 0.3 * U @ U], lambda o: [o << 0.3 * EYE]),
    "matrix_frac": (
        lambda o: [cp.matrix_frac(U @ V, U @ o @ U) <= 5],
        lambda o: [cp.matrix_frac(V, o) <= 5],
    ),
    "log_det": (
        lambda o: [-0.1 * (cp.log_det(U @ o @ U) - 2 * np.log(1e5))],
        lambda o: [-0.1 * cp.log_det(o)],
    ),
    "tr_inv": (
        lambda o: [1e-9 * cp.tr_inv(U @ o @ U)],
        lambda o: [0.1 * cp.matrix_frac(EYE[0], o)],
    ),
    "the trace again": (lambda o: [cp.trace(Q @ o @ Q.T) == 1], lambda o: []),
}


@pytest.mark.parametrize("method", ["auto", "exact"])
@pytest.mark.parametrize("name", ON_OMEGA)
def test_a_term_on_omega_in_mixed_units_has_the_optimum_of_the_plain_one(name, method):
    awkward, plain = (mx.KMTRL(0.1, 0.1, [term]) for term in ON_OMEGA[name])
    best = mx.solve(plain, DATA, "exact").objective
    assert mx.solve(awkward, DATA, method).objective == pytest.approx(best, rel=1e-5)


# In calendar years the condition number is 1e7, and the bound's price for rounding is near 1e-6.
@pytest.mark.parametrize(("first", "method"), [(200, "fast"), (2010, "auto")])
def test_own_variables_may_be_nearly_dependent(first, method):
    model = mx.Ridge(0.1, penalties=[trend(first + TIMES)], fit_intercept=False)
    found = mx.solve(model, DATA, method)
    assert found.objective == pytest.approx(by_clarabel(trend(TIMES)), rel=1e-5)


def test_what_cannot_be_compiled_takes_the_exact_route():
    def in_power_cones(W):
        return [-cp.geo_mean(W[0] + 5, approx=False) / 10]

    found = mx.solve(mx.Ridge(0.1, penalties=[in_power_cones], fit_intercept=False), DATA)
    assert found.method == "exact"
    assert found.objective == pytest.approx(by_clarabel(in_power_cones), rel=1e-5)


def test_a_subclass_of_an_atom_is_not_taken_for_it():
    with pytest.raises(mx.InputError, match="cannot be compiled"):
        mx.solve(mx.Ridge(0.1, penalties=[lambda W: cp.sum(Doubled(W))]), DATA, "fast")


@pytest.mark.parametrize(("size", "rank"), [(5, 5), (5, 2), (600, 600)])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_quadratic_form_keeps_each_direction_whatever_its_unit(size, rank, sign):
    units = 10 ** RNG.uniform(-6, 6, size)
    root = (sparse.eye_array(rank, size) * 2 + sparse.eye_array(rank, size, k=1)) * units
    x = cp.Variable(size, value=RNG.normal(size=size) / units)
    wrap = cp.psd_wrap if sign > 0 else lambda P: P
    (found,) = rewritten(cp.quad_form(x, wrap(sparse.csc_array(sign * root.T @ root))))
    assert found.is_convex() if sign > 0 else found.is_concave()
    assert "quad_over_lin" in str(found)
    assert found.value == pytest.approx(sign * np.sum((root @ x.value) ** 2), rel=1e-10)


MIXING = np.linalg.qr(RNG.normal(size=(3, 3)))[0] * [1e-4, 1, 1e6]
NEARLY_DEPENDENT = [
    lambda W, M: [M @ W[:, 0] == M @ W[:, 1]],
    lambda W, M: [M @ (W[:, :2] - 0.1) == 0],
    lambda W, M: [W[:, 1:] @ M.T == W[:, :3] @ M.T],
    lambda W, M: [np.vstack([M, M[0] + M[1]]) @ (W[:, 0] - W[:, 1]) == 0],
]


@pytest.mark.parametrize("method", ["auto", "exact"])
@pytest.mark.parametrize("term", NEARLY_DEPENDENT)
def test_nearly_dependent_equations_hold_in_every_direction(term, method):
    model = mx.Ridge(0.1, penalties=[lambda W: term(W, MIXING)], fit_intercept=False)
    found = mx.solve(model, DATA, method)
    assert found.converged
    assert found.objective == pytest.approx(by_clarabel(lambda W: term(W, np.eye(3))), rel=1e-5)


@pytest.mark.parametrize("method", ["fast", "exact"])
@pytest.mark.parametrize("p", [2, 4])
def test_an_even_power_that_is_written_as_a_float_allows_negative_entries(p, method):
    model = mx.Ridge(0.1, penalties=[lambda W: cp.sum(W ** float(p))], fit_intercept=False)
    found = mx.solve(model, DATA, method)
    assert found.converged
    assert found.objective == pytest.approx(by_clarabel(lambda W: [cp.sum(W**p)]), rel=1e-5)
