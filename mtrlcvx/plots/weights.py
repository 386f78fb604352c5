"""The coefficients: heat maps of W and of its parts, and the fixed effects."""

from collections.abc import Hashable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm

from ..data import Array, ArrayLike, Indices, TaskIndex
from ..data.arrays import as_vector
from ..errors import InputError
from ..estimators.inference import MultiTaskEstimator
from ..fits import require_posterior
from ..solving import Solution
from .canvas import SIGNED_COLOURS, cell_size, label, legend, name_ticks, new_axes, new_panels
from .fitted import Fitted, Subject, solution_of, standardising_factors, subject_of

PART_TITLES = {
    "W": "each task's own part",
    "own": "each task's own part",
    "related": "the part of related tasks",
    "outliers": "the outlier tasks' part",
}


def coefficients(
    fitted: Fitted | Subject,
    axes: Sequence[Axes] | None = None,
    *,
    tasks: Sequence[Hashable] | None = None,
    spread: ArrayLike | None = None,
    max_features: int = 40,
) -> list[Axes]:
    """Draw W and, if it has several, each of its parts, on one colour scale. Zeros are grey.

    Parameters
    ----------
    fitted : estimator or Solution
    axes : list of Axes, optional
        One for W, and then one for each of ``solution.components`` if there are several.
    tasks : list of names, optional
        Draw only these, in this order.
    spread : array, optional
        Each feature's standard deviation. The colours then show the effect of one such step,
        which makes features in different units comparable. An estimator brings its own.
    max_features : int
        Of more features than this, those with the largest effects are drawn.

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> from matplotlib.figure import Figure
    >>> data = mx.TaskData.from_matrix([[0], [1]], [[0, 0], [1, 2]])
    >>> axes = coefficients(mx.solve(mx.Robust(0.1, 0.1), data), Figure().subplots(3))
    >>> [ax.get_title("left") for ax in axes]
    ['W', 'the low-rank part', "the outlier tasks' part"]
    """
    solution = solution_of(subject := subject_of(fitted))
    matrices = panels(solution)
    tasks = solution.names if tasks is None else list(tasks)
    columns = TaskIndex(solution.names).positions(tasks)
    scale = standardising_factors(subject)
    if spread is not None:
        scale = as_vector(spread, "spread", len(solution.W))[:, None]
    rows = largest_rows(solution.W * scale, max_features)
    shown = [(matrix * scale)[np.ix_(rows, columns)] for matrix in matrices.values()]
    if axes is None:
        axes = new_panels((8, 1.5 + len(shown) * (0.8 + 0.11 * len(rows))), len(shown))
    axes = list(np.ravel(np.array(axes)))
    if len(axes) != len(shown):
        raise InputError(f"This solution needs {len(shown)} axes, not {len(axes)}.")

    norm = CenteredNorm(halfrange=np.abs(shown).max() or 1)
    features = [solution.feature_names[j] for j in rows]
    for ax, title, matrix in zip(axes, matrices, shown, strict=True):
        nonzero = np.ma.masked_equal(matrix, 0)
        image = ax.imshow(nonzero, SIGNED_COLOURS, norm, aspect="auto", interpolation="none")
        ax.set(facecolor="0.8", xticks=[])
        ax.set_title(label(title), loc="left", fontsize="medium")
        name_ticks(ax.yaxis, features, cell_size(ax.yaxis, len(rows)))
    name_ticks(ax.xaxis, tasks, cell_size(ax.xaxis, len(tasks)))
    meaning = "coefficient" if (scale == 1).all() else "effect of one standard deviation"
    ax.figure.colorbar(image, ax=axes, label=meaning, fraction=0.03, pad=0.02, aspect=30)
    return axes


def effects(
    fitted: MultiTaskEstimator,
    ax: Axes | None = None,
    *,
    level: float = 0.95,
    max_features: int = 40,
) -> Axes:
    """Draw a mixed model's fixed effects with their intervals, and how much the tasks differ.

    Each is the effect of one standard deviation of its feature. A pale band around it extends one
    standard deviation of the random effect to either side.

    Parameters
    ----------
    fitted : estimator
        One with a `MixedModel`, which is the default.
    ax : Axes, optional
    level : float
        The probability of each interval.
    max_features : int
        Of more features than this, those with the largest effects are drawn.

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> from matplotlib.figure import Figure
    >>> X = np.column_stack([np.arange(40) % 4, np.arange(40) % 7])
    >>> fitted = mx.MultiTaskRegressor(task_column=0).fit(X, X[:, 1] + np.cos(np.arange(40)))
    >>> effects(fitted, Figure().subplots()).lines[-1].get_xdata().round()
    array([2.])
    """
    if isinstance(subject := subject_of(fitted), Solution):
        raise InputError("A Solution has no intervals. Pass an estimator with the default model.")
    table = fitted.summary(level).iloc[1:]
    at = require_posterior(subject).fixed_features[1 : len(table) + 1] - 1
    table = table.mul(subject.feature_sd[at], axis="index").dropna()
    table = table.iloc[largest_rows(table[["estimate", "spread"]].to_numpy(), max_features)]
    ax, places = ax or new_axes((6.4, 1.5 + 0.25 * len(table))), np.arange(len(table))
    estimate, sd = table["estimate"].to_numpy(), table["spread"].to_numpy()
    ax.axvline(0, color="0.6", linewidth=0.8)
    across = ax.hlines(places, estimate - sd, estimate + sd, alpha=0.25, linewidth=9)
    intervals = ax.hlines(places, table["lower"], table["upper"], color="black", linewidth=1.2)
    ax.plot(estimate, places, "o", color="black", markersize=4)
    ax.set(xlabel="effect of one standard deviation", ylim=(max(len(table), 1) - 0.5, -0.5))
    name_ticks(ax.yaxis, list(table.index), cell_size(ax.yaxis, len(table)))
    entries = [
        (f"{100 * level:g}% interval", intervals),
        ("standard deviation across tasks", across),
    ]
    legend(ax, entries, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
    return ax


def panels(solution: Solution) -> dict[str, Array]:
    """The matrices that `coefficients` draws, by title."""
    parts = solution.components if len(solution.components) > 1 else {}
    titles = {name: f"the {name.replace('_', '-')} part" for name in parts} | PART_TITLES
    return {"W": solution.W} | {titles[name]: part for name, part in parts.items()}


def largest_rows(matrix: Array, count: int) -> Indices:
    """The positions of the `count` rows with the largest norms, in their own order."""
    return np.sort(np.argsort(-np.linalg.norm(matrix, axis=1), kind="stable")[:count])
