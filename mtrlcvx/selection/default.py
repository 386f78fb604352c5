"""The default model, and the one call that standardises and tunes any model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

from ..data import Data, TaskData
from ..errors import InputError
from ..models import KMTRL, MTRL, Model, Problem, Shared
from ..solving.scaling import Scaling
from ..solving.threads import one_blas_thread
from ..terms import LogisticLoss, SquaredLoss
from .choice import Choice
from .empirical_bayes import for_logistic_loss, for_squared_loss
from .path import tunable_scales
from .shared_noise import shares_noise
from .tune import Source, all_rows, tune

# Past these, the default is tuned by cross-validation instead of by the marginal likelihood.
MAX_FEATURES = 100
MAX_SCATTER_ENTRIES = 5e7


def default_model(loss: Any = "squared", knowledge: Sequence[Any] = ()) -> Model:
    """MTRL, or kMTRL with knowledge, around a shared component, with its penalties unset."""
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
    standardize: bool | Literal["auto"] = "auto",
    seed: int = 0,
    **tuning: Any,
) -> Choice:
    """Standardise the data as the model needs it, and set the penalties that are unset.

    Parameters
    ----------
    model : Model, optional
        By default, ``default_model(loss)``. Its penalties come from the marginal likelihood if
        there are at most 100 features, and otherwise, as for all other models, from `tune`.
    knowledge : list
        Constraints on Ω, to add to the model.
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
    whole = all_rows(model, data)
    model = with_knowledge(model, knowledge)
    if standardize not in (True, False, "auto"):
        raise InputError(f"standardize must be True, False or 'auto', not {standardize!r}.")
    if not (_all_unset(model) if standardize == "auto" else standardize):
        return tune(model, data, seed=seed, **tuning)
    units = Scaling.identity(whole)
    # Only the columns of a target matrix can be in different units.
    if getattr(data, "shared_design", False) and _all_unset(model) and not model.loss_term.binary:
        units = units.with_target_scales(whole)
    held_out = any(tuning.get(name) is not None for name in ("grid", "validation", "metric"))
    if not held_out and _has_evidence(model, whole):
        with one_blas_thread():
            choice = _by_evidence(model, whole, units, seed)
            if not _misled(choice, data):
                return choice
    scaling = replace(Scaling.standard(whole), target_scale=units.target_scale)
    return tune(model, data, scaling=scaling, seed=seed, **tuning)


def _all_unset(model: Model) -> bool:
    """Whether the model has penalties, and none has a value that depends on the data's units."""
    sized = {name for name, scale in tunable_scales(model).items() if scale != "count"}
    return bool(sized) and sized <= set(model.unset) and not getattr(model, "epsilon", 0)


def _has_evidence(model: Model, data: Data) -> bool:
    """Whether this is the default model, on data that is narrow enough."""
    return (
        type(model) in (MTRL, KMTRL)
        and _all_unset(model)
        and (model.shared is not None and model.weighting == "rows" and not model.nonnegative)
        and isinstance(model.loss_term, SquaredLoss | LogisticLoss)
        and data.n_features <= MAX_FEATURES
        and data.n_tasks * data.n_features**2 <= MAX_SCATTER_ENTRIES
    )


def _misled(choice: Choice, data: Source) -> bool:
    """The marginal likelihood takes noise that the tasks share for evidence, K times over."""
    if not isinstance(data, TaskData) or not data.shared_design or choice.model.loss_term.binary:
        return False
    rough = choice.solve(data, tol=1e-3)
    return data.n_tasks > 1 and shares_noise(data, rough)


def _by_evidence(model: Model, data: Data, units: Scaling, seed: int) -> Choice:
    # Binding refuses bad labels and unknown task names before any work is done.
    bound = Problem.bind(model.replace(**dict.fromkeys(model.unset, 1.0)), data)
    _ = bound.knowledge
    if isinstance(data, TaskData) and model.loss_term.binary:
        return Choice(*for_logistic_loss(model, data, seed))
    rescaled = data if (units.target_scale == 1).all() else units.apply(data)
    tuned, scaling = for_squared_loss(model, rescaled, seed)
    return Choice(tuned, replace(scaling, target_scale=units.target_scale))
