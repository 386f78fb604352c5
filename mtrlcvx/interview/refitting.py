"""Fitting an interview's model again as its knowledge grows."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, cast

from ..data import Data
from ..errors import InputError
from ..models import KMTRL, MTRL, AnyModel, MixedModel, Model
from ..models.problem import Problem
from ..selection.choice import Choice
from ..selection.choosing import choose
from ..solving import Solution, solve
from ..solving.scaling import Scaling
from .statements import SoftAnswers


class Refitting:
    """An interview's latest fit, and the way to the next one.

    Unset penalties are tuned once, and each refit starts from the last optimum. A mixed model is
    estimated anew each time, since its marginal likelihood decides how much the answers count.

    Attributes
    ----------
    start : KMTRL or MixedModel
        The model before any answer: with its own knowledge, and any penalties set.
    model, data, fit
        The latest convex model, the scaled data that it was solved on, and its optimum.
    """

    model: Model
    fit: Solution

    def __init__(
        self, model: AnyModel, data: Data, choosing: dict[str, Any], options: dict[str, Any]
    ) -> None:
        """`choosing` has options of `choose`, and `options` those of `solve`."""
        self.start, self.data, self._given = taking_knowledge(model), data, data
        self._choosing, self._options = choosing, options
        self._scaling: Scaling | None = None
        self._log_likelihoods: dict[bool, float | None] = {}  # With the knowledge, and without.
        if isinstance(self.start, MixedModel) or self.start.unset:
            choice = self._choose(self.start)
            if choice.mixed_fit is not None:
                self.fit = choice.solve_scaled(data)
                return
            self.start = taking_knowledge(choice.model)
        assert isinstance(self.start, KMTRL)
        self.model = self.start
        self._first_fit = self.fit = solve(self.start, self.data, **options)

    def refit(self, knowledge: Sequence[Any]) -> None:
        """Fit with this knowledge in place of the model's own."""
        informed = self.start.replace(constraints=knowledge)
        self._log_likelihoods.pop(True, None)
        if isinstance(informed, MixedModel):
            choice = self._choose(informed)
            # `choose` has applied the options to a mixed fit, but not to a fallback from it.
            options = {} if choice.mixed_fit else self._options
            self.fit = choice.solve_scaled(self._given, **options)
        else:
            warm = None if self._options.get("method") == "paper" else self.fit
            self.fit, self.model = solve(informed, self.data, start=warm, **self._options), informed

    @property
    def solution(self) -> Solution:
        """`fit`, with coefficients in the units of the data as it was given."""
        return self.fit if self._scaling is None else self._scaling.restore(self.fit)

    @cached_property
    def soft_answers(self) -> SoftAnswers:
        """The rule that turns an answer into soft statements, sized by a fit without knowledge."""
        if isinstance(self.start, MixedModel):
            return SoftAnswers.for_mixed_model(self.data.n_tasks)
        plain = self.start.replace(constraints=(), epsilon=0.0)
        is_start = not self.start.constraints and not self.start.epsilon
        fit = self._first_fit if is_start else solve(plain, self.data)
        return SoftAnswers.for_fit(fit, Problem.bind(plain, self.data).null_loss)

    def log_likelihood_ratio(self, knowledge: Sequence[Any]) -> float | None:
        """The mixed model's log marginal likelihood with this knowledge, less that without."""
        without, informed = self._log_likelihood(()), self._log_likelihood(knowledge)
        return None if without is None or informed is None else informed - without

    def _log_likelihood(self, knowledge: Sequence[Any]) -> float | None:
        if (key := bool(knowledge)) not in self._log_likelihoods:
            # Unlike the default, a model that is named does not fall back on a search.
            own = self.start.get_params(deep=False) if isinstance(self.start, MixedModel) else {}
            model = MixedModel(**own).replace(loss=self.start.loss, constraints=knowledge)
            try:
                fit = choose(self._given, model, **self._choosing).mixed_fit
            except InputError:  # The mixed model does not take this loss, data or option.
                fit = None
            self._log_likelihoods[key] = None if fit is None else fit.log_marginal_likelihood
        return self._log_likelihoods[key]

    def _choose(self, model: KMTRL | MixedModel) -> Choice:
        choice = choose(self._given, model, solving=self._options, **self._choosing)
        self.model, self._scaling = choice.model, choice.scaling
        self.data = choice.scaling.apply(self._given)
        if choice.mixed_fit is not None:
            self._log_likelihoods[bool(model.constraints)] = (
                choice.mixed_fit.log_marginal_likelihood
            )
        return choice


def taking_knowledge(model: AnyModel) -> KMTRL | MixedModel:
    """A copy of the model that has the parameter `constraints`, so `MTRL` becomes `KMTRL`."""
    if isinstance(model, MixedModel):
        return cast(KMTRL | MixedModel, model.replace())
    if not isinstance(model, KMTRL | MTRL):
        raise InputError(
            f"An interview needs a model that learns a task covariance, MixedModel, MTRL or KMTRL, "
            f"not {type(model).__name__}."
        )
    return KMTRL(**model.get_params(deep=False))
