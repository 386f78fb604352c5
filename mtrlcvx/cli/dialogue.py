"""Collecting an interview's answers, at the terminal or from a filled spreadsheet."""

import sys
from pathlib import Path

import typer

from ..errors import InputError
from ..interview import Interview, Question
from ..interview.questions import question_of, read_reply
from ..storage.answer_file import AnswerFile
from ..storage.question_sheet import read_answers
from .console import say, working

NONE_LEFT = "No question is left: each has been asked, or its answer follows from what is known."
HELP = (
    "Two tasks are related if the features act on their targets in the same way.",
    "Type 1 or 2, = if they are about equal, or s to skip. Add ? if you guess, or ! if you are",
    "certain. Type u to undo, q to quit, or ? to see this again.",
)
SURENESS_MARKS = {"?": "guess", "!": "certain"}


class Dialogue:
    """Asks one question at a time, and saves each answer before it shows the next."""

    def __init__(self, interview: Interview, record: AnswerFile) -> None:
        self.interview, self.record = interview, record
        self.n_answered = 0

    def run(self, total: int, batch: int) -> None:
        """Go on until `total` questions are answered, none is left, or the person quits."""
        say("", *HELP)
        while self.n_answered < total:
            if (question := self._next_question(min(batch, total - self.n_answered))) is None:
                say("", NONE_LEFT)
                break
            first, second = question.options
            heading = typer.style(f"[{self.n_answered + 1}/{total}] {question}", bold=True)
            say("", heading, f"  1  {first}", f"  2  {second}")
            if not self._read_reply(question):
                break
        refit(self.interview)
        if self.n_answered:
            say(f"Your answers are saved. To use them, give `fit` --knowledge {self.record.path}")

    def _next_question(self, batch: int) -> Question | None:
        """The next question still worth asking. When the batch is used up, refit for a new one."""
        interview = self.interview
        while interview.pending and interview.is_settled(interview.pending[0]):
            interview.pending.pop(0)
        if not interview.pending:
            refit(interview)
            interview.ask(batch)
        return next(iter(interview.pending), None)

    def _read_reply(self, question: Question) -> bool:
        """Read until a reply is understood. Return whether to go on."""
        while True:
            typer.echo("> ", nl=False, err=True)
            line = sys.stdin.readline()
            word = line.strip().casefold()
            if not line or word in ("q", "quit"):
                return False
            if word in ("", "?", "help"):
                say(*HELP)
                continue
            try:
                self._undo() if word in ("u", "undo") else self._answer(question, line.strip())
            except InputError as error:
                say(str(error))
            else:
                return True

    def _answer(self, question: Question, text: str) -> None:
        """Record a typed reply. A final ? or ! gives its sureness, unless it is part of a name."""
        sureness = "likely"
        if text[-1] in SURENESS_MARKS and text not in question.options:
            text, sureness = text[:-1], SURENESS_MARKS[text[-1]]
        statements = self.interview.answer(question, read_reply(text, question), sureness)
        self.record.add([(question, statements)])
        self.n_answered += 1

    def _undo(self) -> None:
        """Take back the last answer of this run, in the interview and in the file."""
        if not self.n_answered:
            raise InputError(f"Nothing to undo. To change older answers, edit {self.record.path}.")
        self.record.undo()
        self.n_answered -= 1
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
    """Bring the fit up to date, and say what that changed."""
    with working("Refitting"):
        change = interview.refit()
    if change:
        say("", str(change))
