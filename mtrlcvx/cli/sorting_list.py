"""A list of tasks for a person to sort between two anchors, and reading what they type."""

from collections.abc import Sequence
from string import ascii_lowercase

from ..errors import InputError
from ..interview import Question
from ..interview.questions import read_marked_reply

MAX_LENGTH = len(ascii_lowercase)
REST = "rest"


class SortingList:
    """Questions with the same two options. Each is known by its task's name, or by a letter."""

    def __init__(self, questions: Sequence[Question]) -> None:
        self.names = {question: str(question.subject[0]) for question in questions}
        self.letters = dict(zip(questions, ascii_lowercase, strict=False))
        if any(name.casefold() in self.letters.values() for name in self.names.values()):
            self.letters = {}

    @property
    def hint(self) -> str:
        """How to answer, with the first two tasks as the example."""
        example = ", ".join([*(self.letters or self.names).values()][:2])
        return f"Answer one by one, or for several at once, as in `1: {example}` or `2: {REST}`."

    def lines(self, remaining: Sequence[Question]) -> list[str]:
        """The tasks that are yet to be sorted."""
        return [f"  {self.letters.get(each, ' ')}  {self.names[each]}" for each in remaining]

    def read(self, text: str, remaining: Sequence[Question]) -> list[tuple[Question, str, str]]:
        """Each question that a line such as "1: a c" answers, with its reply and its sureness."""
        errors = []
        # A task's name may have a colon too, so each one is tried as the end of the reply.
        for at in (at for at, character in enumerate(text) if character == ":"):
            try:
                reply, sureness = read_marked_reply(text[:at].strip(), remaining[0])
                return [(each, reply, sureness) for each in self._find(text[at + 1 :], remaining)]
            except InputError as error:
                errors.append(error)
        raise errors[0]

    def _find(self, text: str, remaining: Sequence[Question]) -> list[Question]:
        """The questions that the text lists. Commas part them, or spaces if no name has one."""
        text = text.strip()
        found = [each for each in remaining if text == self.names[each]] or [
            each
            for each in remaining
            if text.casefold() in (self.names[each].casefold(), self.letters.get(each))
        ]
        if len(found) == 1:
            return found
        if text.casefold() == REST:
            return list(remaining)
        parts = [part for part in text.split("," if "," in text else None) if part.strip()]
        if parts in ([], [text]):
            raise InputError(f"{text!r} is not one of the tasks that are left to sort.")
        return list({each: None for part in parts for each in self._find(part, remaining)})
