"""The command that writes a page about a saved model."""

from pathlib import Path
from typing import Annotated

import typer

from .console import say, working
from .options import Overwrite


def report(
    model: Annotated[Path, typer.Argument(help="A model file, from `fit --out`.")],
    out: Annotated[
        Path | None, typer.Option(help="The page. By default, the model's name with .html.")
    ] = None,
    title: Annotated[str | None, typer.Option(help="The page's heading.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write one HTML page that shows what a model has learnt."""
    from ..report.page import write_report
    from ..storage import kinds
    from ..storage.model_file import load_model
    from .outputs import check_outputs

    page = out or model.with_suffix(".html")
    check_outputs([(page, kinds.PAGE)], [model], overwrite)
    fitted = load_model(model)
    with working("Drawing"):
        write_report(fitted, page, title or model.name, overwrite=True)
    say(f"Wrote {page}. Open it in a browser.")
