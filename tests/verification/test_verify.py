import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import mtrlcvx as mx
from mtrlcvx.verification import judge, proposal
from tests.solving import oracle

DATA = mx.TaskData.from_arrays(*oracle.synthetic(0, 6, [9] * 5))
ORDERS = oracle.as_statements(oracle.feasible_orders(0, 5, 8, 0.01), 0.01)
MODEL = mx.KMTRL(0.01, 0.1, ORDERS)


def failed(report):
    assert not report.ok
    assert "NOT VERIFIED" in str(report)
    return [check.name for check in report.checks if not check.ok]


def verify_point(model, solution, **changes):
    point = {"W": solution.W, "b": solution.b, "omega": solution.omega}
    return mx.verify(model, DATA, **point | changes)


@pytest.mark.parametrize("method", ["fast", "exact"])
@pytest.mark.parametrize(
    "model",
    [
        MODEL,
        MODEL.replace(epsilon=1e-3),
        MODEL.replace(shared=mx.Shared(0.1, 0.5)),
        mx.MTRL(0.01, 1.0),
        mx.EMTRL(0.01, 0.1, np.ones((5, 5))),
        mx.SparseLowRank(0.1, 1.0),
        mx.L21(0.3, shared=mx.Shared(0.1, 0.5), nonnegative=True),
    ],
)
def test_a_solution_passes_as_a_candidate(model, method):
    assert verify_point(model, mx.solve(model, DATA, method)).ok


@pytest.mark.parametrize(("noise", "tol"), [(5e-8, 1e-6), (5e-5, 1e-3)])
def test_a_solvers_noise_in_a_singular_omega_is_counted_once(noise, tol):
    data = mx.TaskData.from_arrays(*oracle.synthetic(0, 2, [9] * 6))
    model = mx.MTRL(0.01, 0.1)
    best = mx.solve(model, data, tol=1e-10)
    null = np.linalg.svd(best.W)[2][2:]
    omega = best.omega - noise * null.T @ null
    point = {"W": best.W + noise * null[:2], "b": best.b, "omega": omega / np.trace(omega)}
    report = mx.verify(model, data, **point, tol=tol)
    assert report.ok
    assert report.checks[0].value == pytest.approx(noise, rel=1e-3)
    assert not mx.verify(model, data, **point | {"W": 1.1 * best.W}, tol=tol).ok


def test_a_candidate_is_split_accurately_on_large_features():
    Xs, ys = oracle.synthetic(0, 4, [4] * 3)
    large = [X * np.logspace(2, 5, 4) for X in Xs]
    data = mx.TaskData.from_arrays(large, [y > y.mean() for y in ys])
    model = mx.TraceNorm(0.01, loss="logistic", shared=mx.Shared(1, 0))
    best = mx.solve(model, data)
    assert mx.verify(model, data, W=best.W, b=best.b).ok


def test_a_zero_candidate_is_not_blamed_for_the_noise_of_its_split():
    model = mx.Robust(1e3, 1e3, nonnegative=True)
    means = [DATA.task_rows(k)[1].mean() for k in range(5)]
    assert mx.verify(model, DATA, W=np.zeros((6, 5)), b=means).ok


@pytest.mark.parametrize("model", [mx.Robust(1, 1), MODEL])
def test_a_candidate_that_no_split_makes_feasible_is_rejected(model):
    report = mx.verify(model.replace(nonnegative=True), DATA, W=-np.ones((6, 5)), b=np.zeros(5))
    assert "constraint violation" in failed(report)


def test_a_candidate_without_omega_gets_its_best_one():
    assert verify_point(mx.MTRL(0.01, 0.1), mx.solve(mx.MTRL(0.01, 0.1), DATA), omega=None).ok
    assert verify_point(MODEL, mx.solve(MODEL, DATA, tol=1e-8), omega=None).ok


@pytest.mark.parametrize("part", ["W", "b"])
def test_a_perturbed_answer_is_rejected(part):
    solution = mx.solve(MODEL, DATA)
    report = verify_point(MODEL, solution, **{part: 1.01 * getattr(solution, part)})
    assert failed(report) == ["gap to the lower bound", "difference from CLARABEL"]


def test_an_infeasible_answer_is_rejected_although_it_scores_lower():
    report = verify_point(MODEL, mx.solve(mx.MTRL(0.01, 0.1), DATA))
    assert report.objective < report.lower_bound
    assert "constraint violation" in failed(report)


@pytest.mark.parametrize(
    "flaw", [0.1 * np.eye(5), np.diag([1.0, -1, 0, 0, 0]), np.eye(5, k=1) / 99]
)
def test_omega_must_be_a_covariance_with_trace_one(flaw):
    model = mx.MTRL(0.01, 0.1)
    solution = mx.solve(model, DATA)
    assert "constraint violation" in failed(
        verify_point(model, solution, omega=solution.omega + flaw)
    )


def test_W_outside_the_range_of_omega_is_rejected():
    model = mx.MTRL(0.01, 0.1)
    report = verify_point(model, mx.solve(model, DATA), omega=np.ones((5, 5)) / 5)
    assert "gap to the lower bound" in failed(report)


def test_an_answer_after_five_iterations_is_rejected():
    assert "gap to the lower bound" in failed(mx.verify(MODEL, DATA, max_iter=5))
    with pytest.warns(mx.ConvergenceWarning):
        stopped = mx.solve(MODEL, DATA, max_iter=5)
    assert "gap to the lower bound" in failed(verify_point(MODEL, stopped))


def test_a_large_problem_is_judged_by_its_certificate_and_says_so():
    data = mx.TaskData.from_arrays(*oracle.synthetic(0, 3, [6] * 500))
    report = mx.verify(mx.KMTRL(0.1, 0.1, [mx.Order((0, 1), (2, 3))]), data)
    assert report.ok
    assert report.reference is None
    assert not report.compared
    assert report.solution.method == "fast"
    assert "certificate alone" in str(report)


def test_a_candidate_of_the_wrong_shape_is_named():
    with pytest.raises(mx.InputError, match=r"W has shape \(5, 6\), and should have \(6, 5\)"):
        mx.verify(MODEL, DATA, W=np.zeros((5, 6)), b=np.zeros(5))


def test_an_epsilon_that_dwarfs_W_is_verified():
    Xs, ys = oracle.synthetic(0, 6, [9] * 5)
    tiny = mx.TaskData.from_arrays(Xs, [1e-6 * y for y in ys])
    report = mx.verify(MODEL.replace(epsilon=0.01), tiny)
    assert report.ok
    assert report.reference == pytest.approx(report.objective)


@pytest.mark.parametrize("model", [mx.MTRL(0.01, 0.01), mx.L21(0.01, loss=mx.Quantile(0.5))])
def test_a_task_in_small_units_is_judged_on_its_own_scale(model):
    Xs, ys = oracle.synthetic(0, 4, [30] * 3)
    unit = 1e4 if model.loss == "squared" else 1e8
    data = mx.TaskData.from_arrays(Xs, [unit * ys[0], ys[1], ys[2]])
    best = mx.solve(model, data, tol=1e-11)
    assert mx.verify(model, data, W=best.W, b=best.b).ok
    flipped = mx.verify(model, data, W=best.W * [1, -1, 1], b=best.b)
    assert "excess on a task's own scale" in failed(flipped)


@pytest.mark.parametrize("saved", ["%.6g", "%.6f"])
@pytest.mark.parametrize(
    "model",
    [
        MODEL,
        mx.TraceNorm(1.0),
        mx.SparseLowRank(0.3, 1.0),
        mx.EMTRL(0.01, 0.1, np.outer(*[np.arange(1.0, 6)] * 2) / 55),
        mx.Lasso(0.05, loss=mx.Quantile(0.3)),
    ],
)
def test_a_right_answer_passes_at_six_digits_and_a_wrong_one_does_not(model, saved):
    best = mx.solve(model, DATA, tol=1e-7)

    def rounded(factor):
        parts = {"W": factor * best.W, "b": best.b, "omega": best.omega}
        return {k: np.char.mod(saved, x).astype(float) for k, x in parts.items() if x is not None}

    assert mx.verify(model, DATA, **rounded(1)).ok
    assert not mx.verify(model, DATA, **rounded(1.01)).ok


@pytest.mark.parametrize("loss", ["squared", "huber", mx.Quantile(0.3)])
def test_a_candidate_without_b_gets_its_best_one(loss):
    model = mx.L21(0.1, loss=loss)
    W = mx.solve(model, DATA, tol=1e-8).W
    assert mx.verify(model, DATA, W=W).ok
    assert not mx.verify(model, DATA, W=1.1 * W).ok


def test_an_intercept_breaks_a_model_without_one():
    model = mx.L21(0.1, fit_intercept=False)
    W = mx.solve(model, DATA).W
    assert mx.verify(model, DATA, W=W).ok
    assert "constraint violation" in failed(mx.verify(model, DATA, W=W, b=np.full(5, 0.1)))


def test_an_infeasible_W_shows_its_violation():
    model = mx.SparseLowRank(0.1, 1.0, nonnegative=True)
    assert mx.verify(model, DATA, W=-np.ones((6, 5))).checks[0].value > 0.5
    ball = mx.Composite({"one": [mx.terms.NuclearBall(1.0)], "two": [mx.terms.NuclearBall(1.0)]})
    assert mx.verify(ball, DATA, W=np.ones((6, 5))).checks[0].value > 0.5


def test_rounding_is_allowed_for_on_a_larger_problem():
    data = mx.TaskData.from_arrays(*oracle.synthetic(0, 3, [6] * 60))
    model = mx.MTRL(0.1, 0.1)
    best = mx.solve(model, data, tol=1e-8)
    for factor in (1, 1.02):
        parts = {"W": factor * best.W, "b": best.b, "omega": best.omega}
        report = mx.verify(
            model, data, **{name: np.char.mod("%.6g", x).astype(float) for name, x in parts.items()}
        )
        assert report.ok == ("looks rounded" in str(report)) == (factor == 1)


WIDE = mx.TaskData.from_arrays(*oracle.synthetic(0, 4, [8] * 50))
WIDE_ORDERS = [mx.Order((k, k + 1), (k, k + 2), margin=0.002) for k in range(0, 45, 3)]


@pytest.mark.parametrize(
    "model",
    [
        mx.KMTRL(0.1, 0.1, WIDE_ORDERS),
        mx.KMTRL(0.1, 0.1, WIDE_ORDERS, shared=mx.Shared(0.1, 0.1)),
        mx.Robust(1.0, 0.3),
    ],
)
def test_the_fast_route_completes_a_large_candidate(model, monkeypatch):
    monkeypatch.setattr(judge, "REFERENCE_BLOCK", 0)
    W = mx.solve(model, WIDE).W
    assert mx.verify(model, WIDE, W=W).ok
    wrong = mx.verify(model, WIDE, W=1.01 * W)
    assert "gap to the lower bound" in failed(wrong)
    assert wrong.hints[0].startswith("W is 1.01 times")


def test_a_proposal_that_is_cut_short_says_so(monkeypatch):
    monkeypatch.setattr(judge, "REFERENCE_BLOCK", 0)
    monkeypatch.setattr(proposal, "MAX_ITER", 2)
    model = mx.KMTRL(0.1, 0.1, WIDE_ORDERS)
    report = mx.verify(model, WIDE, W=mx.solve(model, WIDE).W)
    assert failed(report)
    assert "did not finish" in report.hints[0]


def test_a_task_below_the_objectives_rounding_is_judged_or_named(monkeypatch):
    Xs, ys = oracle.synthetic(0, 4, [30] * 3)
    ys = [1e6 * ys[0], 1e-2 * ys[1], ys[2]]
    data, model = mx.TaskData.from_arrays(Xs, ys), mx.Ridge(0.1)
    fits = [Ridge(0.1 * 30 / 2).fit(X, y) for X, y in zip(Xs, ys, strict=True)]
    W = np.column_stack([fit.coef_ for fit in fits])
    assert mx.verify(model, data, W=W).ok
    assert failed(mx.verify(model, data, W=W * [1, -1, 1])) == ["excess in the smallest tasks"]
    monkeypatch.setattr(judge, "REFERENCE_ENTRIES", 0)
    assert "except that the tasks 1, 2 are too small" in mx.verify(model, data, W=W).verdict


def test_each_labelled_axis_of_a_candidate_is_read_by_its_names():
    data = mx.TaskData.from_arrays(*oracle.synthetic(0, 3, [9] * 3), names=[2, 0, 1])
    best = mx.solve(model := mx.Ridge(0.1), data, tol=1e-9)
    W, b = best.to_frame("W").iloc[::-1, ::-1], best.to_frame("b").iloc[::-1]
    only_tasks = pd.DataFrame(best.W, columns=[2, 0, 1]).iloc[:, ::-1]
    for frame in (W, only_tasks, pd.DataFrame(best.W)):
        assert mx.verify(model, data, W=frame, b=b).ok
    assert mx.verify(MODEL, DATA, W=mx.solve(MODEL, DATA).to_frame("W").T).ok


def test_the_report_says_which_parts_of_a_candidate_were_not_checked():
    W = mx.solve(model := mx.Ridge(0.1), DATA).W
    report = str(mx.verify(model, DATA, W=W, omega=np.eye(5)))
    assert "No b was given" in report
    assert "omega was not checked" in report


def test_a_solver_that_diverged_is_named():
    with pytest.raises(mx.InputError, match="diverged"):
        mx.verify(mx.Ridge(0.1), DATA, W=np.full((6, 5), 1e200))


def test_a_term_that_is_far_larger_than_the_data_leaves_the_verdict_to_the_bound():
    rng = np.random.default_rng(0)
    X, factor = rng.normal(size=(5, 10)), rng.normal(size=(10, 10))
    data = mx.TaskData.from_matrix(X, rng.normal(size=(5, 400)))
    model = mx.Hierarchical(0.1, np.ones(10), factor, factor, rng.normal(size=(400, 100)))
    report = mx.verify(model, data)
    assert report.ok
    assert "judged by the certificate alone" in report.notes[0]
