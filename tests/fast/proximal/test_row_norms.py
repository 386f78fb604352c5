"""Newton's method on the row norms, on random wide designs, against scikit-learn."""

import numpy as np
import pytest
from sklearn.linear_model import MultiTaskLasso

import mtrlcvx as mx
from mtrlcvx.fast.proximal import row_norms
from mtrlcvx.fast.proximal.working_set import WorkingSets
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
    monkeypatch.setattr(row_norms, "MAX_STEPS", 1)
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
    path = mx.solve_path(mx.L21(), mx.TaskData.from_matrix(X, Y), {"alpha": alphas})
    assert (len(passes) < 1.3 * len(alphas)) != misled
    for at, solution in path[4::5]:
        peer = MultiTaskLasso(at["alpha"] / 2, tol=1e-10, max_iter=10**5).fit(X, Y)
        best = np.sum((peer.predict(X) - Y) ** 2) / 40
        oracle.assert_reaches(
            solution, best + at["alpha"] * np.linalg.norm(peer.coef_.T, axis=1).sum()
        )
        assert solution.solver_state is None
