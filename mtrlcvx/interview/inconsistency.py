"""The query strategy of Lin and Zhou (2016): their Definition 2 and Algorithm 3.

It compares the learnt task covariance Ω with Ω̂ = (WᵀW)^½ / tr (WᵀW)^½, which is the optimal one
for the same W without constraints. It asks about the two entries whose difference changes most from
one to the other. K tasks give about K⁴/8 such questions, so the best are found by branch and bound.

W holds the coefficients, with a row for each of d features and a column for each of K tasks.
"""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import TypeAlias

import numpy as np

from ..data import Array
from ..errors import InputError
from ..terms.covariance import closed_form_factor
from .questions import Question
from .strategy import InterviewState, RandomQuestions, Strategy, factor_of

MAX_TASKS = 3000  # Ω and Ω̂ are held as dense K × K matrices.
LEAF_SIZE = 64  # Shorter spans are compared in full, which costs less than branching on them.
ROUNDING = 1e-12  # Ω and Ω̂ count as equal if no entry differs by this much.

Span: TypeAlias = tuple[int, int]  # The start and the end of a range of sorted entries.
Ranked: TypeAlias = tuple[tuple[int, int], tuple[int, int], float]


@dataclass(frozen=True)
class Inconsistency(Strategy):
    """The paper's strategy: ask where the learnt Ω and the closed form Ω̂ of its W disagree most.

    At an optimum with the model's `epsilon` at 0 and no binding constraint, Ω = Ω̂ and every score
    is 0. The paper does not cover that case. The questions are then drawn at random.

    Parameters
    ----------
    hard : bool
        Answers become constraints, as in the paper. Otherwise they become penalties.

    Examples
    --------
    >>> Inconsistency().hard, Inconsistency(hard=False).hard
    (True, False)
    """

    hard: bool = True
    independent = False

    def questions(self, interview: InterviewState) -> Iterator[Question]:
        """Yield the questions in the order of Definition 2, and random ones after those."""
        names = interview.data.names
        if len(names) > MAX_TASKS:
            raise InputError(
                f"The inconsistency strategy reads all of Ω, and takes at most {MAX_TASKS} tasks, "
                f"not {len(names)}. Use strategy='auto'."
            )
        fit = interview.fit
        omega, estimate = (
            R @ R.T for R in (factor_of(fit), closed_form_factor(fit.components["W"]))
        )
        count, exhausted = 64, np.abs(omega - estimate).max() < ROUNDING
        while not exhausted:
            # Each list starts with the previous one. The interview skips those repeats.
            ranked = most_inconsistent(omega, estimate, count)
            yield from (Question.at((*a, *b), names, score) for a, b, score in ranked)
            count, exhausted = 4 * count, len(ranked) < count
        for question in RandomQuestions().questions(interview):
            yield Question(question.first, question.second, score=0.0)


def most_inconsistent(omega: Array, estimate: Array, count: int) -> list[Ranked]:
    """Rank comparisons of two off-diagonal entries by Definition 2, without listing them all.

    With Δ and Δ̂ the differences of the entries in `omega` and in `estimate`, the score is
    sign(ΔΔ̂)·|Δ − Δ̂|. Negative scores come first and then positive ones, each by falling size.
    A score of 0, or one whose sign is 0/0, is left out.

    Returns
    -------
    list of (pair, pair, score)
        At most `count` comparisons. A pair holds two tasks' positions.

    Examples
    --------
    >>> omega = np.array([[9, 3, 1], [3, 9, 7], [1, 7, 9]])
    >>> estimate = np.array([[9, 1, 2], [1, 9, 4], [2, 4, 9]])
    >>> most_inconsistent(omega, estimate, 2)
    [((0, 1), (0, 2), -3.0), ((1, 2), (0, 2), 4.0)]
    """
    rows, columns = np.triu_indices(len(omega), 1)
    order = np.argsort(omega[rows, columns], kind="stable")
    rows, columns = rows[order], columns[order]
    x, y = omega[rows, columns], estimate[rows, columns]
    ranked: list[Ranked] = []
    for sign in (-1, 1):
        if len(ranked) < count:
            for size, *entries in _largest(x, y, sign, count - len(ranked)):
                first, second = ((int(rows[at]), int(columns[at])) for at in map(int, entries))
                ranked.append((first, second, sign * float(size)))
    return ranked


def _largest(x: Array, y: Array, sign: int, count: int) -> Array:
    """The `count` largest scores of one sign, as rows (|score|, e, f) for entries e and f.

    x and y list the entries of Ω and Ω̂, sorted by x. With δ = x − y, |score| = δ[e] − δ[f]. For e
    in one span of entries and f in another, that is at most the first span's largest δ less the
    second's smallest. Best-first branch and bound halves the pair of spans with the highest such
    bound, until no bound exceeds the scores already found.
    """
    delta = x - y

    @cache
    def extremes(span: Span) -> tuple[float, float, float, float]:
        part = slice(*span)
        return delta[part].min(), delta[part].max(), y[part].min(), y[part].max()

    def bound(upper: Span, lower: Span) -> float:
        (_, most, y_least, _), (least, _, _, y_most) = extremes(upper), extremes(lower)
        # Opposite orders with δ[e] > δ[f] need x[e] > x[f] and y[e] < y[f].
        can_disagree = x[upper[1] - 1] > x[lower[0]] and y_least < y_most
        return most - least if sign > 0 or can_disagree else 0.0

    best, threshold = np.empty((0, 3)), 0.0
    everything = (0, len(x))
    queue = [(-bound(everything, everything), everything, everything)]
    while queue and -queue[0][0] > threshold:
        _, upper, lower = heapq.heappop(queue)
        if max(upper[1] - upper[0], lower[1] - lower[0]) > LEAF_SIZE:
            for spans in product(_halves(upper), _halves(lower)):
                heapq.heappush(queue, (-bound(*spans), *spans))
            continue
        e, f = np.mgrid[slice(*upper), slice(*lower)]
        sizes = delta[e] - delta[f]
        kept = (sizes > threshold) & (np.sign(x[e] - x[f]) * np.sign(y[e] - y[f]) == sign)
        best = np.vstack([best, np.column_stack([sizes[kept], e[kept], f[kept]])])
        best = best[np.argsort(-best[:, 0], kind="stable")[:count]]
        threshold = best[-1, 0] if len(best) == count else 0.0
    return best


def _halves(span: Span) -> tuple[Span, Span]:
    middle = sum(span) // 2
    return (span[0], middle), (middle, span[1])
