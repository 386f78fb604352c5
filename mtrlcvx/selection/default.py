"""The default model, and the one call that standardises and tunes any model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from ..errors import InputError
from ..hierarchy.roles import Attributes, ColumnFeatures
from ..models import KMTRL, MTRL, Model, Shared
from ..solving.scaling import Scaling
from ..solving.threads import one_blas_thread
from .choice import Choice
from .hierarchical import choose_hierarchy
from .tune import Source, tune, whole_data


def default_model(loss: Any = "squared", knowledge: Sequence[Any] = ()) -> Model:
    """MTRL or kMTRL with a shared component and no penalty set, which stands for the default.

    `choose` fits `Hierarchical` in its place. Once a penalty is set, it is plain MTRL or kMTRL.
    """
    options: dict[str, Any] = {"loss": loss, "weighting": "rows", "shared": Shared()}
    return with_knowledge(MTRL(**options), knowledge)


def with_knowledge(model: Model, knowledge: Sequence[Any]) -> Model:
    """Add constraints on Ω to `MTRL` or `KMTRL`."""
    if not isinstance(knowledge, list | tuple):
        raise InputError(f"knowledge must be a list of statements, not {knowledge!r}.")
    if not knowledge:
        return model
    if isinstance(model, KMTRL):
        return model.replace(constraints=[*model.constraints, *knowledge])
    if type(model) is MTRL:
        return KMTRL(**model.get_params(deep=False), constraints=list(knowledge))
    raise InputError(
        f"{type(model).__name__} learns no task covariance, so it cannot use knowledge."
    )


def choose(
    data: Source,
    model: Model | None = None,
    *,
    loss: Any = "squared",
    knowledge: Sequence[Any] = (),
    task_attributes: Attributes = "auto",
    sources: Sequence[ColumnFeatures] | None = None,
    standardize: bool | Literal["auto"] = "auto",
    seed: int = 0,
    **tuning: Any,
) -> Choice:
    """Standardise the data as the model needs it, and set the penalties that are unset.

    Parameters
    ----------
    model : Model, optional
        By default, ``default_model(loss)``. That gives a `Hierarchical` model, whose variances
        come from the marginal likelihood. The penalties of all other models come from `tune`.
    knowledge : list
        Constraints on Ω, to add to the model.
    task_attributes : "auto", list or None
        The features that describe the task and not the row, which shape the default model's Ω.
        "auto" takes those that are constant within every task.
    sources : list, optional
        Which features came from one column of a table. The estimators pass it.
    standardize : bool or "auto"
        With "auto", only if every penalty is unset. So a penalty that you set means what it
        means to `solve`.
    **tuning
        Passed to `tune`.

    Examples
    --------
    >>> import numpy as np, mtrlcvx as mx
    >>> x = np.linspace(0, 100, 30)[:, None]
    >>> data = mx.TaskData.from_arrays([x, x], [2 * x + np.cos(x), 3 * x + np.sin(x)])
    >>> choose(data).solve(data).W.round(1)
    array([[2., 3.]])
    """
    model = default_model(loss) if model is None else model
    whole = whole_data(model, data)
    model = with_knowledge(model, knowledge)
    if standardize not in (True, False, "auto"):
        raise InputError(f"standardize must be True, False or 'auto', not {standardize!r}.")
    if not (_all_unset(model) if standardize == "auto" else standardize):
        return tune(model, data, seed=seed, **tuning)
    units = Scaling.identity(whole)
    # Only the columns of a target matrix can be in different units.
    if getattr(data, "shared_design", False) and _all_unset(model) and model.loss_term.residual:
        units = units.with_target_scales(whole)
    held_out = any(tuning.get(name) is not None for name in ("grid", "validation", "metric"))
    if by_default := not held_out and is_default(model):
        with one_blas_thread():
            choice = choose_hierarchy(
                model, data, units, sources, task_attributes, tuning.get("cv"), seed
            )
        if choice is not None:
            return choice
    if task_attributes and task_attributes != "auto":
        raise InputError(
            "Only the default model takes task attributes, with its penalties unset and on at most "
            "200 features that vary within tasks."
        )
    scaling = replace(Scaling.standard(whole), target_scale=units.target_scale)
    if not model.fit_intercept:
        # Centring would bring an intercept back, and would erase a column of ones.
        mean, variance, _ = whole.feature_moments()
        size = np.sqrt(variance + mean**2)
        scaling = replace(scaling, centre=0 * mean, transform=1 / np.where(size > 0, size, np.inf))
    return tune(model, data, scaling=scaling, seed=seed, quick=by_default, **tuning)


def price_by_evidence(data: Source, model: KMTRL, **options: Any) -> list[float]:
    """For each of the default model's statements, how much likelier the data is without it.

    That is a difference of log marginal likelihoods, and is negative for a statement that helps.
    """

    def deviance(statements: list[Any]) -> float:
        posterior = choose(data, model.replace(constraints=statements), **options).posterior
        assert posterior is not None
        return posterior.deviance

    given = list(model.constraints)
    whole = deviance(given)
    return [(whole - deviance(given[:at] + given[at + 1 :])) / 2 for at in range(len(given))]


def _all_unset(model: Model) -> bool:
    """Whether the model has penalties, and none has a value that depends on the data's units."""
    sized = {name for name, scale in model.tunable_scales.items() if scale != "count"}
    given = getattr(model, "epsilon", 0) or model.further_penalties
    return bool(sized) and sized <= set(model.unset) and not given


def is_default(model: Model) -> bool:
    """Whether this is `default_model`, with any loss and knowledge, and nothing else changed."""
    plain = default_model(model.loss)
    return type(model) in (MTRL, KMTRL) and all(
        getattr(model, name, value) is value or getattr(model, name) == value
        for name, value in (plain.get_params(deep=False) | {"epsilon": 0}).items()
    )
