"""Fitting an interview's model again as its knowledge grows."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from ..data import Data
from ..errors import InputError
from ..models import KMTRL, MTRL, Model
from ..models.problem import Problem
from ..selection.choice import Choice
from ..selection.default import choose
from ..solving import Solution, solve
from .statements import SoftAnswers


class Refitting:
    """Penalties are tuned once. The default model alone is chosen anew, to weigh the answers.

    Attributes
    ----------
    start : KMTRL
        The model with its own knowledge. Only the default's penalties are left unset.
    model, data, fit
        The latest convex model, the data as it sees it, and its optimum.
    """

    def __init__(
        self, model: Model, data: Data, choosing: dict[str, Any], options: dict[str, Any]
    ) -> None:
        self.start, self._given = as_kmtrl(model), data
        self._choosing, self._options = choosing, options
        self.data, self.model = data, model
        self._choice: Choice | None = None
        if self.start.unset:
            choice = self._choose(self.start)
            if choice.posterior is not None:
                self.fit = choice.solve_scaled(data, **options)
                return
            self.start = as_kmtrl(choice.model)
        self.model = self.start
        self._first_fit = self.fit = solve(self.start, self.data, **options)

    def refit(self, knowledge: Sequence[Any]) -> None:
        informed = self.start.replace(constraints=knowledge)
        if informed.unset:
            self.fit = self._choose(informed).solve_scaled(self._given, **self._options)
        else:
            warm = None if self._options.get("method") == "paper" else self.fit
            self.fit, self.model = solve(informed, self.data, start=warm, **self._options), informed

    @property
    def solution(self) -> Solution:
        """`fit`, with coefficients in the units of the data as it was given."""
        return self.fit if self._choice is None else self._choice.scaling.restore(self.fit)

    @cached_property
    def soft_answers(self) -> SoftAnswers:
        plain = self.start.replace(constraints=(), epsilon=0.0)
        if plain.unset:
            return SoftAnswers.for_default(self.data.n_tasks)
        is_start = not self.start.constraints and not self.start.epsilon
        fit = self._first_fit if is_start else solve(plain, self.data)
        return SoftAnswers.for_fit(fit, Problem.bind(plain, self.data).spread)

    def _choose(self, model: KMTRL) -> Choice:
        choice = self._choice = choose(self._given, model, **self._choosing)
        self.model, self.data = choice.model, choice.scaling.apply(self._given)
        return choice


def as_kmtrl(model: Model) -> KMTRL:
    """The same model with room for knowledge."""
    if not isinstance(model, KMTRL | MTRL):
        raise InputError(
            f"An interview needs a model that learns a task covariance, MTRL or KMTRL, "
            f"not {type(model).__name__}."
        )
    return KMTRL(**model.get_params(deep=False))
