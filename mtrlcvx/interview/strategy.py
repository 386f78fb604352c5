"""The base class of strategies, and the one that asks at random."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np

from ..data import Array, Data
from ..data.arrays import Indices
from ..solving import Solution
from .known_orders import KnownOrders
from .questions import Question

SAMPLE_SIZE = 2**14


class InterviewState(Protocol):
    """What the built-in strategies read of an `Interview`."""

    rng: np.random.Generator

    @property
    def data(self) -> Data: ...

    @property
    def fit(self) -> Solution: ...

    @property
    def known(self) -> KnownOrders: ...


class Strategy(ABC):
    """A way to choose questions. Only `questions` is required.

    Attributes
    ----------
    hard : bool
        Answers become hard constraints, as in the paper, and not soft ones.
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
        """Questions, best first. The interview takes those that are open until it has enough."""


@dataclass(frozen=True)
class RandomQuestions(Strategy):
    """Ask at random. With the defaults, this is the paper's baseline.

    Parameters
    ----------
    hard : bool
    triples : bool
        Ask only "Is A more related to B or to C?", and not about any two pairs.

    Examples
    --------
    >>> used_like_the_default = RandomQuestions(hard=False, triples=True)
    """

    hard: bool = True
    triples: bool = False

    def questions(self, interview: InterviewState) -> Iterator[Question]:
        sample = sample_triples if self.triples else sample_comparisons
        for positions in sample(interview.data.n_tasks, interview.rng):
            yield Question.at(positions, interview.data.names)


def sample_triples(n_tasks: int, rng: np.random.Generator) -> Indices:
    """Distinct rows (a, b, a, c), shuffled. Up to 25 tasks, these are all that there are."""
    a, b, c = _sample_cells((n_tasks,) * 3, rng)
    return np.column_stack([a, b, a, c])[(b < c) & (a != b) & (a != c)]


def sample_comparisons(n_tasks: int, rng: np.random.Generator) -> Indices:
    """Distinct rows (a, b, c, d), shuffled. Up to 11 tasks, these are all that there are."""
    a, b, c, d = cells = _sample_cells((n_tasks,) * 4, rng)
    return np.column_stack(cells)[(a < b) & (c < d) & (a * n_tasks + b < c * n_tasks + d)]


def _sample_cells(shape: tuple[int, ...], rng: np.random.Generator) -> tuple[Indices, ...]:
    count = int(np.prod(shape))
    return np.unravel_index(rng.choice(count, min(count, SAMPLE_SIZE), replace=False), shape)


def factor_of(fit: Solution) -> Array:
    """R with Ω = RRᵀ, which every fit of an interview has."""
    assert fit.omega_factor is not None
    return fit.omega_factor
