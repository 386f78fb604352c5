import openpyxl
import pandas as pd
import pytest

import mtrlcvx as mx
from mtrlcvx.storage.question_sheet import read_answers, write_questions
from tests.problems.questions import NAMES, QUESTIONS


@pytest.fixture
def sheet(tmp_path):
    write_questions(QUESTIONS, tmp_path / "blank.csv")
    return pd.read_csv(tmp_path / "blank.csv", dtype=str, keep_default_na=False)


@pytest.fixture
def read(tmp_path):
    def read(sheet, **options):
        sheet.to_csv(tmp_path / "filled.csv", index=False, **options)
        answers = read_answers(tmp_path / "filled.csv", NAMES)
        return {answer.question: (answer.reply, answer.sureness) for answer in answers}

    return read


def test_blank_sheet_has_no_answers(sheet, read):
    assert read(sheet) == {}


def test_sorted_annotated_and_half_filled_sheet(sheet, read):
    sheet["answer"] = ["ülm ", "", "SKIP", "oak and 002"]
    sheet["how sure"] = ["Guess", "", "", ""]
    sheet["my notes"] = "ask Monday"
    assert read(sheet.iloc[::-1, ::-1], sep=";") == {
        QUESTIONS[0]: ("second", "guess"),
        QUESTIONS[2]: ("skip", "likely"),
        QUESTIONS[3]: ("first", "likely"),
    }


def test_codes_that_a_spreadsheet_made_into_numbers(sheet, read):
    sheet.loc[1, ["answer", "task2", "task4"]] = ["7", "7", "2"]
    assert read(sheet) == {QUESTIONS[1]: ("first", "likely")}


@pytest.mark.parametrize(
    ("row", "cells", "message"),
    [
        (0, {"answer": "birch"}, "row 2: 'birch' is not an answer"),
        (2, {"answer": "1"}, "row 4: '1' can be read in two ways"),
        (1, {"answer": "first", "task2": "1"}, "row 3: The question reads"),
        (1, {"answer": "first", "question": "Is oak tall?"}, "row 3: The question reads"),
        (1, {"answer": "first", "task1": "oka"}, "row 3: .*Did you mean 'oak'"),
        (3, {"answer": "first", "task4": ""}, "row 5: .*task4 is empty"),
        (0, {"answer": "first", "how sure": "very"}, "row 2: Unknown sureness"),
    ],
)
def test_faulty_row_is_refused_by_its_number(sheet, read, row, cells, message):
    sheet.loc[row, list(cells)] = list(cells.values())
    with pytest.raises(mx.InputError, match=message):
        read(sheet)


def test_a_list_has_one_wording_and_a_column_of_tasks(tmp_path, read):
    listed = [mx.Question((name, "oak"), (name, "Ülm")) for name in ("007", "=ash")]
    write_questions([*listed, QUESTIONS[3]], tmp_path / "list.csv")
    sheet = pd.read_csv(tmp_path / "list.csv", dtype=str).assign(answer=["Ülm", "1", "same"])
    assert set(sheet.question[:2]) == {"Which of these go with oak, and which with Ülm?"}
    assert [reply for reply, _ in read(sheet).values()] == ["second", "first", "same"]
    assert list(read(sheet)) == [*listed, QUESTIONS[3]]
    sheet.loc[0, "to sort"] = "002"
    with pytest.raises(mx.InputError, match="row 2: The task to sort is '002'"):
        read(sheet)


def test_repeated_rows_must_agree(sheet, read):
    twice = sheet.iloc[[0, 0]]
    assert len(read(twice.assign(answer=["2", "Ülm"]))) == 1
    with pytest.raises(mx.InputError, match="row 3: Row 2 answers the same question differently"):
        read(twice.assign(answer=["1", "2"]))


def test_workbook_keeps_names_as_text_and_is_read_back(tmp_path):
    write_questions(QUESTIONS, tmp_path / "sheet.xlsx")
    book = openpyxl.load_workbook(tmp_path / "sheet.xlsx")
    assert all(cell.data_type != "f" for row in book.active for cell in row)
    book.active["B2"] = 2
    book.save(tmp_path / "sheet.xlsx")
    (answer,) = read_answers(tmp_path / "sheet.xlsx", NAMES)
    assert answer.ordered == (("oak", "Ülm"), ("oak", "=ash"))
