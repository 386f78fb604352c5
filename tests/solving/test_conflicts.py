"""Margins, conflicts and their removal, against closed forms and plain CVXPY."""

import pickle
from dataclasses import replace
from itertools import count

import cvxpy as cp
import numpy as np
import pytest

import mtrlcvx as mx
from mtrlcvx.exact.feasibility import search_exact
from mtrlcvx.knowledge.compiled import compile_knowledge
from mtrlcvx.knowledge.feasibility import FeasibilityProblem, Finding
from mtrlcvx.solving import feasibility
from mtrlcvx.solving.conflicts import settled
from tests.solving.oracle import optimum, synthetic
from tests.solving.statements import NAMES, Truthful, animals, consistent_orders, posed, shortfall

TOWNS = [f"town {k}" for k in range(30)]
A, B, C, D = TOWNS[:4]


def refusal(constraints, names=TOWNS, method="auto"):
    data = mx.TaskData.from_arrays(*synthetic(0, 2, [4] * len(names)), names=names)
    with pytest.raises(mx.InfeasibleError) as caught:
        mx.solve(mx.KMTRL(0.1, 0.1, constraints), data, method)
    return caught.value


def hidden(culprits, margin, names=TOWNS):
    """The culprits, spread among 200 orders that agree."""
    statements = consistent_orders(0, names, 200, margin)
    for at, culprit in enumerate(culprits):
        statements.insert(17 + 50 * at, culprit)
    return statements


def assert_same_objects(found, expected):
    assert list(map(id, found)) == list(map(id, expected))


def chain(length, margin=None):
    return [mx.Order((0, j), (0, j + 1), margin) for j in range(1, length + 1)]


def default_margin(statements, names):
    return settled(compile_knowledge(statements, names)).constraints[0].margin


@pytest.mark.parametrize("method", ["fast", "exact", "paper"])
@pytest.mark.parametrize("margin", [None, 1e-4, 1e-8, 0.5])
def test_a_cycle_among_200_orders_is_named(margin, method):
    pairs = (A, B), (C, A), (B, C)
    cycle = [mx.Order(pairs[k], pairs[(k + 1) % 3][::-1], margin) for k in range(3)]
    error = refusal(hidden(cycle, margin), method=method)
    assert_same_objects(error.conflict, cycle)
    assert error.largest_margin is None
    assert "contradict" in str(error)
    assert "(town 0, town 1) is more related than (town 0, town 2)" in str(error)


def between_kinds(m):
    return {
        "signs": [mx.Sign((A, B), 1, m), mx.Order((A, C), (A, B), m), mx.Independent((A, C))],
        "tie": [mx.Similar((A, B), (C, D)), mx.Ranking([(A, B), (A, D), (D, C)], m)],
        "decay": [mx.Decay([A, B, C, D], m), mx.Order((A, D), (A, B), m)],
        "clusters": [
            mx.Clusters([[A, B], [C, D]], m),
            mx.Order((A, C), (A, B), m),
            mx.Order((A, D), (A, B), m),
        ],
        "bounds": [mx.Bound((A, B), lower=0.02), mx.Similar((A, B), (C, D), 0.005),
                   mx.Bound((C, D), upper=0.01)],
        "trace": [mx.Bound((A, A), lower=0.6), mx.Bound((B, B), lower=0.6)],
        "semidefinite": [mx.Order((A, B), (A, A), m), mx.Order((A, B), (B, B), m)],
        "variances": [mx.EqualVariances(), mx.Order((A, D), (A, A), m)],
        "link": [mx.MustLink((A, B), 0.01), mx.Independent((A, B)), mx.EqualVariances()],
        "no variance": [mx.Bound((A, A), upper=0), mx.Sign((A, B), 1, m)],
        "prior": [mx.NearPrior(np.eye(30), 0.05), mx.Bound((A, A), lower=0.1)],
        "function": [lambda o: [o[0, 1] + o[2, 3] <= 0], mx.Sign((A, B), 1, m), mx.Sign((C, D))],
        "one function": [lambda o: [o[0, 1] >= o[0, 2] + 1e-8, o[2, 0] >= o[0, 1]]],
        "itself": [lambda o: [o[0, 1] >= o[1, 0] + 0.1]],
        "too strong": [mx.Bound((A, B), lower=0.6)],
    }  # fmt: skip


@pytest.mark.parametrize("margin", [None, 1e-8])
@pytest.mark.parametrize("case", between_kinds(None))
def test_a_conflict_between_kinds_is_named(case, margin):
    culprits = between_kinds(margin)[case]
    error = refusal(hidden(culprits, margin, TOWNS[1:] if case == "no variance" else TOWNS))
    assert_same_objects(error.conflict, culprits)
    assert error.largest_margin is None


def test_a_long_cycle_is_named_whole_and_printed_in_part():
    cycle = [*chain(999), mx.Order((0, 1000), (0, 1))]
    error = refusal(cycle, list(range(1001)))
    assert_same_objects(error.conflict, cycle)
    assert "and 980 more" in str(error)


def test_a_cycle_is_spelt_out_in_task_names():
    error = refusal([lambda o: [o[0, 1] >= 0, o[2, 3] >= o[0, 1]], mx.Sign((C, D), -1)])
    assert "Ω(town 2, town 3) ≥ Ω(town 0, town 1) ≥ 0 > Ω(town 2, town 3)" in str(error)


def test_a_conflict_with_a_non_linear_function_is_named():
    def flat(omega):
        return [cp.lambda_max(omega) <= 0.2]

    def empty(omega):
        return [cp.norm(omega, "fro") <= -1]

    mild, strong = mx.Sign(NAMES[:2]), mx.Bound(NAMES[2:4], lower=0.15)
    error = refusal([mild, flat, strong], NAMES)
    assert_same_objects(error.conflict, [flat, strong])
    assert "flat (constraints[1])" in str(error)
    assert_same_objects(refusal([mild, flat, empty], NAMES).conflict, [empty])


@pytest.mark.parametrize("seed", range(10))
def test_two_experts_conflicts_are_real_and_minimal(seed):
    statements = Truthful(seed).mixture(10, 0) + Truthful(100 + seed).mixture(10, 0)
    statements = [replace(s, margin=None) if hasattr(s, "margin") else s for s in statements]
    conflict = refusal(statements, NAMES).conflict
    assert shortfall(conflict, NAMES) > 1e-7
    for at in range(len(conflict)):
        assert shortfall(conflict[:at] + conflict[at + 1 :], NAMES, margin=1e-6) < 1e-8


def test_a_cycle_of_ties_is_no_conflict():
    pairs = NAMES[:2], NAMES[1:3], NAMES[2:4]
    ties = [mx.Order(pairs[k - 1], pairs[k], margin=0) for k in range(3)]
    omega = mx.solve(mx.KMTRL(0.1, 0.1, ties), animals(0)).omega
    assert np.ptp(np.diag(omega, 1)[:3]) < 1e-12


@pytest.mark.parametrize("length", [1, 4, 30])
def test_the_largest_margin_of_a_chain(length):
    expected = np.sqrt(3 / (length * (length + 1) * (length + 2)))
    assert mx.largest_margin(chain(length, margin=9), range(40)) == pytest.approx(
        expected, rel=1e-6
    )


@pytest.mark.parametrize("seed", range(6))
def test_the_largest_margin_of_a_mixture(seed):
    truthful = Truthful(seed)
    statements = [truthful.make("ranking"), *truthful.mixture(6, 0)]
    if seed % 2:
        statements.append(lambda omega: [cp.lambda_max(omega) <= 0.5])
    omega, margin = cp.Variable((6, 6), PSD=True), cp.Variable()
    strict = [replace(s, margin=0) for s in statements if hasattr(s, "margin")]
    others = [s for s in statements if not hasattr(s, "margin")]
    constraints = [item.expr + margin <= 0 for item in posed(strict, omega, NAMES)]
    constraints += [cp.trace(omega) == 1, *posed(others, omega, NAMES)]
    expected = optimum(cp.Problem(cp.Maximize(margin), constraints))
    assert mx.largest_margin(statements, NAMES) == pytest.approx(expected, rel=1e-4)


def test_the_largest_margin_without_margins_or_with_a_contradiction():
    assert mx.largest_margin([mx.Independent((0, 1))], range(3)) == np.inf
    with pytest.raises(mx.InfeasibleError, match="contradict"):
        mx.largest_margin([mx.Sign((0, 1), 1), mx.Sign((0, 1), -1)], range(3))


def test_too_large_a_margin_is_told_from_a_contradiction():
    names, largest = list(range(8)), np.sqrt(3 / (4 * 5 * 6))
    orders = chain(4, 1.001 * largest)
    error = pickle.loads(pickle.dumps(refusal([mx.Independent((6, 7)), *orders], names)))
    assert error.conflict == orders
    assert error.largest_margin == pytest.approx(largest, rel=1e-4)
    assert "margin is too large" in str(error)
    assert "0.158" in str(error)
    data = mx.TaskData.from_arrays(*synthetic(0, 2, [4] * 8))
    assert mx.solve(mx.KMTRL(0.1, 0.1, chain(4, 0.99 * largest)), data).converged


def test_the_solver_proves_a_valid_ceiling():
    hard = FeasibilityProblem.of(compile_knowledge([*chain(4), mx.Independent((6, 7))], range(9)))
    finding, largest = search_exact(hard, 0.2), np.sqrt(3 / (4 * 5 * 6))
    assert largest - 1e-8 <= finding.ceiling < 0.2
    assert finding.blame[:4].min() > 1e3 * finding.blame[4]
    assert search_exact(hard, 0.15).met


@pytest.mark.parametrize(
    ("statements", "n_tasks"),
    [
        (chain(1), 3),
        (chain(40), 42),
        (consistent_orders(0, range(12), 300), 12),
        ([mx.Order((k, k), (k + 1, k + 1)) for k in range(19)], 20),
        ([mx.Sign((0, 1)), mx.Bound((0, 1), upper=1e-4)], 5),
        ([mx.Order((0, 2), (1, 2)), mx.MustLink((0, 1), 1e-5)], 5),
    ],
)
def test_the_default_margin_is_positive_and_leaves_room(statements, n_tasks):
    data = mx.TaskData.from_arrays(*synthetic(0, 3, [6] * n_tasks))
    account = mx.solve(mx.KMTRL(0.1, 0.1, statements), data).account
    most = min(0.1 / n_tasks, mx.largest_margin(statements, range(n_tasks)) / 2)
    assert most / 30 < account[0].margin <= most * (1 + 1e-4)
    assert all(entry.met for entry in account)


def test_the_default_margin_scales_and_ignores_the_order_of_the_list():
    assert default_margin(chain(1), range(10_000)) == pytest.approx(1e-5)
    orders = consistent_orders(1, TOWNS, 400)
    assert default_margin(orders, TOWNS) == pytest.approx(default_margin(orders[::-1], TOWNS))


def test_a_conflict_among_10_000_tasks():
    culprits = [mx.Order((5, 9000), (5, 5)), mx.Order((5, 9000), (9000, 9000))]
    with pytest.raises(mx.InfeasibleError) as caught:
        settled(compile_knowledge(hidden(culprits, None, range(10_000)), range(10_000)))
    assert_same_objects(caught.value.conflict, culprits)


@pytest.mark.parametrize("seed", range(3))
def test_dropping_keeps_each_statement_that_agrees_with_those_before(seed):
    statements = consistent_orders(seed, NAMES, 12) + consistent_orders(10 + seed, NAMES, 12)
    statements += [mx.Bound(NAMES[:2], lower=0.9, confidence=1), mx.Bound(NAMES[:2], lower=0.9)]
    expected = []
    for statement in statements:
        hard = [s for s in [*expected, statement] if s.confidence is None]
        expected += [statement] * bool(shortfall(hard, NAMES) < 1e-7)
    kept, dropped = mx.drop_conflicts(statements, NAMES)
    assert_same_objects(kept, expected)
    assert_same_objects(dropped, [s for s in statements if id(s) not in map(id, expected)])
    assert len(dropped) > 1
    assert mx.solve(mx.KMTRL(0.1, 0.1, kept), animals(0)).converged


@pytest.mark.parametrize("seed", range(6))
def test_dropping_by_inconsistency(seed):
    solution = mx.solve(mx.KMTRL(0.1, 0.1, consistent_orders(seed, NAMES, 20, 0.01)), animals(seed))
    _, values, vectors = np.linalg.svd(solution.W, full_matrices=False)
    estimate = (vectors.T * values) @ vectors / values.sum()
    places = (0, 1), (2, 3), (4, 5)
    cycle, ranks = [], []
    for first, second in zip(places, places[1:] + places[:1], strict=True):
        cycle.append(mx.Order([NAMES[k] for k in first], [NAMES[k] for k in second]))
        learnt, closed = (omega[first] - omega[second] for omega in (solution.omega, estimate))
        ranks.append((learnt * closed > 0, -abs(learnt - closed)))
    assert mx.drop_conflicts(cycle, NAMES, solution).dropped == [cycle[ranks.index(max(ranks))]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((mx.Sign((0, 1)), range(3)), "must be a list"),
        (([mx.Sign((0, 1))], 3), "names must list the tasks"),
        (([mx.Sign((0, 1))], [0, 1, 1]), "repeated"),
        (([mx.Sign((0, 1))], range(3), "fit"), "solution must be a fit"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(mx.InputError, match=message):
        mx.drop_conflicts(*arguments)


@pytest.mark.parametrize("seed", [1, 3, 4])
def test_a_row_of_rounding_that_is_kept_proves_no_conflict(monkeypatch, seed):
    monkeypatch.setattr("mtrlcvx.fast.constraints.feasibility_search.MAX_ROUNDS", 2)
    monkeypatch.setattr("mtrlcvx.compiler.affine.Affine.without_rounding", lambda self: self)
    Q = np.linalg.qr(np.random.default_rng(seed).normal(size=(3, 3)))[0]

    def identity(omega):
        return [cp.diag(Q.T @ (Q @ omega @ Q.T) @ Q) == cp.diag(omega)]

    assert mx.drop_conflicts([mx.Sign((0, 1)), identity], range(3)).dropped == []


def test_an_empty_nonlinear_term_is_refused_without_a_conic_solver(monkeypatch):
    """With trace 1, the largest of 20 eigenvalues is at least 0.05."""
    monkeypatch.delattr("mtrlcvx.exact.feasibility.search_exact")
    terms = [mx.Independent((0, 1)), lambda omega: [cp.lambda_max(omega) <= 0.04]]
    with pytest.raises(mx.InfeasibleError) as raised:
        mx.project_omega(np.eye(20) / 20, terms)
    assert raised.value.conflict == terms[1:]


def test_a_margin_that_a_test_leaves_undecided_is_not_reported_as_feasible(monkeypatch):
    decide, calls = feasibility._MarginTest.at, count()

    def every_other(self, margin, must_decide):
        return decide(self, margin, must_decide) if next(calls) % 2 else Finding(False)

    monkeypatch.setattr(feasibility._MarginTest, "at", every_other)
    largest = np.sqrt(3 / (4 * 5 * 6))
    assert mx.largest_margin(chain(4, None), range(8)) == pytest.approx(largest, rel=1e-3)
