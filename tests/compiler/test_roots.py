"""The search for many roots, and the proxes that use it, at any scale and from any earlier root."""

import numpy as np
import pytest

from mtrlcvx.compiler.groups import GroupNorms, PowerOfNorms
from mtrlcvx.compiler.maxima import LogSumExp
from mtrlcvx.compiler.norms import L1, LInf, PNorm, SortedL1
from mtrlcvx.compiler.roots import FallingRoots
from mtrlcvx.compiler.separable import AbsolutePower, PositivePower

ONES = np.ones(40)
SORTED = (1.0, 0.5, 0.5, 0.1, 0.0)


def scales(rng, size=40):
    return 10 ** rng.uniform(-4, 4, size)


def test_each_root_is_found_wherever_the_last_one_was():
    rng, roots = np.random.default_rng(0), FallingRoots()
    for _ in range(20):
        known = 10 ** rng.uniform(-16, 0, 40)
        found = roots(lambda x, known=known: np.clip(known - x, -0.01, 0.1), 2 * ONES)
        assert found == pytest.approx(known, rel=1e-10, abs=1e-14)


@pytest.mark.parametrize("norm", [PNorm(1.05), PNorm(1.5), PNorm(2.5), PNorm(30), SortedL1(SORTED)])
def test_a_norms_prox_and_projection_meet_their_optimality_conditions(norm):
    rng = np.random.default_rng(0)
    for _ in range(5):
        size = scales(rng)
        V = rng.normal(size=(40, 5)) * size[:, None] * (rng.random((40, 5)) < 0.8)
        t = size * 10 ** rng.uniform(-4, 1, 40)
        U = GroupNorms(norm, t).prox(V.ravel(), np.ones(200)).reshape(V.shape)
        assert (norm.dual(V - U) <= t * (1 + 1e-9)).all()
        assert (np.abs(np.vecdot(V - U, U) - t * norm.each(U)) <= 1e-9 * t * size).all()
        U = norm.project(V, t[:, None])
        assert (norm.each(U) <= t * (1 + 1e-9)).all()
        assert (np.abs(np.vecdot(V - U, U) - t * norm.dual(V - U)) <= 1e-9 * t * size).all()


@pytest.mark.parametrize("norm", [L1(), LInf(), PNorm(3), SortedL1(SORTED)])
def test_the_prox_of_a_power_of_a_norm_makes_fenchels_inequality_tight(norm):
    rng = np.random.default_rng(0)
    function = PowerOfNorms(AbsolutePower(np.ones(1), 1.5), norm, np.zeros(1))
    for size, step in zip(scales(rng, 8), scales(rng, 8) ** 0.5, strict=True):
        v = size * rng.normal(size=5)
        u = function.prox(v, np.full(5, step))
        y = (v - u) / step
        assert function.conjugate(y) + function.value(u) == pytest.approx(y @ u, rel=1e-6)


def test_the_soft_maximums_prox_moves_along_its_gradient():
    rng = np.random.default_rng(0)
    V, t = rng.normal(size=(40, 5)) * scales(rng)[:, None], scales(rng)
    U = LogSumExp(t).prox(V.ravel(), np.ones(200)).reshape(V.shape)
    shares = np.exp(U - U.max(axis=1, keepdims=True))
    assert (V - U) / t[:, None] == pytest.approx(shares / shares.sum(1, keepdims=True), abs=1e-7)


@pytest.mark.parametrize("p", [-3, -0.5, 0.1, 0.5, 0.9])
def test_a_power_of_positive_numbers_has_its_prox_at_any_scale(p):
    rng = np.random.default_rng(0)
    v, t = rng.normal(size=40) * scales(rng), scales(rng)
    u = PositivePower(t, p).prox(v, ONES)
    assert (np.abs(u - v - t * abs(p) * u ** (p - 1)) <= 1e-10 * (u + np.abs(v))).all()
