"""The command that writes a page about a saved model."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from .console import say, working
from .options import FileOptions, ModelFile, Outcomes, Overwrite

# Scoring refits the model, so a larger training table is used only if the user names it.
QUICK_BYTES = 20_000_000


def report(
    model: ModelFile,
    outcomes: Outcomes,
    reading: FileOptions,
    table: Annotated[
        Path | None,
        typer.Argument(help="The training table. By default, the one that `fit` read."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="The page. By default, the model's name with .html.")
    ] = None,
    title: Annotated[str | None, typer.Option(help="The page's heading.")] = None,
    score: Annotated[
        bool, typer.Option(help="Fit again without some rows, to score the model on them.")
    ] = True,
    overwrite: Overwrite = False,
) -> None:
    """Write one HTML page that shows what a model has learnt, and how well it predicts."""
    from ..errors import InputError
    from ..report.page import write_report
    from ..storage import kinds
    from ..storage.model_file import load_estimator
    from .outputs import check_outputs
    from .saved_model import Origin, labelled_rows

    page = out or model.with_suffix(".html")
    check_outputs([(page, kinds.PAGE)], [model, table], overwrite)
    fitted = load_estimator(model)
    origin = Origin.of(fitted)
    found = None if table else origin.training_table(model)
    if found and found.stat().st_size <= QUICK_BYTES:
        table, reading = found, FileOptions(**origin.reading)
    write = partial(write_report, fitted, page, title or model.name, overwrite=True)
    with working("Scoring and drawing"):
        if table and score:
            try:
                X, y, weights = labelled_rows(fitted, table, reading, outcomes)[1]
                write(X=X, y=y, sample_weight=weights)
            except InputError as error:
                if not found:
                    raise
                say(f"The page has no held-out score. {error}")
                write()
        else:
            write()
    say(f"Wrote {page}. Open it in a browser.")
