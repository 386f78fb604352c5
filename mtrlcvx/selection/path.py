"""Solving one model at many settings of its penalties, each from the last solution."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..data import Data, TaskData, TaskStatistics
from ..errors import InputError, unknown
from ..fast.loss.cost_model import prefers_statistics
from ..models import Model
from ..solving import Solution, solve

Settings: TypeAlias = dict[str, Any]
Grid: TypeAlias = Mapping[str, Sequence[Any]]

FINE = 0.25
"""Up to this relative step in a penalty, the path is nearly straight."""


class PathStep(NamedTuple):
    """A point of a path, the axis along which it is reached, and its place in the user's grid."""

    point: Settings
    axis: int = 0
    place: tuple[int, ...] = ()


def solve_path(
    model: Model, data: Data, grid: Grid, **options: Any
) -> list[tuple[Settings, Solution]]:
    """Solve at every point of a grid, with warm starts.

    Parameters
    ----------
    grid : dict
        The values to try for each parameter. Their order is kept in the result, with the last
        parameter changing fastest.
    **options
        Passed to `solve`.

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> data = mx.TaskData.from_arrays([[[0], [1]], [[0], [2]]], [[0, 1], [0, 4]])
    >>> [(at["alpha"], s.rank) for at, s in solve_path(mx.TraceNorm(), data, {"alpha": [1, 9]})]
    [(1, 1), (9, 0)]
    """
    steps = grid_steps(model, grid)
    solutions = follow(partial(solve, data=summarised(model, data), **options), model, steps, None)
    solved = sorted(zip(steps, solutions, strict=True), key=lambda pair: pair[0].place)
    return [(step.point, solution) for step, solution in solved]


def follow(
    solver: Callable[..., Solution], model: Model, steps: Sequence[PathStep], start: Solution | None
) -> Iterator[Solution]:
    """Solve at each step, from the solution one value back along the step's axis."""
    starts = [start] * (1 + max(step.axis for step in steps))
    trail: list[tuple[Settings, Solution]] = []
    for point, axis, _ in steps:
        first = starts[axis]
        if len(trail) == 2 and first is trail[1][1]:
            first = _extrapolated(trail[0], trail[1], point)
        solution = solver(model.replace(**point), start=first)
        starts[axis:] = [solution] * (len(starts) - axis)
        trail = [*trail[-1:], (point, solution)]
        yield solution


def _extrapolated(
    before: tuple[Settings, Solution], last: tuple[Settings, Solution], point: Settings
) -> Solution:
    """On a fine path in one penalty, go on along the line through the last two solutions."""
    (old, earlier), (recent, solution) = before, last
    moving = [name for name in point if not (old[name] is recent[name] is point[name])]
    values = [settings[name] for name in moving for settings in (old, recent, point)]
    if len(moving) != 1 or not all(isinstance(value, float) for value in values):
        return solution
    first, second = np.diff(values)
    if (
        solution.omega_factor is not None
        or not 0 < second / (first or np.inf) < 2
        or abs(second) > FINE * values[1]
    ):
        return solution
    components = {
        name: (part + second / first * (part - earlier.components[name])) * (part != 0)
        for name, part in solution.components.items()
    }
    return dataclasses.replace(solution, components=components)


def grid_steps(model: Model, grid: Grid) -> list[PathStep]:
    """A grid's points, from strong penalties to weak ones."""
    lists = grid.values() if isinstance(grid, Mapping) else ()
    if not lists or not all(np.ndim(values) == 1 and len(values) for values in lists):
        raise InputError(f"grid must give a list of values for each parameter, not {grid!r}.")
    for name in set(grid) - set(model.get_params()):
        raise unknown(f"parameter of {type(model).__name__}", name, model.get_params())
    # The parameter with the fewest values tends to matter least, so most steps are in it.
    axes, scales = sorted(grid, key=lambda name: -len(grid[name])), model.tunable_scales
    lines = [_strongest_first(grid[name], scales.get(name)) for name in axes]
    values, steps = {name: list(grid[name]) for name in grid}, []
    for ranks in np.ndindex(*map(len, lines)):
        at = {name: line[rank] for name, line, rank in zip(axes, lines, ranks, strict=True)}
        point = {name: values[name][at[name]] for name in grid}
        axis = int(max(np.flatnonzero(ranks), default=0))
        steps.append(PathStep(point, axis, tuple(at[name] for name in grid)))
    return steps


def _strongest_first(values: Sequence[Any], scale: str | None) -> list[int]:
    if scale is None:
        return list(range(len(values)))
    return np.argsort(values)[:: 1 if scale in ("radius", "count") else -1].tolist()


def summarised(model: Model, data: Data) -> Data:
    """Summarise the rows once, if every solve would otherwise do so."""
    if model.loss_term.quadratic and isinstance(data, TaskData) and prefers_statistics(data):
        return TaskStatistics.from_data(data)
    return data
