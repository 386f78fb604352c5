"""The command that fits a model to a table."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .console import say, working
from .options import DataOptions, ModelOptions

if TYPE_CHECKING:
    from .fitting import Fitted

PRICED_BY_DEFAULT = 10


def fit(
    source: DataOptions,
    choice: ModelOptions,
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
            f"By default, if at most {PRICED_BY_DEFAULT} bind."
        ),
    ] = None,
    stream: Annotated[
        bool | None,
        typer.Option(help="Hold only a part of the rows at a time. By default, for a large table."),
    ] = None,
) -> None:
    """Fit a model for each task in a table, all together."""
    from ..files.writing import write_table
    from .fitting import fit_table
    from .inputs import check_outputs
    from .summary import account_table, coefficient_table, describe_fit

    inputs = source.table, choice.knowledge, choice.omega, choice.graph
    check_outputs([out, coefficients, account], inputs)
    fitted = fit_table(source, choice, stream)
    if _is_cheap_to_price(fitted) if prices is None else prices:
        _price(fitted, choice)
    solution = fitted.estimator.solution_
    if out:
        fitted.save(out)
    for path, table in ((coefficients, coefficient_table), (account, account_table)):
        if path:
            write_table(table(solution), path)
    typer.echo("\n".join(describe_fit(fitted)))
    say(f"Saved the model to {out}." if out else "Add --out FILE to keep the model for `predict`.")


def _is_cheap_to_price(fitted: "Fitted") -> bool:
    solution = fitted.estimator.solution_
    n_binding = sum(entry.binding for entry in solution.account)
    quick = solution.converged and solution.method == "fast" and not fitted.streamed
    return quick and 0 < n_binding <= PRICED_BY_DEFAULT


def _price(fitted: "Fitted", choice: ModelOptions) -> None:
    from ..solving import price_knowledge, solve
    from .fitting import solve_options

    problem, options = (fitted.model, fitted.data), solve_options(choice)
    with working("Pricing the statements"):
        priced = price_knowledge(*problem, solve(*problem, **options), **options)
    fitted.estimator.solution_ = replace(fitted.estimator.solution_, account=priced.account)
