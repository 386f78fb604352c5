"""`project_omega` in the user's own scale, against published answers and plain CVXPY."""

import cvxpy as cp
import numpy as np
import pytest

import mtrlcvx as mx


def unit_diagonal(omega):
    return [cp.diag(omega) == 1]


@pytest.mark.parametrize("method", ["fast", "exact"])
@pytest.mark.parametrize(("term", "trace"), [(unit_diagonal, None), (mx.EqualVariances(), 4)])
def test_the_nearest_correlation_matrix_is_highams(method, term, trace):
    """The tridiagonal example of Higham (2002), section 4, which is printed to four decimals."""
    A = 2 * np.eye(4) - np.eye(4, k=1) - np.eye(4, k=-1)
    X = mx.project_omega(A, [term], method, trace=trace)
    printed = [-0.8084, 0.1916, 0.1068, -0.6562, 0.1916, -0.8084]
    assert X[np.triu_indices(4, 1)] == pytest.approx(printed, abs=5e-5)
    assert np.diag(X) == pytest.approx(1, abs=1e-8)
    assert np.linalg.norm(A - X) == pytest.approx(2.13, abs=5e-3)


def kinds(s, prior):
    """Each term on a matrix whose entries are near s, and the same in plain CVXPY for s = 1."""
    return [
        (mx.Order((0, 1), (0, 2), margin=0.2 * s), lambda X: [X[0, 1] >= X[0, 2] + 0.2]),
        (mx.Sign((1, 3), -1, margin=0.1 * s), lambda X: [X[1, 3] <= -0.1]),
        (mx.Bound((2, 2), 0.9 * s, 1.1 * s), lambda X: [cp.abs(X[2, 2] - 1) <= 0.1]),
        (mx.Similar((0, 3), (2, 3), 0.05 * s), lambda X: [cp.abs(X[0, 3] - X[2, 3]) <= 0.05]),
        (mx.MustLink((1, 2), 1.5 * s), lambda X: [X[1, 1] + X[2, 2] - 2 * X[1, 2] <= 1.5]),
        (mx.NearPrior(s * prior, 1.2 * s), lambda X: [cp.norm(X - prior, "fro") <= 1.2]),
        (lambda X: [X[0, 0] == s], lambda X: [X[0, 0] == 1]),
        (lambda X: [cp.lambda_max(X) <= 1.8 * s], lambda X: [cp.lambda_max(X) <= 1.8]),
        (lambda X: [0.1 * s * cp.sum(cp.abs(X))], lambda X: [0.1 * cp.sum(cp.abs(X))]),
    ]


@pytest.mark.parametrize("seed", range(24))
def test_random_terms_agree_with_plain_cvxpy_in_any_scale(seed):
    rng = np.random.default_rng(seed)
    scale, noise = 10.0 ** rng.integers(-6, 7), rng.normal(size=(4, 4))
    S, trace = np.eye(4) + (noise + noise.T) / 2, None if seed % 2 else 4.0
    terms, pages = zip(*rng.permutation(np.array(kinds(scale, np.eye(4))))[:3], strict=True)

    X = cp.Variable((4, 4), PSD=True)
    items = [item for page in pages for item in page(X)] + [cp.trace(X) == 4] * bool(trace)
    constraints = [item for item in items if isinstance(item, cp.Constraint)]
    cost = sum(item for item in items if isinstance(item, cp.Expression))
    cp.Problem(cp.Minimize(cp.sum_squares(X - S) / 2 + cost), constraints).solve("SCS", eps=1e-10)

    method = "exact" if seed % 3 == 0 else "auto"
    found = mx.project_omega(scale * S, list(terms), method, trace=trace and scale * trace)
    assert found / scale == pytest.approx(X.value, abs=1e-6)


@pytest.mark.parametrize("S", [-np.eye(3), np.zeros((3, 3)), np.diag([2e4, 1, -3])])
def test_without_constraints_negative_eigenvalues_are_clipped(S):
    assert mx.project_omega(S, trace=None) == pytest.approx(S.clip(0))


def test_the_constraints_may_set_the_scale():
    found = mx.project_omega(1e-6 * np.eye(3), [unit_diagonal], trace=None)
    assert found == pytest.approx(np.eye(3))


@pytest.mark.parametrize("trace", [None, 300])
def test_a_conflict_is_named_as_it_was_written(trace):
    said = [mx.Bound((0, 0), upper=50), mx.Bound((1, 1), upper=50), mx.Bound((0, 1), lower=80)]
    with pytest.raises(mx.InfeasibleError, match="at least 80") as raised:
        mx.project_omega(100 * np.eye(3), [mx.Independent((0, 2)), *said], trace=trace)
    assert raised.value.conflict == said


def test_the_largest_margin_is_in_the_same_scale():
    with pytest.raises(mx.InfeasibleError) as raised:
        mx.project_omega(np.eye(3), [mx.Order((0, 1), (0, 2), margin=9)], trace=10)
    assert raised.value.largest_margin == pytest.approx(10 / np.sqrt(2), rel=1e-3)


def test_nonlinear_terms_that_conflict_are_refused():
    terms = [unit_diagonal, lambda omega: [cp.lambda_max(omega) <= 0.5]]
    with pytest.raises(mx.InfeasibleError):
        mx.project_omega(np.eye(3), terms, "exact", trace=None)


def test_a_callback_sees_the_same_scale():
    seen = []
    found = mx.project_omega(
        np.diag([9, 1]), [mx.EqualVariances()], trace=None, callback=seen.append
    )
    assert [found, seen[-1].omega] == pytest.approx(5 * np.array([np.eye(2)] * 2))


@pytest.mark.parametrize("options", [{"trace": 0}, {"trace": "1"}, {"trace": 2, "method": "paper"}])
def test_a_bad_trace_is_refused(options):
    with pytest.raises(mx.InputError, match="trace"):
        mx.project_omega(np.eye(2), **options)


@pytest.mark.parametrize("trace", [None, 3])
def test_a_function_is_read_as_often_as_for_a_unit_trace(trace):
    def calls(trace):
        seen = []
        mx.project_omega(np.eye(3), [lambda X: seen.append(X) or X[0, 1] == 0.1], trace=trace)
        return len(seen)

    assert calls(trace) == calls(1)
