"""Algorithm 2 of Lin and Zhou beside Dykstra's method, projection by projection."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Patch

from ..data import Array
from ..errors import InputError
from ..knowledge.rows import Rows
from ..models.callback import Iterate
from ..solving.projection import checked_knowledge, project_omega

MAX_TASKS, GRID = 10, 161
SHADES = {"Ω ⪰ 0": "#c6dbef", "orders and margins": "#fdd9a0"}
METHODS = {"paper": "Algorithm 2", "fast": "Dykstra's method"}


def projections(
    matrix: Any,
    orders: Sequence[Any],
    names: Iterable[Hashable] | None = None,
    axes: Any = None,
) -> Any:
    """Draw the two methods' paths from a matrix to a covariance that meets some orders.

    The page is the plane through the matrix and the two results, so that distances between those
    are true. The steps between are seen from above. It is clearest for three tasks.

    Parameters
    ----------
    matrix, orders, names
        As for `project_omega`.
    axes : two matplotlib axes, optional

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> matrix = [[0.3, -0.2, 0.3], [-0.2, 0.2, -0.2], [0.3, -0.2, 0.5]]
    >>> left, right = projections(matrix, [mx.Order((0, 1), (0, 2), margin=0.05)])
    """
    start, knowledge = checked_knowledge(matrix, orders, names)
    if not 2 <= len(start) <= MAX_TASKS:
        raise InputError(f"This picture is for 2 to {MAX_TASKS} tasks, not {len(start)}.")
    paths, ends = {}, {}
    for method in METHODS:
        seen: list[Iterate] = []
        ends[method] = project_omega(start, orders, method, knowledge.tasks, callback=seen.append)
        paths[method] = [start, *(iterate.omega for iterate in seen)]
    plane = _Plane(start, list(ends.values()), paths["paper"] + paths["fast"])
    if axes is None:
        from matplotlib import pyplot

        axes = pyplot.subplots(1, 2, figsize=(9, 5.2), layout="constrained")[1]
    nearest = float(np.linalg.norm(plane.spots([ends["fast"]])))
    for ax, (method, title) in zip(axes, METHODS.items(), strict=True):
        plane.shade(ax, knowledge.rows)
        ax.add_patch(Circle((0, 0), nearest, fill=False, linestyle=":", color="0.3"))
        _draw_path(ax, plane.spots(paths[method]))
        distance = np.linalg.norm(ends[method] - start)
        short = max(-knowledge.rows.slack(ends[method]).min(initial=0), 0.0)
        outcome = f"misses a margin by {short:.2g}" if short > 1e-9 else "meets the margins"
        ax.set(title=title, xlabel=f"It moves {distance:.3f} and {outcome}.", xticks=[], yticks=[])
    _legend(axes[0].figure, axes[0])
    return axes


class _Plane:
    """Coordinates in a plane of matrices with trace 1, around the start's shadow on it."""

    def __init__(self, start: Array, ends: list[Array], steps: list[Array]) -> None:
        self.identity = np.eye(len(start)) / len(start)
        self.origin = self._with_unit_trace(start)
        # The steps choose the directions only where the ends leave them open.
        offsets = np.vstack([self._offsets(ends), 1e-4 * self._offsets(steps)])
        self.basis = np.linalg.svd(offsets, full_matrices=False)[2][:2]
        spots = self.spots(steps)
        reach = 0.75 * np.ptp(spots, axis=0).max() or 0.1
        middles = (spots.min(axis=0) + spots.max(axis=0)) / 2
        self.grid = np.meshgrid(*(middle + reach * np.linspace(-1, 1, GRID) for middle in middles))

    def spots(self, matrices: list[Array]) -> Array:
        return self._offsets(matrices) @ self.basis.T

    def shade(self, ax: Any, rows: Rows) -> None:
        omegas = self.origin + (np.dstack(self.grid) @ self.basis).reshape(-1, *self.origin.shape)
        slacks = np.array([rows.slack(omega).min(initial=1) for omega in omegas])
        for room, colour in zip(
            (np.linalg.eigvalsh(omegas)[:, 0], slacks), SHADES.values(), strict=True
        ):
            ax.contourf(
                *self.grid, np.reshape(room, (GRID, GRID)), [0, 9], colors=colour, alpha=0.6
            )
        x, y = self.grid
        ax.set(aspect="equal", xlim=(x.min(), x.max()), ylim=(y.min(), y.max()))

    def _with_unit_trace(self, matrix: Array) -> Array:
        return matrix + (1 - np.trace(matrix)) * self.identity

    def _offsets(self, matrices: list[Array]) -> Array:
        return np.array([(self._with_unit_trace(x) - self.origin).ravel() for x in matrices])


def _draw_path(ax: Any, spots: Array) -> None:
    ax.plot(*spots.T, ".-", color="0.15", linewidth=0.9, markersize=5, label="a projection")
    ax.plot(*spots[0], "s", color="0.15", label="start")
    ax.plot(*spots[-1], "o", color="C3", label="result")


def _legend(figure: Figure, ax: Any) -> None:
    areas = [Patch(color=colour, alpha=0.6, label=name) for name, colour in SHADES.items()]
    circle = Patch(fill=False, linestyle=":", color="0.3", label="least distance")
    handles = [*ax.get_legend_handles_labels()[0], *areas, circle]
    figure.legend(handles=handles, loc="outside lower center", ncols=6, frameon=False)
