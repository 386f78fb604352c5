"""The splitting on non-negative least squares, against SciPy's active-set method."""

from typing import NamedTuple

import numpy as np
import pytest
from scipy.optimize import nnls

from mtrlcvx.fast import douglas_rachford as dr


class Proxes(NamedTuple):
    x: np.ndarray
    change: np.ndarray


class LeastSquares:
    """The operator for ‖Ax − b‖²/2 subject to x ≥ 0."""

    def __init__(self, seed, rho):
        rng = np.random.default_rng(seed)
        self.A, self.b, self.rho = rng.normal(size=(30, 20)), rng.normal(size=30), np.full(20, rho)

    def __call__(self, v):
        A, x = self.A, np.maximum(v, 0)
        z = np.linalg.solve(A.T @ A + np.diag(self.rho), A.T @ self.b + self.rho * (2 * x - v))
        return Proxes(x, z - x)

    def new_rho(self, movement, is_first):
        self.rho = self.rho * movement.ratio()
        return self.rho

    def solve(self, memory, balance):
        def converged(last):
            return np.abs(last.change).max() * max(self.rho[0], 1) < 1e-9

        state = dr.start(np.zeros(20), self.rho, memory)
        while True:
            round_ = dr.iterate(self, state, state.until_balancing, until=converged)
            if converged(round_.last) or round_.state.n_iter > 1500:
                return round_
            state = dr.balanced(round_, round_.last.x, self.new_rho if balance else lambda *_: None)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("rho", [1e-2, 10.0, 1e4])
def test_any_first_rho_leads_to_the_minimiser_and_its_multipliers(seed, rho):
    problem = LeastSquares(seed, rho)
    found, (expected, _) = problem.solve(None, balance=True), nnls(problem.A, problem.b)
    np.testing.assert_allclose(found.last.x, expected, atol=1e-7)
    gradient = problem.A.T @ (problem.A @ expected - problem.b)
    np.testing.assert_allclose(problem.rho * (found.v - found.last.x), -gradient, atol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_acceleration_and_balancing_each_save_iterations(seed):
    def count(memory, balance):
        return LeastSquares(seed, 300.0).solve(memory, balance).state.n_iter

    assert max(count(10, False), count(0, True)) < count(0, False) / 2


def test_a_new_rho_keeps_a_fixed_point_fixed():
    problem = LeastSquares(0, 10.0)
    solved = dr.iterate(problem, dr.start(np.zeros(20), problem.rho), 200)
    problem.rho = np.geomspace(0.1, 100, 20)
    state = dr.balanced(solved, solved.last.x, lambda *_: problem.rho)
    assert np.abs(state.v - solved.v).max() > 0.1
    assert np.abs(problem(state.v).change).max() < 1e-9


def test_a_round_ends_as_soon_as_the_residual_has_fallen_enough():
    problem, sizes = LeastSquares(0, 10.0), []

    def operator(v):
        sizes.append(np.linalg.norm((last := problem(v)).change))
        return last

    round_ = dr.iterate(operator, dr.start(np.zeros(20), problem.rho), 1000, reduction=1e-3)
    assert round_.n_iter == len(sizes)
    assert sizes[-1] <= 1e-3 * sizes[0] < min(sizes[:-1])
