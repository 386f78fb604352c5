"""Random nestings of atoms: what is recognised has the value or the feasible set of CVXPY."""

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

from mtrlcvx.compiler.compile import Given
from mtrlcvx.terms.cvxpy_form import Form
from mtrlcvx.terms.cvxpy_rewriting import rewritten
from tests.problems.programs import compile_form


def axis_of(x, rng):
    return [None, *range(x.ndim)][rng.integers(x.ndim + 1)]


STEPS = [
    lambda x, rng: cp.abs(x),
    lambda x, rng: cp.abs(x),
    lambda x, rng: cp.norm(x, 2, axis=x.ndim - 1),
    lambda x, rng: cp.norm1(x, axis=axis_of(x, rng)),
    lambda x, rng: cp.norm_inf(x, axis=axis_of(x, rng)),
    lambda x, rng: cp.pnorm(x, rng.choice([1.5, 2, 3])),
    lambda x, rng: cp.sum(x, axis=axis_of(x, rng), keepdims=rng.random() < 0.5),
    lambda x, rng: cp.max(x, axis=axis_of(x, rng), keepdims=rng.random() < 0.5),
    lambda x, rng: cp.sum_largest(x, rng.choice([1, 1.5, 2])),
    lambda x, rng: cp.dotsort(x, rng.uniform(-0.2, 1, min(x.size, 3))),
    lambda x, rng: cp.log_sum_exp(x, axis=axis_of(x, rng)),
    lambda x, rng: cp.multiply(rng.integers(0, 4, x.shape), x),
    lambda x, rng: x / 3,
    lambda x, rng: x + rng.uniform(-0.5, 1, x.shape[-1:]),
    lambda x, rng: x.T[::-1],
    lambda x, rng: cp.hstack([x, 2 * x]),
    lambda x, rng: cp.square(x),
    lambda x, rng: cp.power(x, rng.choice([1.5, 4])),
    lambda x, rng: cp.sum_squares(x),
    lambda x, rng: cp.pos(x),
    lambda x, rng: cp.huber(x),
    lambda x, rng: cp.exp(x / 9),
]


def test_a_nesting_without_cones_says_what_cvxpy_does():
    rng, n_recognised = np.random.default_rng(0), 0
    for _ in range(70):
        point = rng.normal(size=(3, 4))
        x = X = cp.Variable((3, 4), value=point)
        for _ in range(rng.integers(2, 5)):
            x = STEPS[rng.integers(len(STEPS))](x if x.ndim else cp.vec(x, order="F"), rng)
        with np.errstate(invalid="ignore"):
            if x.is_affine() or not x.is_convex() or not np.isfinite(value := x.value).all():
                continue
        cost, room = cp.sum(cp.multiply(rng.random(x.shape), x)), 1e-6 * (1 + np.abs(value))
        items = cost, x <= value + room, x <= value - room * (value == value.max())
        for item, is_met in zip(items, (None, True, False), strict=True):
            given = [Given(X, sparse.eye_array(12, format="csr"))]
            program = compile_form(Form.of(rewritten(item), []), given, "the term")
            if program.width > 12:
                continue
            n_recognised, w = n_recognised + 1, point.ravel("F")
            if is_met is None:
                assert program.value(w) == pytest.approx(cost.value), str(x)
            else:
                blocks = program.domain()
                assert all(b.function.contains(b.map(w), 0.0) for b in blocks) == is_met, str(x)
    assert n_recognised >= 20
