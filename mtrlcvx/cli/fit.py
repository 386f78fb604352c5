"""The command that fits a model to a table."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .console import say, working
from .options import DataOptions, ModelOptions, Overwrite

if TYPE_CHECKING:
    from .fitting import Fitted

# Statements are priced unasked only if the refits have this many coefficients in all, or fewer.
QUICK_REFITS = 40_000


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
    from ..storage.staging import together
    from ..storage.writing import write_table
    from .fitting import fit_table
    from .outputs import check_outputs
    from .summary import account_table, coefficient_table, describe_fit

    inputs = source.table, choice.knowledge, choice.omega, choice.graph
    outputs = (out, kinds.MODEL), (coefficients, kinds.COEFFICIENTS), (account, kinds.ACCOUNT)
    check_outputs(outputs, inputs, overwrite)
    fitted = fit_table(source, choice, stream)
    if prices or (prices is None and _is_cheap_to_price(fitted)):
        _price(fitted, choice)
    solution = fitted.estimator.solution_
    with together():
        for path, table in ((coefficients, coefficient_table), (account, account_table)):
            if path:
                write_table(table(solution), path)
        if out:
            fitted.save(out)
    typer.echo("\n".join(describe_fit(fitted)))
    say(f"Saved the model to {out}." if out else "Add --out FILE to keep the model for `predict`.")


def _is_cheap_to_price(fitted: "Fitted") -> bool:
    solution = fitted.estimator.solution_
    # The default model takes a whole fit for each statement, whether it binds or not.
    weight = 10 * (fitted.estimator.posterior_ is not None)
    n_binding = sum(weight or entry.binding for entry in solution.account)
    quick = solution.converged and solution.method == "fast" and not fitted.streamed
    return quick and 0 < n_binding * solution.W.size <= QUICK_REFITS


def _price(fitted: "Fitted", choice: ModelOptions) -> None:
    from ..models import KMTRL
    from ..selection.default import price_by_evidence
    from ..solving import price_knowledge, solve
    from .fitting import solve_options

    estimator = fitted.estimator
    if estimator.posterior_ is not None and estimator.solution_.account:
        with working("Pricing the statements"):
            choosing = estimator.choosing(estimator.encoder_)
            prices = price_by_evidence(fitted.unscaled, estimator.model, **choosing)
        priced_entries = zip(estimator.solution_.account, prices, strict=True)
        estimator.solution_.account = [replace(e, price=price) for e, price in priced_entries]
    if not isinstance(model := fitted.model, KMTRL):
        return
    with working("Pricing the statements"):
        # The estimator's solution is in the table's units, so it cannot start the refits.
        options = solve_options(choice)
        start = solve(model, fitted.data, **options)
        priced = price_knowledge(model, fitted.data, start, **options)
    fitted.estimator.solution_ = replace(fitted.estimator.solution_, account=priced.account)
