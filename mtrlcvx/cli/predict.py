"""The command that applies a saved model."""

from pathlib import Path
from typing import Annotated

import typer

from .console import say, working
from .options import TABLE_HELP, FileOptions, Overwrite


def predict(
    model: Annotated[Path, typer.Argument(help="A model file, from `fit --out`.")],
    table: Annotated[Path, typer.Argument(help=TABLE_HELP)],
    reading: FileOptions,
    out: Annotated[
        Path | None, typer.Option(help="A CSV, TSV, Excel or Parquet file to write instead.")
    ] = None,
    keep: Annotated[
        list[str] | None, typer.Option(help="Columns to copy beside the predictions.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Predict each row of a table, in order, as CSV on standard output."""
    from ..storage import kinds
    from ..storage.model_file import load_model
    from ..storage.writing import write_table
    from ..tables.matlab import is_matlab
    from .inputs import matlab_from, table_from
    from .outputs import check_outputs
    from .predictions import predict_matlab, predict_table
    from .summary import describe_classes

    check_outputs([(out, kinds.PREDICTIONS)], [model, table], overwrite)
    estimator = load_model(model)
    if classes := describe_classes(estimator):
        say(f"The classes are {classes}.")
    if is_matlab(table):
        write_table(predict_matlab(estimator, matlab_from(table, reading)), out)
        return
    rows = table_from(table, map(str, estimator.encoder_.needed), reading)
    # A spinner would write over predictions that go to the same terminal.
    with working("Predicting", shown=out is not None):
        write_table(predict_table(estimator, rows, keep or ()), out)
    say(*sorted(rows.notes))
