"""Questions about the tasks, their answers, and reading an answer that a person has typed.

Ω is the covariance matrix of the K tasks.
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Self

from ..errors import InputError, unknown
from ..knowledge import Order, Similar
from ..knowledge.statement import Pair

REPLIES = ("first", "second", "same", "skip")
SHORTCUTS = {"1": "first", "2": "second", "=": "same", "s": "skip"}
SURENESS = {"guess": 0.5, "likely": 1.0, "certain": 2.0}
"""How sure the expert is, and the factor that this puts on the weight of a soft answer."""
SURENESS_MARKS = {"?": "guess", "!": "certain"}


@dataclass(frozen=True, eq=False)
class Question:
    """Which of two pairs of tasks is the more related, and so has the larger entry of Ω?

    Two questions are equal if they compare the same pairs, in whatever order.

    Parameters
    ----------
    first, second : pairs of task names
        The pairs to compare. They may have a task in common.
    score : float, optional
        The value by which a strategy ranked the question.

    Examples
    --------
    >>> print(Question(("oak", "ash"), ("elm", "oak")))
    Is oak more related to ash or to elm?
    >>> print(Question(("oak", "ash"), ("elm", "fir")))
    Which are more related: oak and ash, or elm and fir?
    """

    first: Pair
    second: Pair
    score: float | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        order = Order(self.first, self.second)
        if len(set(order.first)) < 2 or len(set(order.second)) < 2:
            raise InputError("Each pair of a question needs two different tasks.")
        object.__setattr__(self, "first", order.first)
        object.__setattr__(self, "second", order.second)

    @classmethod
    def at(
        cls, positions: Sequence[int], names: Sequence[Hashable], score: float | None = None
    ) -> Self:
        """The question that compares Ω[i, j] with Ω[k, l], for the positions (i, j, k, l)."""
        a, b, c, d = (names[position] for position in positions)
        return cls((a, b), (c, d), score)

    @property
    def entries(self) -> tuple[frozenset[Hashable], frozenset[Hashable]]:
        """The two entries of Ω, in which the order of the tasks does not matter."""
        return frozenset(self.first), frozenset(self.second)

    @property
    def subject(self) -> tuple[Hashable, ...]:
        """The task that is in both pairs, if there is one."""
        return tuple(task for task in self.first if task in self.second)

    @property
    def anchors(self) -> tuple[Hashable, ...]:
        """The tasks that are in only one pair. With a subject, they are its two options."""
        return tuple(task for task in (*self.first, *self.second) if task not in self.subject)

    @property
    def options(self) -> tuple[str, str]:
        """What the replies "first" and "second" stand for, in the words of the question."""
        first, second = (
            " and ".join(str(task) for task in pair if task not in other)
            for pair, other in ((self.first, self.second), (self.second, self.first))
        )
        return first, second

    @property
    def heading(self) -> str:
        """The question as it is put for a whole list of subjects."""
        return "Which of these go with {}, and which with {}?".format(*self.options)

    def __str__(self) -> str:
        first, second = self.options
        for task in self.subject:
            return f"Is {task} more related to {first} or to {second}?"
        return f"Which are more related: {first}, or {second}?"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Question) and set(self.entries) == set(other.entries)

    def __hash__(self) -> int:
        return hash(frozenset(self.entries))


@dataclass(frozen=True)
class Answer:
    """A reply to a question, and how sure the expert was.

    Parameters
    ----------
    question : Question
        What was asked.
    reply : {"first", "second", "same", "skip"}
        The pair that is the more related, a tie, or no opinion.
    sureness : {"guess", "likely", "certain"}
        A soft answer counts half, once or twice.

    Examples
    --------
    >>> question = Question(("oak", "ash"), ("oak", "elm"))
    >>> print(Answer(question, "second", "guess"))
    Is oak more related to ash or to elm? elm (guess)
    """

    question: Question
    reply: str
    sureness: str = "likely"

    def __post_init__(self) -> None:
        if not isinstance(self.question, Question):
            raise InputError(f"Expected a Question, not {self.question!r}.")
        if self.reply not in REPLIES:
            raise unknown("reply", self.reply, REPLIES)
        if self.sureness not in SURENESS:
            raise unknown("sureness", self.sureness, SURENESS)

    @property
    def ordered(self) -> tuple[Pair, Pair]:
        """The two pairs, with the chosen one first."""
        first, second = self.question.first, self.question.second
        return (second, first) if self.reply == "second" else (first, second)

    def __str__(self) -> str:
        said = dict(zip(REPLIES, self.question.options, strict=False)).get(self.reply, self.reply)
        return f"{self.question} {said}" + f" ({self.sureness})" * (self.sureness != "likely")


def question_of(statement: object) -> Question | None:
    """The question that an `Order` or a `Similar` of two pairs answers, and otherwise None."""
    match statement:
        case Order((a, b), (c, d)) | Similar((a, b), (c, d)) if a != b and c != d:
            return Question((a, b), (c, d))
    return None


def as_lists(questions: Iterable[Question]) -> list[list[Question]]:
    """The questions in runs that differ only in their subject, so that a person can sort each run.

    Examples
    --------
    >>> asked = [Question((k, "ash"), (k, other)) for k, other in ["ax", "bx", "cy"]]
    >>> [len(run) for run in as_lists(asked)]
    [2, 1]
    """
    return [list(run) for _, run in groupby(questions, lambda question: question.anchors)]


def read_marked_reply(text: str, question: Question) -> tuple[str, str]:
    """A typed reply, and its sureness from a final ? or ! that is not part of a name."""
    if text[-1:] in SURENESS_MARKS and text not in question.options:
        return read_reply(text[:-1], question), SURENESS_MARKS[text[-1]]
    return read_reply(text, question), "likely"


def read_reply(text: str, question: Question, alias: str = "") -> str:
    """Find the reply that a person means by a word, a shortcut or the name of an option.

    `alias` is a name that the text may stand for, as 7 does for 007 in a spreadsheet.

    Examples
    --------
    >>> question = Question(("oak", "ash"), ("oak", "elm"))
    >>> read_reply("1", question), read_reply(" Elm", question), read_reply("SAME", question)
    ('first', 'second', 'same')
    """
    word = text.strip().casefold()
    if word in REPLIES:
        return word
    options = zip(REPLIES, question.options, strict=False)
    meanings = {reply for reply, option in options if option.casefold() == word or option == alias}
    if word in SHORTCUTS:
        meanings.add(SHORTCUTS[word])
    if len(meanings) == 1:
        return meanings.pop()
    problem = "can be read in two ways here" if meanings else "is not an answer to this question"
    first, second = question.options
    raise InputError(
        f"{text.strip()!r} {problem}. Write first (for {first}), second (for {second}), "
        "same or skip."
    )
