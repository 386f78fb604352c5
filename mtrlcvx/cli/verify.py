"""The command that checks a solution against an independent solver."""

import runpy
import sys
import traceback
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..errors import InputError, listing
from .console import MISMATCH, killable, say, working
from .options import DataOptions, Method, ModelOptions

if TYPE_CHECKING:
    from ..data import Data
    from ..models import AnyModel, Model
    from ..verification import Report


def verify(
    source: DataOptions,
    model_options: ModelOptions,
    data: Annotated[
        Path | None, typer.Argument(help="After a Python file: a table to verify its model on.")
    ] = None,
    solver: Annotated[
        str | None, typer.Option(help="The reference solver: SCS, Clarabel or OSQP.")
    ] = None,
    answer: Annotated[
        Path | None,
        typer.Option(
            help="An answer of your own: a .mat or .npz file with W (features × tasks) and perhaps "
            "b and omega, or a table of coefficients with the tasks' and features' names."
        ),
    ] = None,
    values: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="A parameter of a Python file's model."),
    ] = None,
) -> None:
    """Check an answer against CVXPY, and say what is wrong. Exit with 1 if it fails.

    The answer is the fast route's, that of --method, or your own. In place of the table, give a
    Python file that defines `model`, and perhaps `data` and an answer `W`, `b`, `omega`. It is run.
    """
    from ..tables.coefficients import read_candidate
    from .summary import describe_model, describe_penalties

    is_python = source.table.suffix.lower() == ".py"
    if data and not is_python:
        raise InputError(f"A second file, {data}, is taken only after a Python file.")
    if values and not is_python:
        raise InputError("--set is for a Python file's model. Use options such as --alpha.")
    defined = _run_python_file(source.table) if is_python else {}
    candidate: dict[str, Any] = {
        name: defined.get(name) for name in ("W", "b", "omega") if "W" in defined
    }
    own_answer = bool(answer or candidate)
    if own_answer and (model_options.standardize or model_options.method is not Method.AUTO):
        raise InputError(
            "An answer of your own is checked as it is: drop --standardize and --method."
        )
    if is_python:
        model, rows = _from_python_file(
            defined, source, model_options, data, own_answer, values or []
        )
    else:
        model, rows = _from_table(source, model_options, None, own_answer)
    if answer:
        candidate = read_candidate(answer, rows.names, rows.feature_names)
    elif candidate:
        say(f"{source.table} defines W, so that answer is checked. If it is none, rename it.")
    typer.echo("; ".join(filter(None, [describe_model(model), describe_penalties(model, ())])))
    report = run_verification(model, rows, model_options, solver, **candidate)
    typer.echo(report)
    if not report.ok:
        raise typer.Exit(MISMATCH)


def run_verification(
    model: "Model",
    data: "Data",
    model_options: ModelOptions,
    solver: str | None = None,
    **candidate: Any,
) -> "Report":
    """Verify the candidate W, b and omega or, without one, the solution by --method."""
    from .. import solving, verification
    from .fitting import solve_options

    with working("Verifying") as show, killable():
        if model_options.method is Method.PAPER:
            answer = solving.solve(model, data, **solve_options(model_options))
            candidate = {"W": answer.W, "b": answer.b, "omega": answer.omega}
        return verification.verify(
            model,
            data,
            method="auto" if candidate else model_options.method.value,
            tol=model_options.tol,
            max_iter=model_options.max_iter,
            solver=solver,
            progress=lambda step, gap: show(f"the fast route's gap is {gap:.0e} at step {step}"),
            **candidate,
        )


def _from_table(
    source: DataOptions, model_options: ModelOptions, own_model: "AnyModel | None", own_answer: bool
) -> tuple["Model", "Data"]:
    """The model with its penalties tuned, and the table's data as that model sees it."""
    from ..models import MixedModel
    from .fitting import fit_table

    # This fit only tunes the penalties, so it ignores the method and the limit under test.
    tuning = replace(model_options, method=Method.AUTO, max_iter=None)
    tuning = replace(tuning, standardize=False) if own_answer else tuning
    fitted = fit_table(source, tuning, own_model=own_model)
    asked = fitted.estimator.requested_model()
    _require_penalties(
        (asked.as_mtrl() if isinstance(asked, MixedModel) else asked).unset, own_answer
    )
    return fitted.model, fitted.data


def _require_penalties(unset: list[str], own_answer: bool) -> None:
    if unset and own_answer:
        raise InputError(f"An answer is checked at given penalties, so set {listing(unset)}.")


def _from_python_file(
    defined: dict[str, object],
    source: DataOptions,
    model_options: ModelOptions,
    table: Path | None,
    own_answer: bool,
    values: list[str],
) -> tuple["Model", "Data"]:
    """The model that a Python file defines, with its penalties tuned, and the data for it.

    The data is the table if one is given, or else the file's own, or else the synthetic example.
    """
    from ..data import TaskData, TaskStatistics
    from ..models import DefaultModel, Model
    from ..models.mixed import penalised
    from ..selection import choose
    from . import example
    from .choosing import configured

    if model_options.model:
        raise InputError(f"{source.table} defines the model, so --model does not apply.")
    if not isinstance(model := defined.get("model"), Model | DefaultModel):
        raise InputError(f"{source.table} must define `model`, such as model = mx.KMTRL(0.1, 0.1).")
    model = model.replace(loss=model_options.loss or model.loss).replace(
        **dict(map(_setting, values))
    )
    if table:
        return _from_table(replace(source, table=table), model_options, model, own_answer)
    if (data := defined.get("data")) is None:
        say(f"{source.table} defines no `data`, so the synthetic example is used.")
        data = example.example_data(model.loss_term.binary)
    if not isinstance(data, TaskData | TaskStatistics):
        raise InputError(f"`data` in {source.table} must be an mx.TaskData, not {type(data)}.")
    model = configured(model, model_options, data)
    _require_penalties(penalised(model).unset, own_answer)
    if own_answer:
        return penalised(model), data
    tuned = choose(data, model, seed=model_options.seed)
    return tuned.model, tuned.scaling.apply(data)


def _setting(text: str) -> tuple[str, float]:
    """The name and the number in NAME=VALUE. A whole number stays one, since it may be a count."""
    name, _, value = map(str.strip, text.partition("="))
    try:
        return name.replace("-", "_"), int(value) if value.isdecimal() else float(value)
    except ValueError:
        raise InputError(
            f"--set takes a name and a number, as in gamma=0.1, not {text!r}."
        ) from None


def _run_python_file(path: Path) -> dict[str, object]:
    """Run the file, and return its global variables. An exception is reported with its line."""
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
