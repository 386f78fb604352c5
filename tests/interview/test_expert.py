import pytest

import mtrlcvx as mx
from tests.problems.interviews import FIXED_MODEL


def test_simulated_expert_errs_and_skips_as_told():
    omega = [[2, 1, 0.1, 0], [1, 2, 0, 0], [0.1, 0, 2, 0], [0, 0, 0, 2]]
    expert = mx.SimulatedExpert(omega, list("abcd"), error_rate=0.2, skip_below=0.1)
    replies = [expert(mx.Question(("a", "b"), ("a", "c"))) for _ in range(2000)]
    assert replies.count("second") / 2000 == pytest.approx(0.2, abs=0.03)
    assert expert(mx.Question(("a", "c"), ("a", "d"))) == "skip"


def test_curve_counts_questions_and_answers(case):
    replies = iter(["first", "skip", "same"] * 3)
    interview = mx.Interview(FIXED_MODEL, case.data)
    curve = mx.learning_curve(interview, lambda _: next(replies), case.error, total=7, batch=3)
    assert curve[["questions", "answers"]].to_numpy().tolist() == [[0, 0], [3, 2], [6, 4], [7, 5]]
    assert curve["error"].iloc[-1] == case.error(interview.solution)
