"""The commands, in the order that the help lists them."""

from importlib.metadata import version
from typing import Annotated

import typer

from .compare import compare
from .console import plainly
from .demo import demo
from .fit import fit
from .interview import interview
from .models import models
from .options import with_groups
from .predict import predict
from .report import report
from .verify import verify

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (demo, fit, predict, compare, verify, interview, report, models):
    app.command()(with_groups(plainly(command)))


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"mtrlcvx {version('mtrlcvx')}")
        raise typer.Exit


@app.callback()
def _introduce(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Learn many related prediction tasks together, with certified optima.

    New here? Run `mtrlcvx demo`.
    """
