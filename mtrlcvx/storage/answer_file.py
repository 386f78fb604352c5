"""A knowledge file that grows by an interview's answers, while other interviews may add theirs."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from ..errors import InputError
from ..interview import Answer, Question
from ..terms.constraint import OmegaTerm
from .atomic import atomic
from .knowledge_file import append_knowledge
from .question_sheet import read_answers, write_questions

# A change takes milliseconds, so a lock held for this many seconds is that of a suspended run.
LOCK_TIMEOUT = 60


class Addition(NamedTuple):
    """The knowledge file before and after one `add`, and the skips that it added."""

    before: bytes
    after: bytes
    skips: list[Answer]


class AnswerFile:
    """Adds an interview's answers to a knowledge file as they are given, and can undo them.

    Each change is made under a lock, to the files as they are at that moment, so two interviews
    may share one file. A skipped question says nothing about the tasks. It goes to a question sheet
    beside the knowledge file, so that a later interview does not ask it again.
    """

    def __init__(self, path: Path) -> None:
        if path.suffix.lower() not in (".csv", ".tsv"):
            raise InputError(f"Answers can be added only to a .csv or .tsv file, not to {path}.")
        self.path, self.skip_path = path, path.with_suffix(".skipped.csv")
        self._names: list[Hashable] = []
        self._additions: list[Addition] = []

    def open(self, names: Iterable[Hashable]) -> list[Answer]:
        """Create the knowledge file if there is none, and give the skips of earlier runs."""
        self._names = list(names)
        with self._locked():
            append_knowledge([], self.path)
            return self._skips()

    def add(self, answered: Sequence[tuple[Question, Sequence[OmegaTerm]]]) -> None:
        """Save the statements that each question's answer gave. With none, it was skipped."""
        with self._locked():
            before = self.path.read_bytes()
            append_knowledge([statement for _, made in answered for statement in made], self.path)
            skips = [Answer(question, "skip") for question, made in answered if not made]
            earlier = self._skips() if skips else []
            if skips := [skip for skip in skips if skip not in earlier]:
                write_questions(earlier + skips, self.skip_path)
            self._additions.append(Addition(before, self.path.read_bytes(), skips))

    def undo(self) -> None:
        """Take out what the last `add` put in, and keep what others have added since."""
        with self._locked():
            addition = self._additions[-1]
            restored = self._without(addition)
            with atomic(self.path) as staged:
                staged.write_bytes(restored)
            if addition.skips:
                kept = [skip for skip in self._skips() if skip not in addition.skips]
                write_questions(kept, self.skip_path)
            self._additions.pop()

    def _without(self, addition: Addition) -> bytes:
        """The knowledge file's present contents, less the rows of one addition."""
        if (now := self.path.read_bytes()) == addition.after:
            return addition.before
        n_earlier = len(addition.before.splitlines())
        rows = b"".join(addition.after.splitlines(keepends=True)[n_earlier:])
        head, found, tail = now.rpartition(b"\n" + rows)
        if not found:
            raise InputError(f"{self.path} was edited since that answer. Delete its rows there.")
        return head + b"\n" + tail

    def _skips(self) -> list[Answer]:
        answers = read_answers(self.skip_path, self._names) if self.skip_path.exists() else []
        return [answer for answer in answers if answer.reply == "skip"]

    @contextmanager
    def _locked(self) -> Iterator[None]:
        # The file itself is replaced by every change, so it cannot carry the lock.
        real = self.path.resolve()
        try:
            with FileLock(real.with_name(f".{real.name}.lock"), LOCK_TIMEOUT, mode=0o666):
                yield
        except Timeout as error:
            raise InputError(f"Another run keeps {self.path} locked. Nothing was saved.") from error
