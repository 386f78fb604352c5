"""A keyword-only argument of a term is solved for, searched and explained like any penalty."""

import cvxpy as cp
import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV

import mtrlcvx as mx
from formulations.kmtrl import squared

RNG = np.random.default_rng(0)
XS = RNG.normal(size=(4, 20, 5))
YS = np.matvec(XS, [1, -1, 0, 0, 0] * RNG.normal(1, 0.2, size=(4, 5))) + RNG.normal(size=(4, 20))
DATA = mx.TaskData.from_arrays(XS, YS)


def sparse(matrix, *, gamma):
    return [gamma * cp.sum(cp.abs(matrix))]


def box(W, *, gamma):
    return [cp.abs(W) <= gamma]


def smooth(W, *, gamma):
    return cp.sum_squares(cp.diff(W, axis=1)) / gamma**2


def near_common(W, *, gamma):
    centre = cp.Variable((W.shape[0], 1))
    return gamma * cp.sum(cp.abs(W - centre))


def model_with(term, on_omega):
    return mx.KMTRL(0.01, 0.1, [term]) if on_omega else mx.Ridge(0.01, penalties=[term])


def by_cvxpy(term, on_omega, gamma):
    W, b = cp.Variable((5, 4)), cp.Variable(4)
    items = [squared(XS[k], YS[k], W[:, k], b[k]) for k in range(4)] + [cp.sum_squares(W) / 200]
    omega = cp.Variable((4, 4), PSD=True)
    if on_omega:
        items += [0.05 * cp.matrix_frac(W.T, omega), cp.trace(omega) == 1]
    found = term(omega if on_omega else W, gamma=gamma)
    items += found if isinstance(found, list) else [found]
    constraints = [item for item in items if isinstance(item, cp.Constraint)]
    cost = sum(item for item in items if isinstance(item, cp.Expression))
    return cp.Problem(cp.Minimize(cost), constraints).solve("CLARABEL")


TERMS = [(sparse, True), (sparse, False), (box, False), (smooth, False), (near_common, False)]
each_term = pytest.mark.parametrize(("term", "on_omega"), TERMS)


@each_term
def test_a_path_agrees_with_cvxpy(term, on_omega):
    path = mx.solve_path(model_with(term, on_omega), DATA, {"gamma": [0.4, 0.1, 0.2]}, tol=1e-7)
    for at, solution in path:
        assert solution.objective == pytest.approx(by_cvxpy(term, on_omega, **at), rel=1e-6)


@each_term
def test_a_search_is_as_good_as_a_wide_grid(term, on_omega):
    model, (train, validation) = model_with(term, on_omega), mx.split_tasks(DATA, 0.5)
    grid = {"gamma": np.geomspace(0.01, 10, 5)}
    found = mx.tune(model, train, validation=validation).trials["rmse"].min()
    assert found < 1.005 * mx.tune(model, train, validation=validation, grid=grid).trials.rmse.min()


@pytest.mark.parametrize(("term", "power"), [(sparse, 1), (box, -1)])
def test_the_range_follows_the_units(term, power):
    def tuned(unit):
        data = mx.TaskData.from_arrays(unit * XS, YS)
        return mx.tune(mx.Composite([term]), data, cv=2).model.get_params()["gamma"]

    assert tuned(1e4) / tuned(1) / 1e4**power == pytest.approx(1, rel=0.6)


def test_a_search_passes_over_infeasible_limits():
    model = mx.KMTRL(0.01, 0.1, [lambda omega, *, cap: [cp.diag(omega) <= cap]])
    assert mx.tune(model, DATA, cv=2).model.get_params()["cap"] >= 0.25


def test_a_parameter_without_a_direction_needs_a_grid():
    with pytest.raises(mx.InputError, match="No range for unused"):
        mx.tune(mx.Ridge(0.1, penalties=[lambda W, *, unused: [W <= 1]]), DATA)


def test_the_default_gives_way_to_a_model_that_can_tune_it():
    grid = {name: [0.1] for name in mx.KMTRL(constraints=[sparse], shared=mx.Shared()).unset}
    choice = mx.choose(DATA, knowledge=[sparse], cv=2, grid=grid)
    assert not choice.model.unset
    assert "'gamma' has no value" in choice.notes[0]
    with pytest.raises(mx.InputError, match="'gamma' has no value"):
        mx.choose(DATA, mx.MixedModel(constraints=[sparse]))


def test_estimators_tune_it_and_so_does_scikit_learn():
    X = np.column_stack([np.vstack(XS), np.repeat(range(4), 20)])
    estimator = mx.MultiTaskRegressor(model_with(sparse, False), task_column=5, cv=2)
    assert 0.01 < estimator.fit(X, YS.ravel()).model_.get_params()["gamma"] < 1
    folds = [(np.arange(0, 80, 2), np.arange(1, 80, 2))]
    search = GridSearchCV(estimator, {"model__gamma": [100, 0.1]}, cv=folds).fit(X, YS.ravel())
    assert search.best_params_ == {"model__gamma": 0.1}


@pytest.mark.parametrize(
    ("term", "on_omega", "factor"), [(*x, f) for x, f in zip(TERMS, [0.5, 2, 2, 3, 2], strict=True)]
)
def test_verify_names_the_value_that_was_solved_for(term, on_omega, factor):
    model = model_with(term, on_omega).replace(gamma=0.2)
    other = mx.solve(model.replace(gamma=0.2 * factor), DATA, tol=1e-9)
    hint = mx.verify(model, DATA, W=other.W, b=other.b).hints[0]
    assert hint.startswith("It is the optimum for gamma=")
    assert f"which is {factor:g} times" in hint


@pytest.mark.parametrize("on_omega", [False, True])
def test_to_cvxpy_leaves_it_as_a_parameter(on_omega):
    problem, _ = mx.to_cvxpy(model_with(sparse, on_omega).replace(gamma=1), DATA, parameters=True)
    problem.param_dict["gamma"].value = 0.2
    assert problem.solve("CLARABEL") == pytest.approx(by_cvxpy(sparse, on_omega, 0.2), rel=1e-6)


@pytest.mark.parametrize(("term", "on_omega"), [(sparse, True), (near_common, False)])
def test_a_warm_start_saves_iterations(term, on_omega):
    model = model_with(term, on_omega)
    first = mx.solve(model.replace(gamma=0.1), DATA)
    assert mx.solve(model.replace(gamma=0.1), DATA, start=first).n_iter <= 5
    cold, warm = (mx.solve(model.replace(gamma=0.101), DATA, start=x) for x in (None, first))
    assert warm.n_iter < 0.75 * cold.n_iter


@pytest.mark.parametrize(
    "model",
    [
        mx.L21(0.1, shared=mx.Shared(0.1, 0.1)),
        mx.KMTRL(0.1, 0.1, [mx.Order((0, 1), (0, 2))]),
        model_with(sparse, True).replace(gamma=0.1),
    ],
    ids=["proximal", "factored", "general"],
)
def test_an_array_is_a_start(model):
    best = mx.solve(model, DATA, tol=1e-7)
    for start in best.W.tolist(), np.zeros((5, 4)):
        found = mx.solve(model, DATA, tol=1e-7, start=start)
        assert found.objective == pytest.approx(best.objective, rel=1e-6)
    with pytest.raises(mx.InputError, match=r"shape \(4, 5\)"):
        mx.solve(model, DATA, start=best.W.T)


def test_a_solution_is_saved_whole(tmp_path):
    def common(W):
        return cp.sum_squares(W - cp.Variable((5, 1), name="centre"))

    model = mx.KMTRL(0.1, 0.1, [sparse, mx.Order((0, 1), (0, 2))], penalties=[common])
    solution = mx.solve(model := model.replace(gamma=0.1), DATA)
    mx.save_model(solution, tmp_path / "s.mtrl")
    loaded = mx.load_model(tmp_path / "s.mtrl")
    for name in "W", "b", "omega", "objective", "lower_bound", "multipliers", "variables", "names":
        np.testing.assert_equal(getattr(loaded, name), getattr(solution, name))
    assert list(map(str, loaded.account)) == list(map(str, solution.account))
    assert mx.solve(model, DATA, start=loaded).converged
