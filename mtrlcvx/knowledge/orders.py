"""Statements that put entries of Ω in order.

Ω is the covariance matrix of the K tasks.
"""

from abc import abstractmethod
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..data import TaskIndex
from ..terms.cvxpy_types import CvxpyConstraint, Expression
from .naming import distinct_pairs, distinct_tasks, row_term, sentence, show
from .statement import Pair, Row, WithMargin


def in_order(
    omega: Expression,
    tasks: TaskIndex,
    orders: Iterable[tuple[Pair, Pair]],
    margin: float | Sequence[float],
) -> CvxpyConstraint:
    """Ω[more] ≥ Ω[less] + margin for each (more, less) in `orders`, as one CVXPY constraint."""
    columns = zip(*((*more, *less) for more, less in orders), strict=True)
    i, j, k, m = map(tasks.positions, columns)
    return omega[i, j] >= omega[k, m] + np.asarray(margin)


class Chain(WithMargin):
    """A statement that is a list of orders between entries of Ω."""

    @abstractmethod
    def orders(self) -> Iterable[tuple[Pair, Pair]]:
        """Each (more related, less related) that it states."""

    def cvxpy(self, omega: Expression, tasks: TaskIndex) -> list[CvxpyConstraint]:
        return [in_order(omega, tasks, self.orders(), self.margin or 0)]

    def rows(self, tasks: TaskIndex) -> Iterator[Row]:
        for more, less in self.orders():
            yield Row([row_term(tasks, more, 1), row_term(tasks, less, -1)], self.margin or 0)


@dataclass(frozen=True)
class Order(Chain):
    """Ω[first] ≥ Ω[second] + margin: the first pair of tasks is more related than the second.

    Parameters
    ----------
    first, second : pairs of task names
        Each names an entry of Ω.
    margin : float, optional
        The amount by which it must hold. By default, a small one that can be met is chosen.
    confidence : float, optional
        Makes it soft: a penalty with this weight. By default it must hold.

    Examples
    --------
    >>> print(Order(("a", "b"), ("a", "c")))
    (a, b) is more related than (a, c)
    """

    first: Pair
    second: Pair
    margin: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        first, second = distinct_pairs([self.first, self.second])
        self._store(first=first, second=second)

    def orders(self) -> Iterable[tuple[Pair, Pair]]:
        return [(self.first, self.second)]

    def __str__(self) -> str:
        return sentence(self, f"{show(self.first)} is more related than {show(self.second)}")


@dataclass(frozen=True)
class Ranking(Chain):
    """Pairs of tasks, from the most related to the least.

    Parameters
    ----------
    pairs : list of pairs of task names
        From the most related to the least.
    margin : float, optional
        The amount by which it must hold. By default, a small one that can be met is chosen.
    confidence : float, optional
        Makes it soft: a penalty with this weight. By default it must hold.

    Examples
    --------
    >>> print(Ranking([("a", "b"), ("a", "c"), ("b", "c")], margin=0.01))
    relatedness falls along (a, b), (a, c), (b, c), by 0.01
    """

    pairs: tuple[Pair, ...]
    margin: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._store(pairs=distinct_pairs(self.pairs))

    def orders(self) -> Iterable[tuple[Pair, Pair]]:
        return pairwise(self.pairs)

    def __str__(self) -> str:
        return sentence(self, "relatedness falls along " + ", ".join(map(show, self.pairs)))


@dataclass(frozen=True)
class Decay(Chain):
    """Each task is less related to the others the further along the sequence they lie.

    Parameters
    ----------
    tasks : list of task names
        In their order along the sequence.
    margin : float, optional
        The amount by which it must hold. By default, a small one that can be met is chosen.
    confidence : float, optional
        Makes it soft: a penalty with this weight. By default it must hold.

    Examples
    --------
    >>> list(Decay([2020, 2021, 2022]).orders())
    [((2020, 2021), (2020, 2022)), ((2022, 2021), (2022, 2020))]
    """

    tasks: tuple[Hashable, ...]
    margin: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._store(tasks=distinct_tasks(self.tasks, at_least=3))

    def orders(self) -> Iterator[tuple[Pair, Pair]]:
        for at, task in enumerate(self.tasks):
            for side in (self.tasks[at + 1 :], self.tasks[:at][::-1]):
                yield from (((task, near), (task, far)) for near, far in pairwise(side))

    def __str__(self) -> str:
        return sentence(self, f"relatedness decays along {show(self.tasks)}")
