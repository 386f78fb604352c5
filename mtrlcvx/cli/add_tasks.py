"""The command that adds tasks to a saved model."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from .console import say, working
from .options import TABLE_HELP, FileOptions, ModelFile, Outcomes, Overwrite, TaskTable


def add_tasks(
    model: ModelFile,
    table: Annotated[Path, typer.Argument(help=TABLE_HELP)],
    out: Annotated[Path, typer.Option(help="Where to save the larger model.")],
    outcomes: Outcomes,
    reading: FileOptions,
    task_table: TaskTable = None,
    overwrite: Overwrite = False,
) -> None:
    """Learn new tasks from their few rows and a saved model, without its training rows.

    The columns play the parts that they had in `fit`. The earlier tasks stay as they are.
    """
    from ..errors import count, listing
    from ..storage import kinds
    from ..storage.model_file import load_estimator, save_model
    from .outputs import check_outputs
    from .saved_model import Origin, attributes_of, labelled_rows

    check_outputs([(out, kinds.MODEL)], [table, task_table], overwrite)
    estimator = load_estimator(model)
    trained = estimator.encoder_
    with working("Learning the tasks"):
        dataset, rows = labelled_rows(estimator, table, reading, outcomes, task_table)
        say(*dataset.describe())
        grown = estimator.add_tasks(*rows)
    # `labelled_rows` gave the schema this file's decimal mark and order of dates. Undo that.
    grown.encoder_ = replace(trained, tasks=grown.encoder_.tasks)
    # No single table holds all the training rows now, so the model names none.
    origin = Origin(outcomes=Origin.of(estimator).outcomes, attributes=attributes_of(dataset))
    grown.origin_ = vars(origin)
    save_model(grown, out, overwrite=True)
    earlier = set(estimator.fit_.names_with_rows)
    added = [name for name in grown.fit_.names_with_rows if name not in earlier]
    typer.echo(f"Added {count(len(added), 'task')}: {listing(added)}.")
    say(f"Saved the model to {out}.")
