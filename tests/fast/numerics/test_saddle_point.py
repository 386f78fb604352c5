"""The solvers of the graph's KKT system on random patterns, against a dense solve."""

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

import mtrlcvx as mx
from mtrlcvx.fast.general import graph
from mtrlcvx.fast.numerics import bordered
from mtrlcvx.fast.numerics.filled_system import FilledSystem, rows_to_iterate
from mtrlcvx.fast.numerics.saddle_point import SaddlePointSystem
from tests.problems.synthetic import related_tasks

N = 200


def rows(random, count, length, width=N):
    """So many rows with up to `length` entries each."""
    places = np.repeat(np.arange(count), length), random.integers(width, size=count * length)
    return sparse.csr_array((random.normal(size=count * length), places), shape=(count, width))


def check(system, A, B, n_equations, random, refinements):
    """Each of several ρ, with a sequence of right sides that settles as a splitting's does."""
    for _ in range(3):
        rho = 10 ** random.uniform(-1, 1, A.shape[0])
        delta = 10 ** random.uniform(-1, 1, B.shape[0])
        delta[len(delta) - n_equations :] = 0
        system.factorise(rho, delta, np.ones(N))
        matrix = np.block(
            [[(A.T * rho @ A).toarray(), B.T.toarray()], [B.toarray(), -np.diag(delta)]]
        )
        right = random.normal(size=len(matrix))
        for step in range(12):
            right = right + 0.1**step * random.normal(size=len(right))
            found = system.solve(right, refinements)
        np.testing.assert_allclose(found, np.linalg.solve(matrix, right), atol=1e-8)


@pytest.mark.parametrize("seed", range(6))
def test_dense_rows_are_solved_as_a_border(monkeypatch, seed):
    monkeypatch.setattr(bordered, "SMALLEST", 0)
    monkeypatch.setattr(bordered, "FULL_SHARE", 0.2)
    random, A = np.random.default_rng(seed), sparse.eye_array(N, format="csr")
    B = rows(random, random.integers(3, 20), 150)
    if seed % 2:  # The rest is then not diagonal.
        A = sparse.vstack([A, rows(random, 50, 2)], format="csr")
        B = sparse.vstack([B, rows(random, 20, 3)], format="csr")
    check(system := SaddlePointSystem(A, B), A, B, seed // 2, random, 1)
    assert isinstance(system._solver, bordered.Bordered)
    assert (system._solver._sparse is not None) == seed % 2


@pytest.mark.parametrize("seed", range(3))
def test_the_variables_are_the_border_of_scattered_equations_and_not_of_a_band(monkeypatch, seed):
    monkeypatch.setattr(bordered, "SMALLEST", 0)
    monkeypatch.setattr(bordered, "FULL_SHARE", 1)
    random, A = np.random.default_rng(seed), sparse.eye_array(N, format="csr")
    band = sparse.vstack([A + sparse.eye_array(N, k=k) for k in (1, 2)], format="csr")
    for B in rows(random, 2 * N, 8), band:
        check(system := SaddlePointSystem(A, B), A, B, 50 * seed, random, 1)
        assert isinstance(system._solver, bordered.Bordered) == (B is not band)


@pytest.mark.parametrize("seed", range(3))
def test_conjugate_gradients_reach_the_solution(seed):
    random = np.random.default_rng(seed)
    A = sparse.vstack([sparse.eye_array(N), rows(random, 50, 2)], format="csr")
    F, E = rows(random, 300, 6), rows(random, 5 * seed, 10)
    check(FilledSystem(A, F, E), A, sparse.vstack([F, E]), 5 * seed, random, 1)


@pytest.mark.parametrize("length", [3, 8])
def test_a_random_pattern_fills_in_and_a_shuffled_band_does_not(length):
    random, size = np.random.default_rng(0), 10_000
    identity = sparse.eye_array(size, format="csr")
    band = sum(sparse.eye_array(size, k=k, format="csr") for k in range(length))

    def chosen(*blocks):
        matrix = sparse.vstack(blocks, format="csr")
        return rows_to_iterate(matrix, np.diff(matrix.indptr) > graph.NARROW)

    found = chosen(identity, scattered := rows(random, size, length, size))
    assert not found[:size].any()
    assert found[size:].all()
    assert chosen(identity, band[:, random.permutation(size)]) is None
    assert chosen(scattered) is None  # No row would be left to hold the variables.


@pytest.mark.parametrize("seed", range(3))
def test_a_fit_by_conjugate_gradients_encloses_the_optimum(monkeypatch, seed):
    monkeypatch.setattr(graph, "rows_to_iterate", lambda _, long: long if long.any() else None)
    data = mx.TaskData.from_arrays(*related_tasks(8, 4, 10, seed=seed)[:2])
    M = np.random.default_rng(seed).normal(size=(8, 8))
    term = [
        lambda omega: [cp.sum_squares(M @ omega)],
        lambda omega: [cp.sum(cp.abs(M @ omega)) / 20, omega[0, 1] == 0],
        lambda omega: [cp.norm(M @ omega, "fro") <= 0.9 * np.linalg.norm(M) / 8],
    ][seed]
    found, exact = (
        mx.solve(mx.KMTRL(0.1, 0.1, [term]), data, method, tol=1e-8) for method in ("fast", "exact")
    )
    assert found.converged
    assert found.proved
    assert found.objective == pytest.approx(exact.objective, rel=1e-7)
