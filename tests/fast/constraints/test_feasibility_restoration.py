"""Restoration, from a small distance outside constraints that are known to be feasible."""

import numpy as np
import pytest

import mtrlcvx as mx
from mtrlcvx.fast.constraints.feasibility_restoration import restore
from mtrlcvx.knowledge.compiled import compile_knowledge


@pytest.mark.parametrize("seed", range(5))
def test_an_almost_feasible_factor_is_moved_a_little_onto_the_constraints(seed):
    random = np.random.default_rng(seed)
    R = random.normal(size=(6, 3))
    R /= np.linalg.norm(R)
    limits = (R @ R.T)[0]
    said = [mx.Bound((0, k), lower=limits[k]) for k in (1, 2, 3)]
    said += [mx.Bound((0, k), upper=limits[k]) for k in (3, 4)]
    near = R + 1e-4 * random.normal(size=R.shape)
    restored = restore(near, compile_knowledge(said, range(6)))
    omega = restored @ restored.T
    assert np.trace(omega) == pytest.approx(1, abs=1e-14)
    assert (omega[0, 1:4] >= limits[1:4] - 1e-13).all()
    assert (omega[0, 3:5] <= limits[3:5] + 1e-13).all()
    assert np.linalg.norm(restored - near) <= 2 * np.linalg.norm(R - near)


def test_infeasible_constraints_give_no_factor():
    said = [mx.Bound((0, 1), lower=0.6)]
    assert restore(np.array([[1, 0.1], [0.1, 1]]), compile_knowledge(said, range(2))) is None
