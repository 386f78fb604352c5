"""The interior-point method, alone, against Clarabel on the same terms in plain CVXPY."""

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

import mtrlcvx as mx
from mtrlcvx.fast.driver import drive
from mtrlcvx.fast.general.interior_point import InteriorPoint
from mtrlcvx.fast.general.newton_system import NewtonSystem
from mtrlcvx.fast.general.splitting import TreeSplitting
from mtrlcvx.fast.loss import profile_loss
from mtrlcvx.fast.monitor import Monitor
from mtrlcvx.fast.numerics.cone_algebra import Cones, Scaling
from mtrlcvx.fast.numerics.exponential_scaling import ExponentialScaling
from mtrlcvx.models.problem import Problem


def wedge(W, size=1.0):
    theta, ratio = cp.Variable(W.size), cp.Variable(W.size)
    cone = cp.SOC(ratio + theta, cp.vstack([2 * cp.vec(W, order="F"), ratio - theta]))
    by_task = cp.reshape(theta, W.shape, order="F")
    return [size / 10 * cp.sum(ratio), cone, cp.diff(by_task) <= 0, cp.sum(by_task, axis=0) <= 2]


def shared_rows(W, size):
    theta = cp.Variable(W.shape[0])
    ratios = (cp.quad_over_lin(row, share) for row, share in zip(W, theta, strict=True))
    return [size / 20 * sum(ratios), cp.sum(theta) == 2, cp.diff(theta) <= 0]


def two_parts(W, size):
    S = cp.Variable(W.shape)
    return [size / 10 * cp.norm1(S) + cp.sum(cp.max(cp.abs(W - S), axis=1)) / 5]


TERMS = [
    wedge,
    shared_rows,
    two_parts,
    lambda W, c: [cp.sum(cp.abs(W), axis=0) <= 2 * c, W[0] >= 0],
    lambda W, c: [cp.norm(W, 2, axis=0) <= c, cp.abs(W[1] - W[2]) <= c / 4],
    lambda W, c: [c * cp.sum(cp.huber(cp.diff(W, axis=1), 0.3)), cp.sum(W, axis=0) == c],
    lambda W, c: [c * cp.sum_squares(cp.pos(W[:-1] - W[1:])) + cp.sum(cp.neg(W)) / 9],
    lambda W, c: [c * cp.sum_largest(cp.sum(W, axis=0), 2.5) + cp.max(W[0] + W[1])],
    lambda W, c: [c * cp.sum_largest(cp.norm(cp.diff(W, axis=1), 2, axis=0), 2)],
    lambda W, c: [c / 50 * cp.sum(cp.square(cp.sum(cp.abs(cp.diff(W)), axis=1)))],
    lambda W, c: [c * cp.sum(cp.pos(cp.norm(cp.diff(W), 2, axis=0) - 1))],
    lambda W, c: [c * cp.log_sum_exp(cp.norm1(W, axis=0))],
    lambda W, c: [c * cp.sum(cp.kl_div(W[1:] + 1, W[:-1] + 1))],
    lambda W, c: [-cp.sum(cp.log(2 * c - cp.norm1(W, axis=0))) / 9],
    lambda W, c: [c * cp.sum(cp.norm(cp.pos(cp.diff(W)), 2, axis=0))],
    lambda W, c: [cp.exp(W[1:]) <= 1 + c + W[:-1]],
]


def optimum(Xs, ys, term, loss):
    W, b = cp.Variable((Xs[0].shape[1], len(Xs))), cp.Variable(len(Xs))
    items = [cp.sum_squares(W) / 20, *term(W)]
    for k, (X, y) in enumerate(zip(Xs, ys, strict=True)):
        p = X @ W[:, k] + b[k]
        each = cp.square(p - y) if loss == "squared" else cp.logistic(-cp.multiply(y, p))
        items.append(cp.mean(each))
    cost = sum(item for item in items if not isinstance(item, cp.Constraint))
    constraints = [item for item in items if isinstance(item, cp.Constraint)]
    return cp.Problem(cp.Minimize(cost), constraints).solve("CLARABEL")


def synthetic(rng, d, K):
    Xs = [rng.normal(size=(16, d)) * 3 ** rng.normal(size=d) for _ in range(K)]
    return Xs, [X @ rng.normal(size=d) + rng.normal(size=16) for X in Xs]


@pytest.mark.parametrize("seed", range(2 * len(TERMS)))
def test_it_brackets_the_optimum_of_random_problems(seed):
    rng = np.random.default_rng(seed)
    (Xs, ys), size = synthetic(rng, *rng.integers(3, 9, 2)), 2 ** rng.normal()
    loss = "logistic" if seed % 3 == 2 else "squared"
    ys = [np.sign(y - np.median(y)) for y in ys] if loss == "logistic" else ys
    term = lambda W: TERMS[seed % len(TERMS)](W, size)  # noqa: E731
    model = mx.Ridge(0.1, penalties=[term], loss=loss)
    problem = Problem.bind(model, mx.TaskData.from_arrays(Xs, ys))
    monitor = Monitor(problem, 1e-6, 1000)
    drive(InteriorPoint(TreeSplitting(problem, profile_loss(problem), None)), monitor)
    best = optimum(Xs, ys, term, loss)
    assert monitor.n_iter <= 25
    assert problem.gap(monitor.objective, monitor.lower_bound) <= 1e-6
    assert monitor.lower_bound - 1e-7 * abs(best) <= best <= monitor.objective + 1e-7 * abs(best)


def test_solve_uses_it_for_many_small_cones():
    Xs, ys = synthetic(np.random.default_rng(0), 10, 30)
    solution = mx.solve(mx.Ridge(0.1, penalties=[wedge]), mx.TaskData.from_arrays(Xs, ys))
    assert (solution.method, solution.converged, solution.proved) == ("fast", True, True)
    assert solution.n_iter <= 25


def test_a_conflict_is_left_to_the_splitting_to_name():
    Xs, ys = synthetic(np.random.default_rng(0), 10, 30)
    model = mx.Ridge(0.1, penalties=[lambda W: [*wedge(W), W[0] >= 1, W[0] + W[1] <= 0, W[1] >= 0]])
    with pytest.raises(mx.InfeasibleError):
        mx.solve(model, mx.TaskData.from_arrays(Xs, ys))


@pytest.mark.parametrize("seed", range(5))
def test_the_newton_system_agrees_with_the_barriers_hessian(seed):
    """On the central path, where s ∘ z = e, the square of the scaling is that Hessian."""
    rng, length = np.random.default_rng(seed), 2 + 2 * seed
    cones = Cones([(1, 4), (length, 3)])
    s, z = cones.lifted(rng.normal(size=cones.size)), np.zeros(cones.size)
    z[:4], hessian = 1 / s[:4], np.diag(np.append(s[:4] ** -2.0, np.zeros(3 * length)))
    J, owners = np.diag([1] + [-1] * (length - 1)), np.array([-1] * 4 + [0, 1, 2] * length)
    for at in (np.flatnonzero(owners == cone) for cone in range(3)):
        z[at] = J @ s[at] / (determinant := s[at] @ J @ s[at])
        hessian[np.ix_(at, at)] = 2 * np.outer(z[at], z[at]) - J / determinant
    G = rng.normal(size=(cones.size, 9)) * (rng.random((cones.size, 9)) < 0.15 * (1 + seed))
    E, roots, right = rng.normal(size=(2, 9)), rng.normal(size=(3, 3, 5)), rng.normal(size=11)
    system = NewtonSystem(sparse.csr_array(G), owners, sparse.csr_array(E), 3, 3)
    system.factorise(roots @ roots.mT, *Scaling(cones, s, z).outer_form())
    top = sparse.block_diag(roots @ roots.mT).toarray() + G.T @ hessian @ G
    expected = np.linalg.solve(np.block([[top, E.T], [E, np.zeros((2, 2))]]), right)
    assert np.concatenate(system.solve(right[:9], right[9:])) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_the_scaling_meets_its_definitions(seed):
    """T²s = z, the aim of e is the inverse of s, and the longest steps end on the boundary."""
    rng, cones = np.random.default_rng(seed), Cones([(1, seed + 1), (2 + seed, 3)])
    s, z = (cones.lifted(3 * rng.normal(size=cones.size)) for _ in range(2))
    scaling, steps = Scaling(cones, s, z), rng.normal(size=(2, cones.size)) - 2 * cones.centre
    assert scaling.squared(s) == pytest.approx(z)
    assert scaling.aim(0 * s, s, z) == pytest.approx(-z)
    for own, inverse in zip(
        *map(cones.split, (s, scaling.aim(cones.centre, 0 * s, z))), strict=True
    ):
        assert np.sum(own * inverse, axis=0) == pytest.approx(1)
        assert own[0] * inverse[1:] == pytest.approx(-inverse[0] * own[1:])
    for x, step, shrinkage in zip((s, z), steps, scaling.shrinkages(*steps), strict=True):
        runs = cones.split(x + step / shrinkage)
        depth = min(np.min(run[0] - np.linalg.norm(run[1:], axis=0)) for run in runs)
        assert depth == pytest.approx(0, abs=1e-9)


def test_the_price_follows_the_fill_of_the_tasks_graph():
    """Differences along a ring of tasks fill little, and along a random matching too, much."""
    (d, K), rng = (8, 100), np.random.default_rng(0)
    tasks, prices, fills = np.arange(K), [], []
    for others in [np.roll(tasks, 1)], [np.roll(tasks, 1), rng.permutation(K)]:
        edges = sparse.vstack([sparse.csr_array(np.eye(K) - np.eye(K)[own]) for own in others])
        G = sparse.kron(edges, sparse.eye_array(d), format="csr")
        system = NewtonSystem(G, np.full(G.shape[0], -1), sparse.csr_array((0, d * K)), d, K)
        system.factorise(np.tile(np.eye(d), (K, 1, 1)), *np.ones((3, G.shape[0])))
        prices.append(system.flops)
        fills.append(system.counted_flops())
    assert fills[1] > 10 * fills[0]
    assert prices[1] / prices[0] == pytest.approx(fills[1] / fills[0], rel=0.5)


def exponential_barrier_slope(s):
    """∇f by complex steps."""
    x, y, z = (s[:, None] + 1e-30j * np.eye(3)[:, :, None]).reshape(3, 3, -1)
    return -np.log((y * np.log(z / y) - x) * y * z).imag / 1e-30


@pytest.mark.parametrize("seed", range(5))
def test_the_exponential_scaling_meets_its_definitions(seed):
    rng, slope = np.random.default_rng(seed), exponential_barrier_slope
    y, top, depth = np.exp(rng.normal(size=(3, 2, 4)))
    s, shadow = np.stack([y * np.log(top / y) - depth, y, top], axis=1)
    shadow[:, 0] = 3 * s[:, 0]  # This cone is on the central path.
    scaling, (a, b) = ExponentialScaling(s, z := -slope(shadow)), rng.normal(size=(2, 3, 4))
    assert scaling.squared(s) == pytest.approx(z)
    assert scaling.squared(shadow) == pytest.approx(-slope(s))
    diagonal, p, m = scaling.outer_form()
    outer = diagonal * a + p * np.sum(p * a, axis=0) - m * np.sum(m * a, axis=0)
    assert outer == pytest.approx(scaling.squared(a))

    def hessian_times_b(at):
        return (slope(at + 1e-4 * b) - slope(at - 1e-4 * b)) / 2e-4

    third = (hessian_times_b(s + 1e-4 * a) - hessian_times_b(s - 1e-4 * a)) / 2e-4
    aim = scaling.aim(np.full((3, 4), 2.0), a, hessian_times_b(s))
    assert aim == pytest.approx(third / 2 - 2 * slope(s), rel=1e-3, abs=1e-3)


def test_a_run_is_called_off_if_its_first_factor_is_far_dearer_than_estimated(monkeypatch):
    Xs, ys = synthetic(np.random.default_rng(0), 10, 30)
    monkeypatch.setattr(NewtonSystem, "counted_flops", lambda _: 1e12)
    monkeypatch.setattr(InteriorPoint, "step", None)
    model = mx.Ridge(0.1, penalties=[lambda W: TERMS[3](W, 1.0)])
    assert mx.solve(model, mx.TaskData.from_arrays(Xs, ys), "fast").converged


@pytest.mark.parametrize("seed", range(3))
def test_a_padded_border_leaves_the_solution_and_nearly_the_fill(seed, monkeypatch):
    """Each feature has a centre that all tasks are tied to, which makes a border of long rows."""
    (d, K), rng = (20 + seed, 90), np.random.default_rng(seed)
    centres = sparse.vstack([sparse.eye_array(d)] * K)
    G = sparse.hstack([sparse.eye_array(d * K), -centres], format="csr")
    roots, weights = rng.normal(size=(K, d, 2 * d)), rng.uniform(1, 2, d * K)
    right, systems = rng.normal(size=G.shape[1]), []
    matrix = sparse.block_diag([*(roots @ roots.mT), np.zeros((d, d))]) + G.T * weights @ G
    for _ in range(2):
        system = NewtonSystem(G, np.full(d * K, -1), sparse.csr_array((0, G.shape[1])), d, K)
        system.factorise(roots @ roots.mT, weights, *np.zeros((2, d * K)))
        assert matrix @ system.solve(right, np.zeros(0))[0] == pytest.approx(right, abs=1e-6)
        systems.append(system)
        monkeypatch.setattr("mtrlcvx.fast.general.newton_system.SET_ASIDE", 1000)
    padded, plain = systems
    assert padded._upper.nnz > plain._upper.nnz
    assert padded.counted_flops() < 1.3 * plain.counted_flops()


def test_a_bound_on_a_norm_may_enter_an_exponential_cone():
    def written(W):
        t, above = cp.Variable(W.shape[1]), cp.Variable(W.shape[1])
        return [cp.sum(above), cp.norm(W, 2, axis=0) <= t, cp.ExpCone(t, np.ones(t.size), above)]

    def direct(W):
        return cp.sum(cp.exp(cp.norm(W, 2, axis=0)))

    data = mx.TaskData.from_arrays(*synthetic(np.random.default_rng(0), 4, 5))
    found = mx.solve(mx.Ridge(0.1, penalties=[written]), data)
    expected = mx.solve(mx.Ridge(0.1, penalties=[direct]), data, "exact")
    assert found.converged
    assert found.objective == pytest.approx(expected.objective, rel=1e-5)
