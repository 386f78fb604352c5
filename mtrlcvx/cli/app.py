"""The Typer application, with the commands in the order that the help lists them."""

from collections import Counter
from importlib.metadata import version
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup, TyperOption

from .add_tasks import add_tasks
from .compare import compare
from .console import with_plain_errors
from .demo import demo
from .fit import fit
from .interview import interview
from .models import models
from .options import with_groups
from .predict import predict
from .report import report
from .verify import verify


def _with_bare_flags(parameters: list[Any]) -> list[Any]:
    """Keep the help from printing <bool> after a flag, as if the flag took a value."""
    for parameter in parameters:
        if isinstance(parameter, TyperOption) and parameter.is_flag:
            parameter.metavar = ""
    return parameters


class _Group(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _with_bare_flags(super().get_params(ctx))


class _Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _with_bare_flags(super().get_params(ctx))

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Refuse a repeated option that takes one value, as all but the last would be dropped."""
        given = self.make_parser(ctx).parse_args(list(args))[2]
        for option, uses in Counter(given).items():
            if uses > 1 and not option.multiple:
                ctx.fail(f"{option.opts[0]} is given {uses} times, but takes only one value.")
        return super().parse_args(ctx, args)


app = typer.Typer(
    cls=_Group,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (demo, fit, predict, add_tasks, compare, verify, interview, report, models):
    app.command(cls=_Command)(with_groups(with_plain_errors(command)))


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
