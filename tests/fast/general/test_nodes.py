"""The prox of a semidefinite block under a ρ that differs by row, by its optimality conditions."""

import numpy as np
import pytest

from mtrlcvx.compiler.cones import Semidefinite
from mtrlcvx.compiler.packing import packing
from mtrlcvx.compiler.program import Program
from mtrlcvx.fast.douglas_rachford import Movement
from mtrlcvx.fast.general.nodes import CompiledNode


@pytest.mark.parametrize("seed", range(4))
def test_balanced_rows_keep_the_projection_exact(seed):
    random, packed = np.random.default_rng(seed), packing(size := 3 + 4 * seed)
    program = Program(packed.length, np.zeros(packed.length)).plus(Semidefinite(size))
    node = CompiledNode(program, packed.identity, linked=0)
    rho, held = node.natural_rho(1.0), (packed.first == 0) & (packed.second == 0)
    for _ in range(5):  # The first row's multipliers move, and its entries hardly do.
        primal, dual = random.exponential(size=(2, packed.length))
        rho = node.balanced(rho, 1.0, Movement(primal, dual + 100 * size * held))
    assert rho[0] > 10 * rho[1:].max()
    node.factorise(rho)
    node.prox(v := random.normal(size=packed.length), u := np.empty(packed.length))
    X, S = packed.unpack(u), packed.unpack(rho * (u - v) / rho.max())
    assert min(np.linalg.eigvalsh(X)[0], np.linalg.eigvalsh(S)[0]) > -1e-10
    assert np.vdot(X, S) == pytest.approx(0, abs=1e-10)
