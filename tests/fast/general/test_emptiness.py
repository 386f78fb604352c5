"""Proofs of emptiness on either side of a threshold that is known in closed form."""

from functools import partial

import cvxpy as cp
import numpy as np
import pytest

import mtrlcvx as mx
from mtrlcvx.compiler.packing import packing
from mtrlcvx.fast.general.nodes import CompiledNode
from mtrlcvx.fast.general.slater_point import Interior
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


@pytest.mark.parametrize("variance", [1.0, 2.0])
def test_conflicting_equations_are_refused_without_a_conic_solver(monkeypatch, variance):
    """A stationary Ω of trace 1 has every variance equal to 1/K."""
    monkeypatch.setattr("mtrlcvx.exact.feasibility.search_exact", None)

    def term(omega):
        shares = cp.Variable(12)
        return [
            omega[1:, 1:] == omega[:-1, :-1],
            cp.diag(omega) == shares,
            shares[3] == variance / 12,
        ]

    fit = partial(mx.project_omega, np.eye(12) / 12, [term])
    if variance == 1:
        np.testing.assert_allclose(fit(), np.eye(12) / 12, atol=1e-6)
    else:
        with pytest.raises(mx.InfeasibleError):
            fit()


@pytest.mark.parametrize("depth", [0.0, 1e-2, 1e-3, 1e-4])
def test_the_search_skips_hopeless_margins_and_still_finds_a_thin_interior(monkeypatch, depth):
    """Ω has the eigenvector 1 with the eigenvalue depth/K, so no point lies deeper than that."""
    margins, approach = [], Interior._approach

    def watched(self, graph, v, margin, limit):
        margins.append(margin)
        return approach(self, graph, v, margin, limit)

    monkeypatch.setattr(Interior, "_approach", watched)
    knowledge = compile_knowledge([lambda omega: [20 * cp.sum(omega, axis=1) == depth]], range(20))
    interior = CompiledNode(knowledge.as_program(1.0), packing(20).identity).interior
    assert interior.anchor is not None
    assert (interior.slack == 0) == (depth > 0)
    assert len(margins) <= 4
