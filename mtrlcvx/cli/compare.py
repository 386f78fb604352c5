"""The command that compares models on held-out rows."""

from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from . import options
from .console import say, working
from .options import DataOptions, ModelOptions, Overwrite

if TYPE_CHECKING:
    from ..data import Array
    from ..models import AnyModel
    from ..tables.dataset import Dataset


class HoldOut(StrEnum):
    ROWS = "rows"
    LATEST = "latest"
    TASKS = "tasks"


HELD_OUT = {
    HoldOut.ROWS: "the other rows after training on {:.0%}",
    HoldOut.LATEST: "each task's latest rows after training on its first {:.0%}",
    HoldOut.TASKS: "new tasks after training on {:.0%} of the tasks",
}


def compare(
    source: DataOptions,
    model: Annotated[
        list[str] | None,
        typer.Option(help="Names from `mtrlcvx models`, as a,b,c. The default is always included."),
    ] = None,
    knowledge: options.KnowledgeFile = None,
    loss: options.Loss = None,
    quantile: options.Quantile = None,
    shared: options.WithShared = False,
    omega: options.OmegaFile = None,
    graph: options.GraphFile = None,
    metric: Annotated[
        str | None,
        typer.Option(
            help="rmse, task_rmse, nmse, mae, deviance, pinball, auc or log_loss. By default, one "
            "that suits the loss."
        ),
    ] = None,
    hold_out: Annotated[
        HoldOut | None,
        typer.Option(help="Random rows (the default), each task's latest rows, or whole tasks."),
    ] = None,
    time: Annotated[
        str | None,
        typer.Option(help="Hold out the latest rows by this column, and not by their order."),
    ] = None,
    splits: Annotated[int, typer.Option(help="The number of random splits.", min=1)] = 5,
    train_share: Annotated[float, typer.Option(help="The share to train on.")] = 0.8,
    out: Annotated[Path | None, typer.Option(help="Write a table of each task's scores.")] = None,
    jobs: options.Jobs = None,
    seed: options.Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Tune models and score them on the same held-out rows, beside pooled and per-task ridge."""
    from .. import selection
    from ..storage import kinds
    from ..storage.table_file import write_table
    from .choosing import DEFAULT, loss_for, named_model, stated_loss
    from .fitting import estimator_for, read_whole
    from .inputs import open_dataset, split_at_commas
    from .outputs import check_outputs

    check_outputs(
        [(out, kinds.SCORES)], [source.table, source.task_table, knowledge, omega, graph], overwrite
    )
    stated = stated_loss(loss, quantile, source)
    hold_out = hold_out or (HoldOut.LATEST if time else HoldOut.ROWS)
    with working("Reading"):
        dataset = open_dataset(source)
        description = read_whole(dataset)
    say(*description)
    chosen = stated or loss_for(dataset.rows.y)
    unconfigured = {
        name: named_model(name, chosen) for name in [DEFAULT, *split_at_commas(model or ())]
    }
    model_options = ModelOptions(knowledge=knowledge, shared=shared, omega=omega, graph=graph)
    estimator = estimator_for(unconfigured[DEFAULT], source, dataset)
    data = estimator.task_data(*dataset.rows)
    choosing = estimator.choose_options(dataset.schema) if dataset.schema else {}
    with working("Comparing") as show:
        result = selection.compare(
            _models_to_compare(unconfigured, model_options, dataset),
            data,
            loss=chosen,
            hold_out=hold_out.value,
            time=_times(dataset, time) if time else None,
            metric=metric,
            n_splits=splits,
            train_share=train_share,
            seed=seed,
            n_jobs=jobs,
            progress=show,
            **{name: choosing[name] for name in ("sources", "task_attributes") if choosing},
        )
    say(f"Scores on {HELD_OUT[hold_out].format(train_share)}, the best model first:")
    typer.echo(result)
    if out:
        write_table(result.per_task.reset_index(), out)


def _times(dataset: "Dataset", name: str) -> "Array":
    """Each training row's time. The column need not be a feature, so it is read separately."""
    from ..errors import InputError
    from ..tables.table_dataset import TableDataset
    from ..tables.times import row_times
    from ..tables.values import Notation

    if not isinstance(dataset, TableDataset):
        raise InputError("A .mat file has no columns, so --time does not apply to it.")
    table = dataset.table
    with table.locating_errors():
        column = table.read(text=[name]).loc[dataset.rows.X.index]
        return row_times(column, name, Notation(table.decimal, table.options.dayfirst))


def _models_to_compare(
    unconfigured: dict[str, "AnyModel"], model_options: ModelOptions, dataset: "Dataset"
) -> dict[str, "AnyModel"]:
    """Give each model the options that apply to it.

    A model that can use the knowledge is listed twice: without it, and with it.
    """
    from ..models import KMTRL, MTRL, MixedModel
    from .choosing import MATRICES, configured, own_options

    models = {}
    for name, model in unconfigured.items():
        unused: dict[str, Any] = dict.fromkeys(set(MATRICES) - own_options(model).keys())
        own = replace(model_options, **unused)
        models[name] = configured(model, replace(own, knowledge=None), dataset)
        if model_options.knowledge and isinstance(model, MTRL | KMTRL | MixedModel):
            models[f"{name} with knowledge"] = configured(model, own, dataset)
    return models
