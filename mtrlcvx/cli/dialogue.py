"""Collecting an interview's answers, at the terminal or from a filled spreadsheet."""

import math
import sys
from pathlib import Path

import typer

from ..errors import InputError
from ..interview import Interview, Question
from ..interview.questions import as_lists, question_of, read_marked_reply
from ..storage.answer_file import AnswerFile
from ..storage.question_sheet import read_answers
from .console import say, working
from .sorting_list import MAX_LENGTH, SortingList

NONE_LEFT = "No question is left: each has been asked, or its answer follows from what is known."
HELP = (
    "Two tasks are related if the features act on their targets in the same way.",
    "Type 1 or 2, = if they are about equal, or s to skip. Add ? if you guess, or ! if you are",
    "certain. Type u to undo, q to quit, or ? to see this again.",
)
SINGLE_BATCH = 5
"""The questions between two refits, unless they make a list. Fewer are better chosen."""


class Dialogue:
    """Asks about a task or a list of tasks, and saves each line of answers before it goes on."""

    def __init__(self, interview: Interview, record: AnswerFile) -> None:
        self.interview, self.record = interview, record
        self.n_answers_by_line: list[int] = []
        self.listed = SortingList([])

    @property
    def n_answered(self) -> int:
        return sum(self.n_answers_by_line)

    def run(self, total: int, batch: int | None) -> None:
        """Go on until `total` questions are answered, none is left, or the person quits."""
        say("", *HELP)
        while self.n_answered < total:
            if not (questions := self._next_list(total - self.n_answered, batch)):
                say("", NONE_LEFT)
                break
            self._show(questions, total)
            if not self._read_line(questions):
                break
        refit(self.interview)
        if self.n_answered:
            say(f"Your answers are saved. To use them, give `fit` --knowledge {self.record.path}")

    def _next_list(self, most: int, batch: int | None) -> list[Question]:
        """The next questions with the same options. When the batch is used up, refit for more."""
        interview = self.interview
        while interview.pending and interview.is_settled(interview.pending[0]):
            interview.pending.pop(0)
        if not interview.pending:
            refit(interview)
            if not (asked := interview.ask(min(most, batch or MAX_LENGTH))):
                return []
            if batch is None:
                length = len(as_lists(asked)[0])
                del interview.pending[length if length > 1 else SINGLE_BATCH :]
        # The list on screen is finished before others join it, or its letters would move.
        waiting = as_lists(interview.pending)[0]
        if waiting[0] in self.listed.names:
            waiting = [question for question in waiting if question in self.listed.names]
        return waiting[: min(most, MAX_LENGTH)]

    def _show(self, questions: list[Question], total: int) -> None:
        """Show the first question. The list comes before it, unless it is being taken in order."""
        question, is_new = questions[0], not self.listed.names.keys() >= set(questions)
        if is_new and question.subject:
            self.listed = SortingList(questions)
        if len(questions) > 1 and (is_new or [*self.listed.names][-len(questions) :] != questions):
            heading = typer.style(question.heading, bold=True)
            say("", heading, *self.listed.lines(questions), self.listed.hint)
        first, second = question.options
        heading = typer.style(f"[{self.n_answered + 1}/{total}] {question}", bold=True)
        say("", heading, f"  1  {first}", f"  2  {second}")

    def _read_line(self, questions: list[Question]) -> bool:
        """Read until a line is understood. Return whether to go on."""
        while True:
            typer.echo("> ", nl=False, err=True)
            line = sys.stdin.readline()
            word = line.strip().casefold()
            if not line or word in ("q", "quit"):
                return False
            if word in ("", "?", "help"):
                say(*HELP)
                if len(questions) > 1:
                    say(*self.listed.lines(questions), self.listed.hint)
                continue
            try:
                self._undo() if word in ("u", "undo") else self._answer(questions, line.strip())
            except InputError as error:
                say(str(error))
            else:
                return True

    def _answer(self, questions: list[Question], text: str) -> None:
        """Record a reply to the first question or, after a colon, to those that the line lists."""
        try:
            replies = [(questions[0], *read_marked_reply(text, questions[0]))]
        except InputError:
            if ":" not in text or not questions[0].subject:
                raise
            replies = self.listed.read(text, questions)
        self.record.add([(reply[0], self.interview.answer(*reply)) for reply in replies])
        self.n_answers_by_line.append(len(replies))

    def _undo(self) -> None:
        """Take back the last line of this run, in the interview and in the file."""
        if not self.n_answered:
            raise InputError(f"Nothing to undo. To change older answers, edit {self.record.path}.")
        self.record.undo()
        for _ in range(self.n_answers_by_line.pop()):
            say(f"Took back: {self.interview.undo()}")


def add_sheet_answers(interview: Interview, record: AnswerFile, path: Path) -> None:
    """Add a sheet's answers, except those that the knowledge file already has."""
    answers = read_answers(path, interview.data.names)
    stated = set(map(question_of, interview.knowledge))
    new = [answer for answer in answers if answer.question not in stated]
    record.add([(a.question, interview.answer(a.question, a.reply, a.sureness)) for a in new])
    say(f"Read {len(answers)} answers from {path}, and saved {len(new)} for {record.path}.")
    if repeated := [f"  {answer}" for answer in answers if answer.question in stated]:
        say(f"These questions are answered in {record.path}, and stay as they are:", *repeated)
    refit(interview)


def refit(interview: Interview) -> None:
    """Bring the fit up to date, and say what that changed and whether the answers help."""
    with working("Refitting"):
        if (change := interview.refit()) is None:
            return
        gain = interview.log_likelihood_ratio
    say("", str(change), *([] if gain is None else [verdict(gain)]))


def verdict(log_ratio: float) -> str:
    """A log likelihood ratio in words. Below 3 to 1 is no evidence (Kass and Raftery, 1995)."""
    if abs(log_ratio) < math.log(3):
        return "There is no clear sign yet that the answers have made the data likelier."
    digits = abs(log_ratio) / math.log(10)
    times = f"{10**digits:,.0f}" if digits < 4 else f"10^{digits:.0f}"
    how = "likelier" if log_ratio > 0 else "less likely"
    return f"The answers so far have made the data {times} times {how} than it is without them."
