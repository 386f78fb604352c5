"""The command that writes a page about a saved model."""

from pathlib import Path
from typing import Annotated

import typer

from ..errors import InputError
from .console import say, working


def report(
    model: Annotated[Path, typer.Argument(help="A model file, from `fit --out`.")],
    out: Annotated[
        Path | None, typer.Option(help="The page. By default, the model's name with .html.")
    ] = None,
    title: Annotated[str | None, typer.Option(help="The page's heading.")] = None,
) -> None:
    """Write one HTML page that shows what a model has learnt."""
    from ..report.page import write_report
    from ..storage.model_file import load_model

    fitted = load_model(model)
    page = out or model.with_suffix(".html")
    if page.resolve() == model.resolve():
        raise InputError(f"The page would replace the model {model}. Choose another with --out.")
    with working("Drawing"):
        write_report(fitted, page, title or model.name)
    say(f"Wrote {page}. Open it in a browser.")
