from concurrent.futures import ThreadPoolExecutor

import pytest

import mtrlcvx as mx
from mtrlcvx.storage.answer_file import AnswerFile
from tests.problems.questions import NAMES, QUESTIONS


def test_answer_file_keeps_notes_and_skips_and_undoes_exactly(tmp_path):
    path = tmp_path / "knowledge.csv"
    path.write_text("kind,task1,task2,why\nindependent,oak,1,other soil\n")
    record = AnswerFile(path)
    assert record.open(NAMES) == []
    record.add([(QUESTIONS[1], [])])
    before = path.read_bytes()
    order = mx.Order(QUESTIONS[0].first, QUESTIONS[0].second, confidence=0.2)
    record.add([(QUESTIONS[0], [order]), (QUESTIONS[2], [])])
    assert mx.read_knowledge(path, NAMES) == [mx.Independent(("oak", "1")), order]
    assert "other soil" in path.read_text()
    record.undo()
    assert path.read_bytes() == before
    assert [answer.question for answer in AnswerFile(path).open(NAMES)] == [QUESTIONS[1]]


def test_undo_does_not_wipe_out_an_edit_made_meanwhile(tmp_path):
    record = AnswerFile(tmp_path / "knowledge.csv")
    record.open(NAMES)
    record.add([(QUESTIONS[0], [mx.Sign(("oak", "1"))])])
    mx.write_knowledge([mx.Independent(("oak", "1"))], record.path)
    with pytest.raises(mx.InputError, match="was edited"):
        record.undo()


def test_two_interviews_on_one_file_lose_nothing(tmp_path):
    def interview(first):
        record = AnswerFile(tmp_path / "knowledge.csv")
        record.open(NAMES)
        record.add([(QUESTIONS[first], [])])
        for number in range(first, 16, 2):
            record.add([(QUESTIONS[2], [mx.Sign(("oak", "1"), confidence=1 + number)])])
        record.undo()

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(interview, (0, 1)))
    saved = mx.read_knowledge(tmp_path / "knowledge.csv")
    assert sorted(statement.confidence for statement in saved) == list(range(1, 15))
    skips = AnswerFile(tmp_path / "knowledge.csv").open(NAMES)
    assert {skip.question for skip in skips} == set(QUESTIONS[:2])


def test_undo_keeps_what_another_interview_added_since(tmp_path):
    mine, theirs = (AnswerFile(tmp_path / "knowledge.csv") for _ in range(2))
    mine.open(NAMES), theirs.open(NAMES)
    mine.add([(QUESTIONS[0], [mx.Sign(("oak", "1"))]), (QUESTIONS[1], [])])
    theirs.add([(QUESTIONS[0], [other := mx.Bound(("oak", "1"), 0, 1)]), (QUESTIONS[2], [])])
    mine.undo()
    assert mx.read_knowledge(mine.path) == [other]
    assert [skip.question for skip in mine.open(NAMES)] == [QUESTIONS[2]]
