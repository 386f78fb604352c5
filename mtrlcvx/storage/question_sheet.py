"""The question sheet: an interview's questions as a table, for an expert to fill in later.

Each row has the question in words, an empty cell for the answer, and the question's four tasks,
which identify it when the sheet is read back. Questions that differ only in their subject make a
list to sort: they have one wording, and the subjects stand in a column beside the answers.
"""

from collections.abc import Hashable, Iterable
from os import PathLike

import pandas as pd

from ..errors import InputError
from ..interview.questions import Answer, Question, as_lists, read_reply
from ..tables.cells import as_text, name_key
from ..tables.tables import Table
from ..tables.task_names import TaskNames
from .knowledge_file import TASKS
from .table_file import SPREADSHEET_ENCODING, write_table

QUESTION, ANSWER, SURENESS, HINT = "question", "answer", "how sure", "how to answer"
SUBJECT = "to sort"
COLUMNS = (QUESTION, SUBJECT, ANSWER, SURENESS, HINT, *TASKS)


def write_questions(questions: Iterable[Question | Answer], path: str | PathLike[str]) -> None:
    """Write questions to a CSV, TSV or Excel file. Those given as answers are filled in.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "questions.xlsx"
    >>> question = Question(("oak", "ash"), ("oak", "elm"))
    >>> write_questions([question, Answer(Question(("fir", "ash"), ("fir", "elm")), "same")], path)
    >>> [str(answer) for answer in read_answers(path, ["oak", "ash", "elm", "fir"])]
    ['Is fir more related to ash or to elm? same']
    """
    items = list(questions)
    lists = as_lists(item.question if isinstance(item, Answer) else item for item in items)
    rows = map(_row, items, (len(run) > 1 and bool(q.subject) for run in lists for q in run))
    table = pd.DataFrame(rows, columns=COLUMNS)
    shown = table if table[SUBJECT].any() else table.drop(columns=SUBJECT)
    write_table(shown, path, SPREADSHEET_ENCODING)


def read_answers(path: str | PathLike[str], names: Iterable[Hashable]) -> list[Answer]:
    """Read the answers from a filled sheet, for the tasks with these names.

    Rows may be sorted, deleted or left blank. A row is refused, by its number, if its answer
    cannot be read, its question no longer matches its tasks, or another row answers it otherwise.
    """
    table = Table(path, COLUMNS)
    read = [ANSWER, *TASKS, *(name for name in (QUESTION, SUBJECT, SURENESS) if table.get(name))]
    tasks = TaskNames(names)
    found: dict[Question, tuple[int, Answer]] = {}
    for row, cells in table.read(text=read).to_dict("index").items():
        if not cells[ANSWER]:
            continue
        with table.locating_errors(row):
            answer = _answer(cells, tasks)
            first_row, first = found.setdefault(answer.question, (row, answer))
            if _meaning(first) != _meaning(answer):
                raise InputError(f"Row {first_row} answers the same question differently.")
    return [answer for _, answer in found.values()]


def _row(item: Question | Answer, is_listed: bool) -> list[str]:
    question = item.question if isinstance(item, Answer) else item
    filled = [item.reply, item.sureness] if isinstance(item, Answer) else ["", ""]
    first, second = question.options
    hint = f"Write {first}, {second}, same or skip. How sure: guess, certain, or leave it empty."
    asked = [question.heading, as_text(question.subject[0])] if is_listed else [str(question), ""]
    return [*asked, *filled, hint, *map(as_text, (*question.first, *question.second))]


def _answer(cells: dict[str, str], tasks: TaskNames) -> Answer:
    if empty := [column for column in TASKS if not cells[column]]:
        raise InputError(f"There is an answer, but {empty[0]} is empty.")
    a, b, c, d = (tasks.find(cells[column]) for column in TASKS)
    question = Question((a, b), (c, d))
    subject = cells.get(SUBJECT)
    if subject and (tasks.find(subject),) != question.subject:
        raise InputError(
            f"The task to sort is {subject!r}, but the row's task columns ask {str(question)!r} "
            "Restore the row, or empty that cell and the question if the task columns are right."
        )
    wording = question.heading if subject else str(question)
    if cells.get(QUESTION) and name_key(cells[QUESTION]) != name_key(wording):
        raise InputError(
            f"The question reads {cells[QUESTION]!r}, but its task columns ask {str(question)!r} "
            "Restore the row, or empty the question if the task columns are right."
        )
    reply = read_reply(cells[ANSWER], question, alias=str(tasks.get(cells[ANSWER])))
    return Answer(question, reply, cells.get(SURENESS, "").casefold() or "likely")


def _meaning(answer: Answer) -> object:
    """What an answer says, whichever way round its question names the two pairs."""
    return frozenset(answer.ordered[0]) if answer.reply in ("first", "second") else answer.reply
