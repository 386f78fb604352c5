"""The one place that decides which model is fitted, how the data is scaled, and what is tuned.

A model that the user names is fitted or refused. Only the default may fall back to another model,
and the choice then has a note that says why.

Ω is the covariance matrix of the K tasks.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from ..errors import InputError
from ..fits import LinearFit
from ..models import AnyModel, DefaultModel, MixedModel, Model, default_model
from ..models.mixed import Attributes, ColumnFeatures, with_default_loss, with_knowledge
from ..models.problem import asked_by_terms
from ..solving.scaling import Scaling
from ..terms import Loss
from ..terms.signature import UNSET, is_function, parameters_of
from .choice import Choice
from .mixed_model import OutOfScopeError, fit_mixed_model
from .streaming import has_target_matrix
from .tune import Source, tune, whole_data

SEARCH_OPTIONS = "grid", "validation", "metric"
"""The options of `tune` that have a meaning only in a search over penalties."""


def choose(
    data: Source,
    model: AnyModel | None = None,
    *,
    loss: str | Loss = "squared",
    knowledge: Sequence[Any] = (),
    task_attributes: Attributes = "auto",
    sources: Sequence[ColumnFeatures] | None = None,
    standardize: bool | Literal["auto"] = "auto",
    seed: int = 0,
    solving: Mapping[str, Any] | None = None,
    **tuning: Any,
) -> Choice:
    """Standardise the data as the model needs it, and set what the model leaves to the data.

    Parameters
    ----------
    data : TaskData, TaskStatistics or FoldedStatistics
    model : Model or MixedModel, optional
        By default, ``default_model(loss)``. A mixed model's variances come from the marginal
        likelihood, and every other model's unset penalties from `tune`.
    loss : str or Loss
        For a model that has none of its own.
    knowledge : list
        Constraints on Ω, to add to the model.
    task_attributes : "auto", list or None
        The features that describe the task and not the row, which shape a mixed model's Ω.
        "auto" takes those that are constant within every task.
    sources : list, optional
        Which features came from one column of a table. The estimators pass it.
    standardize : bool or "auto"
        With "auto", only if every penalty is unset. So a penalty that you set means what it
        means to `solve`.
    seed : int
        For dealing rows to folds.
    solving : dict, optional
        Options of `solve` for a mixed model, which is fitted as it is chosen.
    **tuning
        Passed to `tune`.

    Returns
    -------
    Choice
        For a mixed model, its `model` is the convex problem `Hierarchical`.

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
    model = with_knowledge(with_default_loss(model, loss), knowledge)
    if standardize not in (True, False, "auto"):
        raise InputError(f"standardize must be True, False or 'auto', not {standardize!r}.")
    if not isinstance(model, MixedModel):
        return _tuned(model, data, standardize, task_attributes, seed=seed, **tuning)

    unusable = _unusable_option(model, standardize, tuning)
    if (reason := unusable) is None:
        try:
            fit = fit_mixed_model(
                model, data, task_attributes, sources, tuning.get("cv"), seed, solving or {}
            )
        except OutOfScopeError as error:
            reason = str(error)
        else:
            assert fit.model is not None
            return Choice(fit.model, fit.scaling, fit.trials, fit.notes, mixed_fit=fit, data=whole)
    if model.stated_structure or not isinstance(model, DefaultModel):
        raise InputError(
            f"MixedModel cannot be fitted, since {reason}. Name another model, or none."
        )
    mtrl = model.as_mtrl()
    # Data that is too large for the mixed model would also make a full search slow.
    tuning = {"quick": unusable is None} | tuning
    choice = _tuned(mtrl, data, standardize, task_attributes, seed=seed, **tuning)
    note = (
        f"{type(mtrl).__name__} with a shared component was tuned on held-out rows in place of the "
        f"default MixedModel, since {reason}. It has no posterior, and so no intervals."
    )
    return replace(choice, notes=[note])


def fit_model(
    data: Source, model: AnyModel, solving: Mapping[str, Any] | None = None, **choosing: Any
) -> LinearFit:
    """Call `choose`, and fit its choice to the same data. `solving` has options of `solve`."""
    choice = choose(data, model, solving=solving, **choosing)
    return choice.mixed_fit or choice.linear_fit(whole_data(model, data), **solving or {})


def price_by_marginal_likelihood(data: Source, model: MixedModel, **choosing: Any) -> list[float]:
    """For each statement, how far the log marginal likelihood would rise without it.

    The price is negative for a statement that the data favours.
    """

    def log_likelihood(statements: list[Any]) -> float:
        named = MixedModel(**model.get_params()).replace(constraints=statements)
        fit = choose(data, named, **choosing).mixed_fit
        assert fit is not None
        return fit.log_marginal_likelihood

    given = list(model.constraints)
    with_all = log_likelihood(given)
    return [log_likelihood(given[:at] + given[at + 1 :]) - with_all for at in range(len(given))]


def _unusable_option(
    model: MixedModel, standardize: bool | str, tuning: Mapping[str, Any]
) -> str | None:
    """Why a mixed model cannot follow these options, if it cannot."""
    if not standardize:
        return "standardize is False and its priors are stated for standardised features"
    for name, value in parameters_of(filter(is_function, model.constraints)).items():
        if value is UNSET:
            return f"a term's parameter {name!r} has no value and it cannot tune one"
    for name in SEARCH_OPTIONS:
        if tuning.get(name) is not None:
            return f"{name}= asks for a search over penalties and it has none"
    return None


def _tuned(
    model: Model, data: Source, standardize: bool | str, attributes: Attributes, **tuning: Any
) -> Choice:
    """Search a convex model's unset penalties, on standardised data if that is called for."""
    if not (_all_unset(model) if standardize == "auto" else standardize):
        return tune(model, data, **tuning)
    if attributes and attributes != "auto":
        raise InputError(
            "Only MixedModel takes task attributes. The default model is that one with its "
            "penalties unset, and on at most 200 features that vary within tasks."
        )
    return tune(model, data, scaling=_standard_scaling(model, data), **tuning)


def _standard_scaling(model: Model, data: Source) -> Scaling:
    whole = whole_data(model, data)
    scaling = replace(Scaling.standard(whole), keeps_original=bool(asked_by_terms(model, whole)))
    if has_target_matrix(data) and _all_unset(model) and model.loss_term.residual:
        scaling = scaling.with_target_scales(whole)
    if model.fit_intercept:
        return scaling
    # Centring would bring an intercept back, and would erase a column of ones.
    mean, variance, _ = whole.feature_moments()
    root_mean_square = np.sqrt(variance + mean**2)
    transform = 1 / np.where(root_mean_square > 0, root_mean_square, np.inf)
    return replace(scaling, centre=0 * mean, transform=transform)


def _all_unset(model: Model) -> bool:
    """Whether the model has penalties, and none has a value that depends on the data's units."""
    scales = model.tunable_scales
    with_units = {name for name in scales if scales[name] not in ("count", "term")}
    has_fixed_term = model.get_params().get("epsilon") or model.further_penalties
    return bool(with_units) and with_units <= set(model.unset) and not has_fixed_term
