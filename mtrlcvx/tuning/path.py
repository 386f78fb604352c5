"""Solving one model at many settings of its penalties, each from the last solution."""

import dataclasses
import itertools
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from ..data import Data, TaskData, TaskStatistics
from ..errors import ConvergenceWarning, InputError, unknown
from ..fast.loss.work import prefers_statistics
from ..models import Model, Shared
from ..solving import Solution, solve
from ..terms import SquaredLoss

Settings: TypeAlias = dict[str, Any]
Grid: TypeAlias = Mapping[str, Sequence[Any]]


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
    points, order = grid_points(model, grid)
    data, start = compact(model, data), None
    solved = {}
    for i in order:
        solved[i] = start = solve(model.replace(**points[i]), data, start=start, **options)
    return [(point, solved[i]) for i, point in enumerate(points)]


def grid_points(model: Model, grid: Grid) -> tuple[list[Settings], list[int]]:
    """A grid's points, and an order that starts at the strongest penalties and never jumps."""
    lists = grid.values() if isinstance(grid, Mapping) else ()
    if not lists or not all(np.ndim(values) == 1 and len(values) for values in lists):
        raise InputError(f"grid must give a list of values for each parameter, not {grid!r}.")
    for name in set(grid) - set(model.get_params()):
        raise unknown(f"parameter of {type(model).__name__}", name, model.get_params())
    scales = tunable_scales(model)
    walk: list[dict[str, int]] = [{}]
    # The parameter with the fewest values tends to matter least, so most steps are in it.
    for name in sorted(grid, key=lambda name: -len(grid[name])):
        line = _strongest_first(grid[name], scales.get(name))
        walk = [
            at | {name: position}
            for turn, at in enumerate(walk)
            for position in (line[::-1] if turn % 2 else line)
        ]
    shape = [len(values) for values in grid.values()]
    order = [int(np.ravel_multi_index([at[name] for name in grid], shape)) for at in walk]
    return [dict(zip(grid, at, strict=True)) for at in itertools.product(*grid.values())], order


def _strongest_first(values: Sequence[Any], scale: str | None) -> list[int]:
    if scale is None:
        return list(range(len(values)))
    return np.argsort(values)[:: 1 if scale in ("radius", "count") else -1].tolist()


def tunable_scales(model: Model) -> dict[str, str]:
    """How each of the model's penalties follows the data, by its name in `get_params`."""
    owners = {"": type(model)} | ({} if model.shared is None else {"shared__": Shared})
    return {
        prefix + field.name: field.metadata["scale"]
        for prefix, owner in owners.items()
        for field in dataclasses.fields(owner)
        if "scale" in field.metadata
    }


def compact(model: Model, data: Data) -> Data:
    """Summarise the rows once, if every solve would otherwise do so."""
    squared = isinstance(model.loss_term, SquaredLoss)
    if squared and isinstance(data, TaskData) and prefers_statistics(data):
        return TaskStatistics.from_data(data)
    return data


def solve_quietly(model: Model, data: Data, **options: Any) -> Solution:
    """For trial fits, whose callers read `converged` themselves."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return solve(model, data, **options)
