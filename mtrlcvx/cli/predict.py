"""The command that applies a saved model."""

from pathlib import Path
from typing import Annotated

import typer

from .console import say, working
from .options import TABLE_HELP, FileOptions, ModelFile, Overwrite, TaskTable


def predict(
    model: ModelFile,
    table: Annotated[Path, typer.Argument(help=TABLE_HELP)],
    reading: FileOptions,
    out: Annotated[
        Path | None, typer.Option(help="A CSV, TSV, Excel or Parquet file to write instead.")
    ] = None,
    keep: Annotated[
        list[str] | None, typer.Option(help="Columns to copy beside the predictions.")
    ] = None,
    interval: Annotated[
        float | None,
        typer.Option(help="Add the bounds that hold a row with this probability, such as 0.9."),
    ] = None,
    exposure: Annotated[
        str | None, typer.Option(help="The column of exposures. By default, the one of `fit`.")
    ] = None,
    task_table: TaskTable = None,
    overwrite: Overwrite = False,
) -> None:
    """Predict each row of a table, in order, as CSV on standard output."""
    from ..storage import kinds
    from ..storage.model_file import load_estimator
    from ..storage.table_file import write_table
    from ..tables.matlab import is_matlab
    from .inputs import matlab_from
    from .outputs import check_outputs
    from .predictions import predict_matlab, predict_table
    from .saved_model import table_for
    from .summary import describe_classes

    check_outputs([(out, kinds.PREDICTIONS)], [model, table, task_table], overwrite)
    estimator = load_estimator(model)
    if classes := describe_classes(estimator):
        say(f"The classes are {classes}.")
    if is_matlab(table):
        write_table(predict_matlab(estimator, matlab_from(table, reading), interval), out)
        return
    rows = table_for(estimator, table, reading, task_table)
    # A spinner would write over predictions that go to the same terminal.
    with working("Predicting", shown=out is not None):
        write_table(predict_table(estimator, rows, keep or (), interval, exposure), out)
    say(*sorted(rows.notes))
