"""One self-contained HTML page about a fitted model.

This gathers the values for two templates: ``report.html`` for the page, and ``findings.html`` for
the sections about one matrix of coefficients, which repeat for each pair of several classes.
"""

import warnings
from collections.abc import Hashable, Sequence
from dataclasses import replace
from importlib.metadata import version
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from ..data import ArrayLike, Indices
from ..errors import DataWarning, InputError
from ..estimators.classifier import Classifier
from ..estimators.inference import MultiTaskEstimator
from ..fits import LinearFit, OneVsOneFit, PosteriorFit
from ..plots.fitted import Fitted, Subject, fit_of, solution_of, standardising_factors, subject_of
from ..plots.relations import cluster_order, constrained_entries, task_correlations
from ..plots.weights import largest_rows
from ..solving import Solution
from ..solving.account import Entry
from ..storage.atomic import atomic
from ..storage.kinds import PAGE
from ..tables.cells import as_text
from ..terms.cvxpy_form import describe
from ..terms.losses import LOSSES
from . import pictures
from .held_out import HeldOut

MAX_TASKS, MAX_FEATURES, MAX_STATEMENTS, MAX_PAIRS = 150, 40, 500, 10
"""What a page can usefully show. It says when it leaves something out."""
MAX_RELATED, STRONG = 10, 0.5
"""The page lists at most so many pairs of tasks, and only those with a correlation this strong."""


def write_report(
    fitted: Fitted,
    path: str | PathLike[str],
    title: str | None = None,
    *,
    X: ArrayLike | None = None,
    y: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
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
    fits = _by_heading(fitted)
    estimator = fitted if isinstance(fitted, MultiTaskEstimator) else None
    solutions = list(map(solution_of, fits.values()))
    if X is not None and estimator is None:
        raise InputError("Only an estimator can be fitted again to X and y, and not a Solution.")
    PAGE.check(path, overwrite)
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    check = None if X is None or estimator is None else HeldOut.of(estimator, X, y, sample_weight)
    first = next(iter(fits.values()))
    page = pages.get_template("report.html").render(
        title=title or Path(path).stem,
        version=version("mtrlcvx"),
        worst=max(solutions, key=lambda s: (not s.converged, s.local, not s.proved, s.gap)),
        n_tasks=len(estimator.tasks_ if estimator else solutions[0].names),
        model=_settings(subject_of(first)),
        classes=list(map(as_text, fitted.labels_)) if isinstance(fitted, Classifier) else (),
        has_features=estimator is None or bool(estimator.encoder_.columns),
        notes=estimator.notes_ if estimator else (),
        can_be_checked=estimator is not None,
        check=check,
        check_picture=check and pictures.held_out(check),
        n_fits=len(fits),
        fits={name: _findings(fit) for name, fit in islice(fits.items(), MAX_PAIRS)},
    )
    with atomic(path) as temporary:
        temporary.write_text(page, encoding="utf-8")


def _by_heading(fitted: Fitted) -> dict[str, Fitted]:
    """The classifier of each pair of several classes, or else the one fit, without a heading."""
    if isinstance(fitted, Classifier) and isinstance(fit_of(fitted), OneVsOneFit):
        return {
            f"{as_text(b)} against {as_text(a)}": pair for (a, b), pair in fitted.pairs_.items()
        }
    return {"": fitted}


def _findings(fitted: Fitted) -> dict[str, object]:
    """The arguments of the macro in ``findings.html``."""
    solution = solution_of(subject := subject_of(fitted))
    order = cluster_order(subject, _featured_tasks(solution))
    names = [solution.names[k] for k in order]
    features = largest_rows(solution.W * standardising_factors(subject), MAX_FEATURES)
    if isinstance(fitted, MultiTaskEstimator) and not fitted.encoder_.columns:
        features = features[:0]  # A table with no feature is encoded with a constant one.
    loss = subject.loss if isinstance(subject, LinearFit) else None
    effects = variances = effects_picture = None
    if isinstance(fitted, MultiTaskEstimator) and isinstance(subject, PosteriorFit):
        effects, variances = _effects(fitted, subject)
        if any(np.isfinite(row[1]) for row in effects[1:]):
            effects_picture = pictures.effects(fitted, len(effects) - 1)
    return {
        "solution": solution,
        "n_tasks_shown": len(order),
        "features": [solution.feature_names[j] for j in features],
        "standardised": isinstance(subject, LinearFit),
        "link": loss.score_name if loss else "",
        "effects": effects,
        "variances": variances,
        "coefficients": [
            (solution.names[k], [solution.b[k], *solution.W[features, k]]) for k in sorted(order)
        ],
        "related": _related_pairs(subject, np.sort(order)),
        "statements": _statements(solution.account),
        "pictures": {
            "effects": effects_picture,
            "correlation": pictures.correlation(subject, names),
            "coefficients": len(features) and pictures.coefficients(subject, names, len(features)),
            "convergence": pictures.convergence(solution),
        },
    }


def _effects(
    fitted: MultiTaskEstimator, fit: PosteriorFit
) -> tuple[list[tuple[Any, ...]], list[tuple[Any, ...]]]:
    """The rows of `summary` for the intercept and the largest effects, and those of `variances`
    without the slopes of other features."""
    with warnings.catch_warnings(action="ignore", category=DataWarning):  # The page says it.
        summary, variances = fitted.summary(), fitted.variances()
    at = fit.fixed_features[1 : len(summary)] - 1
    largest = largest_rows((fit.solution.W * standardising_factors(fit))[at], MAX_FEATURES)
    shown, values = (
        summary.iloc[[0, *largest + 1]],
        variances.reindex(columns=["sd", "correlation"]),
    )
    rows = [(*name, sd, None if np.isnan(r) else r) for name, sd, r in values.itertuples()]
    return list(shown.itertuples()), [
        row for row in rows if row[3] is None or row[1] in shown.index
    ]


def _featured_tasks(solution: Solution) -> Indices:
    """The positions of up to `MAX_TASKS` tasks. Those that statements name are chosen first."""
    named = [task for entry in constrained_entries(solution) for task in entry]
    by_interest = dict.fromkeys([*named, *range(len(solution.names))])
    return np.sort(list(by_interest)[:MAX_TASKS])


def _related_pairs(subject: Subject, among: Indices) -> list[tuple[Hashable, Hashable, float]]:
    """The pairs of tasks with the strongest correlations, if those are strong."""
    names, (first, second) = solution_of(subject).names, np.triu_indices(len(among), 1)
    values = task_correlations(subject, among)[first, second]
    strongest = np.argsort(-np.abs(values), kind="stable")[:MAX_RELATED]
    return [
        (names[among[first[at]]], names[among[second[at]]], values[at])
        for at in strongest
        if abs(values[at]) >= STRONG
    ]


def _statements(account: Sequence[Entry]) -> list[Entry]:
    """The constraints, each as a sentence: the violated ones, and then by falling multiplier."""
    ranked = sorted(account, key=lambda entry: (entry.met, -entry.multiplier))
    return [
        replace(entry, statement=describe(entry.statement)) for entry in ranked[:MAX_STATEMENTS]
    ]


def _settings(subject: Subject) -> dict[str, str]:
    """The model's name, and those of its parameters that fit on a line."""
    if isinstance(subject, Solution) or (model := subject.model) is None:
        return {}
    if isinstance(subject, PosteriorFit):
        names = (name for name, loss in LOSSES.items() if type(loss) is type(subject.loss))
        return {"model": "MixedModel", "loss": next(names, str(subject.loss))}
    settings = {"model": type(model).__name__}
    for name, value in model.get_params().items():
        if name == "loss" or (value is not False and isinstance(value, str | int | float)):
            shown = f"{value:.4g}" if isinstance(value, float) else str(value)
            settings[name.replace("__", " ")] = shown
    return settings
