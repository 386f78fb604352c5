"""Proofs of emptiness on either side of a threshold that is known in closed form."""

import cvxpy as cp
import numpy as np
import pytest

from mtrlcvx.compiler.packing import packing
from mtrlcvx.fast.general.nodes import CompiledNode
from mtrlcvx.knowledge.compiled import compile_knowledge


@pytest.mark.parametrize("size", [7, 30, 60])
@pytest.mark.parametrize("share", [0.9, 0.999, 1.1, 1.5])
def test_the_sum_of_a_tridiagonal_covariance_is_at_most_2(size, share):
    """Blocks of two equal tasks reach 2, and by flipping every other sign none passes it."""
    place = np.arange(size)

    def term(omega):
        outside = abs(place[:, None] - place) > 1
        return [cp.multiply(outside, omega) == 0, cp.sum(omega) >= 2 * share]

    program = compile_knowledge([term], range(size)).as_program(1.0)
    assert CompiledNode(program, packing(size).identity).interior.is_empty == (share > 1)
