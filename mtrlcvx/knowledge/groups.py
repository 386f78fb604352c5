"""Statements about groups of tasks.

Ω is the covariance matrix of the K tasks.
"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from itertools import pairwise, permutations

import numpy as np

from ..data import TaskIndex
from ..errors import InputError
from ..terms.cvxpy_types import CvxpyConstraint, Expression
from .naming import as_list, distinct_tasks, row_term, sentence, show
from .statement import Row, Statement, WithMargin


@dataclass(frozen=True)
class Clusters(WithMargin):
    """Each task is on average more related to the rest of its group than to any other group.

    Parameters
    ----------
    groups : lists of task names
        A task may be in one group or in none.
    margin : float, optional
        The amount by which it must hold. By default, a small one that can be met is chosen.
    confidence : float, optional
        Makes it soft: a penalty with this weight. By default it must hold.

    Examples
    --------
    >>> print(Clusters([["a", "b"], ["c", "d"]]))
    tasks cluster as (a, b), (c, d)
    """

    groups: tuple[tuple[Hashable, ...], ...]
    margin: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        listed = as_list(self.groups, "groups of tasks")
        groups = tuple(distinct_tasks(group, at_least=1) for group in listed)
        if len(groups) < 2 or max(map(len, groups)) < 2:
            raise InputError("Clusters needs two groups or more, and two tasks in one of them.")
        distinct_tasks([task for group in groups for task in group], at_least=3)
        self._store(groups=groups)

    def cvxpy(self, omega: Expression, tasks: TaskIndex) -> list[CvxpyConstraint]:
        constraints = []
        for own, other in permutations(map(tasks.positions, self.groups), 2):
            if len(own) > 1:
                within = (omega[np.ix_(own, own)].sum(axis=1) - omega[own, own]) / (len(own) - 1)
                between = omega[np.ix_(own, other)].sum(axis=1) / len(other)
                constraints.append(within >= between + (self.margin or 0))
        return constraints

    def rows(self, tasks: TaskIndex) -> Iterator[Row]:
        for own, other in permutations(self.groups, 2):
            for task in own if len(own) > 1 else ():
                mates = [mate for mate in own if mate != task]
                terms = [row_term(tasks, (task, mate), 1 / len(mates)) for mate in mates]
                terms += [row_term(tasks, (task, name), -1 / len(other)) for name in other]
                yield Row(terms, self.margin or 0)

    def __str__(self) -> str:
        return sentence(self, "tasks cluster as " + ", ".join(map(show, self.groups)))


@dataclass(frozen=True)
class EqualVariances(Statement):
    """The named tasks, or all tasks, have the same Ωₖₖ.

    Parameters
    ----------
    tasks : list of task names, optional
        By default, all tasks.
    confidence : float, optional
        Makes it soft: a penalty with this weight. By default it must hold.

    Examples
    --------
    >>> print(EqualVariances())
    all tasks have equal variances
    """

    tasks: tuple[Hashable, ...] | None = None
    equality = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.tasks is not None:
            self._store(tasks=distinct_tasks(self.tasks, at_least=2))

    def cvxpy(self, omega: Expression, tasks: TaskIndex) -> list[CvxpyConstraint]:
        at = tasks.positions(self.tasks or tasks)
        return [omega[at[:-1], at[:-1]] == omega[at[1:], at[1:]]] if len(at) > 1 else []

    def rows(self, tasks: TaskIndex) -> Iterator[Row]:
        for a, b in pairwise(self.tasks or tasks):
            yield Row([row_term(tasks, (a, a), 1), row_term(tasks, (b, b), -1)], 0)

    def __str__(self) -> str:
        which = show(self.tasks) if self.tasks else "all tasks"
        return sentence(self, f"{which} have equal variances")
