"""The command that fits a model to a table."""

from pathlib import Path
from typing import Annotated

import typer

from .console import say
from .options import DataOptions, ModelOptions, Overwrite


def fit(
    source: DataOptions,
    model_options: ModelOptions,
    out: Annotated[Path | None, typer.Option(help="Where to save the model.")] = None,
    coefficients: Annotated[
        Path | None, typer.Option(help="Write a table of each task's coefficients.")
    ] = None,
    account: Annotated[
        Path | None, typer.Option(help="Write a table of how each statement stands.")
    ] = None,
    prices: Annotated[
        bool | None,
        typer.Option(
            help="Refit without each binding statement, to find its price. "
            "By default, if that is quick."
        ),
    ] = None,
    stream: Annotated[
        bool | None,
        typer.Option(help="Hold only a part of the rows at a time. By default, for a large table."),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Fit a model for each task in a table, all together."""
    from ..storage import kinds
    from ..storage.atomic import atomic_group
    from ..storage.table_file import write_table
    from .fit_outputs import account_table, by_pair, coefficient_table, price
    from .fitting import fit_table
    from .outputs import check_outputs
    from .summary import describe_fit

    inputs = (
        source.table,
        source.task_table,
        model_options.knowledge,
        model_options.omega,
        model_options.graph,
    )
    outputs = (out, kinds.MODEL), (coefficients, kinds.COEFFICIENTS), (account, kinds.ACCOUNT)
    check_outputs(outputs, inputs, overwrite)
    fitted = fit_table(source, model_options, stream)
    price(fitted, prices)
    with atomic_group():
        for path, table in ((coefficients, coefficient_table), (account, account_table)):
            if path:
                write_table(by_pair(fitted.estimator, table), path)
        if out:
            fitted.save(out)
    typer.echo("\n".join(describe_fit(fitted.estimator)))
    say(f"Saved the model to {out}." if out else "Add --out FILE to keep the model for `predict`.")
