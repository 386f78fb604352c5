import numpy as np
import pytest

import mtrlcvx as mx
from mtrlcvx.interview.questions import as_lists

N_TASKS = 36
GROUP = np.arange(N_TASKS) % 3
TRUTHFUL = mx.SimulatedExpert(1.0 * (GROUP[:, None] == GROUP))


@pytest.fixture(scope="module")
def data():
    """Three groups of tasks, whose two slopes lie at the corners of a triangle."""
    rng, corners = np.random.default_rng(0), np.array([[2, 0], [-2, 0], [0, 1.5]])
    Xs = rng.normal(size=(N_TASKS, 4, 2))
    ys = np.vecdot(Xs, corners[GROUP, None]) + rng.normal(size=(N_TASKS, 4))
    return mx.TaskData.from_arrays(Xs, ys)


def answer(interview, expert, count):
    for question in (asked := interview.ask(count)):
        interview.answer(question, expert(question))
    return asked


def test_every_task_is_sorted_and_then_each_part_on_its_own(data):
    interview = mx.Interview(None, data)
    (first,) = as_lists(answer(interview, TRUTHFUL, N_TASKS - 2))
    assert {*first[0].anchors, *(q.subject[0] for q in first)} == set(range(N_TASKS))
    second = as_lists(interview.ask(30))
    groups = [{GROUP[k] for q in run for k in (*q.first, *q.second)} for run in second]
    assert sorted(map(tuple, groups)) == [(0,), (1,), (2,)]  # One of them was only skipped.


def test_anchors_that_split_nothing_are_soon_dropped(data):
    interview = mx.Interview(None, data)
    first, second = (answer(interview, lambda _: "skip", 5) for _ in range(2))
    assert not set(first[0].anchors) & set(second[0].anchors)


def test_mtrl_gets_one_short_list(data):
    first, *others = as_lists(mx.Interview(mx.MTRL(0.01, 0.01), data).ask(20))
    assert len(first) == 10
    assert len(others) > 5


def test_a_long_sheet_sorts_the_tasks_again_by_other_anchors(data):
    runs = as_lists(mx.Interview(None, data).ask(60))
    assert [len(run) for run in runs] == [34, 26]


def test_true_answers_make_the_data_likelier_and_random_ones_do_not(data):
    def ratio(model, expert):
        interview = mx.Interview(model, data)
        assert interview.log_likelihood_ratio == 0
        answer(interview, expert, N_TASKS - 2)
        return interview.log_likelihood_ratio

    assert ratio(None, TRUTHFUL) > 5
    assert ratio(mx.MTRL(0.01, 0.01), TRUTHFUL) > 0
    assert abs(ratio(None, mx.SimulatedExpert(TRUTHFUL.omega, error_rate=0.5))) < 3


def test_a_loss_without_a_likelihood_has_no_ratio(data):
    labels = mx.TaskData.from_rows(data.X, np.sign(data.y), data.task)
    assert mx.Interview(mx.MTRL(0.1, 0.1, loss="hinge"), labels).log_likelihood_ratio is None
