"""The prox of `matrix_frac`, and fits that use it, against CVXPY's semidefinite form."""

import cvxpy as cp
import numpy as np
import pytest

from mtrlcvx.compiler.matrix_fraction import MatrixFraction
from mtrlcvx.fast.written_terms import WrittenTerm
from mtrlcvx.terms.penalty import FunctionOfW
from tests.problems.ridge_oracle import assert_brackets_clarabel


@pytest.mark.parametrize("seed", range(8))
def test_the_prox_is_cvxpys(seed):
    rng = np.random.default_rng(seed)
    V, C = rng.normal(size=(3, 7)) * 3 ** rng.normal(size=(3, 1)), rng.normal(size=(3, 3))
    (weight, t, s), C = 4 ** rng.normal(size=3), C + C.T - seed % 3 * np.eye(3)
    function = MatrixFraction(weight, 3)
    v, step = np.append(V.T, function.packing.pack(C)), np.repeat([t, s], [21, 6])
    for _ in range(4):  # Each call refines the last.
        u = function.prox(v, step)
    X, D = cp.Variable((3, 7)), cp.Variable((3, 3), PSD=True)
    distance = cp.sum_squares(X - V) / (2 * t) + cp.sum_squares(D - C) / (2 * s)
    best = cp.Problem(cp.Minimize(weight * cp.matrix_frac(X, D) + distance)).solve("CLARABEL")
    assert np.append(*function.parts(u)) == pytest.approx(np.append(X.value, D.value), abs=3e-3)
    # At a subgradient y the function is yᵀu, and y is on the edge of the conjugate's domain.
    y, domain = (v - u) / step, function.dual_domain(27).region
    assert y @ u + (v - u) @ y / 2 == pytest.approx(best, rel=1e-6)
    assert (domain.contains(y, -1e-7), domain.contains(y, 1e-7)) == (True, False)
    assert domain.contains(domain.project(v, 0.1), 0.05)


def learnt(regulariser, **attribute):
    def term(W):
        D = cp.Variable((3, 3), **attribute)
        return [0.1 * cp.matrix_frac(W - 0.1, D), *regulariser(D)]

    return term


def loop_over_tasks(W):
    D = cp.Variable((3, 3), PSD=True)
    return [sum(cp.matrix_frac(W[:, k], D) / (5 + k) for k in range(7)), cp.trace(D) <= 1]


def mixture(W):
    shares, roots = cp.Variable(2, nonneg=True), np.random.default_rng(1).normal(size=(2, 3, 2))
    D = sum(share * (root @ root.T) for share, root in zip(shares, roots, strict=True))
    return [0.1 * cp.matrix_frac(W, D), cp.sum(shares) == 1]


@pytest.mark.parametrize(
    ("seed", "term"),
    list(
        enumerate(
            [
                learnt(lambda D: [cp.sum_squares(D)], PSD=True),
                learnt(lambda D: [cp.trace(D) == 1]),
                learnt(lambda D: [cp.sum(cp.abs(D)), D[0, 1] == 0], symmetric=True),
                learnt(lambda D: [cp.trace(D) <= 2, D << np.eye(3)], PSD=True),
                learnt(lambda D: [cp.trace(D) - cp.log_det(D) / 5], PSD=True),
                loop_over_tasks,
                mixture,
            ]
        )
    ),
)
def test_a_fit_brackets_clarabels_optimum(seed, term):
    blocks = WrittenTerm(FunctionOfW(term), (3, 7)).plain().blocks
    assert any(isinstance(block.function, MatrixFraction) for block in blocks)
    assert_brackets_clarabel(term, 3, 7, seed)
