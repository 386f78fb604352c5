"""Questions whose answer is both uncertain and likely to move the fit.

This is a heuristic form of uncertainty sampling. With Ω = RRᵀ and rₖ the rows of R, "Is A more
related to B or to C?" asks for the sign of t = Ω[a, b] − Ω[a, c] = rₐ·(r_b − r_c). If rₖ has an
error of variance uₖ, then t has about the variance

    s² = uₐ‖r_b − r_c‖² + γuₐ(u_b + u_c),  with γ = `CROSS_ERROR`.

For a normal t, learning its sign moves its mean by an amount of order s·exp(−t²/2s²). A question's
score is s² times that, with two more factors. One favours a B and a C that are both close to A,
since A borrows strength from its neighbours. The other discounts pairs that were already asked
about. uₖ falls with the task's rows and with the questions about it, so that a batch covers many
tasks.

Ω is the covariance matrix of the K tasks.
"""

from collections.abc import Iterator

import numpy as np

from ..data import Array, TaskIndex
from ..data.arrays import Indices
from .questions import Question
from .strategy import InterviewState, factor_of, sample_triples

# These were chosen on synthetic problems, with other seeds than those of benchmarks/answers.py.
ERROR_SCALE = 0.5  # Multiplies s. More favours high variance, and less favours near ties.
CROSS_ERROR = 2.0  # γ, the weight of the product of two rows' errors.
CLOSENESS_BONUS = 0.8  # The weight of Ω[a, b] + Ω[a, c] in the log score.
# After n uses, a task's uₖ or a pair's score is divided by 1 + n times these. More varies the
# questions, and less stays with the most uncertain tasks.
TASK_REPEAT_DISCOUNT = 0.3
PAIR_REPEAT_DISCOUNT = 0.3


def near_tie_questions(interview: InterviewState) -> Iterator[Question]:
    """Yield the best open question, then score the rest again as if it had been asked."""
    data, known = interview.data, interview.known
    compared = TaskIndex(data.names).positions([t for pair in known.compared for t in pair])
    candidates = Candidates(
        sample_triples(data.n_tasks, interview.rng),
        factor_of(interview.fit),
        data.mass,
        compared.reshape(-1, 2),
    )
    while candidates.remaining.any():
        scores = candidates.log_scores()
        while candidates.remaining.any():
            best = int(np.where(candidates.remaining, scores, -np.inf).argmax())
            candidates.remaining[best] = False
            question = Question.at(candidates.rows[best], data.names, np.exp(scores[best]))
            if known.is_open(question):
                candidates.count_as_asked(best)
                yield question
                break


class Candidates:
    """A sample of questions, with the terms of their scores.

    Parameters
    ----------
    rows : array of n × 4
        The positions (a, b, a, c) of each question's tasks.
    factor : array of K × r
        R, with Ω = RRᵀ.
    mass : array of K
        The total weight of each task's rows.
    compared : array of m × 2
        The pairs of tasks in earlier comparisons, with repeats.
    """

    def __init__(self, rows: Indices, factor: Array, mass: Array, compared: Indices) -> None:
        n_tasks = len(factor)
        self.rows, self.remaining = rows, np.ones(len(rows), dtype=bool)
        self.a, self.b, _, self.c = np.ascontiguousarray(rows.T)

        # Scale R so that the mean variance is 1, and cap each task's at 1. Otherwise a few tasks
        # with large coefficients would get all the questions.
        variances = np.sum(factor**2, axis=1, keepdims=True)
        R = factor / np.sqrt(np.maximum(variances, 1 / n_tasks))
        anchor, apart = R[self.a], R[self.b] - R[self.c]
        self.difference = np.einsum("qr,qr->q", anchor, apart)  # t
        self.distance = np.einsum("qr,qr->q", apart, apart)  # ‖r_b − r_c‖²
        # Ω[a, b] + Ω[a, c]
        self.closeness = 2 * np.einsum("qr,qr->q", anchor, R[self.c]) + self.difference

        self.prior_variance = 1 / (1 + mass / mass.mean())  # uₖ before any question.
        self.task_uses = np.bincount(compared.ravel(), minlength=n_tasks)
        # Number the distinct pairs that occur, so that counting their uses needs no K × K matrix.
        pairs = np.sort(np.vstack([rows[:, :2], rows[:, 2:], compared]), axis=1)
        _, ids = np.unique(pairs @ [n_tasks, 1], return_inverse=True)
        self.pair_ids = ids[: 2 * len(rows)].reshape(2, -1)
        self.pair_uses = np.bincount(ids[2 * len(rows) :], minlength=len(ids))

    def log_scores(self) -> Array:
        """log(s³ exp(−t²/2s²)) for each question, plus the bonus and less the discount."""
        error = self.prior_variance / (1 + TASK_REPEAT_DISCOUNT * self.task_uses)
        error /= error.mean()
        others = error[self.b] + error[self.c]
        variance = ERROR_SCALE**2 * error[self.a] * (self.distance + CROSS_ERROR * others)
        return (
            1.5 * np.log(variance)
            - self.difference**2 / (2 * variance)
            + CLOSENESS_BONUS * self.closeness
            - np.log1p(PAIR_REPEAT_DISCOUNT * self.pair_uses[self.pair_ids].sum(axis=0))
        )

    def count_as_asked(self, index: int) -> None:
        """Discount the tasks and the pairs of this question in later scores."""
        np.add.at(self.task_uses, self.rows[index], 1)
        self.pair_uses[self.pair_ids[:, index]] += 1
