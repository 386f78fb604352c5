"""Curves: over a solver's iterations, along a penalty, and over an expert's answers."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ..errors import InputError, listing, unknown
from ..solving import Solution
from .canvas import label, legend, new_axes
from .fitted import Fitted, solution_of
from .weights import largest_rows

RESOLUTION = 1e-6
"""Relative gaps below the solvers' default tolerance are drawn on a linear scale."""
NAMED_LINES = 10
"""The most lines that are named. More would crowd the picture."""


def convergence(fits: Fitted | Mapping[str, Fitted], ax: Axes | None = None) -> Axes:
    """Draw each solver's objective, and its lower bound, closing in on the optimum.

    With B the best lower bound among the fits, a value v is drawn at the height (v − B) / |B|, on
    a scale that is logarithmic on both sides of 0. An infeasible iterate has no objective to draw.

    Parameters
    ----------
    fits : Solution, estimator, or dict of them by name
        All must have solved the same problem.
    ax : Axes, optional

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> from matplotlib.figure import Figure
    >>> data = mx.TaskData.from_matrix([[0], [1]], [[0, 0], [1, 2]])
    >>> ax = convergence(mx.solve(mx.MTRL(0.1, 0.1), data), Figure().subplots())
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['fast', 'fast: lower bound']
    """
    named = fits if isinstance(fits, Mapping) else {solution_of(fits).method: fits}
    runs = {name: solution_of(fit) for name, fit in named.items()}
    if not runs:
        raise InputError("There are no solutions to draw.")
    bound = max(run.lower_bound for run in runs.values())
    optimum = bound if bound > 0 else min(run.objective for run in runs.values())
    ax, entries = ax or new_axes(), []
    for name, run in runs.items():
        last = run.n_iter, run.objective, run.lower_bound
        iterations, *values = np.vstack([run.history, last]).T
        above, below = (np.array(values) - optimum) / (abs(optimum) or 1)
        (line,) = ax.plot(iterations, above, marker=".", markevery=[-1])
        entries.append((name, line))
        if run.method != "paper":  # It proves no bound: it is only measured against one.
            (dashes,) = ax.plot(iterations, below, "--.", color=line.get_color(), markevery=[-1])
            entries.append((f"{name}: lower bound", dashes))
    ax.axhline(0, color="0.8", linewidth=0.8, zorder=0)
    top = 3 * max(1, ax.dataLim.y1)
    ax.set_yscale("symlog", linthresh=RESOLUTION)
    ax.set_yticks([-1, -1e-2, -1e-4, -1e-6, 0, 1e-6, 1e-4, 1e-2, 1])
    ax.set(xlabel="iteration", ylabel="relative distance from the best bound", ylim=(-3, top))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    legend(ax, entries, loc="lower right")
    return ax


def path(
    fits: Sequence[tuple[Mapping[str, float], Solution]],
    ax: Axes | None = None,
    *,
    show: Literal["features", "tasks", "spectrum"] = "features",
) -> Axes:
    """Draw a regularisation path: how W shrinks as one penalty grows.

    Parameters
    ----------
    fits : list of (settings, Solution)
        What `solve_path` returns. Exactly one setting must vary.
    ax : Axes, optional
    show : {"features", "tasks", "spectrum"}
        A line for the norm of each row of W, of each column, or for each singular value.
        The ten largest are named, and the others are grey.

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> from matplotlib.figure import Figure
    >>> data = mx.TaskData.from_matrix([[0], [1]], [[0, 0], [1, 2]])
    >>> fits = [({"alpha": alpha}, mx.solve(mx.L21(alpha), data)) for alpha in (0.1, 1)]
    >>> path(fits, Figure().subplots()).get_xlabel()
    'alpha'
    """
    parameter = _varying_setting([settings for settings, _ in fits])
    fits = sorted(fits, key=lambda fit: fit[0][parameter])
    values = [settings[parameter] for settings, _ in fits]
    measured = [_sizes(solution, show) for _, solution in fits]
    sizes = pd.DataFrame(measured).T
    named = largest_rows(sizes.to_numpy(), NAMED_LINES)
    ax = ax or new_axes()
    ax.plot(values, np.delete(sizes, named, axis=0).T, color="0.8", linewidth=0.7)
    lines = ax.plot(values, sizes.iloc[named].T, marker=".")
    if values[0] > 0:
        ax.set_xscale("log")
    else:
        ax.set_xscale("symlog", linthresh=min(value for value in values if value > 0))
    ax.set(xlabel=label(parameter), ylabel=measured[0].name)
    entries = list(zip(sizes.index[named], lines, strict=True))
    legend(ax, entries, loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def learning_curves(
    curves: Mapping[str, pd.DataFrame | Sequence[pd.DataFrame]], ax: Axes | None = None
) -> Axes:
    """Draw the error against the number of questions that an expert has answered.

    Parameters
    ----------
    curves : dict
        For each name, what `learning_curve` returns, or a list of such runs. A list is drawn as
        its mean, in a band of one standard error.
    ax : Axes, optional

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> runs = [pd.DataFrame({"questions": [0, 5], "error": [1.0, end]}) for end in (0.6, 0.8)]
    >>> learning_curves({"auto": runs}, Figure().subplots()).lines[0].get_ydata()
    array([1. , 0.7])
    """
    if not curves:
        raise InputError("There are no curves to draw.")
    ax, entries = ax or new_axes(), []
    for name, runs in curves.items():
        points = runs if isinstance(runs, pd.DataFrame) else pd.concat(runs)
        errors = points.groupby("questions")["error"]
        mean, band = errors.mean(), errors.sem()
        (line,) = ax.plot(mean.index, mean.to_numpy(), marker=".")
        ax.fill_between(
            mean.index, mean - band, mean + band, color=line.get_color(), alpha=0.15, lw=0
        )
        entries.append((name, line))
    ax.set(xlabel="questions", ylabel="error")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    legend(ax, entries)
    return ax


def _varying_setting(settings: Sequence[Mapping[str, float]]) -> str:
    table = pd.DataFrame(settings)
    varying = list(table.columns[table.nunique() > 1])
    if len(varying) != 1:
        found = f"{listing(varying)} vary" if varying else "none varies"
        raise InputError(f"A path is drawn along one setting, but {found}.")
    return varying[0]


def _sizes(solution: Solution, show: str) -> pd.Series:
    """One point of each line of a path. The series' name is the label of the vertical axis."""
    if show == "spectrum":
        values = np.linalg.svdvals(solution.W)
        return pd.Series(values, range(1, len(values) + 1), name="singular values of W")
    choices = {"features": (1, solution.feature_names), "tasks": (0, solution.names)}
    if show not in choices:
        raise unknown("value of show", show, [*choices, "spectrum"])
    axis, names = choices[show]
    index = pd.Index(names, tupleize_cols=False)
    return pd.Series(np.linalg.norm(solution.W, axis=axis), index, name="norm of the coefficients")
