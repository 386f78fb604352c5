"""Like atoms that are expanded together keep the values that CVXPY gives them one by one."""

import cvxpy as cp
import numpy as np
import pytest

from mtrlcvx.compiler.batching import in_cones

ATOMS = [
    lambda x, t: cp.norm(x - t),
    lambda x, t: cp.pnorm(x, 3),
    lambda x, t: cp.quad_over_lin(x - 1, t + 1),
    lambda x, t: -cp.geo_mean(x + t, [1, 2, 1]),
    lambda x, t: cp.sum(cp.kl_div(x, 2 * t)),
    lambda x, t: cp.log_sum_exp(x * 2),
    lambda x, t: np.arange(3) @ cp.maximum(x, t, 1.2),
    lambda x, t: cp.huber(cp.norm(x) + t, 2.5),
    lambda x, t: cp.sum(cp.norm(cp.vstack([x, x - t]), 2, axis=0) ** 1.5),
    lambda x, t: cp.sum(cp.multiply(np.eye(2, 3) + 1, cp.square(cp.vstack([x, x - t])))),
]


@pytest.mark.parametrize("seed", range(len(ATOMS)))
def test_the_least_bounds_are_the_atoms_values(seed):
    rng = np.random.default_rng(seed)
    X = cp.Variable((3, 8), value=rng.uniform(0.5, 2, (3, 8)))
    t = cp.Variable(8, value=rng.uniform(0.5, 2, 8))
    atoms = [ATOMS[seed](X[:, k], t[k]) for k in range(8)]
    expected, (bounds, cones) = [float(atom.value) for atom in atoms], in_cones(atoms)
    assert len(cones) < len(in_cones(atoms[:3])[1])
    cp.Problem(cp.Minimize(sum(bounds)), [*cones, X.value == X, t == t.value]).solve("CLARABEL")
    assert [bound.value for bound in bounds] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    "make",
    [
        lambda x, k: cp.pnorm(x, 2 + k % 2),
        lambda x, k: cp.sum(cp.huber(x, 1 + k % 2)),
        lambda x, k: cp.sum(cp.power(x, 2 + 2 * (k % 2))),
        lambda x, k: cp.sum(cp.maximum(x, 1 + k % 2)),
        lambda x, k: cp.sum_largest(x, 1 + k % 2),
        lambda x, k: -cp.geo_mean(x, [1, 1, 1 + k % 2]),
        lambda x, k: cp.sum(cp.norm(cp.vstack([x, 2 * x, x + 1]), 2, axis=k % 2)),
    ],
)
def test_atoms_with_other_constants_stay_apart(make):
    X = cp.Variable((3, 12), value=np.random.default_rng(0).uniform(0.5, 3, (3, 12)))
    atoms = [make(X[:, k], k) for k in range(12)]
    expected, (bounds, cones) = [float(atom.value) for atom in atoms], in_cones(atoms)
    cp.Problem(cp.Minimize(sum(bounds)), [*cones, X.value == X]).solve("CLARABEL")
    assert [bound.value for bound in bounds] == pytest.approx(expected, rel=1e-5)
