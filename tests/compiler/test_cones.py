"""Projections onto cones against their optimality conditions and against eigh."""

import numpy as np
import pytest

from mtrlcvx.compiler.cones import Exponential
from mtrlcvx.compiler.positive_part import Expansion, PositivePart, Subspace

RNG = np.random.default_rng(0)


def test_the_exponential_cones_projection_meets_moreaus_conditions_at_any_scale():
    v = RNG.normal(size=(5000, 3)) * 10 ** RNG.uniform(-5, 3, (5000, 3))
    v /= np.linalg.norm(v, axis=1, keepdims=True)
    inside = Exponential().nearest(v.ravel()).reshape(-1, 3)
    (x, y, z), (a, b, c) = (inside + 1e-9 * np.array([-1, 1, 2])).T, (v - inside).T
    assert (x <= y * np.log(z / y)).all()
    a, b, c = a + 1e-9, b - 1e-9, c - 1e-9
    assert (b <= a * np.log(-np.e * c / a)).all()
    assert np.abs(np.vecdot(inside, v - inside)).max() < 1e-9


@pytest.mark.parametrize("seed", range(12))
def test_a_decomposition_serves_nearby_matrices_and_tends_to_the_true_projection(seed):
    """The spectra have any scale, any split of signs, and some eigenvalues at or near 0."""
    random, size = np.random.default_rng(seed), 60
    count, unit = [4, 30, 57, 20][seed % 4], 10 ** random.uniform(-25, 25)
    values = np.where(np.arange(size) < count, 1, -1) * 10 ** random.uniform(-1, 1, size)
    values[count - seed // 4 : count + seed // 4] *= random.choice([0, 1e-5])
    basis = np.linalg.qr(random.normal(size=(size, size)))[0]
    positive_part, last, kinds = PositivePart(), 0, []
    for step in range(60):
        noise = 0.1 * 0.7**step * random.normal(size=(size, size))
        matrix, before = unit * (basis * values @ basis.T + noise + noise.T), positive_part.nearby
        exact, vectors = np.linalg.eigh(matrix)
        error = positive_part(matrix) - vectors * exact.clip(0) @ vectors.T
        assert np.linalg.norm(error) < 0.1 * np.linalg.norm(matrix - last)
        last, kinds = matrix, kinds + [type(before)] * (positive_part.nearby is before)
    assert kinds.count(Expansion if seed % 2 else Subspace) > 30


@pytest.mark.parametrize("rank", [5, 30])
def test_a_jump_of_the_matrix_does_not_loosen_its_projection(rank):
    random = np.random.default_rng(rank)
    basis, project = np.linalg.qr(random.normal(size=(60, 60)))[0], PositivePart()
    values = random.uniform(1, 2, 60) * np.where(np.arange(60) < rank, 1, -1)
    for size in 1e-9, 1e-9, 1e-9, 1e-2:
        noise = size * random.normal(size=(60, 60))
        found = project(matrix := basis * values @ basis.T + noise + noise.T)
    exact, vectors = np.linalg.eigh(matrix)
    assert np.linalg.norm(found - vectors * exact.clip(0) @ vectors.T) < 1e-8


def test_a_large_semidefinite_projection_goes_on_after_a_matrix_of_zeros():
    project = PositivePart()
    for size in 0.0, 0.0, -1.0, 2.0:
        assert np.allclose(project(size * np.eye(60)), max(size, 0) * np.eye(60), atol=1e-5)
