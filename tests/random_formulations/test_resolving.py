"""A random formulation, solved after the same one with another value of its parameter."""

import warnings

import numpy as np
import pytest

import mtrlcvx as mx

from .trial import AGREE, BOUND_ERROR, draw, optimum, reference


def resolved(seed):
    """The second solution, and plain CVXPY's optimum or None."""
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        case = draw(seed)
        # Whether Clarabel reaches the tighter tolerance depends on the processor's rounding.
        best = optimum(reference(case)) or optimum(reference(case), 1e-8)
        data = mx.TaskData.from_arrays(case.Xs, case.ys)
        first = mx.solve(case.model.replace(gain=[0.3, 1.1, 4.0][seed % 3]), data)
        return mx.solve(case.model, data, start=first), best


@pytest.mark.parametrize("seed", range(4))
def test_an_earlier_solve_leaves_no_trace_in_the_answer(seed):
    solution, best = resolved(seed)
    size = max(abs(best), 0.1)
    assert solution.converged
    assert abs(solution.objective - best) <= AGREE * size
    assert solution.lower_bound <= best + BOUND_ERROR * size
