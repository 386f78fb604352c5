"""The heat map of how the tasks are related.

Ω is the covariance matrix of the K tasks.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
from matplotlib.axes import Axes
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from ..data import Array, Indices, TaskIndex
from ..errors import InputError
from ..fits import PosteriorFit
from ..knowledge import Statement
from ..models.problem import SHARED
from ..solving import Solution
from ..terms.covariance import closed_form_factor
from .canvas import SIGNED_COLOURS, cell_size, legend, name_ticks, new_axes
from .fitted import Fitted, Subject, solution_of, standardising_factors, subject_of

MAX_TASKS = 1000  # With more, a cell of the heat map is smaller than a pixel.
MAX_TASKS_WITH_NUMBERS = 12  # With more, a cell is too small to hold its value as text.
MARKS = {1: ("^", "said to be higher"), -1: ("v", "said to be lower"), 0: ("o", "held both ways")}


def correlation(
    fitted: Fitted | Subject,
    ax: Axes | None = None,
    *,
    tasks: Sequence[Hashable] | None = None,
    annotate: bool = True,
    colorbar: bool = True,
) -> Axes:
    """Draw the task correlations, with related tasks side by side.

    Above the diagonal, marks show which way the model's statements bound each entry of Ω.

    Parameters
    ----------
    fitted : estimator or Solution
        A mixed model shows its `relatedness`, and any other fit its Ω. A model without Ω shows
        (WᵀW)^½, the Ω that best fits its W (Eq. 4 of Lin and Zhou, 2016).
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
    solution = solution_of(subject := subject_of(fitted))
    order = cluster_order(subject) if tasks is None else _positions(solution, tasks)
    matrix, names = task_correlations(subject, order), [solution.names[k] for k in order]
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
        meaning = "relatedness" if isinstance(subject, PosteriorFit) else "correlation"
        ax.figure.colorbar(image, ax.inset_axes((1.03, 0.15, 0.03, 0.7)), label=meaning)
    return ax


def task_correlations(subject: Subject, among: Indices) -> Array:
    """The correlations of the tasks at some positions, without forming all of Ω."""
    if len(among) > MAX_TASKS:
        raise InputError(
            f"A heat map shows at most {MAX_TASKS} tasks, not {len(among)}. Pass tasks=[...]."
        )
    if isinstance(subject, PosteriorFit):
        return subject.relatedness(among)
    solution = solution_of(subject)
    if (factor := solution.omega_factor) is None:
        task_specific = solution.W - solution.components.get(SHARED, 0)
        factor = closed_form_factor(task_specific * standardising_factors(subject))
    return np.asarray(replace(solution, omega_factor=factor[among]).correlation)


def cluster_order(subject: Subject, among: Indices | None = None) -> Indices:
    """The tasks' positions, or some of them, ordered so that neighbours are correlated.

    This is average-linkage clustering on the distance 1 − correlation, with the optimal leaf
    order of Bar-Joseph, Gifford and Jaakkola (2001).
    """
    among = np.arange(len(solution_of(subject).names)) if among is None else among
    if len(among) < 3:
        return among
    distances = squareform((1 - task_correlations(subject, among)).clip(0), checks=False)
    tree = hierarchy.linkage(distances, "average", optimal_ordering=True)
    return among[hierarchy.leaves_list(tree)]


def constrained_entries(solution: Solution) -> dict[tuple[int, int], int]:
    """Each Ω[i, j] with i < j that statements bound: 1 from below, −1 from above, 0 if both."""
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
    for (i, j), side in constrained_entries(solution).items():
        if i in place and j in place:
            cells[side].append(sorted((place[i], place[j])))
    size, entries = np.clip(0.45 * cell, 5, 12), []
    for side, (marker, meaning) in MARKS.items():
        if cells[side]:
            rows, columns = np.transpose(cells[side])
            (marks,) = ax.plot(columns, rows, marker, ms=size, mfc="gold", mec="black", mew=0.6)
            entries.append((meaning, marks))
    if entries:
        above = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "borderaxespad": 0}
        legend(ax, entries, ncols=3, markerscale=7 / size, handletextpad=0, **above)
