"""A model bound to data: what every route starts from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..data import Array, Data, TaskData, TaskStatistics
from ..errors import InputError, listing
from ..knowledge.compiled import Knowledge, compile_knowledge
from ..terms import EqualColumns, Loss, NonNegative, Penalty
from ..terms.covariance import LearntCovariance
from ..terms.penalty import FunctionOfW
from ..tolerances import UNRESOLVED
from .base import Model
from .omega import Omega

SHARED = "shared"
LENIENCY = 30
"""A task may be this many times smaller than the mean before the gap must close further for it."""
CHANCE = 1e-3
"""The probability that tasks of equal spread make one of them seem small."""


@dataclass(frozen=True)
class Problem:
    """Minimise the loss at the sum of the components, plus the terms on them, on W and on Ω.

    Attributes
    ----------
    data : TaskData or TaskStatistics
        Class labels are −1 and +1 here.
    components : dict
        Each component's terms, without those that vanish. The shared one is among them.
    intercept_ridge : float
        γ in (γ/2) Σ (bₖ − mean b)².
    omega : Omega or None
        The covariance, if the model learns one.
    on_sum : list
        Terms on W itself, in a model with several components.
    fit_intercept : bool
        With False, b is 0, and so is `intercept_ridge`.
    """

    data: Data
    loss: Loss
    weighting: str
    components: dict[str, list[Penalty]]
    intercept_ridge: float = 0.0
    omega: Omega | None = None
    on_sum: Sequence[Penalty] = ()
    fit_intercept: bool = True

    @classmethod
    def bind(cls, model: Model, data: Data) -> Self:
        """Check that the model and the data suit each other, and join them."""
        check_arguments(model, data)
        components, declared = {}, []
        for name, terms in model.components(data).items():
            components[name] = _penalties(terms, f"Component {name!r}")
            declared += [(term, name) for term in terms if isinstance(term, LearntCovariance)]
        if len(declared) > 1:
            raise InputError("A model can learn only one covariance.")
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
        on_sum = _penalties(model.further_penalties, "penalties")
        if len(components) == 1:
            components, on_sum = {name: terms + on_sum for name, terms in components.items()}, []
        omega = Omega.declared_by(*declared[0], data) if declared else None
        return cls(
            data,
            loss,
            model.weighting,
            components,
            intercept_ridge,
            omega,
            on_sum,
            model.fit_intercept,
        )

    @property
    def terms(self) -> list[Penalty]:
        """The terms on W and on its components."""
        return [term for terms in [*self.components.values(), self.on_sum] for term in terms]

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of W."""
        return self.data.n_features, self.data.n_tasks

    @cached_property
    def knowledge(self) -> Knowledge:
        return self.omega.knowledge if self.omega else compile_knowledge((), self.data.names)

    def with_omega_replaced(self, term: Penalty) -> Self:
        """The problem without the variable Ω, and with this term on its component instead."""
        assert self.omega is not None
        name = self.omega.component
        terms = self.components[name] + ([] if term.vanishes else [term])
        return replace(self, components=self.components | {name: terms}, omega=None)

    @property
    def is_convex(self) -> bool:
        return all(term.convex for term in self.terms)

    def relaxed(self) -> Self:
        """A convex problem whose objective is nowhere higher. A convex problem is its own."""
        return self._swapped(lambda term, _: term if term.convex else term.relaxation())

    def majorized(self, components: dict[str, Array]) -> Self:
        """A convex problem whose objective is nowhere lower, and the same at these components."""
        return self._swapped(
            lambda term, name: term if term.convex else term.majorant(components[name])
        )

    def penalty(self, components: dict[str, Array]) -> float:
        """The value of those terms on the components that have a NumPy form."""
        terms: dict[str, list[Any]] = self.components
        placed = ((term, components[name]) for name in terms for term in terms[name])
        return sum(term.value(part) for term, part in placed if hasattr(term, "value"))

    def _swapped(self, swap: Callable[[Any, str], Penalty]) -> Self:
        if self.is_convex:
            return self
        components = {
            name: _penalties([swap(term, name) for term in terms], name)
            for name, terms in self.components.items()
        }
        return replace(self, components=components)

    @cached_property
    def costs(self) -> Array:
        """Each observation's factor in the loss."""
        rows = self.data.as_rows()
        return rows.weights * rows.task_scale(self.weighting)[rows.task]

    @cached_property
    def null_loss(self) -> float:
        """The loss of predicting by the tasks' means: the scale that tolerances are shares of."""
        means = self.data.target_moments()[0]
        within = float(self.task_null_losses.sum())
        if self.loss.binary or within > 1e-24 * (means @ means):
            return within
        return len(means) * float(np.var(means)) or 1.0  # Every task's target is constant.

    @cached_property
    def task_null_losses(self) -> Array:
        """The loss of predicting each task's mean target, or about 1 for labels."""
        means, scatter = self.data.target_moments()
        if not self.loss.quadratic:
            rows = self.data.as_rows()
            scatter = rows.task_totals(self.loss.dispersion(means[rows.task], rows.y))
        return self.data.task_scale(self.weighting) * scatter

    @cached_property
    def task_scales(self) -> Array:
        """For each task, the objective were all tasks in its units, times `LENIENCY`.

        A spread counts as small only as far as chance would not explain it, and that of a constant
        target not at all.
        """
        n_tasks, freedom = self.data.n_tasks, self.data.effective_counts - 1
        # A variance with ν degrees of freedom falls below x times its mean about xᵛᐟ² of the time.
        chance = (CHANCE / n_tasks) ** (2 / freedom.clip(0.1))
        varies = self.task_null_losses > 1e-24 * self.data.target_moments()[0] ** 2
        return np.where(varies, LENIENCY * n_tasks * self.task_null_losses / chance, np.inf)

    def gap(self, objective: float, lower_bound: float) -> float:
        """The `overall_gap` or, if that is more, the gap on the scale of the smallest task.

        Without the latter, a task in small units could be far off unseen.
        """
        overall = self.overall_gap(objective, lower_bound)
        if not 0 < overall < np.inf:
            return overall
        excess = objective - lower_bound - self._unresolved(objective)
        return max(overall, excess / float(self.task_scales.min()))

    def allowed_excess(self, objective: float, tol: float) -> float:
        """The largest difference from a lower bound at which the `gap` is within `tol`."""
        smallest = tol * float(self.task_scales.min()) + self._unresolved(objective)
        return min(tol * self._size(objective), smallest)

    def overall_gap(self, objective: float, lower_bound: float) -> float:
        """The share of the objective by which it may exceed the optimum."""
        if not np.isfinite(objective):
            return np.inf
        return max(objective - lower_bound, 0.0) / self._size(objective)

    def _size(self, objective: float) -> float:
        """An objective near 0 is known only up to rounding, so 1e-7 of the spread is its floor."""
        return max(abs(objective), 1e-7 * self.null_loss)

    def _unresolved(self, objective: float) -> float:
        return UNRESOLVED * max(abs(objective), self.null_loss)

    @property
    def spread(self) -> float:
        return self.null_loss

    @property
    def task_spreads(self) -> Array:
        return self.task_null_losses

    def as_rows(self) -> Self:
        """The problem with rows for its data, also if it was given statistics."""
        return self if self.data.has_rows else replace(self, data=self.data.as_rows())

    @property
    def soft_unit(self) -> float:
        """The weight of a soft statement with confidence 1: the loss of one typical row."""
        return self.null_loss / float(self.data.mass.sum())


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


def _penalties(terms: object, owner: str) -> list[Penalty]:
    """The terms on W as `Penalty` objects, without those that vanish."""
    if not isinstance(terms, list | tuple):
        raise InputError(f"{owner} must be a list of Penalty objects and functions, not {terms!r}.")
    penalties = []
    for term in terms:
        if isinstance(term, Penalty):
            penalties += [] if term.vanishes else [term]
        elif callable(term) and not isinstance(term, type):
            penalties.append(FunctionOfW(term))
        elif not isinstance(term, LearntCovariance) or owner == "penalties":
            raise InputError(
                f"{owner} must be a list of Penalty objects and functions of W, but holds {term!r}."
            )
    return penalties
