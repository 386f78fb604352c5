"""The heat map of how the tasks are related."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from ..data import Array, Indices, TaskIndex
from ..errors import InputError
from ..knowledge import Statement
from ..models.problem import SHARED
from ..solving import Solution
from ..terms.covariance import closed_form_factor
from .canvas import SIGNED_COLOURS, cell_size, legend, name_ticks, new_axes
from .fitted import comparable_units, has_posterior, solution_of

MAX_TASKS = 1000
MAX_TASKS_WITH_NUMBERS = 12
MARKS = {1: ("^", "said to be higher"), -1: ("v", "said to be lower"), 0: ("o", "held both ways")}


def correlation(
    fitted: Any,
    ax: Axes | None = None,
    *,
    tasks: Sequence[Hashable] | None = None,
    annotate: bool = True,
    colorbar: bool = True,
) -> Axes:
    """Draw the task correlations, with related tasks side by side.

    Above the diagonal, marks show which way the model's statements push each entry of Ω.

    Parameters
    ----------
    fitted : estimator or Solution
        An estimator with the default model shows its `relatedness`, and any other fit its Ω. For
        a model without Ω, the closed-form Ω of its W is drawn (Eq. 4 of Lin and Zhou).
    ax : Axes, optional
    tasks : list of names, optional
        Draw only these, in this order. By default all are drawn, ordered by cluster.
    annotate : bool
        Draw the marks and, for up to 12 tasks, the numbers.
    colorbar : bool

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> from matplotlib.figure import Figure
    >>> data = mx.TaskData.from_matrix([[0], [1]], [[0, 0, 0], [1, -1, 2]], ["up", "down", "steep"])
    >>> ax = correlation(mx.solve(mx.MTRL(0.1, 0.1), data), Figure().subplots())
    >>> sorted(number.get_text() for number in ax.texts)
    ['-1.00', '-1.00', '1.00']
    """
    solution = solution_of(fitted)
    order = cluster_order(fitted) if tasks is None else _positions(solution, tasks)
    matrix, names = task_correlations(fitted, order), [solution.names[k] for k in order]
    ax = ax or new_axes((7.5, 6.5))
    image = ax.imshow(matrix, cmap=SIGNED_COLOURS, vmin=-1, vmax=1, interpolation="none")
    cell = min(cell_size(axis, len(names)) for axis in (ax.xaxis, ax.yaxis))
    for axis in (ax.xaxis, ax.yaxis):
        name_ticks(axis, names, cell)
    if annotate:
        _mark_statements(ax, solution, order, cell)
        if len(names) <= MAX_TASKS_WITH_NUMBERS:
            _write_numbers(ax, matrix, cell)
    if colorbar:
        meaning = "relatedness" if has_posterior(fitted) else "correlation"
        ax.figure.colorbar(image, ax.inset_axes((1.03, 0.15, 0.03, 0.7)), label=meaning)
    return ax


def task_correlations(fitted: Any, among: Indices) -> Array:
    """The correlations of the tasks at some positions, without forming all of Ω."""
    if len(among) > MAX_TASKS:
        raise InputError(
            f"A heat map shows at most {MAX_TASKS} tasks, not {len(among)}. Pass tasks=[...]."
        )
    solution = solution_of(fitted)
    if has_posterior(fitted):
        return fitted.relatedness([solution.names[k] for k in among]).to_numpy()
    if (factor := solution.omega_factor) is None:
        departures = solution.W - solution.components.get(SHARED, 0)
        factor = closed_form_factor(departures * comparable_units(fitted))
    return np.asarray(replace(solution, omega_factor=factor[among]).correlation)


def cluster_order(fitted: Any, among: Indices | None = None) -> Indices:
    """Positions of the tasks, or of some, sorted so that neighbours are the most correlated."""
    among = np.arange(len(solution_of(fitted).names)) if among is None else among
    if len(among) < 3:
        return among
    distances = squareform((1 - task_correlations(fitted, among)).clip(0), checks=False)
    tree = hierarchy.linkage(distances, "average", optimal_ordering=True)
    return among[hierarchy.leaves_list(tree)]


def pushed_entries(solution: Solution) -> dict[tuple[int, int], int]:
    """The entries (i < j) that statements name: 1 if pushed up, −1 if down, and 0 if both."""
    index = TaskIndex(solution.names)
    signs: dict[tuple[int, int], set[float]] = defaultdict(set)
    for statement in (entry.statement for entry in solution.account):
        for row in statement.rows(index) if isinstance(statement, Statement) else ():
            for i, j, coefficient in row.entries:
                signs[min(i, j), max(i, j)] |= (
                    {1, -1} if statement.equality else {np.sign(coefficient)}
                )
    return {(i, j): int(sum(found)) for (i, j), found in signs.items() if i != j}


def _positions(solution: Solution, tasks: Sequence[Hashable]) -> Indices:
    if not len(tasks):
        raise InputError("tasks is empty, so there is nothing to draw.")
    return TaskIndex(solution.names).positions(tasks)


def _write_numbers(ax: Axes, matrix: Array, cell: float) -> None:
    for j, i in combinations(range(len(matrix)), 2):
        colour = "white" if abs(matrix[i, j]) > 0.6 else "black"
        size = min(0.33 * cell, 11)
        ax.text(j, i, f"{matrix[i, j]:z.2f}", ha="center", va="center", color=colour, size=size)


def _mark_statements(ax: Axes, solution: Solution, order: Indices, cell: float) -> None:
    place = {task: at for at, task in enumerate(order)}
    cells = defaultdict(list)
    for (i, j), push in pushed_entries(solution).items():
        if i in place and j in place:
            cells[push].append(sorted((place[i], place[j])))
    size, entries = np.clip(0.45 * cell, 5, 12), []
    for push, (marker, meaning) in MARKS.items():
        if cells[push]:
            rows, columns = np.transpose(cells[push])
            (marks,) = ax.plot(columns, rows, marker, ms=size, mfc="gold", mec="black", mew=0.6)
            entries.append((meaning, marks))
    if entries:
        above = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "borderaxespad": 0}
        legend(ax, entries, ncols=3, markerscale=7 / size, handletextpad=0, **above)
