"""Terms of several variables, and losses with only a CVXPY form, against plain CVXPY."""

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

import mtrlcvx as mx
from mtrlcvx.solving.task_order import require_no_term_by_position
from mtrlcvx.terms import L1Norm, RowNorms
from tests.problems import joint
from tests.problems.joint import capped_predictions, plain_optimum, within_variances

from .oracle import AGREE, PAGE_ERROR, synthetic

SHARED = mx.Shared(0.2, 0.5)
COUNTS = 12, 15, 20, 10


def floor(omega):
    return [omega[0, 0] >= 0.4]


MODELS = {
    "capped": mx.Ridge(0.1, penalties=[capped_predictions]),
    "capped, no penalty": mx.Ridge(0, penalties=[capped_predictions], weighting="rows"),
    "capped, logistic": mx.MTRL(0.1, 0.1, penalties=[capped_predictions], loss="logistic"),
    "capped, no b": mx.Lasso(0.1, penalties=[capped_predictions], fit_intercept=False),
    "fair, shared": mx.L21(0.1, penalties=[joint.equal_mean_predictions], shared=SHARED),
    "sparse b, huber": mx.KMTRL(
        0.1, 0.1, [floor], penalties=[joint.sparse_intercepts], loss="huber"
    ),
    "ball, W ≥ 0": mx.Ridge(0.1, penalties=[joint.small_with_intercepts], nonnegative=True),
    "tie": mx.KMTRL(0.1, 0.1, [within_variances]),
    "tie alone": mx.KMTRL(0.1, 0, [within_variances]),
    "tie, shared": mx.KMTRL(0, 0.1, [within_variances, floor], shared=SHARED),
    "tie, hinge": mx.KMTRL(0.1, 0.1, [within_variances], loss="hinge"),
    "all three": mx.MTRL(0.1, 0.1, penalties=[joint.variances_follow_intercepts]),
    "data alone": mx.KMTRL(0.1, 0.1, [lambda omega, data: [cp.diag(omega) >= data.counts / 80]]),
    "absolute, no penalty": mx.Ridge(0, loss=joint.Absolute()),
    "worst": mx.MTRL(0.01, 0.05, loss=joint.Worst(), shared=SHARED),
    "worst, tie": mx.KMTRL(0.1, 0.1, [within_variances], loss=joint.Worst()),
    "worst two": mx.Ridge(0.1, loss=joint.WorstTwo()),
    "root": mx.L21(0.05, loss=joint.RootOfEachTask(), fit_intercept=False),
    "own variable": mx.KMTRL(0.1, 0.1, [floor], loss=joint.ValueAtRisk()),
    "expectile, capped": mx.TraceNorm(0.1, loss=joint.Expectile(), penalties=[capped_predictions]),
    "of unknown sign": mx.L21(0.05, loss=joint.Pinball()),
}
each_model = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)


def data_for(model=MODELS["capped"]):
    return mx.TaskData.from_arrays(*synthetic(0, 3, COUNTS, model.loss_term.binary))


def assert_proved_optimal(model, data, optimum):
    solution = mx.solve(model, data, "fast")
    assert solution.converged
    assert solution.proved
    assert solution.objective == pytest.approx(optimum, rel=AGREE)
    assert solution.history[:, 2].max() <= optimum * (1 + PAGE_ERROR)
    return solution


@each_model
@pytest.mark.filterwarnings("ignore::mtrlcvx.ConvergenceWarning")
def test_both_routes_reach_the_optimum_and_an_early_stop_brackets_it(model):
    data = data_for(model)
    optimum = plain_optimum(model, data)
    assert_proved_optimal(model, data, optimum)
    assert mx.solve(model, data, "exact").objective == pytest.approx(optimum, rel=AGREE)
    early = mx.solve(model, data, "fast", max_iter=7)
    assert early.lower_bound / (1 + PAGE_ERROR) <= optimum <= early.objective * (1 + PAGE_ERROR)


@pytest.mark.parametrize("name", ["all three", "own variable"])
def test_verify_passes_the_optimum(name):
    model, data = MODELS[name], data_for()
    assert mx.verify(model, data).ok
    assert mx.verify(model, data, W=mx.solve(model, data, tol=1e-9).W).ok


def test_verify_names_the_joint_term_that_a_candidate_breaks():
    data = data_for()
    plain = mx.solve(mx.Ridge(0.1), data)
    model = mx.Ridge(0.1, penalties=[joint.small_with_intercepts])
    report = mx.verify(model, data, W=plain.W, b=plain.b)
    assert not report.ok
    assert any(hint.startswith("It breaks small_with_intercepts") for hint in report.hints)


def test_a_loss_may_couple_the_tasks_of_one_row():
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(12, 3)), rng.normal(size=(12, 3))
    Y[2, 1] = np.nan
    model, data = mx.Ridge(0.1, loss=joint.WorstOfEachRow()), mx.TaskData.from_matrix(X, Y)
    assert_proved_optimal(model, data, plain_optimum(model, data))


@pytest.mark.parametrize("name", ["capped", "worst"])
def test_sparse_rows_give_the_same_optimum(name):
    Xs, ys = synthetic(0, 3, COUNTS)
    data = mx.TaskData.from_arrays([sparse.csr_array(X) for X in Xs], ys)
    assert_proved_optimal(MODELS[name], data, plain_optimum(MODELS[name], data_for()))


def test_statistics_serve_a_term_that_needs_no_rows():
    model = mx.L21(0.1, penalties=[joint.small_with_intercepts])
    statistics = mx.TaskStatistics.from_data(data_for())
    assert_proved_optimal(model, statistics, plain_optimum(model, data_for()))


def test_a_term_on_a_component_gets_it_first_and_the_sum_by_name():
    data, (S, R), b = data_for(), (cp.Variable((3, 4)) for _ in "SR"), cp.Variable(4)
    tied = lambda S, W, b: [cp.abs(S) <= 0.1, W[0] + b <= 0]  # noqa: E731
    model = mx.Composite({"sparse": [L1Norm(0.02), tied], "rows": [RowNorms(0.2)]})
    cost = 0.02 * cp.sum(cp.abs(S)) + 0.2 * cp.mixed_norm(R, 2, 1)
    cost += joint.plain_loss(model, data, S + R, b)[0]
    optimum = cp.Problem(cp.Minimize(cost), tied(S, S + R, b)).solve("CLARABEL")
    assert_proved_optimal(model, data, optimum)


@pytest.mark.parametrize("method", ["fast", "exact"])
def test_the_account_has_a_joint_constraints_slack_and_multiplier(method):
    def tie(by):
        return lambda omega, W: [W[0, 1] + by <= omega[1, 1] - 2]

    slack = lambda omega, b: [b[0] <= 9 + omega[0, 0]]  # noqa: E731
    model, data = mx.KMTRL(0.1, 0.1, [slack, tie(0)]), data_for()
    solution = mx.solve(model, data, method, tol=1e-8)
    loose, tight = solution.account
    assert [loose.statement, tight.statement] == model.constraints
    assert (loose.met, loose.binding, tight.met, tight.binding) == (True, False, True, True)
    assert loose.slack == pytest.approx(9 + solution.omega[0, 0] - solution.b[0])
    low, high = (plain_optimum(model.replace(constraints=[tie(h)]), data) for h in (-0.01, 0.01))
    assert tight.multiplier == pytest.approx((high - low) / 0.02, rel=1e-2)


def test_in_tuning_each_fold_gives_its_own_rows():
    seen = []

    def capped(W, b, data):
        seen.append(data.n_rows)
        return capped_predictions(W, b, data)

    data = data_for()
    mx.tune(mx.Ridge(penalties=[capped]), data, grid={"alpha": [0.1]}, cv=3)
    assert set(seen) == {data.n_rows * 2 // 3}
    choice = mx.tune(mx.Ridge(loss=joint.Worst()), data, grid={"alpha": [0.01, 100.0]}, cv=2)
    assert choice.model.alpha == 0.01


def test_in_an_estimator_a_joint_term_sees_the_users_units():
    rng = np.random.default_rng(0)
    X = rng.normal([1000, 0], [50, 0.01], size=(40, 2))
    Y = X @ [[1, 100], [3000, 0]] + rng.normal(size=(40, 2))
    limits = np.median(Y, axis=0)

    def capped(W, b, data):
        assert np.array_equal(data.X, X)
        return [data.X @ W[:, k] + b[k] <= limits[k] for k in range(2)] + [W[1, 0] == 7]

    fitted = mx.MultiTaskRegressor(mx.Ridge(0.01, penalties=[capped]), standardize=True).fit(X, Y)
    assert fitted.predict(X).max(axis=0) == pytest.approx(limits, rel=1e-5)
    assert fitted.coef_[0, 1] == pytest.approx(7)


def test_tasks_may_be_dropped_only_under_a_term_that_finds_them_in_the_data():
    by_name = lambda W, b, data: [b[data.names.index(2)] <= 0]  # noqa: E731
    for term in capped_predictions, by_name, joint.sparse_intercepts:
        require_no_term_by_position(mx.Ridge(0.1, penalties=[term]), data_for(), "Some go")
    for term in (lambda W, b: [b[0] <= 0]), (lambda W, data: [W[:, 0] <= data.n_rows]):
        with pytest.raises(mx.InputError, match="by position"):
            require_no_term_by_position(mx.Ridge(0.1, penalties=[term]), data_for(), "Some go")


def test_the_mixed_model_refuses_a_joint_term():
    with pytest.raises(mx.InputError, match="a function asks for W"):
        mx.choose(data_for(), mx.MixedModel(constraints=[within_variances]))


class AsksTooMuch(mx.Loss):
    def cvxpy(self, p, y, costs, group):
        return cp.sum_squares(p - y)


class Concave(mx.Loss):
    def cvxpy(self, p, y, costs):
        return -cp.sum_squares(p - y)


@pytest.mark.parametrize(
    ("model", "method", "message"),
    [
        (mx.Ridge(0.1, penalties=[lambda W, omega: 0]), "auto", "learns no covariance"),
        (mx.Ridge(0.1, loss=AsksTooMuch()), "auto", "the argument 'group'"),
        (mx.Ridge(0.1, loss=Concave()), "auto", "Concave returned a penalty that is not convex"),
        (mx.Ridge(0.1, penalties=[lambda W, b: [W[0] @ b <= 1]]), "auto", "not convex"),
        (mx.Ridge(0.1, penalties=[lambda W, b: [b[9] <= 1]]), "auto", "4 intercepts"),
        (mx.Ridge(0.1, penalties=[lambda W, b: [b >= 1, b <= 0]]), "auto", "No point meets"),
        (mx.IASO(0.1, 0.1, 1, penalties=[capped_predictions]), "auto", "IASO is not convex"),
        (MODELS["tie"], "paper", "cannot take within_variances"),
    ],
)
def test_bad_input_is_named(model, method, message):
    with pytest.raises(mx.InputError, match=message):
        mx.solve(model, data_for(), method)
