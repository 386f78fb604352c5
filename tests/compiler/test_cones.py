"""Projections onto cones against their optimality conditions and against eigh."""

import numpy as np
import pytest

from mtrlcvx.compiler.cones import Exponential
from mtrlcvx.compiler.positive_part import PositivePart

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


@pytest.mark.parametrize("sign", [1, -1])
def test_following_a_subspace_tends_to_the_true_projection(sign):
    basis = np.linalg.qr(RNG.normal(size=(80, 80)))[0]
    target = basis * (sign * np.linspace(-9, 1, 80)) @ basis.T
    noise, positive_part = RNG.normal(size=(80, 80)), PositivePart()
    for step in range(40):
        matrix = target + 0.5**step * (noise + noise.T)
        values, vectors = np.linalg.eigh(matrix)
        error = positive_part(matrix) - vectors * values.clip(0) @ vectors.T
        assert np.linalg.norm(error) < 20 * 0.5**step
    assert positive_part.basis is not None


def test_a_large_semidefinite_projection_goes_on_after_a_matrix_of_zeros():
    project = PositivePart()
    for size in 0.0, 0.0, -1.0, 2.0:
        assert np.allclose(project(size * np.eye(60)), max(size, 0) * np.eye(60), atol=1e-5)
