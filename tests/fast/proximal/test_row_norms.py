"""The engine for the ℓ2,1 norm on random wide designs, against scikit-learn and plain duality."""

import numpy as np
import pytest
from sklearn.linear_model import MultiTaskLasso

import mtrlcvx as mx
from mtrlcvx.fast.proximal.row_norms import engine, newton
from mtrlcvx.fast.proximal.row_norms.design import UnitDesign
from mtrlcvx.fast.proximal.working_set import WorkingSets
from mtrlcvx.models import Problem
from tests.solving import oracle


def random_fit(seed):
    """A model, its data and its optimum. Features are correlated, off centre and in any units."""
    rng = np.random.default_rng(seed)
    n_rows, n_features, n_tasks = rng.integers([10, 40, 2], [30, 120, 7])
    X = rng.normal(size=(n_rows, n_features)) + rng.normal(size=(n_rows, 1)) * rng.random()
    Y = X[:, :4] @ rng.normal(size=(4, n_tasks)) + rng.normal(1, size=(n_rows, n_tasks))
    X = (X + 0.5) * 10 ** rng.uniform(-0.5, 0.5, n_features)
    X[:, -1], X[:, -2] = 0, X[:, 0]
    counts, fitted = rng.integers(0, 3, n_rows), bool(rng.random() < 0.7)
    A, B = X.repeat(counts, axis=0), Y.repeat(counts, axis=0)
    largest = np.linalg.norm(2 * A.T @ (B - fitted * B.mean(axis=0)) / len(A), axis=1).max()
    alpha = largest * 10 ** rng.uniform(-1.5, 0.05)
    peer = MultiTaskLasso(alpha / 2, fit_intercept=fitted, tol=1e-11, max_iter=10**6).fit(A, B)
    best = np.sum((peer.predict(A) - B) ** 2) / len(A)
    best += alpha * np.linalg.norm(peer.coef_, axis=0).sum()
    x, y = 10.0 ** rng.integers(-20, 21, 2)
    data = mx.TaskData.from_matrix(x * X, y * Y, weights=counts)
    return mx.L21(x * y * alpha, fit_intercept=fitted), data, y**2 * best


@pytest.mark.parametrize("seed", range(20))
def test_it_reaches_the_optimum_in_a_few_steps(seed):
    model, data, best = random_fit(seed)
    solution = mx.solve(model, data, max_iter=20)
    oracle.assert_reaches(solution, best)
    assert solution.proved
    assert mx.solve(model, data, start=solution).n_iter <= 2
    oracle.assert_brackets_when_stopped_early(model, data, best, limits=(1, 3))


def test_a_splitting_finishes_what_it_leaves(monkeypatch):
    monkeypatch.setattr(newton, "MAX_STEPS", 1)
    model, data, best = random_fit(1)
    oracle.assert_reaches(mx.solve(model, data), best)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("misled", [False, True])
def test_a_wide_path_forecasts_its_working_sets(seed, misled, monkeypatch):
    """A solve then usually certifies all features once, and a wrong forecast only costs time."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(40, 600)) + 0.5 * rng.normal(size=(40, 1))
    Y = X[:, :5] @ rng.normal(size=(5, 3)) + rng.normal(size=(40, 3))
    largest = np.linalg.norm(X.T @ (Y - Y.mean(axis=0)) / 20, axis=1).max()
    alphas, passes, certify = largest * np.geomspace(1, 0.1, 25), [], WorkingSets.certify
    monkeypatch.setattr(WorkingSets, "certify", lambda *given: passes.append(1) or certify(*given))
    if misled:
        init = WorkingSets.init

        def with_wrong_forecast(self):
            self.forecast = self.forecast and self.forecast._replace(gradient=0 * self.start)
            return init(self)

        monkeypatch.setattr(WorkingSets, "init", with_wrong_forecast)
    data = mx.TaskData.from_matrix(X, Y)
    path = mx.solve_path(mx.L21(), data, {"alpha": alphas}, algorithm="splitting")
    assert (len(passes) < 1.3 * len(alphas)) != misled
    for at, solution in path[4::5]:
        peer = MultiTaskLasso(at["alpha"] / 2, tol=1e-10, max_iter=10**5).fit(X, Y)
        best = np.sum((peer.predict(X) - Y) ** 2) / 40
        oracle.assert_reaches(
            solution, best + at["alpha"] * np.linalg.norm(peer.coef_.T, axis=1).sum()
        )
        assert solution.solver_state is None


def random_wide_data(rng):
    """More features than a first working set, correlated, and with copies and a constant."""
    n_rows, n_features, n_tasks = rng.integers([20, 300, 1], [70, 600, 6])
    X = rng.normal(size=(n_rows, n_features)) + 2 * rng.random() * rng.normal(size=(n_rows, 1))
    Y = X[:, :6] @ rng.normal(size=(6, n_tasks)) + rng.random() * rng.normal(size=(n_rows, n_tasks))
    X[:, -1], X[:, -2] = 0.3, X[:, 0]
    return X * 10 ** rng.uniform(-0.3, 0.3, n_features), Y + 2


@pytest.mark.parametrize("seed", range(8))
def test_every_point_of_a_wide_path_is_proved_on_all_features(seed):
    """The objective and the best bound from its residuals are recomputed from W and b alone."""
    X, Y = random_wide_data(rng := np.random.default_rng(seed))
    centred = Y - Y.mean(axis=0)
    largest = np.linalg.norm(2 * X.T @ centred / len(X), axis=1).max()
    grid = {"alpha": largest * np.geomspace(1.1, 0.01, rng.integers(3, 25))}
    for at, found in mx.solve_path(mx.L21(), mx.TaskData.from_matrix(X, Y), grid, tol=1e-8):
        R = Y - X @ found.W - found.b
        objective = np.sum(R**2) / len(X) + at["alpha"] * np.linalg.norm(found.W, axis=1).sum()
        R *= min(1, at["alpha"] / np.linalg.norm(2 * X.T @ R / len(X), axis=1).max())
        assert found.converged
        assert found.objective == pytest.approx(objective, rel=1e-12)
        assert np.sum(R * (2 * centred - R)) / len(X) >= objective * (1 - 1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_carried_bounds_are_never_below_the_products(seed):
    X, Y = random_wide_data(rng := np.random.default_rng(seed))
    design = UnitDesign(Problem.bind(mx.L21(1.0), mx.TaskData.from_matrix(X, Y)))
    Z = (X - X.mean(axis=0))[:, :-1]
    Z, R, none, skipped = Z / np.linalg.norm(Z, axis=0), design.Y, np.empty(0, int), 0
    for _ in range(30):
        change = np.outer(Z[:, rng.integers(300)], rng.normal(size=R.shape[1]))
        R = rng.uniform(-2, 2) * (R + 10 ** rng.uniform(-3, 0) * np.linalg.norm(R) * change)
        true = np.linalg.norm(Z.T @ R, axis=1)
        enough = np.full(X.shape[1], np.quantile(true, 0.9))
        bounds = design.correlations(R, enough, none, np.empty(0))[:-1]
        assert (bounds >= true).all()
        is_close = bounds <= true + 1e-4 * np.linalg.norm(R)
        assert (is_close | (bounds <= enough[0])).all()
        skipped += np.sum(~is_close)
    assert skipped > 0


@pytest.mark.parametrize("decades", [3, 9])
def test_wide_features_in_very_different_units(decades):
    X, Y = random_wide_data(np.random.default_rng(decades))
    X[:, 10:13] *= 10.0**decades
    model, data = mx.L21(0.5), mx.TaskData.from_matrix(X, Y)
    found, other = mx.solve(model, data), mx.solve(model, data, algorithm="splitting")
    oracle.assert_reaches(found, other.objective)


@pytest.mark.parametrize("share", [0.5, 1e-3])
def test_so_many_rows_that_single_precision_bounds_nothing(share, monkeypatch):
    monkeypatch.setattr(engine, "ROWS_PER_FEATURE", 100)
    monkeypatch.delattr(WorkingSets, "step")  # No other engine may finish.
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 270))
    Y = X[:, :3] @ rng.normal(size=(3, 2)) + 0.01 * rng.normal(size=(20_000, 2))
    alpha = share * np.linalg.norm(X.T @ Y, axis=1).max() / 10_000
    peer = MultiTaskLasso(alpha / 2, tol=1e-10).fit(X, Y)
    best = np.sum((peer.predict(X) - Y) ** 2) / 20_000
    best += alpha * np.linalg.norm(peer.coef_, axis=0).sum()
    oracle.assert_reaches(mx.solve(mx.L21(alpha), mx.TaskData.from_matrix(X, Y)), best)


def test_a_path_keeps_nothing_for_later_calls_or_for_another_loss():
    X, Y = random_wide_data(np.random.default_rng(0))
    data, grid = (
        mx.TaskData.from_matrix(X, Y),
        {"alpha": [2.0, 1.0], "fit_intercept": [True, False]},
    )
    for _ in range(2):
        for at, found in mx.solve_path(mx.L21(), data, grid):
            alone = mx.solve(mx.L21(**at), data, algorithm="splitting")
            oracle.assert_reaches(found, alone.objective)
        data.X[:, :3] *= 2
