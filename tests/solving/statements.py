"""Seeded random knowledge that a hidden Ω meets, and plain CVXPY to judge any knowledge by."""

from dataclasses import dataclass, replace

import cvxpy as cp
import numpy as np

import mtrlcvx as mx
from mtrlcvx.data import TaskIndex
from tests.solving.oracle import optimum, synthetic

NAMES = ("ant", "bee", "cat", "dog", "eel", "fox")
KINDS = (
    *("order", "diagonal_order", "ranking", "decay", "similar", "nearly_similar", "sign", "bound"),
    *("independent", "must_link", "clusters", "equal_variances", "prior", "function", "own_class"),
)


@dataclass(frozen=True)
class RowSum(mx.Constraint):
    task: str
    least: float
    confidence: float | None = None

    def cvxpy(self, omega, tasks):
        return [cp.sum(omega[tasks[self.task]]) >= self.least]


class Truthful:
    """Makes one statement of each kind, true of an Ω that has nothing to do with the data."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.line = [NAMES[k] for k in self.random.permutation(6)]
        self.place = {name: at for at, name in enumerate(self.line)}

    def entry(self, pair):
        """The hidden Ω falls from 1/6 to 0 along a line of the tasks."""
        return [1, 0.6, 0.3, 0.1, 0, -0.05][abs(self.place[pair[0]] - self.place[pair[1]])] / 6

    def pair(self, apart):
        at = self.random.integers(6 - apart)
        return self.line[at], self.line[at + apart]

    def make(self, kind, confidence=None):
        statement = self._hard(kind, self.random.choice([None, 0.0, 1e-8, 1e-3, 0.01]))
        return statement if kind == "function" else replace(statement, confidence=confidence)

    def _hard(self, kind, margin):
        pair, line = self.pair, self.line
        omega = np.array([[self.entry((a, b)) for b in NAMES] for a in NAMES])
        i, j = (NAMES.index(name) for name in pair(1))
        return {
            "order": mx.Order(pair(1), pair(self.random.integers(2, 6)), margin),
            "diagonal_order": mx.Order(pair(0), pair(1), margin),
            "ranking": mx.Ranking([pair(1), pair(2), pair(3), pair(5)], margin),
            "decay": mx.Decay(line[:5], margin),
            "similar": mx.Similar(line[:2], line[3:5]),
            "nearly_similar": mx.Similar(pair(3), pair(4), tolerance=0.02),
            "sign": mx.Sign(pair(5), -1) if margin is None else mx.Sign(pair(2), 1, margin),
            "bound": mx.Bound(pair(1), lower=0.09, upper=0.11),
            "independent": mx.Independent(pair(4)),
            "must_link": mx.MustLink(pair(1), 0.14),
            "clusters": mx.Clusters([line[:3], line[3:]], margin),
            "equal_variances": mx.EqualVariances(None if margin is None else line[1:4]),
            "prior": mx.NearPrior(omega[::-1, ::-1], 0.08, tasks=NAMES[::-1]),
            "function": lambda o: [2 * o[i, j] >= o[j, j], cp.diag(o) <= 0.2],
            "own_class": RowSum(line[2], 0.4),
        }[kind]

    def mixture(self, count, soft_share):
        return [
            self.make(kind, 2.0 if self.random.random() < soft_share else None)
            for kind in self.random.choice(KINDS, count)
        ]


def animals(seed, n_features=4):
    return mx.TaskData.from_arrays(*synthetic(seed, n_features, [9] * 6), names=NAMES)


def consistent_orders(seed, names, count, margin=None):
    """Orders between entries off the diagonal, read off a random Ω."""
    random = np.random.default_rng(seed)
    R, orders = random.normal(size=(len(names), 5)), []
    while len(orders) < count:
        pairs = [random.choice(len(names), 2, replace=False) for _ in range(2)]
        if set(pairs[0]) != set(pairs[1]):
            pairs.sort(key=lambda pair: -R[pair[0]] @ R[pair[1]])
            orders.append(mx.Order(*([names[k] for k in pair] for pair in pairs), margin))
    return orders


def posed(statements, omega, names):
    tasks = TaskIndex(names)
    return [
        item
        for s in statements
        for item in (s.cvxpy(omega, tasks) if isinstance(s, mx.Constraint) else s(omega))
    ]


def shortfall(statements, names, margin=1e-4):
    """How far the statements are from holding together, with `margin` in place of None."""
    statements = [
        replace(s, margin=margin) if getattr(s, "margin", 0) is None else s for s in statements
    ]
    omega, missed = cp.Variable((len(names),) * 2, PSD=True), cp.Variable(nonneg=True)
    relaxed = [
        (cp.abs(item.expr) if isinstance(item, cp.constraints.Equality) else item.expr) <= missed
        for item in posed(statements, omega, names)
    ]
    return optimum(cp.Problem(cp.Minimize(missed), [cp.trace(omega) == 1, *relaxed]))
