"""One self-contained HTML page about a fitted model."""

from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from ..data import Indices
from ..errors import InputError
from ..plots.fitted import comparable_units, has_posterior, solution_of
from ..plots.relations import cluster_order, pushed_entries, task_correlations
from ..plots.weights import largest_rows
from ..solving import Solution
from ..solving.results.constraint_report import Entry
from ..storage.kinds import PAGE
from ..storage.staging import atomic
from ..terms.cvxpy_form import describe
from . import pictures
from .held_out import HeldOut

MAX_TASKS, MAX_FEATURES, MAX_STATEMENTS, MAX_PAIRS = 150, 40, 500, 10
"""What a page can usefully show. It says when it leaves something out."""


def write_report(
    fitted: Any,
    path: str | PathLike[str],
    title: str | None = None,
    *,
    X: Any = None,
    y: Any = None,
    sample_weight: Any = None,
    overwrite: bool = False,
) -> None:
    """Write a page with the fit's effects, task relations, knowledge and certificate.

    The page has no scripts and loads nothing, so it can be mailed as it is.

    Parameters
    ----------
    fitted : MultiTaskRegressor, MultiTaskClassifier or Solution
    path : path
    title : str, optional
        By default, the file's name without its extension.
    X, y, sample_weight : optional
        The estimator's training rows. With them, the page has a cross-validated score beside
        pooling, and the residuals or the calibration. That takes up to five more fits.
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
    pairs = getattr(fitted, "pairs_", {})
    fits = {f"{b} against {a}": pair for (a, b), pair in pairs.items()} or {"": fitted}
    solutions = list(map(solution_of, fits.values()))
    if X is not None and isinstance(fitted, Solution):
        raise InputError("Only an estimator can be fitted again to X and y, and not a Solution.")
    PAGE.check(path, overwrite)
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    check = None if X is None else HeldOut.of(fitted, X, y, sample_weight)
    first = next(iter(fits.values()))
    page = pages.get_template("report.html").render(
        title=title or Path(path).stem,
        version=version("mtrlcvx"),
        worst=max(solutions, key=lambda s: (not s.converged, s.local, not s.proved, s.gap)),
        n_tasks=len(getattr(fitted, "tasks_", solutions[0].names)),
        model=_settings(first),
        classes=getattr(fitted, "labels_", ()),
        notes=getattr(fitted, "notes_", ()),
        can_be_checked=not isinstance(fitted, Solution),
        check=check,
        check_picture=check and pictures.held_out(check),
        n_fits=len(fits),
        fits={name: _findings(fit) for name, fit in islice(fits.items(), MAX_PAIRS)},
    )
    with atomic(path) as temporary:
        temporary.write_text(page, encoding="utf-8")


def _findings(fitted: Any) -> dict[str, Any]:
    solution = solution_of(fitted)
    order = cluster_order(fitted, _featured_tasks(solution))
    names = [solution.names[k] for k in order]
    features = largest_rows(solution.W * comparable_units(fitted), MAX_FEATURES)
    model = getattr(fitted, "model_", None)
    summary = fitted.summary().iloc[[0, *features + 1]] if has_posterior(fitted) else None
    return {
        "solution": solution,
        "n_tasks_shown": len(order),
        "features": [solution.feature_names[j] for j in features],
        "per_spread": fitted is not solution,
        "link": model.loss_term.score_name if model else "",
        "effects": None if summary is None else list(summary.itertuples()),
        "coefficients": [
            (solution.names[k], [solution.b[k], *solution.W[features, k]]) for k in sorted(order)
        ],
        "neighbours": _neighbours(fitted, np.sort(order)),
        "statements": _statements(solution.account),
        "pictures": {
            "effects": None if summary is None else pictures.effects(fitted, len(features)),
            "correlation": pictures.correlation(fitted, names),
            "coefficients": pictures.coefficients(fitted, names, len(features)),
            "convergence": pictures.convergence(solution),
        },
    }


def _featured_tasks(solution: Solution) -> Indices:
    """All tasks if they fit, and otherwise first those that the knowledge names."""
    named = [task for entry in pushed_entries(solution) for task in entry]
    by_interest = dict.fromkeys([*named, *range(len(solution.names))])
    return np.sort(list(by_interest)[:MAX_TASKS])


def _neighbours(fitted: Any, among: Indices) -> list[tuple[Any, ...]]:
    """Each task, with the most and the least correlated of the others."""
    names, rows = [solution_of(fitted).names[k] for k in among], []
    for at, values in enumerate(task_correlations(fitted, among)):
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


def _settings(fitted: Any) -> dict[str, str]:
    """The model's name, and those of its parameters that fit on a line."""
    if (model := getattr(fitted, "model_", None)) is None:
        return {}
    if has_posterior(fitted):
        return {"model": "the default, hierarchical", "loss": str(model.loss)}
    settings = {"model": type(model).__name__}
    for name, value in model.get_params().items():
        if name == "loss" or (value is not False and isinstance(value, str | int | float)):
            shown = f"{value:.4g}" if isinstance(value, float) else str(value)
            settings[name.replace("__", " ")] = shown
    return settings
