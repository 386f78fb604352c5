"""Constraints that make Ω singular, against plain CVXPY in a basis of what they leave free."""

import cvxpy as cp
import numpy as np
import pytest
from scipy.linalg import null_space

import mtrlcvx as mx
from mtrlcvx.fast.general import splitting

K, D = 7, 4
UNIT = np.eye(K)


def tasks(random):
    """Synthetic tasks whose features' sizes span four decades."""
    Xs = [random.normal(size=(12, D)) * np.logspace(-1.5, 2.5, D) for _ in range(K)]
    return Xs, [X @ (random.normal(1, 1, D) / X.std(axis=0)) + random.normal(size=12) for X in Xs]


def optimum(Xs, ys, F):
    """With ΩF = 0, the model is MTRL on U, where W = UQᵀ and Q spans the complement of F."""
    Q = null_space(F.T)
    U, b = cp.Variable((D, Q.shape[1])), cp.Variable(K)
    loss = sum(cp.sum_squares(Xs[k] @ U @ Q[k] + b[k] - ys[k]) / 12 for k in range(K))
    problem = cp.Problem(cp.Minimize(loss + 0.05 * (cp.sum_squares(U) + cp.normNuc(U) ** 2)))
    return problem.solve("CLARABEL")


SINGULAR = {
    "no variance": lambda F: (UNIT[:, :1], lambda omega: [omega[0, 0] == 0]),
    "at most none": lambda F: (UNIT[:, :2], lambda omega: [omega[0, 0] + 3 * omega[1, 1] <= 0]),
    "twins": lambda F: (
        UNIT[:, :1] - UNIT[:, 1:2],
        lambda omega: [2 * omega[0, 1] == omega[0, 0] + omega[1, 1]],
    ),
    "centred": lambda F: (np.ones((K, 1)), lambda omega: [cp.sum(omega, axis=0) == 0]),
    "product": lambda F: (F, lambda omega: [omega @ F == 0]),
    "trace": lambda F: (F, lambda omega: [cp.trace(F.T @ omega @ F) == 0]),
}


@pytest.mark.parametrize("kind", SINGULAR)
@pytest.mark.parametrize("seed", range(2))
def test_a_singular_omega_is_proved_optimal(kind, seed):
    random = np.random.default_rng(seed)
    (Xs, ys), (F, term) = tasks(random), SINGULAR[kind](random.normal(size=(K, 2)))
    found = mx.solve(mx.KMTRL(0.1, 0.1, [term]), mx.TaskData.from_arrays(Xs, ys), "fast")
    best = optimum(Xs, ys, F)
    assert found.converged
    assert found.proved
    assert found.lower_bound <= best * (1 + 1e-7)
    assert found.objective == pytest.approx(best, rel=2e-6)
    np.testing.assert_allclose(found.W @ F, 0, atol=1e-9)


NEAR_MISSES = [
    lambda omega: [omega[0, 0] == 1e-3],
    lambda omega: [omega[0, 0] >= 0],
    lambda omega: [omega[0, 0] == 1e-3 * omega[0, 1]],
    lambda omega: [omega[0, 0] + omega[1, 1] == 2.001 * omega[0, 1]],
    lambda omega: [omega[0, 0] <= cp.Variable(bounds=[0, 0.1])],
    lambda omega: [cp.sum(omega, axis=0)[1:] == 0],
]


@pytest.mark.parametrize("term", NEAR_MISSES)
def test_constraints_that_allow_a_definite_omega_are_not_reduced(monkeypatch, term):
    nulls, on_face = [], splitting.on_face
    monkeypatch.setattr(splitting, "on_face", lambda *x: nulls.append(r := on_face(*x)) or r)
    model = mx.KMTRL(0.1, 0.1, [term, lambda omega: [cp.sum_squares(omega)]])
    with pytest.warns(mx.ConvergenceWarning):
        mx.solve(model, mx.TaskData.from_arrays(*tasks(np.random.default_rng(0))), max_iter=1)
    assert [null.shape for _, null in nulls] == [(K, 0)]


def test_epsilon_is_refused_where_omega_must_be_singular():
    model = mx.KMTRL(0.1, 0.1, [lambda omega: [omega[0, 0] == 0]], epsilon=0.01)
    with pytest.raises(mx.InputError, match="make Ω singular"):
        mx.solve(model, mx.TaskData.from_arrays(*tasks(np.random.default_rng(0))))
