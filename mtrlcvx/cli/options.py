"""Options that several commands share, in groups.

A group is a dataclass, which a command takes as one parameter. `with_groups` shows its fields to
Typer as separate options.
"""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer


def _panel(title: str) -> Callable[..., object]:
    """A maker of options that the help lists under this title."""

    def option(help: str, *names: str, **settings: Any) -> object:
        return typer.Option(*names, help=help, rich_help_panel=title, **settings)

    return option


_columns, _reading, _model, _penalty, _solving = map(
    _panel, ("Columns", "Reading", "Model", "Penalties (those left out are tuned)", "Solving")
)
Names = list[str] | None
Number = float | None
KnowledgeFile = Annotated[Path | None, _model("A file of statements about the tasks.")]
Loss = Annotated[
    str | None,
    _model(
        "squared, huber, quantile, poisson, logistic or hinge. By default, logistic for words or "
        "two values, poisson with --exposure, and otherwise squared."
    ),
]
Quantile = Annotated[Number, _model("Predict this quantile of the target, such as 0.9.")]
ModelFile = Annotated[Path, typer.Argument(help="A model file, from `fit --out`.")]
TaskTable = Annotated[
    Path | None, _columns("A second table, with the task and its attributes in each row.")
]
WithShared = Annotated[bool, _model("Add a component common to all tasks.", "--shared")]
OmegaFile = Annotated[
    Path | None, _model("A file with a known task covariance Ω, for the default or emtrl.")
]
GraphFile = Annotated[Path | None, _model("A file with the edges of the graph model.")]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Let an output replace a file of another kind.")
]
Jobs = Annotated[int | None, _solving("The number of workers for tuning.", min=1)]
Seed = Annotated[int, _solving("The seed of every random choice.", min=0)]

TABLE_HELP = "A CSV, TSV, Excel, Parquet, ARFF, Stata, SPSS or .mat file, or a folder of parts."


class Method(StrEnum):
    AUTO = "auto"
    FAST = "fast"
    EXACT = "exact"
    PAPER = "paper"


@dataclass(frozen=True)
class FileOptions:
    """How to read a file, where the file itself need not show it."""

    sheet: Annotated[str | None, _reading("The sheet of an Excel workbook.")] = None
    decimal: Annotated[str | None, _reading("The decimal mark: a point or a comma.")] = None
    encoding: Annotated[str, _reading("The encoding of a text file.")] = "utf-8-sig"
    dayfirst: Annotated[
        bool | None, _reading("The order in a date such as 01/02/2024.", "--dayfirst/--monthfirst")
    ] = None
    fill_down: Annotated[
        bool, _reading("An empty task is that of the row above.", "--fill-down")
    ] = False
    missing: Annotated[Names, _reading("Values that stand for a gap, such as -200.")] = None
    variables: Annotated[
        str | None, _reading("The features and targets in a .mat file.", metavar="X,Y")
    ] = None


@dataclass(frozen=True)
class Outcomes:
    """The columns of a row's outcome: its target, and the target's weight, exposure or trials."""

    target: Annotated[
        Names, _columns("The column to predict. Without --task, give one for each task.")
    ] = None
    weight: Annotated[Names, _columns("A column of row weights.")] = None
    exposure: Annotated[
        Names, _columns("The time or the population in which the target was counted.")
    ] = None
    trials: Annotated[Names, _columns("The trials of which the target counts the successes.")] = (
        None
    )


@dataclass(frozen=True)
class Inputs:
    """The columns that a row is predicted from."""

    task: Annotated[Names, _columns("The column that names each row's task, or several.")] = None
    features: Annotated[
        Names, _columns("The columns to predict from, as a,b,c or 'q_*'. By default, all others.")
    ] = None
    exclude: Annotated[Names, _columns("Columns that are not features.")] = None
    categorical: Annotated[Names, _columns("Columns of codes that only look like numbers.")] = None


@dataclass(frozen=True)
class Columns(Outcomes, Inputs):
    """The role of each column."""


@dataclass(frozen=True, kw_only=True)
class DataOptions(FileOptions, Columns):
    """A table, and how to read it."""

    table: Annotated[Path, typer.Argument(help=TABLE_HELP)]
    task_attributes: Annotated[
        Names,
        _columns(
            "The columns that describe the task and not the row, or none. By default, those that "
            "are constant within every task."
        ),
    ] = None
    task_table: TaskTable = None


@dataclass(frozen=True)
class PenaltyOptions:
    """The parameters of the named models. Each model takes some of them."""

    lambda1: Annotated[Number, _penalty("λ₁, on the size of W.")] = None
    lambda2: Annotated[Number, _penalty("λ₂, on tr(WΩ⁻¹Wᵀ) for the task covariance Ω.")] = None
    epsilon: Annotated[Number, _penalty("ε of kmtrl. It is 0 unless given.")] = None
    alpha: Annotated[Number, _penalty("α. `mtrlcvx models` gives each formula.")] = None
    beta: Annotated[Number, _penalty("β, for the models with two penalties.")] = None
    gamma: Annotated[Number, _penalty("γ, on the sparse part.")] = None
    tau: Annotated[Number, _penalty("τ, the bound on the low-rank part.")] = None
    ridge: Annotated[Number, _penalty("On the size of W.")] = None
    smoothness: Annotated[Number, _penalty("On squared changes from task to task.")] = None
    fusion: Annotated[Number, _penalty("On absolute changes from task to task.")] = None
    group: Annotated[Number, _penalty("On each feature's coefficients together.")] = None
    rank: Annotated[int | None, _penalty("The size of the shared subspace.")] = None
    n_clusters: Annotated[int | None, _penalty("The number of groups of tasks.")] = None
    shared_alpha: Annotated[Number, _penalty("On the shared component.")] = None
    shared_intercept: Annotated[Number, _penalty("On the variance of the intercepts.")] = None


@dataclass(frozen=True)
class ModelOptions(PenaltyOptions):
    """A model, its knowledge, and how to solve it."""

    model: Annotated[
        str | None,
        _model("A name from `mtrlcvx models`. By default, the mixed model."),
    ] = None
    knowledge: KnowledgeFile = None
    drop_conflicts: Annotated[
        bool, _model("Drop the last of any statements that conflict.", "--drop-conflicts")
    ] = False
    loss: Loss = None
    quantile: Quantile = None
    random_slopes: Annotated[
        Names, _model("The columns whose slope may vary with the task, or none. By default, all.")
    ] = None
    random_effects: Annotated[
        Names, _model("Further grouping columns, each level with a random intercept, or none.")
    ] = None
    task_noise: Annotated[
        bool | None, _model("Whether each task has a noise level of its own.")
    ] = None
    weighting: Annotated[str | None, _model("Weigh tasks equally, or rows: tasks, rows.")] = None
    shared: WithShared = False
    nonnegative: Annotated[bool, _model("Allow no negative coefficient.", "--nonnegative")] = False
    no_intercept: Annotated[bool, _model("Hold every intercept at 0.", "--no-intercept")] = False
    omega: OmegaFile = None
    graph: GraphFile = None
    standardize: Annotated[
        bool | None, _model("Scale the features first. By default, if no penalty is given.")
    ] = None
    method: Annotated[Method, _solving("The route to the optimum.")] = Method.AUTO
    tol: Annotated[float, _solving("The relative gap at which to stop.")] = 1e-6
    max_iter: Annotated[int | None, _solving("The most iterations.", min=1)] = None
    jobs: Jobs = None
    seed: Seed = 0


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Wrap a command, so that Typer sees each field of its dataclass parameters as an option.

    The wrapper gathers the options back into the dataclasses before it calls the command.
    """
    parameters = inspect.signature(command, eval_str=True).parameters.values()
    groups: dict[str, type] = {
        p.name: p.annotation
        for p in parameters
        if isinstance(p.annotation, type) and dataclasses.is_dataclass(p.annotation)
    }

    @functools.wraps(command)
    def flattened(**given: object) -> None:
        for name, group in groups.items():
            given[name] = group(**{field: given.pop(field) for field in _fields(group)})
        command(**given)

    flat = [
        field.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for p in parameters
        for field in (_fields(p.annotation).values() if p.name in groups else [p])
    ]
    vars(flattened)["__signature__"] = inspect.Signature(flat)
    flattened.__annotations__ = {p.name: p.annotation for p in flat}
    return flattened


def _fields(group: type) -> dict[str, inspect.Parameter]:
    return dict(inspect.signature(group).parameters)
