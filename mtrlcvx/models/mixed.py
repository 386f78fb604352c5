"""The mixed model, and the default that stands for it."""

import copy
import dataclasses
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self, TypeAlias

from ..data import Array, ArrayLike, Indices
from ..errors import InputError, listing, unknown
from ..terms import Loss
from .base import Model, Shared
from .relationship import KMTRL, MTRL

Attributes: TypeAlias = Literal["auto"] | Sequence[Hashable] | None
"""The columns that describe the task and not the row. "auto" takes those constant in every task."""
Columns: TypeAlias = Literal["auto"] | Sequence[Hashable]
"""Columns of a table by name. "auto" leaves the choice to the data."""


class ColumnFeatures(NamedTuple):
    """One column of a table, and the positions of the features that came from it.

    `ranks` holds each feature's place in the order of an ordered category.
    """

    name: Hashable
    features: Indices
    is_category: bool = False
    ranks: Array | None = None


@dataclass(kw_only=True)
class MixedModel:
    """Fixed effects and each task's random effects, with variances from the marginal likelihood.

    Task k has the intercept and slopes θ + δₖ + gₖ. The fixed effects θ are common to all tasks.
    The random effects δₖ are independent between tasks, and the gₖ are correlated through a task
    covariance Ω, which follows the tasks' attributes and the constraints.

    Estimating the variances is not a convex problem, so this model goes to an estimator or to
    `choose`, and not to `solve`. Given the variances, the coefficients minimise the convex
    problem `Hierarchical`. Data that it cannot take is refused, with the reason.

    Parameters
    ----------
    loss : str or Loss
        With "auto", it is squared, or logistic in a classifier.
    constraints : list
        Knowledge of Ω, as for `KMTRL`.
    random_slopes : "auto" or list of columns
        The columns whose slope may vary with the task. With an empty list only intercepts do.
    random_effects : "auto" or list of columns
        Further grouping columns, crossed with the tasks or holding them. Each of their levels has
        a random intercept.
    task_noise : "auto" or bool
        Whether each task has a noise level of its own.
    omega : DataFrame, optional
        A known covariance of the tasks up to a factor, such as a kinship, labelled with their
        names. It may name tasks that have no rows, which are then predicted from it.

    See Also
    --------
    default_model : This model where it applies, and a tuned `MTRL` elsewhere.

    Examples
    --------
    >>> import numpy as np, mtrlcvx as mx
    >>> x = np.linspace(0, 100, 30)[:, None]
    >>> data = mx.TaskData.from_arrays([x, x], [2 * x + np.cos(x), 3 * x + np.sin(x)])
    >>> mx.choose(data, MixedModel()).solve(data).W.round(1)
    array([[2., 3.]])
    """

    loss: str | Loss = "auto"
    constraints: Sequence[Any] = ()
    random_slopes: Columns = "auto"
    random_effects: Columns = "auto"
    task_noise: bool | Literal["auto"] = "auto"
    omega: ArrayLike | None = dataclasses.field(default=None, repr=False)

    def __post_init__(self) -> None:
        KMTRL(loss=self._stated_loss, constraints=self.constraints)  # It checks both.
        for name in ("random_slopes", "random_effects"):
            given = getattr(self, name)
            if not isinstance(given, list | tuple) and not _is_auto(given):
                raise InputError(f"{name} must be 'auto' or a list of columns, not {given!r}.")
        if not isinstance(self.task_noise, bool) and not _is_auto(self.task_noise):
            raise InputError(f"task_noise must be True, False or 'auto', not {self.task_noise!r}.")

    @property
    def stated_structure(self) -> list[str]:
        """The parameters that are set, among those that only a mixed model can follow."""
        names = "random_slopes", "random_effects", "task_noise"
        stated = [name for name in names if not _is_auto(getattr(self, name))]
        return stated + ["omega"] * (self.omega is not None)

    @property
    def loss_term(self) -> Loss:
        """The loss as an object."""
        return self.as_mtrl().loss_term

    def as_mtrl(self) -> MTRL | KMTRL:
        """The penalised model of the same shape, with the same loss and knowledge.

        Its shared component takes the place of the fixed effects, and its penalties, which are
        unset, take the place of the variances.
        """
        loss, constraints = self._stated_loss, list(self.constraints)
        if constraints:
            return KMTRL(constraints=constraints, loss=loss, weighting="rows", shared=Shared())
        return MTRL(loss=loss, weighting="rows", shared=Shared())

    def replace(self, **changes: Any) -> "MixedModel | MTRL | KMTRL":
        """A copy with some parameters changed."""
        return copy.copy(self).set_params(**changes)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters by name, as scikit-learn expects them."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def set_params(self, **changes: Any) -> Self:
        """Change parameters in place, as scikit-learn expects. Nothing changes on an error."""
        for name in changes.keys() - self.get_params():
            raise unknown(f"parameter of {type(self).__name__}", name, self.get_params())
        vars(self).update(vars(dataclasses.replace(self, **changes)))
        return self

    def __sklearn_clone__(self) -> Self:
        return copy.deepcopy(self)

    @property
    def _stated_loss(self) -> str | Loss:
        return "squared" if self.loss == "auto" else self.loss


class DefaultModel(MixedModel):
    """A `MixedModel` that nobody asked for by name, so `choose` may fit `as_mtrl()` in its place.

    `replace` gives that model for a parameter that only it has, such as `lambda1`.
    """

    def replace(self, **changes: Any) -> MixedModel | MTRL | KMTRL:
        own = {name: changes.pop(name) for name in self.get_params() if name in changes}
        mixed = dataclasses.replace(self, **own)
        if (changed := mixed.as_mtrl().replace(**changes)) == mixed.as_mtrl():
            return mixed
        if stated := mixed.stated_structure:
            raise InputError(
                f"Only MixedModel takes {stated[0]}, and it has no {listing(changes)}."
            )
        return changed

    def set_params(self, **changes: Any) -> Self:
        if not isinstance(changed := self.replace(**changes), DefaultModel):
            raise InputError(
                f"With {listing(changes)}, the default becomes {type(changed).__name__}, which "
                "cannot be done in place. Use the model that replace returns."
            )
        return super().set_params(**changed.get_params())


AnyModel: TypeAlias = Model | MixedModel
"""What an estimator or `choose` can fit."""


def default_model(loss: str | Loss = "squared", knowledge: Sequence[Any] = ()) -> MixedModel:
    """`MixedModel` where it applies, and otherwise MTRL with a shared component.

    The second is ``MTRL(weighting="rows", shared=Shared())``, or `KMTRL` with knowledge. `choose`
    takes it, and says so in its notes, if the data is past the mixed model's limits or an option
    asks for a search over penalties. Giving `replace` one of its penalties also gives that model.

    Parameters
    ----------
    loss : str or Loss
    knowledge : list
        Constraints on Ω.

    Examples
    --------
    >>> isinstance(default_model(), MixedModel), type(default_model().replace(lambda1=0.1)) is MTRL
    (True, True)
    """
    _check_knowledge(knowledge)
    return DefaultModel(loss=loss, constraints=list(knowledge) or ())


def with_knowledge(model: AnyModel, knowledge: Sequence[Any]) -> AnyModel:
    """The model with further constraints on Ω. `MTRL` becomes `KMTRL`."""
    _check_knowledge(knowledge)
    if not knowledge:
        return model
    if isinstance(model, KMTRL | MixedModel):
        return model.replace(constraints=[*model.constraints, *knowledge])
    if type(model) is MTRL:
        return KMTRL(**model.get_params(deep=False), constraints=list(knowledge))
    raise InputError(
        f"{type(model).__name__} learns no task covariance, so it cannot use knowledge."
    )


def with_default_loss(model: AnyModel, loss: str | Loss) -> AnyModel:
    """The model with this loss, if it has left its own open."""
    return model.replace(loss=loss) if model.loss == "auto" else model


def penalised(model: AnyModel) -> Model:
    """The convex model whose penalties can be set or searched. The default's is `as_mtrl()`."""
    if isinstance(model, DefaultModel) and not model.stated_structure:
        return model.as_mtrl()
    if isinstance(model, MixedModel):
        raise InputError(
            "MixedModel has no penalties to set or to search: its variances come from the marginal "
            "likelihood. Give it to an estimator or to choose, or name a model such as MTRL()."
        )
    return model


def _is_auto(value: object) -> bool:
    return isinstance(value, str) and value == "auto"


def _check_knowledge(knowledge: object) -> None:
    if not isinstance(knowledge, list | tuple):
        raise InputError(f"knowledge must be a list of statements, not {knowledge!r}.")
