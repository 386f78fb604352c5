"""Statements about one or two pairs of tasks.

Ω is the covariance matrix of the K tasks.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from ..data import TaskIndex
from ..errors import InputError
from ..terms.cvxpy_types import CvxpyConstraint, Expression
from ..terms.parameters import check_number
from .naming import as_pair, distinct_pairs, entry, row_term, sentence, show, two_tasks
from .statement import Pair, Row, Statement, WithMargin


@dataclass(frozen=True)
class Similar(Statement):
    """|Ω[first] − Ω[second]| ≤ tolerance: two pairs are about equally related.

    Parameters
    ----------
    first, second : pairs of task names
        Each names an entry of Ω.
    tolerance : float
        The largest difference that is allowed.
    confidence : float, optional
        Makes it soft: a penalty with this weight. By default it must hold.

    Examples
    --------
    >>> print(Similar(("a", "b"), ("a", "c"), tolerance=0.01))
    (a, b) is as related as (a, c), within 0.01
    """

    first: Pair
    second: Pair
    tolerance: float = 0.0
    limits = ("tolerance",)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number(self.tolerance, "The tolerance")
        first, second = distinct_pairs([self.first, self.second])
        self._store(first=first, second=second, equality=self.tolerance == 0)

    def cvxpy(self, omega: Expression, tasks: TaskIndex) -> list[CvxpyConstraint]:
        difference = entry(omega, tasks, self.first) - entry(omega, tasks, self.second)
        if self.equality:
            return [difference == 0]
        return [difference <= self.tolerance, difference >= -self.tolerance]

    def rows(self, tasks: TaskIndex) -> Iterator[Row]:
        for sign in (1,) if self.equality else (1, -1):
            terms = [row_term(tasks, self.first, sign), row_term(tasks, self.second, -sign)]
            yield Row(terms, -self.tolerance)

    def __str__(self) -> str:
        within = f", within {self.tolerance:g}" if self.tolerance else ""
        return sentence(self, f"{show(self.first)} is as related as {show(self.second)}{within}")


@dataclass(frozen=True)
class Sign(WithMargin):
    """sign · Ω[pair] ≥ margin: two tasks move together (+1) or against each other (−1).

    Parameters
    ----------
    pair : two task names
        The entry of Ω.
    sign : {1, -1}
        The sign of that entry.
    margin : float, optional
        The amount by which it must hold. By default, a small one that can be met is chosen.
    confidence : float, optional
        Makes it soft: a penalty with this weight. By default it must hold.

    Examples
    --------
    >>> print(Sign(("a", "b"), -1, confidence=2))
    (a, b) is negatively related [confidence 2]
    """

    pair: Pair
    sign: int = 1
    margin: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.sign not in (1, -1):
            raise InputError(f"The sign must be 1 or -1, not {self.sign!r}.")
        self._store(pair=two_tasks(self.pair))

    def cvxpy(self, omega: Expression, tasks: TaskIndex) -> list[CvxpyConstraint]:
        return [self.sign * entry(omega, tasks, self.pair) >= (self.margin or 0)]

    def rows(self, tasks: TaskIndex) -> Iterator[Row]:
        yield Row([row_term(tasks, self.pair, self.sign)], self.margin or 0)

    def __str__(self) -> str:
        how = "positively" if self.sign > 0 else "negatively"
        return sentence(self, f"{show(self.pair)} is {how} related")


@dataclass(frozen=True)
class Bound(Statement):
    """lower ≤ Ω[pair] ≤ upper. Ω has trace 1, so its entries are of the order of 1/K.

    Parameters
    ----------
    pair : two task names
        The entry of Ω.
    lower, upper : float, optional
        At least one of them is needed.
    confidence : float, optional
        Makes it soft: a penalty with this weight. By default it must hold.

    Examples
    --------
    >>> print(Bound(("a", "a"), upper=0.2))
    the covariance of (a, a) is at most 0.2
    """

    pair: Pair
    lower: float | None = None
    upper: float | None = None
    limits = ("lower", "upper")

    def __post_init__(self) -> None:
        super().__post_init__()
        limits = [limit for limit in (self.lower, self.upper) if limit is not None]
        for limit in limits:
            check_number(limit, "A bound", signed=True)
        if not limits or limits[0] > limits[-1]:
            raise InputError("A Bound needs a lower limit, an upper one, or both in that order.")
        self._store(pair=as_pair(self.pair), equality=self.lower == self.upper)

    def cvxpy(self, omega: Expression, tasks: TaskIndex) -> list[CvxpyConstraint]:
        value = entry(omega, tasks, self.pair)
        if self.equality:
            return [value == self.lower]
        above = [] if self.lower is None else [value >= self.lower]
        return above + ([] if self.upper is None else [value <= self.upper])

    def rows(self, tasks: TaskIndex) -> Iterator[Row]:
        if self.lower is not None:
            yield Row([row_term(tasks, self.pair, 1)], self.lower)
        if self.upper is not None and not self.equality:
            yield Row([row_term(tasks, self.pair, -1)], -self.upper)

    def __str__(self) -> str:
        limits = {"at least": self.lower, "at most": self.upper}
        said = " and ".join(f"{word} {x:g}" for word, x in limits.items() if x is not None)
        return sentence(self, f"the covariance of {show(self.pair)} is {said}")


@dataclass(frozen=True)
class Independent(Statement):
    """Ω[pair] = 0: two tasks are unrelated.

    Parameters
    ----------
    pair : two task names
        The entry of Ω.
    confidence : float, optional
        Makes it soft: a penalty with this weight. By default it must hold.

    Examples
    --------
    >>> print(Independent(("a", "b")))
    (a, b) is unrelated
    """

    pair: Pair
    equality = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._store(pair=two_tasks(self.pair))

    def cvxpy(self, omega: Expression, tasks: TaskIndex) -> list[CvxpyConstraint]:
        return [entry(omega, tasks, self.pair) == 0]

    def rows(self, tasks: TaskIndex) -> Iterator[Row]:
        yield Row([row_term(tasks, self.pair, 1)], 0)

    def __str__(self) -> str:
        return sentence(self, f"{show(self.pair)} is unrelated")


@dataclass(frozen=True)
class MustLink(Statement):
    """Ωᵢᵢ + Ωⱼⱼ − 2Ωᵢⱼ ≤ distance: two tasks have nearly the same model.

    Parameters
    ----------
    pair : two task names
        The entry of Ω.
    distance : float
        The limit, which must be above 0.
    confidence : float, optional
        Makes it soft: a penalty with this weight. By default it must hold.

    Examples
    --------
    >>> print(MustLink(("a", "b"), 0.01))
    (a, b) is linked, within 0.01
    """

    pair: Pair
    distance: float
    limits = ("distance",)

    def __post_init__(self) -> None:
        super().__post_init__()
        # At 0 no Ω is strictly inside the constraint, and then no optimum can be certified.
        check_number(self.distance, "The distance of a must-link", positive=True)
        self._store(pair=two_tasks(self.pair))

    def cvxpy(self, omega: Expression, tasks: TaskIndex) -> list[CvxpyConstraint]:
        i, j = (tasks[name] for name in self.pair)
        return [omega[i, i] + omega[j, j] - 2 * omega[i, j] <= self.distance]

    def rows(self, tasks: TaskIndex) -> Iterator[Row]:
        variances = [row_term(tasks, (name, name), -1) for name in self.pair]
        yield Row([*variances, row_term(tasks, self.pair, 2)], -self.distance)

    def __str__(self) -> str:
        return sentence(self, f"{show(self.pair)} is linked, within {self.distance:g}")
