"""What is known of the order of Ω's entries, so that no question is asked needlessly.

Ω is the covariance matrix of the K tasks.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from itertools import pairwise

from ..knowledge import Bound, Chain, Independent, Sign, Similar
from ..knowledge.statement import Pair
from .questions import Question, question_of


class KnownOrders:
    """A directed graph in which an edge u → v means that u ≥ v is known.

    A node is an entry of Ω, as the set of its two tasks, or a number that bounds an entry. By
    transitivity, the order of two entries is known if a path leads from one to the other.

    Attributes
    ----------
    compared : list of pairs
        Each pair of tasks, once for each comparison that it is part of.
    """

    def __init__(self, knowledge: Iterable[object], asked: Iterable[Question]) -> None:
        self.compared: list[Pair] = []
        self.asked: dict[Question, None] = {}
        self._edges: dict[Hashable, set[Hashable]] = defaultdict(set)
        self._reached: dict[Hashable, set[Hashable]] = {}
        self._numbers: set[float] = set()
        for statement in knowledge:
            self._add(statement)
            if question := question_of(statement):
                self.close(question)
        self.asked |= dict.fromkeys(asked)
        for low, high in pairwise(sorted(self._numbers)):
            self._edges[high].add(low)

    def is_open(self, question: Question) -> bool:
        """Whether the question is new, and its answer does not follow from what is known."""
        first, second = question.entries
        return not (
            question in self.asked or second in self._below(first) or first in self._below(second)
        )

    def side(self, question: Question) -> int:
        """1 if the first pair is known to be the more related, −1 if the second is, and else 0."""
        first, second = question.entries
        return (second in self._below(first)) - (first in self._below(second))

    def close(self, question: Question) -> None:
        """Note that a question has been asked."""
        self.asked[question] = None

    def reserve(self, question: Question) -> None:
        """Close a question, and also those that either answer to it would settle.

        Edges in both directions stand for the answer that is yet to come.
        """
        self.close(question)
        self._compare(question.first, question.second, both_ways=True)
        self._reached.clear()

    def _add(self, statement: object) -> None:
        """Add a statement's edges. Other kinds of knowledge order no entries, and are ignored."""
        match statement:
            case Chain():
                for more, less in statement.orders():
                    self._compare(more, less)
            case Similar(first, second, tolerance=0):
                self._compare(first, second, both_ways=True)
            case Bound(pair, lower, upper):
                self._bound(pair, lower, upper)
            case Independent(pair):
                self._bound(pair, 0, 0)
            case Sign(pair, sign):
                self._bound(pair, *((0, None) if sign > 0 else (None, 0)))

    def _compare(self, more: Pair, less: Pair, both_ways: bool = False) -> None:
        """Add the edge Ω[more] ≥ Ω[less] and, with `both_ways`, its reverse."""
        self.compared += [more, less]
        self._edges[frozenset(more)].add(frozenset(less))
        if both_ways:
            self._edges[frozenset(less)].add(frozenset(more))

    def _bound(self, pair: Pair, lower: float | None, upper: float | None) -> None:
        """Add the edges for lower ≤ Ω[pair] ≤ upper."""
        if lower is not None:
            self._numbers.add(lower)
            self._edges[frozenset(pair)].add(lower)
        if upper is not None:
            self._numbers.add(upper)
            self._edges[upper].add(frozenset(pair))

    def _below(self, entry: Hashable) -> set[Hashable]:
        """The nodes that can be reached from an entry, by breadth-first search."""
        if entry not in self._reached:
            reached, frontier = set(), {entry}
            while frontier:
                reached |= frontier
                frontier = set().union(*(self._edges[node] for node in frontier)) - reached
            self._reached[entry] = reached
        return self._reached[entry]
