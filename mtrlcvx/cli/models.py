"""The command that lists the models."""

import inspect
import textwrap

import typer


def models() -> None:
    """List the models, with their objectives and their options."""
    from ..models import MODELS, AnyModel, default_model
    from .choosing import DEFAULT, own_options

    entries: dict[str, tuple[AnyModel, object]] = {DEFAULT: (default_model(), default_model)}
    entries |= {name: (made(), made) for name, made in MODELS.items()}
    typer.echo("L is the loss. W holds the coefficients, with a column for each task.")
    for name, (model, documented) in entries.items():
        objective = (inspect.getdoc(documented) or "").splitlines()[0].replace("`", "")
        typer.echo(f"\n{name}  {' '.join(own_options(model).values())}")
        typer.echo(textwrap.indent(textwrap.fill(objective, 76), "    "))
