"""Functions on Ω and on W, on the fast route, against Clarabel on the problem as it is written."""

from functools import partial

import cvxpy as cp
import numpy as np
import pytest

import mtrlcvx as mx
from benchmarks import published_formulations
from mtrlcvx.terms import L1Norm
from tests.problems.own_formulations import formulations

K, D = 10, 6
RNG = np.random.default_rng(5)
XS = RNG.normal(size=(K, 12, D))
TRUE = RNG.normal(size=(3, D))[np.arange(K) * 3 // K] / 2 + RNG.normal(0, 0.3, size=(K, D))
YS = np.matvec(XS, TRUE) + RNG.normal(0, 0.5, size=(K, 12))
DATA = mx.TaskData.from_arrays(XS, YS)
OWN = formulations(K, D)
ORDER = mx.Order((0, 9), (0, 1), margin=0.01)
stops_early = pytest.mark.filterwarnings("ignore::mtrlcvx.errors.ConvergenceWarning")


def plain_optimum(on_omega, on_w, at=None, **options):
    """The optimum or, for a solution, the objective and the violation at its point."""
    W, b, omega = cp.Variable((D, K)), cp.Variable(K), cp.Variable((K, K), symmetric=True)
    T = cp.Variable((D, D), symmetric=True)
    if at is not None:
        W, b, omega = (cp.Constant(part) for part in (at.W, at.b, at.omega))
        T = cp.Constant(at.W @ np.linalg.pinv(at.omega, 1e-15, hermitian=True) @ at.W.T)
    items = (on_omega(omega) if on_omega else []) + (on_w(W) if on_w else [])
    constraints = [item for item in items if isinstance(item, cp.Constraint)]
    objective = sum(cp.mean(cp.square(XS[k] @ W[:, k] + b[k] - YS[k])) for k in range(K))
    objective += 0.05 * cp.sum_squares(W) + 0.05 * cp.trace(T)
    objective += sum(item for item in items if isinstance(item, cp.Expression))
    if at is not None:
        return objective.value, max([0, *(np.max(c.violation()) for c in constraints)])
    constraints += [cp.bmat([[omega, W.T], [W, T]]) >> 0, cp.trace(omega) == 1]
    return cp.Problem(cp.Minimize(objective), constraints).solve("CLARABEL", **options)


def model_of(on_omega, on_w, **options):
    on_omega, on_w = ([term] if term else [] for term in (on_omega, on_w))
    return mx.KMTRL(0.1, 0.1, on_omega, penalties=on_w, **options)


def assert_solved_and_sound(terms):
    best, solution = plain_optimum(*terms), mx.solve(model_of(*terms), DATA)
    assert (solution.method, solution.converged, solution.proved) == ("fast", True, True)
    assert solution.objective == pytest.approx(best, rel=2e-6)
    for early in [solution, *(mx.solve(model_of(*terms), DATA, max_iter=n) for n in (1, 12))]:
        assert early.lower_bound - 1e-7 <= best <= early.objective + 1e-7 < np.inf
        assert np.trace(early.omega) == pytest.approx(1, abs=1e-9)
        if not early.variables:
            objective, violation = plain_optimum(*terms, at=early)
            assert objective == pytest.approx(early.objective, rel=1e-7)
            assert violation <= 1e-9


@stops_early
@pytest.mark.parametrize("name", OWN)
def test_it_agrees_with_clarabel_and_is_sound_when_stopped(name):
    assert_solved_and_sound(OWN[name])


@stops_early
def test_the_published_formulations_too():
    orders = [mx.Order((0, 9), (0, 1), 1e-4), mx.Order((2, 5), (2, 3), 1e-4)]
    for terms in published_formulations.on_omega(K, orders).values():
        assert_solved_and_sound(terms)


def box(W):
    return [cp.abs(W) <= 0.4]


def sparse_omega(omega):
    return [0.05 * cp.sum(cp.abs(omega))]


def mixture(omega):
    shares = cp.Variable(2, nonneg=True, name="shares")
    return [K * omega == shares[0] * np.eye(K) + shares[1] * np.ones((K, K))]


def soft(function):
    def copy(omega):
        return function(omega)

    copy.confidence = 2.0
    return copy


LABELS = mx.TaskData.from_arrays(XS, np.median(YS, axis=1, keepdims=True) < YS)
WIDE = mx.TaskData.from_arrays(XS[:, :4], YS[:, :4])
COMBINED = {
    "knowledge and a built-in penalty": (
        mx.KMTRL(0.1, 0.1, [ORDER], penalties=[L1Norm(0.05)]),
        DATA,
    ),
    "knowledge and nonnegative": (mx.KMTRL(0.1, 0.1, [ORDER], nonnegative=True), DATA),
    "logistic": (model_of(sparse_omega, box, loss="logistic"), LABELS),
    "hinge": (model_of(mixture, box, loss="hinge"), LABELS),
    "quantile": (model_of(sparse_omega, None, loss=mx.Quantile(0.8)), DATA),
    "shared": (model_of(sparse_omega, box, shared=mx.Shared(0.1, 0.1)), DATA),
    "epsilon": (model_of(sparse_omega, None, epsilon=0.01), DATA),
    "no tie": (mx.KMTRL(0.1, 0, [sparse_omega, ORDER]), DATA),
    "soft with variables": (model_of(soft(mixture), None), DATA),
    "soft with a penalty": (model_of(soft(lambda o: [o >= 0, *sparse_omega(o)]), None), DATA),
    "features": (mx.MTFL(0.1, 0.1, [sparse_omega, mx.Independent((0, 1))]), DATA),
    "two components": (mx.Robust(0.1, 0.1, penalties=[box]), DATA),
    "wide and no ridge": (mx.Composite([lambda W: 0.1 * cp.sum(cp.abs(W))]), WIDE),
    "only the loss is curved": (mx.Composite([lambda W: 0.1 * cp.tv(W[0])]), DATA),
    "y in thousands": (model_of(mixture, None), mx.TaskData.from_arrays(XS, 1e3 * YS)),
}


@pytest.mark.parametrize("name", COMBINED)
def test_terms_combine_with_losses_and_components(name):
    fast, exact = (mx.solve(*COMBINED[name], method) for method in ("fast", "exact"))
    assert fast.proved
    assert fast.objective == pytest.approx(exact.objective, rel=2e-6)


def test_further_penalties_act_on_the_sum_of_the_components():
    solution = mx.solve(mx.Ridge(0.1, shared=mx.Shared(0.1, 0), penalties=[box]), DATA)
    assert np.abs(solution.W).max() == pytest.approx(0.4, abs=1e-5)


def test_a_compiled_norm_gives_exact_zeros():
    compiled = mx.solve(model_of(sparse_omega, lambda W: [0.3 * cp.sum(cp.abs(W))]), DATA)
    by_hand = mx.solve(mx.KMTRL(0.1, 0.1, [sparse_omega], penalties=[L1Norm(0.3)]), DATA)
    assert 0 < np.count_nonzero(compiled.W) < D * K
    assert ((compiled.W == 0) == (by_hand.W == 0)).all()


def test_variables_come_back_by_name_and_terms_have_an_account():
    model = mx.KMTRL(0.1, 0.1, [mixture, sparse_omega, lambda o: [cp.norm(o[0]) <= 1]])
    solution = mx.price_knowledge(model, DATA, mx.solve(model, DATA))
    own, common = solution.variables["shares"]
    assert K * solution.omega == pytest.approx(own * np.eye(K) + common, abs=1e-9)
    assert [entry.binding for entry in solution.account] == [True, True, False]
    without = plain_optimum(sparse_omega, None)
    assert solution.account[0].price == pytest.approx(solution.objective - without, abs=1e-4)


def test_a_conflict_with_a_function_is_named():
    apart = mx.Sign((0, 1), -1)
    with pytest.raises(mx.InfeasibleError) as caught:
        mx.solve(mx.KMTRL(0.1, 0.1, [mx.Sign((2, 3), 1), mixture, sparse_omega, apart]), DATA)
    assert caught.value.conflict == [mixture, apart]


def falling(omega):
    below = cp.Variable()
    return [below, below <= omega[0, 1]]


@pytest.mark.parametrize("method", ["auto", "fast"])
@pytest.mark.parametrize(
    ("model", "message"),
    [
        (model_of(falling, None), "no lower limit: falling"),
        (model_of(None, lambda W: [W >= 1, cp.sum(W) <= 1]), "No point meets"),
        (model_of(None, lambda W: [-cp.norm1(W @ np.ones((K, 99)))]), r"not convex[^\[]*$"),
        (model_of(None, lambda W: [W]), r"shape \(6, 10\)"),
        (mx.Ridge(0.1, penalties=[mx.Sign((0, 1))]), "functions of W"),
    ],
)
def test_bad_terms_are_refused_by_name(model, message, method):
    with pytest.raises(mx.InputError, match=message):
        mx.solve(model, DATA, method)


def test_a_cone_without_a_projection_goes_to_the_exact_route():
    model = mx.Ridge(0.1, penalties=[lambda W: [cp.PowCone3D(W[0, 0], W[0, 1], W[1, 0], 0.3)]])
    assert mx.solve(model, DATA).method == "exact"
    with pytest.raises(mx.InputError, match="needs the cone PowCone3D"):
        mx.solve(model, DATA, "fast")


class Capped(mx.Constraint):
    def __init__(self, price):
        self.price = price

    def cvxpy(self, covariance, names):
        penalties = [self.price * cp.sum(cp.abs(covariance))] if self.price else []
        return [cp.norm(covariance, "fro") <= 0.4, *penalties]

    def project(self, covariance, names):
        return covariance * min(1, 0.4 / np.linalg.norm(covariance))


@pytest.mark.parametrize("price", [0, 0.05])
def test_a_projection_takes_arguments_by_position_and_hides_no_penalty(price):
    best = plain_optimum(lambda omega: Capped(price).cvxpy(omega, None), None)
    assert mx.solve(model_of(Capped(price), None), DATA).objective == pytest.approx(best, rel=2e-6)


def k_support(W, unit):
    shares = cp.Variable(D)
    norm = sum(cp.quad_over_lin(W[j], shares[j]) for j in range(D))
    return [0.05 * norm, shares <= 1, cp.sum(shares) <= 2]


def feature_metric(W, unit):
    metric = cp.Variable((D, D), PSD=True)
    return [0.03 * cp.matrix_frac(W, metric + 1e-8 * np.eye(D)), cp.trace(metric) <= 1]


def reverse_huber(W, unit):
    return [cp.sum(cp.maximum(0.05 * unit * cp.abs(W), 0.2 * cp.square(W)))]


@pytest.mark.parametrize("term", [k_support, feature_metric, reverse_huber])
def test_a_term_in_cones_is_solved_in_any_units_of_y(term):
    # CVXPY 1.6 takes quad_over_lin for a quadratic, and fails.
    best = plain_optimum(None, lambda W: term(W, 1), use_quad_obj=term is not k_support)
    for unit in (1e-3, 1e3):
        data = mx.TaskData.from_arrays(XS, unit * YS)
        solution = mx.solve(model_of(None, partial(term, unit=unit)), data, max_iter=600)
        assert solution.objective == pytest.approx(best * unit**2, rel=2e-6)


def test_a_sum_with_the_upper_triangle_has_its_true_value():
    def on_omega(omega):
        return cp.max(cp.upper_tri(omega) + np.linspace(0, 0.1, 45)[:, None])

    def by_index(omega):
        return [cp.max(omega[np.triu_indices(K, 1)] + np.linspace(0, 0.1, 45))]

    found = mx.solve(model_of(on_omega, None), DATA)
    assert found.objective == pytest.approx(plain_optimum(by_index, None), rel=2e-6)


def test_lists_may_nest_and_an_empty_sum_is_a_penalty_of_zero():
    found = mx.solve(model_of(None, lambda W: [sum([]), [(W >= 0,)]]), DATA)
    assert found.objective == pytest.approx(plain_optimum(None, lambda W: [W >= 0]), rel=2e-6)


def test_a_tuned_estimator_meets_a_function_of_w_in_the_users_units():
    model = mx.Ridge(penalties=[lambda W: cp.sum(W, axis=0) == 1])
    regressor = mx.MultiTaskRegressor(model, cv=2).fit(XS[0] * np.arange(1, D + 1), YS[:2].T)
    assert regressor.coef_.sum(axis=1) == pytest.approx([1, 1])


def test_the_default_model_heeds_a_penalty_on_omega():
    def off_diagonal(weight):
        choice = mx.choose(DATA, knowledge=[lambda omega: weight * cp.sum(cp.abs(omega))])
        return np.abs(np.triu(choice.solve(DATA).omega, 1)).max()

    assert off_diagonal(1.0) < 1e-6 < off_diagonal(1e-5)


@stops_early
def test_distances_from_the_mean_of_many_tasks_agree_with_the_exact_route():
    def around_mean(W):
        return 0.3 * cp.sum(cp.norm(W - cp.mean(W, axis=1, keepdims=True), axis=0))

    data = mx.TaskData.from_arrays(XS.reshape(24, 5, D), YS.reshape(24, 5))
    model = mx.ElasticNet(0.2, 0.1, penalties=[around_mean])
    best, found = (mx.solve(model, data, method) for method in ("exact", "fast"))
    assert found.objective == pytest.approx(best.objective, rel=2e-6)
    assert (found.W == 0).any()
    early = mx.solve(model, data, max_iter=3)
    assert -np.inf < early.lower_bound <= best.objective <= early.objective < np.inf
