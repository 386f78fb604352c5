"""The command that holds an answer against an independent solver."""

import runpy
import sys
import traceback
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..errors import InputError
from .console import MISMATCH, killable, say, working
from .options import DataOptions, Method, ModelOptions

if TYPE_CHECKING:
    from ..data import Data
    from ..models import Model
    from ..verification import Report


def verify(
    source: DataOptions,
    choice: ModelOptions,
    data: Annotated[
        Path | None, typer.Argument(help="After a Python file: a table to verify its model on.")
    ] = None,
    solver: Annotated[
        str | None, typer.Option(help="The reference solver: SCS, Clarabel or OSQP.")
    ] = None,
) -> None:
    """Check the fast route's answer against CVXPY. Exit with 1 if they disagree.

    In place of the table, give a Python file that defines `model`, and `data` if it likes. The
    file is run. With --method paper or exact, that route's answer is checked instead.
    """
    from .summary import describe_model, describe_penalties

    if source.table.suffix.lower() == ".py":
        model, rows = _from_formulation(source, choice, data)
    elif data:
        raise InputError(f"A second file, {data}, is taken only after a Python file.")
    else:
        model, rows = _from_table(source, choice)
    typer.echo("; ".join(filter(None, [describe_model(model), describe_penalties(model, ())])))
    report = checked(model, rows, choice, solver)
    typer.echo(report)
    if not report.ok:
        raise typer.Exit(MISMATCH)


def checked(
    model: "Model", data: "Data", choice: ModelOptions, solver: str | None = None
) -> "Report":
    """Verify the route that the options name."""
    from .. import solving, verification
    from .fitting import solve_options

    with working("Verifying") as show, killable():
        candidate: dict[str, Any] = {}
        if choice.method in (Method.EXACT, Method.PAPER):
            answer = solving.solve(model, data, **solve_options(choice))
            candidate = {"W": answer.W, "b": answer.b}
            candidate |= {"omega": answer.omega} if hasattr(model, "constraints") else {}
        return verification.verify(
            model,
            data,
            tol=choice.tol,
            max_iter=choice.max_iter,
            solver=solver,
            progress=lambda step, gap: show(f"the fast route's gap is {gap:.0e} at step {step}"),
            **candidate,
        )


def _from_table(
    source: DataOptions, choice: ModelOptions, own_model: "Model | None" = None
) -> tuple["Model", "Data"]:
    from .fitting import fit_table

    # This fit only sets the penalties, so the limits that are under test must not hamper it.
    unhampered = replace(choice, method=Method.AUTO, max_iter=None)
    fitted = fit_table(source, unhampered, own_model=own_model)
    return fitted.model, fitted.data


def _from_formulation(
    source: DataOptions, choice: ModelOptions, table: Path | None
) -> tuple["Model", "Data"]:
    from ..data import TaskData, TaskStatistics
    from ..models import Model
    from ..selection import choose
    from . import example
    from .choosing import configured

    if choice.model:
        raise InputError(f"{source.table} defines the model, so --model does not apply.")
    defined = _run(source.table)
    if not isinstance(model := defined.get("model"), Model):
        raise InputError(f"{source.table} must define `model`, such as model = mx.KMTRL(0.1, 0.1).")
    model = model.replace(loss=choice.loss or model.loss)
    if table:
        return _from_table(replace(source, table=table), choice, model)
    if (data := defined.get("data")) is None:
        say(f"{source.table} defines no `data`, so the synthetic example is used.")
        data = example.example_data(model.loss_term.binary)
    if not isinstance(data, TaskData | TaskStatistics):
        raise InputError(f"`data` in {source.table} must be an mx.TaskData, not {type(data)}.")
    tuned = choose(data, configured(model, choice, data), seed=choice.seed)
    return tuned.model, tuned.scaling.apply(data)


def _run(path: Path) -> dict[str, Any]:
    """Run a formulation, and give its names. A fault in it is named with its line."""
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    # As under `python FILE`, it may import the files beside it.
    sys.path.append(str(path.resolve().parent))
    try:
        return runpy.run_path(str(path))
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {frame.lineno}" for frame in frames if frame.filename == str(path)]
        raise InputError(f"{path}{''.join(lines[-1:])}: {type(error).__name__}: {error}") from error
