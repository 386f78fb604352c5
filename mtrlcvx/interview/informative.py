"""The default strategy: sort the tasks for a coarse picture, and then ask about near ties."""

from collections.abc import Iterator
from dataclasses import dataclass

from .near_ties import near_tie_questions
from .questions import Question
from .sorting import sorting_questions
from .strategy import InterviewState, Strategy


@dataclass(frozen=True)
class Informative(Strategy):
    """Ask "Is A more related to B or to C?", first of every task, and then where the fit is unsure.

    It takes two tasks whose fits are far apart, and asks of each other task which of the two it is
    more related to. The tasks that go with the first, with the second, and with neither ("same" or
    "skip") are then sorted again in the same way, the largest group first.

    Once the groups are small, it asks where the fit has a near tie, and prefers tasks that have few
    rows and few questions so far. Its answers become penalties, which the data can outweigh. It
    never forms the covariance of the K tasks, so its memory does not grow as K².

    Examples
    --------
    >>> Informative().hard
    False
    """

    def questions(self, interview: InterviewState) -> Iterator[Question]:
        yield from sorting_questions(interview)
        yield from near_tie_questions(interview)
