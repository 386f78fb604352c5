"""The command that compares models on held-out rows."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from . import options
from .console import say, working
from .options import DataOptions, ModelOptions, Overwrite

if TYPE_CHECKING:
    from ..models import Model
    from ..tables.dataset import Dataset


def compare(
    source: DataOptions,
    model: Annotated[
        list[str] | None,
        typer.Option(help="Names from `mtrlcvx models`, as a,b,c. The default is always included."),
    ] = None,
    knowledge: options.KnowledgeFile = None,
    loss: options.Loss = None,
    shared: options.WithShared = False,
    omega: options.OmegaFile = None,
    graph: options.GraphFile = None,
    metric: Annotated[
        str | None,
        typer.Option(help="rmse, task_rmse, nmse, auc or log_loss. By default, rmse or auc."),
    ] = None,
    splits: Annotated[int, typer.Option(help="The number of random splits.", min=1)] = 5,
    train_share: Annotated[float, typer.Option(help="Each task's share to train on.")] = 0.8,
    out: Annotated[Path | None, typer.Option(help="Write a table of each task's scores.")] = None,
    jobs: options.Jobs = None,
    seed: options.Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Tune models and score them on the same held-out rows, beside pooled and per-task ridge."""
    from .. import selection
    from ..storage import kinds
    from ..storage.writing import write_table
    from .choosing import DEFAULT, loss_for, named_model
    from .fitting import estimator_for, read_whole
    from .inputs import listed, open_dataset
    from .outputs import check_outputs

    check_outputs([(out, kinds.SCORES)], [source.table, knowledge, omega, graph], overwrite)
    with working("Reading"):
        dataset = open_dataset(source)
        description = read_whole(dataset)
    say(*description)
    loss = loss or loss_for(dataset.rows.y)
    bare = {name: named_model(name, loss) for name in [DEFAULT, *listed(model or ())]}
    choice = ModelOptions(knowledge=knowledge, shared=shared, omega=omega, graph=graph)
    data = estimator_for(bare[DEFAULT], dataset).task_data(*dataset.rows)
    with working("Comparing") as show:
        result = selection.compare(
            _entrants(bare, choice, dataset),
            data,
            loss=loss,
            metric=metric,
            n_splits=splits,
            train_share=train_share,
            seed=seed,
            n_jobs=jobs,
            progress=show,
        )
    say(f"Scores on the other rows after training on {train_share:.0%}, the best model first:")
    typer.echo(result)
    if out:
        write_table(result.per_task.reset_index(), out)


def _entrants(
    bare: dict[str, "Model"], choice: ModelOptions, dataset: "Dataset"
) -> dict[str, "Model"]:
    """Each model with the files that it takes. One that can use knowledge runs both ways."""
    from ..models import KMTRL, MTRL
    from .choosing import MATRICES, configured, own_options

    entrants = {}
    for name, model in bare.items():
        unused: dict[str, Any] = dict.fromkeys(set(MATRICES) - own_options(model).keys())
        own = replace(choice, **unused)
        entrants[name] = configured(model, replace(own, knowledge=None), dataset)
        if choice.knowledge and isinstance(model, MTRL | KMTRL):
            entrants[f"{name} with knowledge"] = configured(model, own, dataset)
    return entrants
