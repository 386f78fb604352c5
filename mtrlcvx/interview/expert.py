"""A simulated expert, and the curve of a fit's error against the number of questions asked."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd

from ..data import ArrayLike, Names, TaskIndex, as_numbers, column_names
from ..data.tasks import as_names
from ..errors import InputError, check_whole
from ..solving import Solution
from ..terms.covariance import closed_form_factor
from ..terms.parameters import as_symmetric, check_number
from .loop import Interview
from .questions import Question


class SimulatedExpert:
    """Answers questions from a reference task covariance Ω.

    Call it with a question. It replies with the pair of tasks whose entry of Ω is the larger.

    Parameters
    ----------
    omega : array or DataFrame of K × K
        The covariance that it takes for the truth.
    names : list, optional
        The tasks of its rows. The default is a DataFrame's columns, or else 0 to K − 1.
    error_rate : float
        The probability that a reply is the wrong way round.
    skip_below : float
        It skips a question whose entries differ by at most this share of Ω's mean variance.
    seed : int
        Seeds its errors.

    Examples
    --------
    >>> expert = SimulatedExpert([[3, 2, 0], [2, 3, 0], [0, 0, 3]], names=["oak", "ash", "fir"])
    >>> expert(Question(("oak", "fir"), ("oak", "ash")))
    'second'
    """

    def __init__(
        self,
        omega: ArrayLike | pd.DataFrame,
        names: Names | None = None,
        *,
        error_rate: float = 0.0,
        skip_below: float = 0.0,
        seed: int | None = 0,
    ) -> None:
        check_number(skip_below, "skip_below")
        check_number(error_rate, "error_rate")
        if error_rate > 1:
            raise InputError(f"error_rate is a chance, from 0 to 1, not {error_rate}.")
        self.omega = as_symmetric(omega, "omega")
        names = column_names(omega) if names is None else names
        self.tasks = TaskIndex(as_names(names, len(self.omega), "task"))
        self.error_rate, self.skip_below = error_rate, skip_below
        self.rng = np.random.default_rng(seed)

    @classmethod
    def from_weights(cls, W: ArrayLike, names: Names | None = None, **options: Any) -> Self:
        """An expert who knows the true coefficients, and answers from Ω = (WᵀW)^½ / tr (WᵀW)^½.

        Parameters
        ----------
        W : array of d × K
            The coefficients, with a column for each task.
        names, **options
            As for the class.

        Examples
        --------
        >>> expert = SimulatedExpert.from_weights([[1, 1, -1], [2, 1, 0]])
        >>> expert(Question((0, 1), (0, 2)))
        'first'
        """
        factor = closed_form_factor(as_numbers(W, "W"))
        return cls(factor @ factor.T, names, **options)

    def __call__(self, question: Question) -> str:
        pairs = question.first, question.second
        first, second = (self.omega[self.tasks[a], self.tasks[b]] for a, b in pairs)
        if abs(first - second) <= self.skip_below * self.omega.diagonal().mean():
            return "skip"
        errs = self.rng.random() < self.error_rate
        return "first" if (first > second) != errs else "second"


def learning_curve(
    interview: Interview,
    expert: Callable[[Question], str],
    error: Callable[[Solution], float],
    total: int = 40,
    batch: int = 5,
) -> pd.DataFrame:
    """Put questions to an expert in batches, and measure the error after each refit.

    This is Algorithm 4 of Lin and Zhou (2016). Their scheme kMTRL-a-b is ``batch=a, total=b``.

    Parameters
    ----------
    interview : Interview
        It chooses the questions, and keeps the answers.
    expert : callable
        Gives the reply to a question, as a `SimulatedExpert` does.
    error : callable
        Gives the error of a solution, for example on test data.
    total, batch : int
        The number of questions in all, and between two refits.

    Returns
    -------
    DataFrame
        `questions`, `answers` (without skips) and `error`, at the start and after each batch.
        It ends early if no question is left.

    Examples
    --------
    >>> from mtrlcvx import MTRL, TaskData
    >>> X, W = np.random.default_rng(0).normal(size=(2, 6, 6))
    >>> interview = Interview(MTRL(0.1, 0.1), TaskData.from_matrix(X, X @ W))
    >>> expert = SimulatedExpert.from_weights(W)
    >>> curve = learning_curve(interview, expert, lambda fit: np.linalg.norm(fit.W - W), 10, 5)
    >>> curve["questions"].tolist()
    [0, 5, 10]
    """
    check_whole(total, "total")
    check_whole(batch, "batch")
    asked = answered = 0
    points = [(asked, answered, error(interview.solution))]
    while asked < total and (questions := interview.ask(min(batch, total - asked))):
        for question in questions:
            reply = expert(question)
            interview.answer(question, reply)
            answered += reply != "skip"
        asked += len(questions)
        points.append((asked, answered, error(interview.solution)))
    return pd.DataFrame(points, columns=["questions", "answers", "error"])
