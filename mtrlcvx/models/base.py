"""The base class of models, and the model that is any composition of terms.

A model describes, without data, the problem

    minimise  L(W, b) + Σ over components c of the terms on W_c,  where W = Σ W_c.

W is d × K, with a column wₖ of coefficients for each task, and b holds the K intercepts. L sums
the loss ℓ(x·wₖ + bₖ, y) over the rows of all tasks. Most models have one component, W itself.
"""

import copy
import dataclasses
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any, Literal, Self, TypeAlias

from ..data import Tasks
from ..errors import InputError, unknown
from ..terms import Loss, Penalty
from ..terms.covariance import LearntCovariance
from ..terms.losses import LOSSES
from ..terms.parameters import check_number
from ..terms.signature import (
    UNSET,
    TermFunction,
    is_function,
    parameters_of,
    signature_of,
    with_values,
)
from .notation import as_latex, as_text

Component: TypeAlias = Sequence[Penalty | LearntCovariance | TermFunction]
"""The terms on one component, which is one of the d × K matrices that sum to W."""


def tunable(scale: Literal["quadratic", "norm", "radius", "count"]) -> Any:
    """Declare a hyperparameter of a model that may be left as None, and is then tuned.

    Parameters
    ----------
    scale : {"quadratic", "norm", "radius", "count"}
        What the number is, from which the range of the search follows: the weight of a quadratic,
        the weight of a norm, a bound on a norm, or a number of dimensions.

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> from dataclasses import dataclass
    >>> from mtrlcvx.terms import L1Norm
    >>> @dataclass
    ... class MyLasso(mx.Model):
    ...     alpha: float = mx.tunable("norm")
    ...     def components(self, data): return {"W": [L1Norm(self.alpha)]}
    >>> MyLasso().unset
    ['alpha']
    """
    return dataclasses.field(default=None, metadata={"scale": scale})


@dataclass(frozen=True)
class Shared:
    """A component that all tasks have in common: wₖ = w₀ + vₖ and bₖ = b₀ + uₖ.

    The model's own penalties then apply to V, so that tasks are shrunk towards w₀ and not towards
    0 (Evgeniou and Pontil, 2004). A parameter that is left as None is tuned.

    Parameters
    ----------
    alpha : float, optional
        Adds the penalty (alpha/2)‖w₀‖².
    intercept : float, optional
        Adds the penalty (intercept/2)‖u‖². At 0 the intercepts are free.

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> data = mx.TaskData.from_matrix([[-1], [1]], [[-1, -3], [1, 3]])
    >>> model = mx.Ridge(2.0, shared=mx.Shared(alpha=0.0, intercept=0.0))
    >>> mx.solve(model, data).W.round(2)  # The slopes 1 and 3 move towards their mean.
    array([[1.5, 2.5]])
    """

    alpha: float | None = tunable("quadratic")
    intercept: float | None = tunable("quadratic")

    def __post_init__(self) -> None:
        _check_tunable(self)


@dataclass
class Model(ABC):
    """A loss, and penalties on one or more components that sum to the d × K coefficients W.

    A model holds no data. A subclass is a dataclass that defines `components`, and declares its
    hyperparameters with `tunable`. Every model takes these options, by keyword.

    Parameters
    ----------
    loss : {"squared", "huber", "poisson", "logistic", "hinge", "softmax"} or Loss
        "logistic" and "hinge" take labels −1 and +1, or 0 and 1. For "softmax" the tasks are the
        classes of a one-hot Y. `Quantile` and `Huber` have a parameter.
    weighting : {"tasks", "rows"}
        With "tasks", each task's loss is its mean over its rows. With "rows", every row weighs
        K/N, for N rows in all. The two agree when tasks are equally large.
    shared : Shared, optional
        Adds a component that all tasks have in common, and shrinks the intercepts together.
    nonnegative : bool
        Holds every component of W at or above 0.
    penalties : list
        Further terms on W: `Penalty` objects, or functions that take W as a CVXPY expression and
        return convex scalars, constraints or both. A function's keyword-only arguments are
        parameters of the model, and are tuned if they have no default.
    fit_intercept : bool
        With False, every intercept is 0.

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> model = mx.Lasso(loss="logistic", weighting="rows")
    >>> model.unset, model.replace(alpha=0.1).unset
    (['alpha'], [])
    """

    _: KW_ONLY
    loss: str | Loss = "squared"
    weighting: str = "tasks"
    shared: Shared | None = None
    nonnegative: bool = False
    penalties: Component = ()
    fit_intercept: bool = True

    @abstractmethod
    def components(self, data: Tasks) -> Mapping[str, Component]:
        """The penalties on each component of W, by the component's name."""

    def __post_init__(self) -> None:
        _check_tunable(self)
        if not isinstance(self.loss, Loss) and self.loss not in LOSSES:
            raise unknown("loss", self.loss, LOSSES)
        if self.weighting not in ("tasks", "rows"):
            raise unknown("weighting", self.weighting, ("tasks", "rows"))
        if not isinstance(self.shared, Shared | None):
            raise InputError(f"shared must be None or a Shared(...), not {self.shared!r}.")
        if self.fit_intercept not in (True, False):
            raise InputError(f"fit_intercept must be True or False, not {self.fit_intercept!r}.")
        values = parameters_of(self.functions)
        if taken := [field.name for field in dataclasses.fields(self) if field.name in values]:
            raise InputError(
                f"A term has the parameter {taken[0]!r}, a name that {type(self).__name__} "
                "already has. Rename the term's."
            )
        for name, value in values.items():
            if isinstance(value, float) and math.isnan(value):
                raise InputError(f"{name} must be a number, not NaN.")
        self._give_terms(values)

    @property
    def term_parameters(self) -> dict[str, Any]:
        """The keyword-only arguments of the model's functions. An unset one is None."""
        return {n: None if x is UNSET else x for n, x in parameters_of(self.functions).items()}

    def with_only_terms_of(self, parameter: str) -> Self:
        """A copy without those of the user's functions that do not have this parameter."""
        model = copy.copy(self)
        model._rewrite_functions(lambda f: [f] * (parameter in signature_of(f).parameters))
        return model

    @property
    def functions(self) -> list[TermFunction]:
        """The user's functions, in every field that is a list of terms or a dict of such lists."""
        fields = [getattr(self, field.name) for field in dataclasses.fields(self)]
        lists = [x for f in fields for x in (f.values() if isinstance(f, Mapping) else [f])]
        return [x for terms in lists if _holds_functions(terms) for x in terms if is_function(x)]

    def _give_terms(self, values: Mapping[str, object]) -> None:
        if values:
            self._rewrite_functions(lambda function: [with_values(function, values)])

    def _rewrite_functions(self, new: Callable[[TermFunction], list[TermFunction]]) -> None:
        """Replace each function by these, and leave the lists that were passed in as they are."""

        def given(terms: Any) -> Any:
            if isinstance(terms, Mapping) and any(map(_holds_functions, terms.values())):
                return {name: given(part) for name, part in terms.items()}
            if not _holds_functions(terms):
                return terms
            return type(terms)(y for x in terms for y in (new(x) if is_function(x) else [x]))

        for field in dataclasses.fields(self):
            setattr(self, field.name, given(getattr(self, field.name)))

    @property
    def further_penalties(self) -> Component:
        """The terms on the sum of the components."""
        return self.penalties

    @property
    def loss_term(self) -> Loss:
        """The `Loss` object, also where `loss` is a name."""
        return self.loss if isinstance(self.loss, Loss) else LOSSES[self.loss]

    @property
    def unset(self) -> list[str]:
        """The hyperparameters that are left to be tuned, named as in `get_params`."""
        return [name for name, value in self.tunable_values.items() if value is None]

    @property
    def tunable_values(self) -> dict[str, float | None]:
        """The hyperparameters that could be tuned, set or not, named as in `get_params`."""
        params = self.get_params()
        return {name: params[name] for name in self.tunable_scales}

    @property
    def tunable_scales(self) -> dict[str, str]:
        """The `scale` with which each such hyperparameter was declared by `tunable`.

        It is "term" for a parameter of a function that is a number or is unset.
        """
        common = {} if self.shared is None else _scales(self.shared)
        own = _scales(self) | {f"shared__{name}": scale for name, scale in common.items()}
        return own | {
            name: "term"
            for name, x in parameters_of(self.functions).items()
            if x is UNSET or (isinstance(x, Real) and not isinstance(x, bool))
        }

    def replace(self, **changes: object) -> Self:
        """A copy with some parameters changed."""
        return copy.copy(self).set_params(**changes)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters by name, as scikit-learn expects them."""
        params = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        if deep and self.shared is not None:
            params |= {f"shared__{name}": value for name, value in vars(self.shared).items()}
        return params | self.term_parameters if deep else params

    def set_params(self, **changes: Any) -> Self:
        """Change parameters in place, as scikit-learn expects. Nothing changes on an error."""
        changed = copy.copy(self)
        fields = self.get_params(deep=False)
        for name in sorted(changes, key=lambda name: name not in fields):  # Fields bring the rest.
            if name not in changed.get_params():
                raise unknown(f"parameter of {type(self).__name__}", name, changed.get_params())
            if changed.shared is not None and name.startswith("shared__"):
                change = {name.removeprefix("shared__"): changes[name]}
                changed.shared = dataclasses.replace(changed.shared, **change)
            elif name in fields:
                setattr(changed, name, changes[name])
            else:
                changed._give_terms({name: changes[name]})
        changed.__post_init__()
        vars(self).update(vars(changed))
        return self

    def __str__(self) -> str:
        return as_text(self)

    def _repr_latex_(self) -> str | None:
        return as_latex(self)

    def __sklearn_clone__(self) -> Self:
        return copy.deepcopy(self)


@dataclass
class Composite(Model):
    """Any penalties on W, or on named components that sum to W.

    Parameters
    ----------
    penalties : list, or dict of lists
        `Penalty` objects or functions of W. A dict has a list for each component, by its name.
    **options
        The options of every `Model`.

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> from mtrlcvx.terms import L1Norm, NuclearNorm, RowNorms
    >>> sparse_group = mx.Composite([L1Norm(0.1), RowNorms(0.5)])
    >>> two_parts = mx.Composite({"sparse": [L1Norm(0.1)], "low_rank": [NuclearNorm(1.0)]})
    """

    penalties: Component | Mapping[str, Component] = ()  # type: ignore[assignment]

    @property
    def further_penalties(self) -> Component:
        return ()

    def components(self, data: Tasks) -> Mapping[str, Component]:
        return self.penalties if isinstance(self.penalties, Mapping) else {"W": self.penalties}


def _holds_functions(value: object) -> bool:
    return isinstance(value, list | tuple) and any(map(is_function, value))


def _scales(owner: Model | Shared) -> dict[str, str]:
    return {f.name: f.metadata["scale"] for f in dataclasses.fields(owner) if "scale" in f.metadata}


def _check_tunable(owner: Model | Shared) -> None:
    for name in _scales(owner):
        if (value := getattr(owner, name)) is not None:
            check_number(value, name)
