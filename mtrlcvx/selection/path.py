"""Regularisation paths: solving one model on a grid of penalties, with warm starts.

W holds the coefficients, of d features by K tasks, and Ω is the K × K covariance of the tasks.
"""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..data import Data, TaskData, TaskStatistics
from ..data.memory import Memory, remembering
from ..errors import InputError, unknown
from ..fast.loss.cost_model import prefers_statistics
from ..models import AnyModel, Model
from ..models.mixed import penalised
from ..models.problem import asked_by_terms
from ..models.result import Screening, SplittingState
from ..solving import Solution, solve
from ..solving.threads import one_blas_thread

Settings: TypeAlias = dict[str, Any]
"""Values for some of a model's parameters, by name."""
Grid: TypeAlias = Mapping[str, Sequence[Any]]
"""The values to try for each parameter. Every combination is a point of the grid."""

MAX_EXTRAPOLATED_STEP = 0.25
"""Up to this relative change in a penalty, the solution is nearly linear in it."""
MAX_STEP_RATIO = 2.5
"""The secant rule goes on for at most this many times the step that it was measured on."""


class PathStep(NamedTuple):
    """One solve of a path.

    Attributes
    ----------
    point : dict
        The parameters' values.
    axis : int
        The grid is walked by nested loops, numbered from the outermost. This one has just advanced.
    place : tuple of int
        The values' positions in the user's lists, by which the results are put back in order.
    """

    point: Settings
    axis: int = 0
    place: tuple[int, ...] = ()


def solve_path(
    model: AnyModel, data: Data, grid: Grid, **options: Any
) -> list[tuple[Settings, Solution]]:
    """Solve at every point of a grid, each time starting from a neighbour's solution.

    Parameters
    ----------
    model : Model
        It gives every parameter that the grid does not.
    data : TaskData or TaskStatistics
        The training data.
    grid : dict
        The values to try for each parameter.
    **options
        Passed to `solve`.

    Returns
    -------
    list of (dict, Solution)
        Each point and its solution, in the grid's order with the last parameter changing fastest.

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> data = mx.TaskData.from_arrays([[[0], [1]], [[0], [2]]], [[0, 1], [0, 4]])
    >>> [(at["alpha"], s.rank) for at, s in solve_path(mx.TraceNorm(), data, {"alpha": [1, 9]})]
    [(1, 1), (9, 0)]
    """
    model = penalised(model)
    steps = grid_steps(model, grid)
    solutions = solve_along(
        partial(solve, data=as_statistics_if_faster(model, data), **options), model, steps, None
    )
    with one_blas_thread():  # Once, and not by every solve.
        solved = sorted(zip(steps, solutions, strict=True), key=lambda pair: pair[0].place)
    return [(step.point, solution) for step, solution in solved]


def solve_along(
    solver: Callable[..., Solution], model: Model, steps: Sequence[PathStep], start: Solution | None
) -> Iterator[Solution]:
    """Yield the solution at each step, warm-started from its predecessor along the step's axis."""
    # starts[axis] is the solution at the first point since that loop last advanced.
    starts = [start] * (1 + max(step.axis for step in steps))
    last_two: list[tuple[Settings, Solution]] = []
    memory: Memory = {}
    for point, axis, _ in steps:
        first = starts[axis]
        if len(last_two) == 2 and first is last_two[1][1]:
            first = _extrapolated(last_two[0], last_two[1], point)
        with remembering(memory):
            solution = solver(model.replace(**point), start=first)
        starts[axis:] = [solution] * (len(starts) - axis)
        last_two = [*last_two[-1:], (point, solution)]
        is_screened = isinstance(solution.solver_state, Screening)  # Only the path has use for it.
        yield dataclasses.replace(solution, solver_state=None) if is_screened else solution


def _extrapolated(
    before: tuple[Settings, Solution], last: tuple[Settings, Solution], point: Settings
) -> Solution:
    """A warm start by the secant rule, W = W₁ + (W₁ − W₀)(α − α₁)/(α₁ − α₀).

    It needs a single penalty α that moves on in one direction. The state of ADMM, multipliers
    included, always gains from it. W alone gains only from a small step in a model without Ω, and
    its zeros then stay 0. The gradient that chooses working sets goes along with it. Otherwise the
    start is simply the last solution.
    """
    (old, earlier), (recent, solution) = before, last
    moving = [name for name in point if not (old[name] is recent[name] is point[name])]
    values = [settings[name] for name in moving for settings in (old, recent, point)]
    if len(moving) != 1 or not all(isinstance(value, float) for value in values):
        return solution
    first, second = np.diff(values)
    if not 0 < (ratio := second / (first or np.inf)) < MAX_STEP_RATIO:
        return solution
    state, previous = solution.solver_state, earlier.solver_state
    if (
        isinstance(state, SplittingState)
        and isinstance(previous, SplittingState)
        and state.layout == previous.layout
    ):
        x = state.x + ratio * (state.x - previous.x)
        multipliers = state.multipliers + ratio * (state.multipliers - previous.multipliers)
        return dataclasses.replace(
            solution, solver_state=state._replace(x=x, multipliers=multipliers)
        )
    if solution.omega_factor is not None or abs(second) > MAX_EXTRAPOLATED_STEP * values[1]:
        return solution
    components = {
        name: (part + ratio * (part - earlier.components[name])) * (part != 0)
        for name, part in solution.components.items()
    }
    if isinstance(state, Screening) and isinstance(previous, Screening):
        gradient = state.gradient + ratio * (state.gradient - previous.gradient)
        state = Screening(gradient, state.curvature, is_forecast=True)
    return dataclasses.replace(solution, components=components, solver_state=state)


def grid_steps(model: Model, grid: Grid) -> list[PathStep]:
    """Check a grid, and list its points in solving order, from strong penalties to weak."""
    lists = grid.values() if isinstance(grid, Mapping) else ()
    if not lists or not all(map(_is_list, lists)):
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


def _is_list(values: Sequence[Any]) -> bool:
    """Whether there is at least one value. In a list or a tuple, each may itself be a matrix."""
    return (isinstance(values, list | tuple) or np.ndim(values) == 1) and len(values) > 0


def _strongest_first(values: Sequence[Any], scale: str | None) -> list[int]:
    """The values' positions, strongest first: a large weight, but a small radius or rank.

    A term's parameter rises, since ADMM was found to need fewer iterations in that direction.
    """
    if scale is None or not all(isinstance(value, Real) for value in values):
        return list(range(len(values)))
    return np.argsort(values)[:: -1 if scale in ("norm", "quadratic") else 1].tolist()


def as_statistics_if_faster(model: Model, data: Data) -> Data:
    """Replace the rows by their sufficient statistics, if each solve would otherwise do so."""
    if model.loss_term.quadratic and isinstance(data, TaskData) and prefers_statistics(data):
        # An answer is confirmed against a user's function on rows, and statistics give this many.
        if model.functions and data.n_rows <= 2 * (data.n_features + 1) * data.n_tasks:
            return data
        return data if "data" in asked_by_terms(model, data) else TaskStatistics.from_data(data)
    return data
