"""A model bound to data: the optimisation problem that every solver starts from.

    minimise  Σᵢ costᵢ ℓ(xᵢ·wₖ + bₖ, yᵢ) + (γ/2) Σₖ (bₖ − mean b)² + the terms on each component,
              on their sum W, on the covariance Ω if there is one, and on several of W, b and Ω

Observation i belongs to task k. The problem also defines the relative duality gap by which all
solvers stop.

W holds the coefficients, with a row for each of d features and a column for each of K tasks.
"""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, wraps
from typing import NamedTuple, Self, TypeVar, cast

import numpy as np

from ..data import Array, Data, Indices, TaskData, TaskStatistics
from ..data.compression import compress, compressed_rows
from ..data.memory import remembered
from ..errors import InputError, listing
from ..knowledge.compiled import Knowledge, compile_knowledge
from ..terms import EqualColumns, Loss, NonNegative, Penalty
from ..terms.constraint import OmegaTerm
from ..terms.covariance import LearntCovariance
from ..terms.joint import JointTerm, Placeholder, WithData, asked_by
from ..terms.penalty import FunctionOfW
from ..terms.protocols import Evaluable, ProximableLoss, Relaxable, SmoothLoss
from ..terms.signature import TermFunction
from ..terms.softmax import SoftmaxLoss, require_one_hot
from ..tolerances import UNRESOLVED
from .base import Model
from .mixed import MixedModel
from .omega import Omega

SHARED = "shared"
"""The name of the component that `Shared` adds."""
SMALL_TASK_RATIO = 30
"""A task whose null loss is this many times below the mean tightens the stopping rule.

A smaller ratio resolves small tasks better, and costs iterations.
"""
SMALL_TASK_LEVEL = 1e-3
"""The significance level of the test that a task's variance is small, over all tasks together."""

Value = TypeVar("Value")


def once_per_loss(function: Callable[["Problem"], Value]) -> Callable[["Problem"], Value]:
    """For a function of the data and the loss alone. The solves of a path share its result."""

    @wraps(function)
    def shared(of: "Problem") -> Value:
        source = of.data, of.loss, of.weighting, of.fit_intercept, of.intercept_ridge
        return remembered(function.__qualname__, source, partial(function, of))

    return shared


@dataclass(frozen=True)
class Problem:
    """The loss, the terms and the data of one fit.

    Attributes
    ----------
    data : TaskData or TaskStatistics
        Class labels are −1 and +1 here.
    weighting : {"tasks", "rows"}
        Whether each task or each row has the same weight in the loss.
    components : dict
        The terms on each of the matrices that sum to W, without those that are 0 everywhere. The
        component that `Shared` adds is among them.
    intercept_ridge : float
        γ in (γ/2) Σ (bₖ − mean b)².
    omega : Omega or None
        The covariance, if the model learns one.
    on_sum : list
        Terms on W itself, in a model with several components.
    fit_intercept : bool
        With False, b is 0, and so is `intercept_ridge`.
    joint : list
        The terms that see several of W, b and Ω.
    written_terms : dict
        Where `fast.written_terms` keeps what it has compiled. Copies of the problem share it.
    """

    data: Data
    loss: Loss
    weighting: str
    components: dict[str, list[Penalty]]
    intercept_ridge: float = 0.0
    omega: Omega | None = None
    on_sum: Sequence[Penalty] = ()
    fit_intercept: bool = True
    joint: Sequence[JointTerm] = ()
    written_terms: dict[object, object] = field(default_factory=dict, compare=False, repr=False)

    @classmethod
    def bind(cls, model: Model, data: Data) -> Self:
        """Check that the model and the data suit each other, and join them."""
        check_arguments(model, data)
        components, declared, binding = {}, [], _Binding(data, [])
        for name, terms in model.components(data).items():
            components[name] = _penalties(binding.on_w(terms, name), f"Component {name!r}")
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
            data = remembered("targets", (data, loss), partial(_with_targets, data.as_rows(), loss))
        on_sum = _penalties(binding.on_w(model.further_penalties), "penalties")
        if len(components) == 1:
            components, on_sum = {name: terms + on_sum for name, terms in components.items()}, []
        omega = None
        for term, name in declared:
            omega = Omega.declared_by(term, name, data, binding.on_omega(term.constraints))
        for joint in (term for term in binding.joint if term.sees("omega")):
            if omega is None:
                raise InputError(f"{joint} asks for omega, but this model learns no covariance.")
            omega = replace(omega, in_joint_terms=True)
        return cls(
            data,
            loss,
            model.weighting,
            components,
            intercept_ridge,
            omega,
            on_sum,
            model.fit_intercept,
            binding.joint,
        )

    @property
    def has_numpy_loss(self) -> bool:
        """Whether an engine can use the loss as it is, without compiling its CVXPY form."""
        return self.has_smooth_loss or isinstance(self.loss, ProximableLoss)

    @property
    def has_smooth_loss(self) -> bool:
        """Whether NumPy gives the loss's first and second derivatives."""
        return isinstance(self.loss, SmoothLoss | SoftmaxLoss)

    @property
    def is_joint(self) -> bool:
        """Whether a function of several variables, a term or the loss, has only a CVXPY form."""
        return bool(self.joint) or not self.has_numpy_loss

    @property
    def statements(self) -> tuple[OmegaTerm, ...]:
        """The terms on Ω, as the model lists them."""
        return self.omega.stated if self.omega else ()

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
        """The compiled terms on Ω. There are none if the model has no Ω."""
        if self.omega:
            return self.omega.knowledge
        names = self.data.names
        return remembered("no knowledge", (names,), partial(compile_knowledge, (), names))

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
        return self._convexified(lambda term, _: term.relaxation())

    def majorized(self, components: dict[str, Array]) -> Self:
        """A convex problem whose objective is nowhere lower, and the same at these components."""
        return self._convexified(lambda term, name: term.majorant(components[name]))

    def penalty(self, components: dict[str, Array]) -> float:
        """The value of those terms on the components that have a NumPy form."""
        return sum(
            term.value(components[name])
            for name, terms in self.components.items()
            for term in terms
            if isinstance(term, Evaluable)
        )

    def _convexified(self, convex_term: Callable[[Relaxable, str], Evaluable]) -> Self:
        """The problem with ``convex_term(term, component's name)`` for each nonconvex term."""
        if self.is_convex:
            return self
        components = {
            name: _penalties(
                [t if t.convex else convex_term(cast(Relaxable, t), name) for t in terms], name
            )
            for name, terms in self.components.items()
        }
        return replace(self, components=components)

    @cached_property
    @once_per_loss
    def costs(self) -> Array:
        """Each observation's factor in the loss: its weight times its task's scale."""
        rows = self.data.as_rows()
        return rows.weights * rows.task_scale(self.weighting)[rows.task]

    @cached_property
    @once_per_loss
    def null_loss(self) -> float:
        """The loss of the intercept-only model, which is the scale of absolute tolerances.

        It is above 0: if that model fits exactly, the variance between tasks serves, or 1.
        """
        means = self.data.target_moments()[0]
        within = float(self.task_null_losses.sum())
        if self.loss.binary or within > 1e-24 * (means @ means):
            return within
        return len(means) * float(np.var(means)) or 1.0  # Every task's target is constant.

    @cached_property
    @once_per_loss
    def task_null_losses(self) -> Array:
        """Each task's loss when its mean target is the prediction, or about 1 for labels."""
        means, scatter = self.data.target_moments()
        if not self.loss.quadratic:
            rows = self.data.as_rows()
            scatter = rows.task_totals(self.loss.dispersion(means[rows.task], rows.y))
        return self.data.task_scale(self.weighting) * scatter

    @cached_property
    @once_per_loss
    def task_scales(self) -> Array:
        """For each task, the scale against which `gap` measures the absolute duality gap.

        It is the null loss that K such tasks would have, times `SMALL_TASK_RATIO`. An upper
        confidence limit stands for the task's variance, so that a task with few rows does not seem
        small by chance. A task with a constant target sets no scale.
        """
        n_tasks, dof = self.data.n_tasks, self.data.effective_counts - 1
        # A variance with ν degrees of freedom falls below x times its mean about xᵛᐟ² of the time.
        quantile = (SMALL_TASK_LEVEL / n_tasks) ** (2 / dof.clip(0.1))
        varies = self.task_null_losses > 1e-24 * self.data.target_moments()[0] ** 2
        return np.where(
            varies, SMALL_TASK_RATIO * n_tasks * self.task_null_losses / quantile, np.inf
        )

    def gap(self, objective: float, lower_bound: float) -> float:
        """The relative duality gap: `overall_gap` or, if larger, that on the least `task_scales`.

        A task in small units adds little to the objective, and could otherwise be far from its
        optimum unnoticed.
        """
        overall = self.overall_gap(objective, lower_bound)
        if not 0 < overall < np.inf:
            return overall
        excess = objective - lower_bound - self._rounding_error(objective)
        return max(overall, excess / float(self.task_scales.min()))

    def allowed_excess(self, objective: float, tol: float) -> float:
        """The largest difference from a lower bound at which the `gap` is within `tol`."""
        smallest = tol * float(self.task_scales.min()) + self._rounding_error(objective)
        return min(tol * self._denominator(objective), smallest)

    def overall_gap(self, objective: float, lower_bound: float) -> float:
        """(objective − lower bound) / |objective|, which bounds the relative suboptimality."""
        if not np.isfinite(objective):
            return np.inf
        return max(objective - lower_bound, 0.0) / self._denominator(objective)

    def _denominator(self, objective: float) -> float:
        """|objective|, but at least 1e-7 of the null loss: an exact fit leaves only rounding."""
        return max(abs(objective), 1e-7 * self.null_loss)

    def _rounding_error(self, objective: float) -> float:
        return UNRESOLVED * max(abs(objective), self.null_loss)

    def as_rows(self) -> Self:
        """The problem with rows for its data, also if it was given statistics."""
        if self.data.has_rows:
            return self
        return replace(self, data=remembered("rows", (self.data,), self.data.as_rows))

    def with_features(self, features: Indices) -> Self:
        """The problem on some features. It keeps its cached scales, which depend on y alone."""
        restricted = copy.copy(self)
        object.__setattr__(restricted, "data", self.data.take_features(features))
        return restricted

    def compressed(self) -> Self:
        """The same problem with fewer rows, where the loss allows that."""
        if self._n_compressed_rows == self.data.n_rows:
            return self
        return replace(self, data=compress(self.data.as_rows()))

    @property
    def n_compressed_entries(self) -> int:
        """The number of entries in the design matrix of the `compressed` problem."""
        return min(self.data.n_entries, self._n_compressed_rows * self.data.n_features)

    @property
    def _n_compressed_rows(self) -> int:
        """Only the squared loss depends on the rows through their means and scatter alone."""
        return compressed_rows(self.data) if self.loss.quadratic else self.data.n_rows

    @property
    def soft_unit(self) -> float:
        """The weight of a soft constraint with confidence 1: the null loss of one typical row."""
        return self.null_loss / float(self.data.mass.sum())


def _with_targets(rows: TaskData, loss: Loss) -> TaskData:
    """The rows with their targets as the loss takes them."""
    rows = replace(rows, y=loss.targets(rows.y))
    if isinstance(loss, SoftmaxLoss):
        require_one_hot(rows.y, rows.origin)
    return rows


def check_arguments(model: Model, data: Data) -> None:
    """Require a model with every penalty set, and data in one of the two containers."""
    if isinstance(model, MixedModel):
        raise InputError(
            "A mixed model is a convex problem only once its variances are estimated. Use "
            "choose(data, model).solve(data), or an estimator."
        )
    if not isinstance(model, Model):
        raise InputError(f"Expected a model, such as MTRL(0.1, 0.1), not {model!r}.")
    if not isinstance(data, TaskData | TaskStatistics):
        raise InputError(f"Expected TaskData or TaskStatistics, not a {type(data).__name__}.")
    if model.unset:
        raise InputError(
            f"{type(model).__name__} has no value for {listing(model.unset)}. "
            "Set one, or let an estimator tune it."
        )


def asked_by_terms(model: Model, data: Data) -> set[str]:
    """Those of W, b, omega and data for which some function of the model asks."""
    model = model.replace(**dict.fromkeys(model.unset, 1))
    lists = [*model.components(data).values(), model.further_penalties]
    terms = [term for own in lists if isinstance(own, list | tuple) for term in own]
    terms += [x for term in terms if isinstance(term, LearntCovariance) for x in term.constraints]
    return {name for term in terms for name in asked_by(term)}


class _Binding(NamedTuple):
    """Gives functions the data that they ask for, and collects those that are `joint` terms."""

    data: Data
    joint: list[JointTerm]

    def on_w(self, terms: object, component: str | None = None) -> object:
        """What is left of the terms on a component or, by default, on W."""
        if not isinstance(terms, list | tuple):
            return terms
        left = []
        for term in terms:
            if self._is_joint(term):
                self.joint.append(JointTerm(term, self.data, component))
            else:
                left.append(WithData(term, self.data) if asked_by(term) else term)
        return left

    def on_omega(self, terms: Sequence[OmegaTerm]) -> list[OmegaTerm]:
        """The terms on Ω in their positions, with a placeholder for each joint one."""
        bound = list(terms)
        for owner, term in enumerate(terms):
            function = cast(TermFunction, term)
            if set(asked_by(term)) - {"data"}:
                self.joint.append(JointTerm(function, self.data, owner=owner))
                bound[owner] = Placeholder()
            elif asked_by(term):
                original = self.data.unscaled.data if self.data.unscaled else self.data
                bound[owner] = WithData(function, cast(Data, original))
        return bound

    def _is_joint(self, term: object) -> bool:
        """On standardised data, a term that gets the original rows needs W in their units too."""
        return bool(set(asked_by(term)) - (set() if self.data.unscaled else {"data"}))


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
