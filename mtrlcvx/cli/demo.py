"""The command that shows the toolkit on a small synthetic example."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .console import MISMATCH, working
from .options import ModelOptions

if TYPE_CHECKING:
    from ..estimators.regressor import Regressor

NEXT_STEPS = """\
  mtrlcvx fit {0} --task kiosk --target sales --knowledge {2} --out kiosks.mtrl
  mtrlcvx predict kiosks.mtrl {1}"""


def demo(
    write: Annotated[
        Path | None,
        typer.Option(help="Only write the example's tables and knowledge file to this folder."),
    ] = None,
) -> None:
    """Fit and verify a small synthetic example, and explain the result."""
    from . import example

    if write:
        paths = example.write_example(write)
        typer.echo(f"Wrote {', '.join(map(str, paths))}. The data is synthetic. Try:")
        typer.echo(NEXT_STEPS.format(*paths))
    else:
        _run_demo()


def _run_demo() -> None:
    """Print the example, the errors of four models on it, and a check of the last fit."""
    from . import example
    from .verify import run_verification

    typer.echo(
        f"A synthetic example: predict the daily sales of {len(example.KIOSKS)} kiosks from "
        f"{len(example.FEATURES)} features.\nEach kiosk is a task, and has only "
        f"{example.TRAINING_DAYS} days to learn from. The owner knows that:\n"
    )
    for statement in example.KNOWLEDGE:
        typer.echo(f"  {statement}")
    with working("Fitting"):
        errors, informed = _fit_four_ways()
    typer.echo(f"\nTypical error (RMSE) on {example.NEW_DAYS} new days for each kiosk:\n")
    for way, error in errors.items():
        typer.echo(f"  {error:5.1f}  {way}")
    typer.echo(
        f"\nThe last model also learns how the kiosks relate. {_describe_relatedness(informed)}"
    )

    typer.echo("\nIs that fit truly the optimum? An independent solver checks it:\n")
    assert informed.model_ is not None
    data = informed.scaling_.apply(example.example_data())
    report = run_verification(informed.model_, data, ModelOptions())
    typer.echo("\n".join(f"  {line}" for line in str(report).splitlines()))
    if not report.ok:
        raise typer.Exit(MISMATCH)
    typer.echo("\nNext, `mtrlcvx demo --write example` gives you these files to try.")


def _fit_four_ways() -> tuple[dict[str, float], "Regressor"]:
    """The test RMSE of each of four models, and the fitted estimator that uses the knowledge."""
    from sklearn.metrics import root_mean_squared_error

    from ..estimators import MultiTaskRegressor
    from ..models import Ridge
    from .example import FEATURES, KNOWLEDGE, TARGET, TASK, example_tables

    past, new = example_tables()
    informed = MultiTaskRegressor(task_column=TASK, knowledge=KNOWLEDGE)
    ways = {
        "one model for all kiosks": MultiTaskRegressor(Ridge()),
        "each kiosk by itself": MultiTaskRegressor(Ridge(), TASK),
        "the kiosks learnt together": MultiTaskRegressor(task_column=TASK),
        "together, with the owner's knowledge": informed,
    }
    errors = {}
    for way, estimator in ways.items():
        estimator.fit(past[[*FEATURES, *filter(None, [estimator.task_column])]], past[TARGET])
        errors[way] = root_mean_squared_error(new[TARGET], estimator.predict(new))
    return errors, informed


def _describe_relatedness(estimator: "Regressor") -> str:
    """The learnt correlation of the first task with each of the others, as text."""
    (first, _), *others = estimator.relatedness().iloc[0].items()
    listed = ", ".join(f"{name} {value:+z.1f}" for name, value in others)
    return f"From -1 to 1, to {first}:\n\n  {listed}"
