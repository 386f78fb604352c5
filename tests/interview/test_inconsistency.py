from itertools import combinations

import numpy as np
import pytest
from scipy.linalg import sqrtm

import mtrlcvx as mx
from mtrlcvx.interview import inconsistency
from mtrlcvx.interview.inconsistency import most_inconsistent


def brute_force(omega, estimate):
    scored = []
    for first, second in combinations(combinations(range(len(omega)), 2), 2):
        learnt, closed = omega[first] - omega[second], estimate[first] - estimate[second]
        if score := np.sign(learnt * closed) * abs(learnt - closed):
            scored.append(({first, second}, score))
    return sorted(scored, key=lambda item: (item[1] > 0, -abs(item[1])))


def two_matrices(n_tasks, apart):
    omega, change = np.random.default_rng(n_tasks).normal(size=(2, n_tasks, n_tasks))
    return omega + omega.T, omega + omega.T + apart * (change + change.T)


@pytest.mark.parametrize("n_tasks", [3, 5, 13, 20])
@pytest.mark.parametrize("apart", [1e-5, 0.01, 3])
@pytest.mark.parametrize("count", [1, 100])
def test_ranking_equals_brute_force(n_tasks, apart, count):
    matrices = two_matrices(n_tasks, apart)
    ranked, expected = most_inconsistent(*matrices, count), brute_force(*matrices)[:count]
    assert [{a, b} for a, b, _ in ranked] == [pairs for pairs, _ in expected]
    assert [score for *_, score in ranked] == pytest.approx([score for _, score in expected])


def test_ties_have_no_sign_and_are_left_out():
    matrices = [matrix.round() for matrix in two_matrices(14, 0.5)]
    scores = [score for *_, score in most_inconsistent(*matrices, 10**4)]
    assert scores == [score for _, score in brute_force(*matrices)]


def test_interview_asks_the_top_of_the_ranking(case):
    interview = mx.Interview(mx.KMTRL(0.01, 0.02, epsilon=0.1), case.data, "inconsistency")
    W = interview.solution.W
    root = sqrtm(W.T @ W + 1e-12 * np.eye(12))
    expected = brute_force(interview.solution.omega, root / np.trace(root))[:100]
    asked = interview.ask(100)
    assert asked == [mx.Question(*pairs) for pairs, _ in expected]


def test_questions_are_random_when_every_score_is_zero(case):
    first, second = (
        mx.Interview(mx.MTRL(0.01, 0.02), case.data, "inconsistency", seed).ask(5)
        for seed in (0, 1)
    )
    assert [question.score for question in first] == [0] * 5
    assert first != second


@pytest.mark.filterwarnings("ignore::mtrlcvx.errors.ConvergenceWarning")
def test_papers_loop_is_algorithm_1_on_the_hard_orders(case):
    interview = mx.Interview(mx.MTRL(0.01, 0.02), case.data, "inconsistency", method="paper")
    expert = mx.SimulatedExpert.from_weights(case.known)
    mx.learning_curve(interview, expert, case.error, total=6, batch=3)
    orders = [mx.Order(*answer.ordered) for answer in interview.answers]
    direct = mx.solve(mx.KMTRL(0.01, 0.02, orders), case.data, method="paper")
    assert len(orders) == 6
    np.testing.assert_allclose(interview.solution.W, direct.W)
    with pytest.raises(mx.InputError, match="only orders"):
        interview.answer(interview.ask(1)[0], "same")


def test_too_many_tasks_are_refused(case, monkeypatch):
    monkeypatch.setattr(inconsistency, "MAX_TASKS", 11)
    with pytest.raises(mx.InputError, match="at most 11 tasks"):
        mx.Interview(mx.MTRL(0.01, 0.02), case.data, "inconsistency").ask()
