from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.csgraph import shortest_path

import mtrlcvx as mx
from tests.problems.interviews import clusters, synthetic

MODEL = mx.MTRL(0.01, 0.02)


def few(n_tasks):
    return synthetic(1, partial(clusters, n_tasks=n_tasks))


def answered(case, model=MODEL, total=10, **options):
    interview = mx.Interview(model, case.data, **options)
    mx.learning_curve(interview, mx.SimulatedExpert.from_weights(case.known), case.error, total)
    return interview


def test_without_answers_the_fit_is_that_of_the_given_model(case):
    interview = mx.Interview(MODEL, case.data)
    interview.answer(interview.ask(1)[0], "skip")
    np.testing.assert_allclose(interview.solution.W, mx.solve(MODEL, case.data).W)
    assert interview.history == []


def test_solution_is_the_optimum_of_the_exposed_model():
    interview = answered(few(6))
    fit = interview.solution
    assert fit.converged
    assert mx.verify(interview.model, interview.data, W=fit.W, b=fit.b, omega=fit.omega).ok


def test_saved_statements_give_the_same_fit(case, tmp_path):
    interview = answered(case)
    mx.write_knowledge(interview.statements, tmp_path / "answers.csv")
    knowledge = mx.read_knowledge(tmp_path / "answers.csv", case.data.names)
    refit = mx.solve(mx.KMTRL(0.01, 0.02, knowledge), case.data)
    assert refit.objective == pytest.approx(interview.solution.objective, rel=2e-6)


@pytest.mark.parametrize("strategy", ["auto", "random", "inconsistency"])
def test_no_question_is_repeated_or_implied_until_none_is_left(strategy):
    case = few(5)
    interview = mx.Interview(MODEL, case.data, strategy)
    expert = mx.SimulatedExpert.from_weights(case.known)
    node = {frozenset(pair): at for at, pair in enumerate(combinations(range(5), 2))}
    above = np.zeros((10, 10))

    def follows(question):
        first, second = (node[entry] for entry in question.entries)
        return np.isfinite(shortest_path(above)[[first, second], [second, first]]).any()

    while batch := interview.ask(1 if strategy == "inconsistency" else 4):
        for question in batch:
            assert not follows(question)
            interview.answer(question, expert(question))
            more, less = (node[frozenset(pair)] for pair in interview.answers[-1].ordered)
            above[more, less] = 1
    assert all(follows(mx.Question(a, b)) for a, b in combinations(node, 2) if a & b)


def test_pending_and_skipped_questions_are_not_asked_again():
    interview = mx.Interview(MODEL, few(4).data)
    asked = interview.ask(2) + interview.ask(2)
    while interview.pending:
        interview.answer(interview.pending[0], "skip")
        asked += interview.ask(1)
    assert len(asked) == len(set(asked)) == 12


@pytest.mark.parametrize(
    "knowledge",
    [
        [mx.Ranking([(0, 1), (2, 3), (0, 2)])],
        [mx.Decay([0, 1, 2])],
        [mx.Order((1, 0), (1, 3)), mx.Similar((1, 3), (2, 0))],
        [mx.Similar((0, 1), (0, 2), tolerance=0.01)],
        [mx.Sign((0, 1)), mx.Sign((0, 2), -1)],
        [mx.Bound((0, 1), lower=0.01), mx.Independent((0, 2))],
    ],
)
def test_starting_knowledge_settles_questions_and_is_kept(knowledge):
    interview = answered(few(4), mx.KMTRL(0.01, 0.02, knowledge), total=20)
    assert mx.Question((0, 1), (0, 2)) not in [answer.question for answer in interview.answers]
    assert all(entry.met for entry in interview.solution.account[: len(knowledge)])


def test_undo_restores_the_fit_and_reopens_the_question(case):
    interview = answered(case, total=5)
    before = interview.solution
    question = interview.ask(1)[0]
    interview.answer(question, "second")
    assert interview.solution.objective > before.objective
    assert interview.undo().question == question
    assert interview.pending == [question]
    assert interview.solution.objective == pytest.approx(before.objective, rel=2e-6)


def test_a_later_answer_replaces_an_earlier_one(case):
    interview = mx.Interview(MODEL, case.data, "random")
    interview.answer(mx.Question((0, 1), (0, 2)), "first")
    interview.answer(mx.Question((2, 0), (1, 0)), "first")
    assert interview.statements == [mx.Order((2, 0), (1, 0))]
    interview.undo()
    assert interview.statements == [mx.Order((0, 1), (0, 2))]


def test_history_measures_what_moved(case):
    interview = answered(case, total=5)
    old, new = mx.solve(MODEL, case.data), interview.solution
    (change,) = interview.history
    for measured, a, b in [
        (change.weight_change, old.W, new.W),
        (change.omega_change, old.omega, new.omega),
    ]:
        assert measured == pytest.approx(np.linalg.norm(a - b) / max(map(np.linalg.norm, (a, b))))
    assert "with 5 answers" in str(change)


@pytest.mark.parametrize("strategy", ["auto", "random"])
def test_a_cycle_of_answers_is_overruled_not_fatal(case, strategy):
    interview = mx.Interview(MODEL, case.data, strategy)
    for b, c in [(1, 2), (2, 3), (3, 1)]:
        interview.answer(mx.Question((0, b), (0, c)), "first")
    assert interview.solution.converged
    assert 1 <= len(interview.history[-1].overruled) <= 2
    assert len(interview.ask(3)) == 3


def test_surer_answers_pull_harder_and_same_pulls_to_a_tie(case):
    def difference(*answer):
        interview = mx.Interview(MODEL, case.data)
        interview.answer(mx.Question((0, 1), (0, 3)), *answer)
        return interview.solution.omega[0, 1] - interview.solution.omega[0, 3]

    untold = difference("skip")
    assert untold < difference("first", "guess") < difference("first")
    assert difference("first") < difference("first", "certain")
    assert abs(difference("same")) < abs(untold)


def test_units_of_the_target_do_not_matter(case):
    data = case.data
    millions = mx.TaskData.from_rows(data.X, 1e6 * data.y, data.task)
    expert, fits = mx.SimulatedExpert.from_weights(case.known), []
    for version in (data, millions):
        interview = mx.Interview(MODEL, version)
        mx.learning_curve(interview, expert, case.error, total=5)
        fits.append(interview.solution.W)
    np.testing.assert_allclose(fits[1] / 1e6, fits[0], atol=0.01)


def test_statistics_and_sparse_rows_give_the_same_questions(case):
    data = case.data
    versions = [
        mx.TaskStatistics.from_data(data),
        mx.TaskData.from_rows(sparse.csr_array(data.X), data.y, data.task),
    ]
    expected = mx.Interview(MODEL, data).ask(3)
    assert [mx.Interview(MODEL, version).ask(3) for version in versions] == [expected] * 2


def test_default_model_predicts_in_the_users_units(case):
    data = case.data
    interview = mx.Interview(None, mx.TaskData.from_rows(50 * data.X + 7, data.y, data.task))
    interview.answer(interview.ask(1)[0], "first")
    np.testing.assert_allclose(
        interview.solution.predict(50 * data.X + 7, data.task),
        data.y.mean()
        + data.y.std()
        * mx.solve(interview.model, interview.data).predict(interview.data.X, data.task),
        atol=0.02,
    )


def test_a_users_strategy_plugs_in(case):
    class AboutTaskZero(mx.Strategy):
        def questions(self, interview):
            return (mx.Question((0, b), (0, c)) for b, c in combinations(range(1, 12), 2))

    interview = answered(case, total=7, strategy=AboutTaskZero())
    assert [answer.question.first[0] for answer in interview.answers] == [0] * 7


def test_omega_is_never_formed(case, monkeypatch):
    monkeypatch.setattr(mx.Solution, "omega", property(lambda _: pytest.fail("Ω was formed")))
    assert len(answered(case).answers) == 10


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda _: mx.Interview(MODEL, few(2).data), "at least three tasks"),
        (lambda it: mx.Interview(mx.Ridge(1), it.data), "MTRL or KMTRL, not Ridge"),
        (lambda _: mx.Interview(MODEL, np.eye(3)), "Expected TaskData"),
        (lambda it: mx.Interview(MODEL, it.data, "randon"), "Did you mean 'random'"),
        (lambda it: mx.Interview(mx.KMTRL(1, 1, [mx.Sign((0, "x"))]), it.data), "task 'x'"),
        (lambda it: mx.Interview(MODEL, it.data, method="paper"), "cannot use soft answers"),
        (lambda it: it.ask(0), "whole number of at least 1"),
        (lambda it: it.undo(), "no answer to undo"),
        (lambda it: it.answer(it.ask(1)[0], "frist"), "Did you mean 'first'"),
        (lambda it: it.answer(it.ask(1)[0], "first", "very"), "sureness 'very'"),
        (lambda it: it.answer(((0, 1), (0, 2)), "first"), "Expected a Question"),
        (lambda it: it.answer(mx.Question((0, 1), (0, 99)), "first"), "task 99"),
        (lambda _: mx.Question((0, 1), (1, 0)), "compared with itself"),
        (lambda _: mx.Question((0, 0), (1, 0)), "two different tasks"),
        (lambda _: mx.SimulatedExpert(np.eye(3), error_rate=15), "from 0 to 1"),
    ],
)
def test_bad_input_names_its_cause(case, misuse, message):
    with pytest.raises(mx.InputError, match=message):
        misuse(mx.Interview(MODEL, case.data))


def test_the_default_is_the_optimum_of_its_model_on_its_data(case):
    noisy = replace(case.data, y=case.data.y + 5 * np.cos(case.data.origin) * (case.data.task < 3))
    interview = mx.Interview(None, noisy)
    for question in interview.ask(6):
        interview.answer(question, "first")
    again = mx.solve(interview.model, interview.data)
    assert again.objective == pytest.approx(interview.fit.objective, rel=1e-5)
