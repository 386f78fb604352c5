"""The default strategy: ask where an answer is both in doubt and likely to move the fit."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..data import Array, TaskIndex
from ..data.arrays import Indices
from .questions import Question
from .strategy import InterviewState, Strategy, factor_of, sample_triples

# These were chosen on synthetic problems, with other seeds than those of benchmarks/answers.py.
ERROR_SCALE = 0.5
CROSS_ERROR = 2.0
CLOSENESS_BONUS = 0.8
TASK_FATIGUE = 0.3
PAIR_FATIGUE = 0.3


@dataclass(frozen=True)
class Informative(Strategy):
    """Ask "Is A more related to B or to C?" where the fit is least sure, and it matters most.

    With Ω = RRᵀ, the question asks for the sign of t = rₐ·(r_b − r_c). If each row of R has an
    error of variance u, then t has the variance s² ≈ uₐ‖r_b − r_c‖² + γuₐ(u_b + u_c). The answer
    moves the expected t by about s·exp(−t²/2s²), and the score is s² times that. It is raised
    where B and C both look close to A, since A borrows from the tasks that are close to it. A task
    has a smaller u the more rows it has and the more it was asked about, which spreads a batch.

    Only R and a fixed number of sampled questions are read, so the work does not grow as K².

    Examples
    --------
    >>> Informative().hard
    False
    """

    def questions(self, interview: InterviewState) -> Iterator[Question]:
        data, known = interview.data, interview.known
        compared = TaskIndex(data.names).positions([t for pair in known.compared for t in pair])
        candidates = Candidates(
            sample_triples(data.n_tasks, interview.rng),
            factor_of(interview.fit),
            data.mass,
            compared.reshape(-1, 2),
        )
        while candidates.left.any():
            scores = candidates.log_scores()
            while candidates.left.any():
                best = int(np.where(candidates.left, scores, -np.inf).argmax())
                candidates.left[best] = False
                question = Question.at(candidates.rows[best], data.names, np.exp(scores[best]))
                if known.is_open(question):
                    candidates.count_as_asked(best)
                    yield question
                    break


class Candidates:
    """Questions (a, b, a, c), and how often their tasks and pairs have come up."""

    def __init__(self, rows: Indices, factor: Array, mass: Array, compared: Indices) -> None:
        n_tasks = len(factor)
        self.rows, self.left = rows, np.ones(len(rows), dtype=bool)
        self.a, self.b, _, self.c = np.ascontiguousarray(rows.T)

        # No task counts as more than averagely variable, or a few outliers get all the questions.
        variances = np.sum(factor**2, axis=1, keepdims=True)
        R = factor / np.sqrt(np.maximum(variances, 1 / n_tasks))
        anchor, apart = R[self.a], R[self.b] - R[self.c]
        self.difference = np.einsum("qr,qr->q", anchor, apart)
        self.distance = np.einsum("qr,qr->q", apart, apart)
        self.closeness = 2 * np.einsum("qr,qr->q", anchor, R[self.c]) + self.difference

        self.scarcity = 1 / (1 + mass / mass.mean())
        self.task_uses = np.bincount(compared.ravel(), minlength=n_tasks)
        pairs = np.sort(np.vstack([rows[:, :2], rows[:, 2:], compared]), axis=1)
        _, ids = np.unique(pairs @ [n_tasks, 1], return_inverse=True)
        self.pair_ids = ids[: 2 * len(rows)].reshape(2, -1)
        self.pair_uses = np.bincount(ids[2 * len(rows) :], minlength=len(ids))

    def log_scores(self) -> Array:
        error = self.scarcity / (1 + TASK_FATIGUE * self.task_uses)
        error /= error.mean()
        others = error[self.b] + error[self.c]
        variance = ERROR_SCALE**2 * error[self.a] * (self.distance + CROSS_ERROR * others)
        return (
            1.5 * np.log(variance)
            - self.difference**2 / (2 * variance)
            + CLOSENESS_BONUS * self.closeness
            - np.log1p(PAIR_FATIGUE * self.pair_uses[self.pair_ids].sum(axis=0))
        )

    def count_as_asked(self, index: int) -> None:
        np.add.at(self.task_uses, self.rows[index], 1)
        self.pair_uses[self.pair_ids[:, index]] += 1
