"""Interactive multi-task relationship learning (iMTRL; Lin and Zhou, 2016).

A strategy chooses questions about the task covariance Ω, the answers become statements about Ω, and
the model is fitted again with them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..data import Data, TaskIndex
from ..errors import InputError, check_whole, unknown
from ..knowledge.statement import Statement
from ..models import AnyModel, Model, default_model
from ..solving import Solution, drop_conflicts
from .inconsistency import Inconsistency
from .informative import Informative
from .known_orders import KnownOrders
from .questions import Answer, Question
from .refitting import Refitting
from .statements import hard_statement
from .strategy import RandomQuestions, Strategy, factor_of

STRATEGIES = {"auto": Informative(), "inconsistency": Inconsistency(), "random": RandomQuestions()}


@dataclass(frozen=True)
class Round:
    """What one refit of an interview changed. `Interview.history` lists them.

    Attributes
    ----------
    n_answers : int
        The answers so far, without skips.
    objective : float
        The new fit's objective.
    converged : bool
        Whether the new fit is certified as optimal.
    weight_change, omega_change : float
        How far W and Ω moved, as a share of the larger of their old and new Frobenius norms.
    overruled : tuple of Answer
        The answers that this fit orders the other way, since the data or other answers outweigh
        them.
    """

    n_answers: int
    objective: float
    converged: bool
    weight_change: float
    omega_change: float
    overruled: tuple[Answer, ...]

    @classmethod
    def between(cls, old: Solution, new: Solution, answers: Sequence[Answer]) -> Self:
        """Compare the fits before and after a refit with these answers."""
        before, after, tasks = factor_of(old), factor_of(new), TaskIndex(new.names)
        # With the two Ω as RRᵀ and SSᵀ, ‖RRᵀ − SSᵀ‖² = ‖RᵀR‖² + ‖SᵀS‖² − 2‖RᵀS‖². That needs no
        # matrix of tasks by tasks.
        sizes = [np.sum((R.T @ R) ** 2) for R in (before, after)]
        moved = max(sum(sizes) - 2 * np.sum((before.T @ after) ** 2), 0)
        weight_size = max(np.linalg.norm(old.W), np.linalg.norm(new.W))

        def is_overruled(answer: Answer) -> bool:
            more, less = (after[tasks[a]] @ after[tasks[b]] for a, b in answer.ordered)
            return answer.reply != "same" and more < less

        return cls(
            len(answers),
            new.objective,
            new.converged,
            float(np.linalg.norm(new.W - old.W) / (weight_size or 1)),
            float(np.sqrt(moved / max(sizes))),
            tuple(filter(is_overruled, answers)),
        )

    def __str__(self) -> str:
        return (
            f"Refitted with {self.n_answers} answer{'s' * (self.n_answers != 1)}: "
            f"the coefficients moved by {self.weight_change:.1%} and the task covariance by "
            f"{self.omega_change:.1%}. The fit goes against {len(self.overruled) or 'none'} "
            "of them." + " It is not certified as the optimum." * (not self.converged)
        )


class Interview:
    """Ask an expert which tasks are more related, and refit with the answers.

    Parameters
    ----------
    model : MTRL, KMTRL, MixedModel or None
        With any loss and any starting knowledge. None is the default model. Penalties that are
        not set are tuned once, before the first question. The default model weighs the answers
        anew at each refit.
    data : TaskData or TaskStatistics
        The training data, with at least three tasks.
    strategy : {"auto", "inconsistency", "random"} or Strategy
        "auto" is `Informative`, whose answers are soft: penalties that the data can outweigh. The
        other two are the strategy of Lin and Zhou and their baseline, whose answers are hard
        constraints.
    seed : int
        Seeds the choice of questions, and the folds of any tuning.
    choosing : dict, optional
        Passed to `choose`.
    **options
        Passed to `solve`. ``method="paper"`` refits by the paper's Algorithm 1.

    Attributes
    ----------
    pending : list of Question
        Asked, and not yet answered.
    history : list of Round
        What each refit changed.
    rng : numpy.random.Generator
        For strategies to draw from.

    Examples
    --------
    >>> from mtrlcvx import MTRL, TaskData
    >>> X, Y = np.random.default_rng(0).normal(size=(2, 10, 4))
    >>> interview = Interview(MTRL(0.1, 0.1), TaskData.from_matrix(X, Y, names=list("abcd")))
    >>> for question in interview.ask(2):
    ...     _ = interview.answer(question, "first")
    >>> len(interview.answers), interview.solution.converged
    (2, True)
    """

    def __init__(
        self,
        model: AnyModel | None,
        data: Data,
        strategy: str | Strategy = "auto",
        seed: int = 0,
        *,
        choosing: dict[str, Any] | None = None,
        **options: Any,
    ) -> None:
        _check_data(data)
        self.strategy = _as_strategy(strategy)
        self._by_paper = options.get("method") == "paper"
        if self._by_paper and not self.strategy.hard:
            raise InputError(
                "The paper's algorithm cannot use soft answers. "
                "Give strategy='inconsistency' or 'random' with it."
            )
        self.rng = np.random.default_rng(seed)
        model = default_model() if model is None else model
        self._fits = Refitting(model, data, (choosing or {}) | {"seed": seed}, options)
        self._tasks = TaskIndex(data.names)
        self.pending: list[Question] = []
        self.history: list[Round] = []
        self._log: list[Answer] = []
        self._known: KnownOrders | None = None
        self._fitted_answers: list[Answer] = []

    @property
    def answers(self) -> list[Answer]:
        """The latest answer to each question, skips included."""
        return list({answer.question: answer for answer in self._log}.values())

    @property
    def statements(self) -> list[Statement]:
        """The answers as knowledge, which `write_knowledge` saves.

        A hard answer that contradicts what came before it is left out.
        """
        made = [statement for answer in self.answers for statement in self._statements(answer)]
        if not self.strategy.hard:
            return made
        known = self._fits.start.constraints
        return drop_conflicts([*known, *made], self.data.names).kept[len(known) :]

    @property
    def knowledge(self) -> list[object]:
        """The model's own knowledge, and then `statements`."""
        return [*self._fits.start.constraints, *self.statements]

    @property
    def model(self) -> Model:
        """The convex model: the one given, with the answers after its own knowledge.

        For the default it is the `Hierarchical` model whose Ω the answers have shaped.
        """
        self.refit()
        return self._fits.model

    @property
    def data(self) -> Data:
        """What the latest fit was solved on. It is standardised if the model was tuned."""
        return self._fits.data

    @property
    def fit(self) -> Solution:
        """The solution of `model` on `data`. It is refitted if the answers have changed."""
        self.refit()
        return self._fits.fit

    @property
    def solution(self) -> Solution:
        """`fit`, with coefficients in the units of the data as it was given."""
        self.refit()
        return self._fits.solution

    @property
    def log_likelihood_ratio(self) -> float | None:
        """How much likelier the answers and any starting knowledge make the data, as a logarithm.

        It is the rise in the mixed model's log marginal likelihood. When it stops rising, further
        answers add little. For another model, the mixed one is fitted to measure it, and it is None
        if that cannot take the loss or the data.
        """
        self.refit()
        return self._fits.log_likelihood_ratio(self.knowledge)

    @property
    def known(self) -> KnownOrders:
        """The known orders among Ω's entries, which tell what may still be asked."""
        if self._known is None:
            self._known = self._known_with(self.pending)
            for question in self.pending if self.strategy.independent else ():
                self._known.reserve(question)
        return self._known

    def is_settled(self, question: Question) -> bool:
        """Whether a question has been answered, or its answer follows from what is known."""
        return not self._known_with([]).is_open(question)

    def ask(self, count: int = 5) -> list[Question]:
        """Choose new questions, and add them to `pending`.

        Parameters
        ----------
        count : int
            The most to choose.

        Returns
        -------
        list of Question
            It is empty when no question is left.
        """
        check_whole(count, "The number of questions")
        self.refit()
        batch: list[Question] = []
        # A strategy may look at only a sample, so it is consulted until it finds nothing more.
        while len(batch) < count and (found := self._take(count - len(batch))):
            batch += found
        return batch

    def answer(self, question: Question, reply: str, sureness: str = "likely") -> list[Statement]:
        """Record an answer. A later answer to the same question replaces it.

        Parameters
        ----------
        question : Question
            It need not be one that `ask` chose.
        reply : {"first", "second", "same", "skip"}
            The pair that is the more related, a tie, or no opinion.
        sureness : {"guess", "likely", "certain"}
            A soft answer counts half, once or twice.

        Returns
        -------
        list
            The answer as statements. A skip makes none.
        """
        answer = Answer(question, reply, sureness)
        self._check_tasks(question)
        if self._by_paper and reply == "same":
            raise InputError("The paper's algorithm takes only orders. Reply 'skip' for a tie.")
        self._log.append(answer)
        self.pending = [other for other in self.pending if other != question]
        self._known = None
        return self._statements(answer)

    def undo(self) -> Answer:
        """Take back the last answer, and return it. Its question is pending again."""
        if not self._log:
            raise InputError("There is no answer to undo.")
        answer = self._log.pop()
        if all(other.question != answer.question for other in self._log):
            self.pending.insert(0, answer.question)
        self._known = None
        return answer

    def refit(self) -> Round | None:
        """Solve again from the last fit if the answers have changed, and say what that did.

        Reading `solution` or asking for questions does this by itself.
        """
        if (answers := self._unskipped()) == self._fitted_answers:
            return None
        before = self._fits.fit
        self._fits.refit(self.knowledge)
        self.history.append(Round.between(before, self._fits.fit, answers))
        self._fitted_answers = answers
        return self.history[-1]

    def _take(self, count: int) -> list[Question]:
        """Take up to `count` open questions from one pass over the strategy's proposals."""
        known, taken = self.known, []
        for question in self.strategy.questions(self):
            if known.is_open(question):
                self._check_tasks(question)
                # `independent` also rules out any question that this one's answer could settle.
                known.reserve(question) if self.strategy.independent else known.close(question)
                self.pending.append(question)
                taken.append(question)
                if len(taken) == count:
                    break
        return taken

    def _check_tasks(self, question: Question) -> None:
        """Refuse a question that names an unknown task."""
        self._tasks.positions([*question.first, *question.second])

    def _known_with(self, pending: list[Question]) -> KnownOrders:
        """The orders that the knowledge and the answers imply, with `pending` counted as asked."""
        knowledge = [*self._fits.start.constraints, *map(hard_statement, self._unskipped())]
        return KnownOrders(knowledge, [*(answer.question for answer in self._log), *pending])

    def _unskipped(self) -> list[Answer]:
        return [answer for answer in self.answers if answer.reply != "skip"]

    def _statements(self, answer: Answer) -> list[Statement]:
        """An answer as a constraint or as penalties, as the strategy prescribes."""
        if answer.reply == "skip":
            return []
        if self.strategy.hard:
            return [hard_statement(answer)]
        return self._fits.soft_answers.statements(answer)


def _check_data(data: Data) -> None:
    if not isinstance(data, Data):
        raise InputError(f"Expected TaskData or TaskStatistics, not a {type(data).__name__}.")
    if data.n_tasks < 3:
        raise InputError(
            "An interview compares pairs of tasks, so it needs at least three tasks, "
            f"but the data has {data.n_tasks}."
        )


def _as_strategy(strategy: str | Strategy) -> Strategy:
    if isinstance(strategy, Strategy):
        return strategy
    if strategy not in STRATEGIES:
        raise unknown("strategy", strategy, STRATEGIES)
    return STRATEGIES[strategy]
