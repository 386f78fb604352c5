"""From the options that describe a model, to the model."""

import dataclasses
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any, Protocol

import pandas as pd

from ..errors import InputError, unknown
from ..models import MODELS, AnyModel, DefaultModel, Hierarchical, MixedModel, Shared, default_model
from ..models.mixed import penalised, with_knowledge
from ..storage.knowledge_file import read_knowledge
from ..tables.matrices import read_matrix
from ..tables.table_dataset import TableDataset
from ..terms import Loss
from ..terms.losses import LOSSES, Quantile
from .console import say
from .options import ModelOptions, Outcomes, PenaltyOptions

DEFAULT = "default"
MATRICES = ("omega", "graph")


class NamedTasks(Protocol):
    """A table or data that can name its tasks."""

    @property
    def names(self) -> Sequence[Hashable]: ...


def named_model(name: str | None, loss: str | Loss) -> AnyModel:
    """A model by its name on the command line or by its class name, with no penalty set."""
    if name is None or _letters(name) == DEFAULT:
        return default_model(loss)
    for known, made in MODELS.items():
        if _letters(name) in (_letters(known), _letters(made.__name__)):
            return made(loss=loss)
    raise unknown("model", name, [DEFAULT, *MODELS])


def model_name(model: AnyModel) -> str:
    """The name that the command line knows a model by. `Hierarchical` is a fitted mixed model."""
    if isinstance(model, MixedModel | Hierarchical):
        return f"{DEFAULT} (MixedModel)"
    return {made: name for name, made in MODELS.items()}.get(type(model), type(model).__name__)


def stated_loss(name: str | None, quantile: float | None, source: Outcomes) -> str | Loss | None:
    """The loss that the options name or imply, or None if they leave it to the target."""
    implied = {
        "--quantile": (quantile is not None, "quantile"),
        "--exposure": (source.exposure, "poisson"),
        "--trials": (source.trials, "logistic"),
    }
    for option, (given, loss) in implied.items():
        if given and (name := name or loss) != loss:
            raise InputError(f"{option} is for the loss {loss!r}, not for {name!r}.")
    if name == "quantile":
        if quantile is None:
            raise InputError("Say which quantile, as in --quantile 0.9.")
        return Quantile(quantile)
    if name is not None and name not in LOSSES:
        raise unknown("loss", name, [*LOSSES, "quantile"])
    return name


def loss_for(y: Any) -> str:
    """The loss that suits a target: logistic for words, or for just two values."""
    return "logistic" if has_words(y) or len(target_values(y)) == 2 else "squared"


def has_words(y: Any) -> bool:
    """Whether any column of the targets holds something other than numbers."""
    return not pd.DataFrame(y).select_dtypes(exclude="number").empty


def target_values(y: Any) -> list[Hashable]:
    """The distinct targets, without gaps."""
    return pd.Series(pd.DataFrame(y).to_numpy().ravel()).dropna().unique().tolist()


def own_options(model: AnyModel) -> dict[str, str]:
    """The options that set this model's own parameters, by parameter."""
    settable = [field.name for field in dataclasses.fields(PenaltyOptions)] + list(MATRICES)
    parameters = penalised(model).get_params(deep=False) | penalised(model).term_parameters
    return {name: _flag(name) for name in parameters if name in settable}


def configured(model: AnyModel, model_options: ModelOptions, tasks: NamedTasks) -> AnyModel:
    """Give a model the penalties, files and knowledge that the options name.

    `tasks.names` is asked for only if a file needs it, since a large table is then read again.
    """
    changes = {
        field.name: getattr(model_options, field.name)
        for field in dataclasses.fields(PenaltyOptions)
    }
    changes |= {name: getattr(model_options, name) for name in MATRICES}
    changes = {name: value for name, value in changes.items() if value is not None}
    omega = changes.pop("omega", None) if isinstance(model, MixedModel) else None
    shared = {
        name.replace("_", "__"): changes.pop(name) for name in list(changes) if "shared_" in name
    }
    takes, before = own_options(model), penalised(model)
    for name in changes.keys() - takes.keys():
        listed = ", ".join(takes.values()) or "no penalty options"
        raise InputError(f"The model {model_name(model)} takes {listed}, not {_flag(name)}.")
    for name in takes.keys() & MATRICES:
        if name in changes:
            changes[name] = read_matrix(changes[name], tasks.names)
        elif before.get_params()[name] is None:
            raise InputError(f"The model {model_name(model)} needs a file: add {takes[name]} FILE.")
    was_default = isinstance(model, DefaultModel)
    model = model.replace(
        weighting=model_options.weighting or before.weighting,
        shared=before.shared or (Shared() if model_options.shared or shared else None),
        nonnegative=model_options.nonnegative or before.nonnegative,
        fit_intercept=before.fit_intercept and not model_options.no_intercept,
    ).replace(**changes, **shared)
    if was_default and not isinstance(model, DefaultModel):
        say(
            f"These options are not those of the default MixedModel, so {model_name(model)} with a "
            "shared component is fitted."
        )
    if structure := _structure(model_options, omega, tasks):
        if not isinstance(model, MixedModel):
            raise InputError(
                f"{_flag(next(iter(structure)))} is for the default MixedModel with none of its "
                f"penalties set, and not for {model_name(model)}."
            )
        model = model.replace(**structure)
    if model_options.knowledge:
        model = with_knowledge(model, read_knowledge(model_options.knowledge, tasks.names))
    return _without_conflicts(model, tasks.names) if model_options.drop_conflicts else model


def named_columns(entries: Sequence[str] | None) -> list[str]:
    """The columns that an option names, without its keywords "auto" and "none"."""
    return [name for name in entries or () if name not in ("auto", "none")]


def _structure(options: ModelOptions, omega: Path | None, tasks: NamedTasks) -> dict[str, object]:
    """The parameters of a mixed model that the options set."""
    found: dict[str, object] = {}
    for name in ("random_slopes", "random_effects"):
        if (entries := getattr(options, name)) and entries != ["auto"]:
            if not isinstance(tasks, TableDataset):
                raise InputError(f"{_flag(name)} names columns, which this data does not have.")
            found[name] = tasks.table.select(named_columns(entries))
    if options.task_noise is not None:
        found["task_noise"] = options.task_noise
    if omega is not None:
        found["omega"] = read_matrix(omega, tasks.names, may_name_others=True)
    return found


def _without_conflicts(model: AnyModel, names: Sequence[Hashable]) -> AnyModel:
    """The model without each statement that contradicts earlier ones, which is reported."""
    from ..solving import drop_conflicts

    if not (statements := model.get_params().get("constraints")):
        return model
    kept, dropped = drop_conflicts(statements, names)
    say(*(f"Dropped, because it conflicts with earlier statements: {one}." for one in dropped))
    return model.replace(constraints=kept)


def _letters(name: str) -> str:
    """A name without case or punctuation, so that "trace-norm" matches "TraceNorm"."""
    return "".join(filter(str.isalnum, name.casefold()))


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
