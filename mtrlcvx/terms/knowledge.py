"""What an expert can say about the tasks, by name.

Every statement takes ``confidence``: None for a hard constraint, or the weight of a soft one.
A ``margin`` of None is chosen when the model is solved, so that it can be met.
"""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import KW_ONLY, dataclass
from itertools import pairwise, permutations
from typing import Any

import numpy as np

from ..data import Array, TaskIndex
from ..data.tasks import as_names, plain
from ..errors import InputError
from .constraint import Constraint, Pair, Row, Statement
from .parameters import as_covariance, as_symmetric, check_number


class Chain(Statement):
    """A statement that is a list of orders between entries of Ω."""

    margin: float | None

    def orders(self) -> Iterable[tuple[Pair, Pair]]:
        """Each (more related, less related) that it states."""
        raise NotImplementedError

    def cvxpy(self, omega: Any, tasks: TaskIndex) -> list[Any]:
        return [
            omega[tasks[a], tasks[b]] >= omega[tasks[c], tasks[d]] + (self.margin or 0)
            for (a, b), (c, d) in self.orders()
        ]

    def rows(self, tasks: TaskIndex) -> Iterator[Row]:
        for more, less in self.orders():
            yield Row([_term(tasks, more, 1), _term(tasks, less, -1)], self.margin or 0)


@dataclass(frozen=True)
class Order(Chain):
    """Ω[first] ≥ Ω[second] + margin: the first pair of tasks is more related than the second.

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
        first, second = _distinct_pairs([self.first, self.second])
        self._store(first=first, second=second)

    def orders(self) -> Iterable[tuple[Pair, Pair]]:
        return [(self.first, self.second)]

    def __str__(self) -> str:
        return _sentence(self, f"{_show(self.first)} is more related than {_show(self.second)}")


@dataclass(frozen=True)
class Ranking(Chain):
    """Pairs of tasks, from the most related to the least."""

    pairs: tuple[Pair, ...]
    margin: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._store(pairs=_distinct_pairs(self.pairs))

    def orders(self) -> Iterable[tuple[Pair, Pair]]:
        return pairwise(self.pairs)

    def __str__(self) -> str:
        return _sentence(self, "relatedness falls along " + ", ".join(map(_show, self.pairs)))


@dataclass(frozen=True)
class Decay(Chain):
    """Each task is less related to the others the further along the sequence they lie."""

    tasks: tuple[Hashable, ...]
    margin: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._store(tasks=_distinct_tasks(self.tasks, at_least=3))

    def orders(self) -> Iterator[tuple[Pair, Pair]]:
        for at, task in enumerate(self.tasks):
            for side in (self.tasks[at + 1 :], self.tasks[:at][::-1]):
                yield from (((task, near), (task, far)) for near, far in pairwise(side))

    def __str__(self) -> str:
        return _sentence(self, f"relatedness decays along {_show(self.tasks)}")


@dataclass(frozen=True)
class Similar(Statement):
    """|Ω[first] − Ω[second]| ≤ tolerance: two pairs are about equally related."""

    first: Pair
    second: Pair
    tolerance: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number(self.tolerance, "The tolerance")
        first, second = _distinct_pairs([self.first, self.second])
        self._store(first=first, second=second, equality=self.tolerance == 0)

    def cvxpy(self, omega: Any, tasks: TaskIndex) -> list[Any]:
        difference = _entry(omega, tasks, self.first) - _entry(omega, tasks, self.second)
        if self.equality:
            return [difference == 0]
        return [difference <= self.tolerance, difference >= -self.tolerance]

    def rows(self, tasks: TaskIndex) -> Iterator[Row]:
        for sign in (1,) if self.equality else (1, -1):
            terms = [_term(tasks, self.first, sign), _term(tasks, self.second, -sign)]
            yield Row(terms, -self.tolerance)

    def __str__(self) -> str:
        within = f", within {self.tolerance:g}" if self.tolerance else ""
        return _sentence(self, f"{_show(self.first)} is as related as {_show(self.second)}{within}")


@dataclass(frozen=True)
class Sign(Statement):
    """sign · Ω[pair] ≥ margin: two tasks move together (+1) or against each other (−1)."""

    pair: Pair
    sign: int = 1
    margin: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.sign not in (1, -1):
            raise InputError(f"The sign must be 1 or -1, not {self.sign!r}.")
        self._store(pair=_two_tasks(self.pair))

    def cvxpy(self, omega: Any, tasks: TaskIndex) -> list[Any]:
        return [self.sign * _entry(omega, tasks, self.pair) >= (self.margin or 0)]

    def rows(self, tasks: TaskIndex) -> Iterator[Row]:
        yield Row([_term(tasks, self.pair, self.sign)], self.margin or 0)

    def __str__(self) -> str:
        how = "positively" if self.sign > 0 else "negatively"
        return _sentence(self, f"{_show(self.pair)} is {how} related")


@dataclass(frozen=True)
class Bound(Statement):
    """lower ≤ Ω[pair] ≤ upper. Ω has trace 1, so its entries are of the order of 1/K."""

    pair: Pair
    lower: float | None = None
    upper: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        limits = [limit for limit in (self.lower, self.upper) if limit is not None]
        for limit in limits:
            check_number(limit, "A bound", signed=True)
        if not limits or limits[0] > limits[-1]:
            raise InputError("A Bound needs a lower limit, an upper one, or both in that order.")
        self._store(pair=_pair(self.pair), equality=self.lower == self.upper)

    def cvxpy(self, omega: Any, tasks: TaskIndex) -> list[Any]:
        entry = _entry(omega, tasks, self.pair)
        if self.equality:
            return [entry == self.lower]
        above = [] if self.lower is None else [entry >= self.lower]
        return above + ([] if self.upper is None else [entry <= self.upper])

    def rows(self, tasks: TaskIndex) -> Iterator[Row]:
        if self.lower is not None:
            yield Row([_term(tasks, self.pair, 1)], self.lower)
        if self.upper is not None and not self.equality:
            yield Row([_term(tasks, self.pair, -1)], -self.upper)

    def __str__(self) -> str:
        limits = {"at least": self.lower, "at most": self.upper}
        said = " and ".join(f"{word} {x:g}" for word, x in limits.items() if x is not None)
        return _sentence(self, f"the covariance of {_show(self.pair)} is {said}")


@dataclass(frozen=True)
class Independent(Statement):
    """Ω[pair] = 0: two tasks are unrelated."""

    pair: Pair
    equality = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._store(pair=_two_tasks(self.pair))

    def cvxpy(self, omega: Any, tasks: TaskIndex) -> list[Any]:
        return [_entry(omega, tasks, self.pair) == 0]

    def rows(self, tasks: TaskIndex) -> Iterator[Row]:
        yield Row([_term(tasks, self.pair, 1)], 0)

    def __str__(self) -> str:
        return _sentence(self, f"{_show(self.pair)} is unrelated")


@dataclass(frozen=True)
class MustLink(Statement):
    """Ωᵢᵢ + Ωⱼⱼ − 2Ωᵢⱼ ≤ distance: two tasks have nearly the same model."""

    pair: Pair
    distance: float

    def __post_init__(self) -> None:
        super().__post_init__()
        # At 0 no Ω is strictly inside the constraint, and then no optimum can be certified.
        check_number(self.distance, "The distance of a must-link", positive=True)
        self._store(pair=_two_tasks(self.pair))

    def cvxpy(self, omega: Any, tasks: TaskIndex) -> list[Any]:
        i, j = (tasks[name] for name in self.pair)
        return [omega[i, i] + omega[j, j] - 2 * omega[i, j] <= self.distance]

    def rows(self, tasks: TaskIndex) -> Iterator[Row]:
        variances = [_term(tasks, (name, name), -1) for name in self.pair]
        yield Row([*variances, _term(tasks, self.pair, 2)], -self.distance)

    def __str__(self) -> str:
        return _sentence(self, f"{_show(self.pair)} is linked, within {self.distance:g}")


@dataclass(frozen=True)
class Clusters(Statement):
    """Each task is on average more related to the rest of its group than to any other group."""

    groups: tuple[tuple[Hashable, ...], ...]
    margin: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        groups = tuple(_distinct_tasks(group, at_least=1) for group in self.groups)
        if len(groups) < 2 or max(map(len, groups)) < 2:
            raise InputError("Clusters needs two groups or more, and two tasks in one of them.")
        _distinct_tasks([task for group in groups for task in group], at_least=3)
        self._store(groups=groups)

    def cvxpy(self, omega: Any, tasks: TaskIndex) -> list[Any]:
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
                terms = [_term(tasks, (task, mate), 1 / len(mates)) for mate in mates]
                terms += [_term(tasks, (task, name), -1 / len(other)) for name in other]
                yield Row(terms, self.margin or 0)

    def __str__(self) -> str:
        return _sentence(self, "tasks cluster as " + ", ".join(map(_show, self.groups)))


@dataclass(frozen=True)
class EqualVariances(Statement):
    """The named tasks, or all tasks, have the same Ωₖₖ."""

    tasks: tuple[Hashable, ...] | None = None
    equality = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.tasks is not None:
            self._store(tasks=_distinct_tasks(self.tasks, at_least=2))

    def cvxpy(self, omega: Any, tasks: TaskIndex) -> list[Any]:
        at = tasks.positions(self.tasks or tasks)
        return [omega[at[:-1], at[:-1]] == omega[at[1:], at[1:]]] if len(at) > 1 else []

    def rows(self, tasks: TaskIndex) -> Iterator[Row]:
        for a, b in pairwise(self.tasks or tasks):
            yield Row([_term(tasks, (a, a), 1), _term(tasks, (b, b), -1)], 0)

    def __str__(self) -> str:
        which = _show(self.tasks) if self.tasks else "all tasks"
        return _sentence(self, f"{which} have equal variances")


@dataclass(frozen=True)
class NearPrior(Constraint):
    """‖Ω − prior‖ ≤ radius in the Frobenius norm, with the prior scaled to trace 1.

    The prior's rows follow `tasks`, which lists every task; by default they follow the data.
    """

    prior: Any
    radius: float
    tasks: tuple[Hashable, ...] | None = None
    _: KW_ONLY
    confidence: float | None = None

    def __post_init__(self) -> None:
        check_number(self.radius, "The radius", positive=self.confidence is None)
        if self.confidence is not None:
            check_number(self.confidence, "The confidence", positive=True)
        prior = as_covariance(self.prior, "The prior")
        if not prior.any():
            raise InputError("The prior is all zeros.")
        names = getattr(self.prior, "columns", None) if self.tasks is None else self.tasks
        if names is not None:
            object.__setattr__(self, "tasks", as_names(names, len(prior), "task"))
        object.__setattr__(self, "prior", tuple(map(tuple, prior.tolist())))

    def centre(self, tasks: TaskIndex) -> Array:
        """The prior with trace 1, in the order of the data."""
        prior = as_symmetric(self.prior, "The prior", len(tasks))
        order = np.argsort(tasks.positions(self.tasks or tasks))
        return prior[np.ix_(order, order)] / np.trace(prior)

    def cvxpy(self, omega: Any, tasks: TaskIndex) -> list[Any]:
        import cvxpy as cp

        return [cp.norm(omega - self.centre(tasks), "fro") <= self.radius]

    def projector(self, tasks: TaskIndex) -> Any:
        """`project` for these tasks, without reading the prior again at each call."""
        centre = self.centre(tasks)

        def project(omega: Array) -> Array:
            distance = float(np.linalg.norm(omega - centre))
            if distance <= self.radius:
                return omega
            return centre + (omega - centre) * (self.radius / distance)

        return project

    def project(self, omega: Array, tasks: TaskIndex) -> Array:
        return self.projector(tasks)(omega)

    def __str__(self) -> str:
        return _sentence(self, f"the covariance is within {self.radius:g} of the prior")


def _pair(pair: Any) -> Pair:
    if isinstance(pair, str) or not isinstance(pair, Iterable) or len(names := plain(pair)) != 2:
        raise InputError(f"Expected a pair of task names, such as ('a', 'b'), not {pair!r}.")
    return names[0], names[1]


def _two_tasks(pair: Any) -> Pair:
    return _pair(_distinct_tasks(_pair(pair), at_least=2))


def _distinct_pairs(pairs: Any) -> tuple[Pair, ...]:
    pairs = tuple(map(_pair, pairs))
    if len(pairs) < 2:
        raise InputError("A ranking needs at least two pairs of tasks.")
    seen = set()
    for pair in pairs:
        if frozenset(pair) in seen:
            raise InputError(f"The entry {_show(pair)} of Ω is compared with itself.")
        seen.add(frozenset(pair))
    return pairs


def _distinct_tasks(names: Any, at_least: int) -> tuple[Hashable, ...]:
    if isinstance(names, str) or not isinstance(names, Iterable):
        raise InputError(f"Expected a list of task names, not {names!r}.")
    names = plain(names)
    if len(names) < at_least:
        raise InputError(f"Expected at least {at_least} task names, not {names!r}.")
    return as_names(names, len(names), "task")


def _entry(omega: Any, tasks: TaskIndex, pair: Pair) -> Any:
    return omega[tasks[pair[0]], tasks[pair[1]]]


def _term(tasks: TaskIndex, pair: Pair, coefficient: float) -> tuple[int, int, float]:
    return tasks[pair[0]], tasks[pair[1]], coefficient


def _show(names: Iterable[Hashable]) -> str:
    return f"({', '.join(map(str, names))})"


def _sentence(statement: Constraint, claim: str) -> str:
    if margin := getattr(statement, "margin", None):
        claim += f", by {margin:g}"
    return (
        claim if statement.confidence is None else f"{claim} [confidence {statement.confidence:g}]"
    )
