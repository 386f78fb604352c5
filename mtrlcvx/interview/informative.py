"""The default strategy: sort the tasks for a coarse picture, and then ask about near ties."""

from collections.abc import Iterator
from dataclasses import dataclass

from ..models import KMTRL
from .near_ties import near_tie_questions
from .questions import Question
from .sorting import sorting_questions
from .strategy import InterviewState, Strategy

MOST_SORTED_FOR_KMTRL = 10
"""The most sorting questions for kMTRL, which learns the tasks' groups from the data and gains more
from near ties. A mixed model has no such limit: its task covariance depends on what it is told."""


@dataclass(frozen=True)
class Informative(Strategy):
    """Ask "Is A more related to B or to C?", first of every task, and then where the fit is unsure.

    It takes two tasks whose fits are far apart, and asks of each other task which of the two it is
    more related to. The tasks that go with the first, with the second, and with neither ("same" or
    "skip") are then sorted again in the same way, the largest group first. For `MTRL` and `KMTRL`,
    which learn such groups from the data, only the first ten questions are of this kind.

    Once the groups are small, it asks where the fit has a near tie, and prefers tasks that have few
    rows and few questions so far. Its answers become penalties, which the data can outweigh. It
    never forms the covariance of the K tasks, so its memory does not grow as K².

    Examples
    --------
    >>> Informative().hard
    False
    """

    def questions(self, interview: InterviewState) -> Iterator[Question]:
        is_kmtrl = isinstance(interview.model, KMTRL)
        for question in sorting_questions(interview):
            if is_kmtrl and len(interview.known.asked) >= MOST_SORTED_FOR_KMTRL:
                break
            yield question
        yield from near_tie_questions(interview)
