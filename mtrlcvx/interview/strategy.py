"""What a strategy for choosing questions must offer, and the one that asks at random.

Ω is the covariance matrix of the K tasks.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np

from ..data import Array, Data
from ..data.arrays import Indices
from ..models import Model
from ..solving import Solution
from .known_orders import KnownOrders
from .questions import Question

SAMPLE_SIZE = 2**14
"""The tuples of tasks drawn at a time. More find better questions, and take longer to score."""


class InterviewState(Protocol):
    """What the built-in strategies read of an `Interview`."""

    rng: np.random.Generator
    pending: list[Question]

    @property
    def data(self) -> Data: ...

    @property
    def model(self) -> Model: ...

    @property
    def fit(self) -> Solution: ...

    @property
    def known(self) -> KnownOrders: ...


class Strategy(ABC):
    """A way to choose questions. A subclass needs only the method `questions`.

    Attributes
    ----------
    hard : bool
        Answers become constraints, as in Lin and Zhou. Otherwise they are penalties, which the data
        can outweigh.
    independent : bool
        A batch leaves out any question that the answers before it in the batch could settle.

    Examples
    --------
    >>> from itertools import combinations
    >>> class AboutTheFirstTask(Strategy):
    ...     def questions(self, interview):
    ...         first, *others = interview.data.names
    ...         return (Question((first, b), (first, c)) for b, c in combinations(others, 2))
    """

    hard: bool = False
    independent: ClassVar[bool] = True

    @abstractmethod
    def questions(self, interview: InterviewState) -> Iterable[Question]:
        """Propose questions, best first.

        The interview skips those whose answers are known, and stops reading once it has enough.

        Parameters
        ----------
        interview : Interview
            Its `data`, its current `fit` and its random generator `rng` may guide the choice.
        """


@dataclass(frozen=True)
class RandomQuestions(Strategy):
    """Ask at random. With the defaults, this is the baseline of Lin and Zhou (2016).

    Parameters
    ----------
    hard : bool
        Answers become constraints. Otherwise they become penalties.
    triples : bool
        Ask only "Is A more related to B or to C?", and not about any two pairs.

    Examples
    --------
    >>> RandomQuestions(hard=False, triples=True)
    RandomQuestions(hard=False, triples=True)
    """

    hard: bool = True
    triples: bool = False

    def questions(self, interview: InterviewState) -> Iterator[Question]:
        sample = sample_triples if self.triples else sample_comparisons
        for positions in sample(interview.data.n_tasks, interview.rng):
            yield Question.at(positions, interview.data.names)


def sample_triples(n_tasks: int, rng: np.random.Generator) -> Indices:
    """Distinct random rows (a, b, a, c) of task positions. Up to 25 tasks, it gives them all."""
    a, b, c = _sample_cells((n_tasks,) * 3, rng)
    return np.column_stack([a, b, a, c])[(b < c) & (a != b) & (a != c)]


def sample_comparisons(n_tasks: int, rng: np.random.Generator) -> Indices:
    """Distinct random rows (a, b, c, d) of task positions. Up to 11 tasks, it gives them all."""
    a, b, c, d = cells = _sample_cells((n_tasks,) * 4, rng)
    return np.column_stack(cells)[(a < b) & (c < d) & (a * n_tasks + b < c * n_tasks + d)]


def _sample_cells(shape: tuple[int, ...], rng: np.random.Generator) -> tuple[Indices, ...]:
    """Indices of up to `SAMPLE_SIZE` cells of an array, drawn without replacement."""
    count = int(np.prod(shape))
    return np.unravel_index(rng.choice(count, min(count, SAMPLE_SIZE), replace=False), shape)


def factor_of(fit: Solution) -> Array:
    """The factor R of Ω = RRᵀ. Every model that an interview accepts has one."""
    assert fit.omega_factor is not None
    return fit.omega_factor
