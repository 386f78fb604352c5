import math
import re
import signal
import sys

import pandas as pd
import pexpect
import pytest
from typer.testing import CliRunner

import mtrlcvx as mx
from mtrlcvx.cli.app import app
from mtrlcvx.cli.dialogue import verdict
from mtrlcvx.cli.example import KIOSKS, example_tables
from mtrlcvx.cli.sorting_list import SortingList
from mtrlcvx.storage.model_file import load_model

TABLE = ["sales.csv", "--task", "kiosk", "--target", "sales"]
PENALTIES = ["--model", "mtrl", "--lambda1", "0.1", "--lambda2", "0.1"]
QUESTION = r"\[\d+/\d+\] Is (\w+) more related to (\w+) or to (\w+)\?"


@pytest.fixture(autouse=True)
def days(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    days = example_tables()[0]
    days.to_csv("sales.csv", index=False)
    return days


def run(*options, typed="", exit_code=0, command="interview", model=PENALTIES):
    result = CliRunner().invoke(app, [command, *TABLE, *model, *options], input=typed)
    assert result.exit_code == exit_code, result.output
    return result.output


def asked(output):
    return [mx.Question((a, b), (a, c)) for a, b, c in re.findall(QUESTION, output)]


def orders():
    return [one for one in mx.read_knowledge("knowledge.csv") if isinstance(one, mx.Order)]


def test_killed_in_a_terminal_it_loses_no_answer_and_resumes():
    given = []
    # The first is killed at a question, and the second just after a reply that ends a batch.
    for n_replies, last_words in ((3, ""), (1, "1\n")):
        arguments = ["-m", "mtrlcvx", "interview", *TABLE, *PENALTIES, "--batch", "2"]
        child = pexpect.spawn(sys.executable, arguments, encoding="utf-8", timeout=120)
        for _ in range(n_replies):
            child.expect(QUESTION)
            a, b, c = child.match.groups()
            given.append(((a, c), (a, b)))
            child.expect("> ")
            child.sendline("2")
        child.expect(QUESTION)
        child.send(last_words)
        child.kill(signal.SIGKILL)
        child.wait()
        assert [(order.first, order.second) for order in orders()][: len(given)] == given
    assert len({mx.Question(*pairs) for pairs in given}) == 4


def test_mistyped_reply_is_asked_again_and_marks_set_the_confidence():
    output = run("--questions", "4", typed="maybe\n\n1?\n1\n1 !\n=\n")
    assert "'maybe' is not an answer" in output
    guess, usual, certain = (order.confidence for order in orders())
    assert 4 * guess == pytest.approx(2 * usual, rel=0.1) == certain
    assert isinstance(mx.read_knowledge("knowledge.csv")[-1], mx.Similar)
    assert "Refitted with 4 answers" in output


def test_undo_crosses_a_refit_and_asks_the_same_question():
    output = run("--batch", "1", typed="u\n1\nu\n2\nq\n")
    first, _, again, _ = asked(output)
    assert "Nothing to undo" in output
    assert again == first
    assert [order.first for order in orders()] == [first.second]


def listed(output):
    return re.findall(r"^  [a-z]  (\w+)$", output, re.MULTILINE)


def test_a_list_is_sorted_by_letters_names_and_the_rest():
    output = run(typed="q\n")
    one, two = re.search(r"Which of these go with (\w+), and which with (\w+)\?", output).groups()
    a, b, c, d, e, f = listed(output)
    assert {a, b, c, d, e, f, one, two} == set(KIOSKS)
    output = run(typed=f"1: a b\nu\n1: a, zz\n2!: b {d}\n=: c\n{one}: rest\nq\n")
    assert "'zz' is not one of the tasks" in output
    assert [o.first for o in orders()] == [(b, two), (d, two), (a, one), (e, one), (f, one)]
    assert orders()[0].confidence > orders()[-1].confidence
    assert output.count("have made the data") == output.count("Refitted") == 1


def test_letters_stay_with_their_tasks_after_an_undo_across_a_refit(days):
    copies = [days.assign(kiosk=days.kiosk + str(n), sales=days.sales + n) for n in range(5)]
    pd.concat(copies).to_csv("sales.csv", index=False)  # More tasks than there are letters.
    letters = listed(run("--questions", "60", typed="2: rest\nu\n1: a b\n2: f\nq\n"))
    assert [order.first[0] for order in orders()] == [letters[0], letters[1], letters[5]]


def test_a_later_run_goes_on_with_the_same_list():
    first, second = run(typed="1: a c\ns\nq\n"), run(typed="q\n")
    assert asked(second)[0].anchors == asked(first)[0].anchors
    assert set(listed(second)) == set(listed(first)[3:6])


@pytest.mark.parametrize(
    ("names", "typed", "chosen"),
    [
        (["12:30", "1:00", "2:00"], "0:30: 1:00, 12:30", [1, 0]),
        (["c", "b", "a"], "1: a b", [2, 1]),
        (["New York", "Paris, Texas", "York"], "1: new york,b,", [0, 1]),
        (["rest", "work", "play"], "1: rest", [0]),
    ],
)
def test_awkward_names_in_a_list(names, typed, chosen):
    questions = [mx.Question((name, "0:30"), (name, "9:00")) for name in names]
    expected = [(questions[at], "first", "likely") for at in chosen]
    assert SortingList(questions).read(typed, questions) == expected


@pytest.mark.parametrize(
    ("ratio", "words"),
    [(2, "no clear sign"), (40, "40 times likelier"), (1e-9, "10^9 times less likely")],
)
def test_the_verdict_on_the_answers(ratio, words):
    assert words in verdict(math.log(ratio))


def test_skipped_questions_stay_skipped_in_a_later_run():
    first, second = (asked(run("--questions", "3", typed="s\ns\ns\n")) for _ in range(2))
    assert len({*first, *second}) == 6
    assert orders() == []


def test_fit_with_the_answers_gives_the_interviews_default_model():
    run("--questions", "4", "--out", "asked.mtrl", typed="1\n2\n1\n2\n", model=[])
    run("--knowledge", "knowledge.csv", "--out", "fit.mtrl", command="fit", model=[])
    interviewed, fitted = (load_model(f"{name}.mtrl").solution_ for name in ("asked", "fit"))
    assert len(fitted.account) == 8
    assert fitted.objective == pytest.approx(interviewed.objective, rel=1e-5)
    assert fitted.W.ravel() == pytest.approx(interviewed.W.ravel(), abs=0.05)


@pytest.mark.parametrize("strategy", ["auto", "inconsistency", "random"])
def test_three_tasks_run_out_of_questions(days, strategy):
    days[days.kiosk.isin(list(KIOSKS)[:3])].to_csv("sales.csv", index=False)
    assert "No question is left" in run("--strategy", strategy, typed="1\n1\n1\n")
    assert "No question is left" in run("--write-sheet", "sheet.csv", exit_code=2)


def test_classification(days):
    days.assign(sales=days.sales > 120).replace({True: "good", False: "poor"}).to_csv(
        "sales.csv", index=False
    )
    run("--questions", "2", "--out", "model.mtrl", typed="1\n2\n", model=[])
    assert list(load_model("model.mtrl").classes_) == ["good", "poor"]


def test_sheet_goes_out_and_comes_back_once():
    run("--questions", "6", "--write-sheet", "sheet.xlsx")
    sheet = pd.read_excel("sheet.xlsx", dtype=str, engine="openpyxl")
    sheet["answer"] = [*sheet["task4"][:4], "skip", None]
    sheet[::-1].to_excel("sheet.xlsx", index=False)
    assert "Read 5 answers" in run("--read-sheet", "sheet.xlsx")
    assert "stay as they are" in run("--read-sheet", "sheet.xlsx")
    assert [order.first[1] for order in orders()] == list(sheet["task4"][3::-1])
    assert "may hold answers" in run("--write-sheet", "sheet.xlsx", exit_code=2)


def test_one_bad_row_refuses_the_whole_sheet():
    run("--questions", "2", "--write-sheet", "sheet.csv")
    pd.read_csv("sheet.csv").assign(answer=["1", "yes"]).to_csv("sheet.csv", index=False)
    assert "row 3: 'yes'" in run("--read-sheet", "sheet.csv", exit_code=2)
    assert orders() == []


def test_two_tasks_are_too_few(days):
    days[days.kiosk.isin(list(KIOSKS)[:2])].to_csv("sales.csv", index=False)
    assert "at least three tasks" in run(exit_code=2)


def test_knowledge_about_an_absent_task_is_named():
    mx.write_knowledge([mx.Sign(("beach", "peir"))], "knowledge.csv")
    assert "Unknown task 'peir'. Did you mean 'pier'?" in run(exit_code=2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--knowledge", "answers.xlsx"], "only to a .csv or .tsv"),
        (["--knowledge", "sales.csv"], "also uses it"),
        (["--knowledge", "nowhere/answers.csv"], "does not exist"),
        (["--model", "ridge"], "MTRL or KMTRL"),
        (["--method", "paper"], "soft answers"),
    ],
)
def test_unusable_options_are_refused_before_any_question(options, message):
    assert message in run(*options, exit_code=2, model=[])
