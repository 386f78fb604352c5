"""One self-contained HTML page about a fitted model."""

from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from ..data import Array, Indices
from ..errors import InputError
from ..models import Model
from ..plots.relations import cluster_order, pushed_entries, task_correlations
from ..plots.weights import largest_rows
from ..solving import Solution
from ..solving.constraint_report import Entry
from ..storage.kinds import PAGE
from ..storage.staging import atomic
from ..terms.cvxpy_form import describe
from . import pictures

MAX_TASKS, MAX_FEATURES, MAX_STATEMENTS = 150, 40, 500
"""What a page can usefully show. It says when it leaves something out."""


def write_report(
    fitted: Any, path: str | PathLike[str], title: str | None = None, *, overwrite: bool = False
) -> None:
    """Write a page with the fit's certificate, task relations, knowledge and coefficients.

    The page has no scripts and loads nothing, so it can be mailed as it is.

    Parameters
    ----------
    fitted : MultiTaskRegressor, MultiTaskClassifier or Solution
    path : path
    title : str, optional
        By default, the file's name without its extension.
    overwrite : bool
        Replace even a file that is not such a page.

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> data = mx.TaskData.from_matrix([[0], [1]], [[0, 0], [1, 2]])
    >>> page = getfixture("tmp_path") / "fit.html"
    >>> write_report(mx.solve(mx.MTRL(0.1, 0.1), data), page)
    >>> "Certified optimum" in page.read_text("utf-8")
    True
    """
    solution = getattr(fitted, "solution_", fitted)
    if not isinstance(solution, Solution):
        raise InputError("A report needs a Solution, or an estimator that has been fitted.")
    PAGE.check(path, overwrite)
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    with atomic(path) as temporary:
        page = pages.get_template("report.html").render(
            title=title or Path(path).stem,
            version=version("mtrlcvx"),
            model=_settings(getattr(fitted, "model_", None)),
            notes=getattr(fitted, "notes_", ()),
            **_findings(solution, getattr(fitted, "feature_spread_", None)),
        )
        temporary.write_text(page, encoding="utf-8")


def _findings(solution: Solution, spread: Array | None) -> dict[str, Any]:
    order = cluster_order(solution, _featured_tasks(solution))
    names = [solution.names[k] for k in order]
    effects = solution.W if spread is None else solution.W * spread[:, None]
    features = largest_rows(effects, MAX_FEATURES)
    return {
        "solution": solution,
        "n_tasks_shown": len(order),
        "features": [solution.feature_names[j] for j in features],
        "per_spread": spread is not None,
        "coefficients": [
            (solution.names[k], [solution.b[k], *solution.W[features, k]]) for k in sorted(order)
        ],
        "neighbours": _neighbours(solution, np.sort(order)),
        "statements": _statements(solution.account),
        "pictures": {
            "correlation": pictures.correlation(solution, names),
            "coefficients": pictures.coefficients(solution, names, spread, len(features)),
            "convergence": pictures.convergence(solution),
        },
    }


def _featured_tasks(solution: Solution) -> Indices:
    """All tasks if they fit, and otherwise first those that the knowledge names."""
    named = [task for entry in pushed_entries(solution) for task in entry]
    by_interest = dict.fromkeys([*named, *range(len(solution.names))])
    return np.sort(list(by_interest)[:MAX_TASKS])


def _neighbours(solution: Solution, among: Indices) -> list[tuple[Any, ...]]:
    """Each task, with the most and the least correlated of the others."""
    names, rows = [solution.names[k] for k in among], []
    for at, values in enumerate(task_correlations(solution, among)):
        if others := [k for k in np.argsort(values) if k != at]:
            ends = [(names[k], values[k]) for k in (others[-1], others[0])]
            rows.append((names[at], ends))
    return rows


def _statements(account: Sequence[Entry]) -> list[Entry]:
    """Those that press on the fit come first, each as a sentence."""
    ranked = sorted(account, key=lambda entry: (entry.met, -entry.multiplier))
    return [
        replace(entry, statement=describe(entry.statement)) for entry in ranked[:MAX_STATEMENTS]
    ]


def _settings(model: Model | None) -> dict[str, str]:
    """The model's name, and those of its parameters that fit on a line."""
    if model is None:
        return {}
    settings = {"model": type(model).__name__}
    for name, value in model.get_params().items():
        if value is not False and isinstance(value, str | int | float):
            shown = f"{value:.4g}" if isinstance(value, float) else str(value)
            settings[name.replace("__", " ")] = shown
    return settings
