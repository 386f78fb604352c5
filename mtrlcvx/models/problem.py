"""A model bound to data: what every route starts from, and what it hands back."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from ..data import Array, Data, TaskData, TaskStatistics
from ..errors import InputError, listing
from ..knowledge.compiled import Knowledge, compile_knowledge
from ..terms import EqualColumns, Loss, NonNegative, Penalty, TaskCovariance
from .base import Model

SHARED = "shared"


@dataclass(frozen=True)
class Problem:
    """Minimise the loss at the sum of the components, plus each component's penalties.

    Attributes
    ----------
    data : TaskData or TaskStatistics
        Class labels are −1 and +1 here.
    components : dict
        Each component's terms, without those that vanish. The shared one is among them.
    intercept_ridge : float
        γ in (γ/2) Σ (bₖ − mean b)².
    fit_intercept : bool
        With False, b is 0, and so is `intercept_ridge`.
    """

    data: Data
    loss: Loss
    weighting: str
    components: dict[str, list[Penalty]]
    intercept_ridge: float = 0.0
    fit_intercept: bool = True

    @classmethod
    def bind(cls, model: Model, data: Data) -> Self:
        """Check that the model and the data suit each other, and join them."""
        check_arguments(model, data)
        components = {
            name: [term for term in _penalties(terms, name) if not term.vanishes]
            for name, terms in model.components(data).items()
        }
        if not components or SHARED in components:
            raise InputError(f"A model needs a component, and none may be called {SHARED!r}.")
        intercept_ridge = 0.0
        if model.shared is not None:
            components[SHARED] = [EqualColumns(model.shared.alpha or 0.0)]
            intercept_ridge = (model.shared.intercept or 0.0) * model.fit_intercept
        if model.nonnegative:
            components = {name: [*terms, NonNegative()] for name, terms in components.items()}
        loss = model.loss_term
        if not loss.quadratic:
            if not data.has_rows:
                raise InputError("TaskStatistics serve only the squared loss. Pass the rows.")
            rows = data.as_rows()
            data = replace(rows, y=loss.targets(rows.y))
        problem = cls(data, loss, model.weighting, components, intercept_ridge, model.fit_intercept)
        if sum(isinstance(term, TaskCovariance) for term in problem.terms) > 1:
            raise InputError("A model can learn only one task covariance.")
        return problem

    @property
    def terms(self) -> list[Penalty]:
        return [term for terms in self.components.values() for term in terms]

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of W."""
        return self.data.n_features, self.data.n_tasks

    @cached_property
    def covariance(self) -> TaskCovariance | None:
        """The term that learns Ω, if there is one."""
        return next((term for term in self.terms if isinstance(term, TaskCovariance)), None)

    @property
    def related(self) -> str:
        """The name of the component whose task covariance is learnt."""
        return next(
            name
            for name, terms in self.components.items()
            if any(term is self.covariance for term in terms)
        )

    @cached_property
    def knowledge(self) -> Knowledge:
        constraints = () if self.covariance is None else self.covariance.constraints
        return compile_knowledge(constraints, self.data.names)

    def with_covariance(self, covariance: TaskCovariance | None) -> Self:
        """The same problem with another covariance term, or with none."""
        swapped = [] if covariance is None else [covariance]
        others = [term for term in self.components[self.related] if term is not self.covariance]
        return replace(self, components=self.components | {self.related: others + swapped})

    @cached_property
    def costs(self) -> Array:
        """Each observation's factor in the loss."""
        rows = self.data.as_rows()
        return rows.weights * rows.task_scale(self.weighting)[rows.task]

    @cached_property
    def spread(self) -> float:
        """The size of the loss, which follows the units of y."""
        means = self.data.target_moments()[0]
        within = float(self.task_spreads.sum())
        if self.loss.binary or within > 1e-24 * (means @ means):
            return within
        return len(means) * float(np.var(means)) or 1.0  # Every task's target is constant.

    @cached_property
    def task_spreads(self) -> Array:
        """The loss of predicting each task's mean target, or about 1 for labels."""
        means, scatter = self.data.target_moments()
        if not self.loss.quadratic:
            rows = self.data.as_rows()
            scatter = rows.task_totals(self.loss.dispersion(means[rows.task], rows.y))
        return self.data.task_scale(self.weighting) * scatter

    def gap(self, objective: float, lower_bound: float) -> float:
        """The share of the objective by which it may exceed the optimum.

        An objective near 0 is known only up to rounding, so 1e-7 of the spread is its floor.
        """
        if not np.isfinite(objective):
            return np.inf
        return max(objective - lower_bound, 0.0) / max(abs(objective), 1e-7 * self.spread)

    def as_rows(self) -> Self:
        """The problem with rows for its data, also if it was given statistics."""
        return self if self.data.has_rows else replace(self, data=self.data.as_rows())

    @property
    def soft_unit(self) -> float:
        """The weight of a soft statement with confidence 1: the loss of one typical row."""
        return self.spread / float(self.data.mass.sum())


@dataclass
class Answer:
    """A point that a route returns, with what the route knows about it.

    Attributes
    ----------
    factor : array of K × r, or None
        R with Ω = RRᵀ.
    multipliers : array, or None
        One for each of the knowledge's rows.
    normals : list of K × K arrays
        The multiplier of each of the knowledge's regions.
    totals : array, or None
        Each constraint's multipliers, summed, from a route that does not use the rows.
    history : list
        (iteration, objective, lower bound) at each check.
    """

    components: dict[str, Array]
    b: Array
    objective: float = np.inf
    lower_bound: float = -np.inf
    factor: Array | None = None
    multipliers: Array | None = None
    normals: list[Array] = field(default_factory=list)
    totals: Array | None = None
    n_iter: int = 0
    history: list[tuple[int, float, float]] = field(default_factory=list)

    @property
    def W(self) -> Array:
        return np.sum(list(self.components.values()), axis=0)


def check_arguments(model: Model, data: Data) -> None:
    """Require a model with every penalty set, and data in one of the two containers."""
    if not isinstance(model, Model):
        raise InputError(f"Expected a model, such as MTRL(0.1, 0.1), not {model!r}.")
    if not isinstance(data, TaskData | TaskStatistics):
        raise InputError(f"Expected TaskData or TaskStatistics, not a {type(data).__name__}.")
    if model.unset:
        raise InputError(
            f"{type(model).__name__} has no value for {listing(model.unset)}. "
            "Set one, or let an estimator tune it."
        )


def _penalties(terms: object, name: str) -> list[Penalty]:
    if not isinstance(terms, list | tuple) or not all(isinstance(t, Penalty) for t in terms):
        raise InputError(f"Component {name!r} must be a list of Penalty objects, not {terms!r}.")
    return list(terms)
