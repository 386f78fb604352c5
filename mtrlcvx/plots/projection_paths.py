"""Two methods that project a matrix onto the feasible Ω, drawn step by step.

Algorithm 2 of Lin and Zhou (2016) projects onto each constraint in turn. So does Dykstra's method,
but carries a correction for each constraint, and so converges to the nearest feasible point.
"""

from collections.abc import Hashable, Iterable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Circle, Patch

from ..data import Array, ArrayLike
from ..errors import InputError
from ..knowledge.rows import Rows
from ..models.callback import Iterate
from ..solving.projection import checked_knowledge, project_omega
from ..terms.constraint import OmegaTerm
from .canvas import new_panels

MAX_TASKS = 10
"""With more tasks, a section in two dimensions shows little and is slow to shade."""
GRID = 161
"""The points along each side of the picture at which feasibility is tested."""
SHADES = {"Ω ⪰ 0": "#c6dbef", "orders and margins": "#fdd9a0"}
METHODS = {"paper": "Algorithm 2", "fast": "Dykstra's method"}


def projections(
    matrix: ArrayLike,
    orders: Sequence[OmegaTerm],
    names: Iterable[Hashable] | None = None,
    axes: Sequence[Axes] | None = None,
) -> Sequence[Axes]:
    """Draw the two methods' paths from a matrix to a covariance that meets some orders.

    The picture is the plane through the matrix and the two results, so the distances between
    those are true. The other steps are projected onto that plane. It is clearest for three tasks.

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
    start, knowledge, _ = checked_knowledge(matrix, orders, names)
    if not 2 <= len(start) <= MAX_TASKS:
        raise InputError(f"This picture is for 2 to {MAX_TASKS} tasks, not {len(start)}.")
    paths, ends = {}, {}
    for method in METHODS:
        seen: list[Iterate] = []
        ends[method] = project_omega(start, orders, method, knowledge.tasks, callback=seen.append)
        paths[method] = [start, *(iterate.omega for iterate in seen if iterate.omega is not None)]
    plane = _Plane(start, list(ends.values()), paths["paper"] + paths["fast"])
    if axes is None:
        axes = new_panels((9, 5.2), 1, 2)
    nearest = float(np.linalg.norm(plane.coordinates([ends["fast"]])))
    for ax, (method, title) in zip(axes, METHODS.items(), strict=True):
        plane.shade(ax, knowledge.rows)
        ax.add_patch(Circle((0, 0), nearest, fill=False, linestyle=":", color="0.3"))
        _draw_path(ax, plane.coordinates(paths[method]))
        distance = np.linalg.norm(ends[method] - start)
        violation = max(-knowledge.rows.slack(ends[method]).min(initial=0), 0.0)
        outcome = f"misses a margin by {violation:.2g}" if violation > 1e-9 else "meets the margins"
        ax.set(title=title, xlabel=f"It moves {distance:.3f} and {outcome}.", xticks=[], yticks=[])
    _legend(axes[0])
    return axes


class _Plane:
    """A plane of matrices with trace 1. Its origin is the start, shifted to that trace."""

    def __init__(self, start: Array, ends: list[Array], steps: list[Array]) -> None:
        self.identity = np.eye(len(start)) / len(start)
        self.origin = self._with_unit_trace(start)
        # With their small weight, the steps decide a direction only if the ends leave it open.
        offsets = np.vstack([self._offsets(ends), 1e-4 * self._offsets(steps)])
        self.basis = np.linalg.svd(offsets, full_matrices=False)[2][:2]
        coordinates = self.coordinates(steps)
        half_width = 0.75 * np.ptp(coordinates, axis=0).max() or 0.1
        middles = (coordinates.min(axis=0) + coordinates.max(axis=0)) / 2
        self.grid = np.meshgrid(
            *(middle + half_width * np.linspace(-1, 1, GRID) for middle in middles)
        )

    def coordinates(self, matrices: list[Array]) -> Array:
        return self._offsets(matrices) @ self.basis.T

    def shade(self, ax: Axes, rows: Rows) -> None:
        """Colour the region where Ω ⪰ 0, and that where the linear constraints hold."""
        omegas = self.origin + (np.dstack(self.grid) @ self.basis).reshape(-1, *self.origin.shape)
        slacks = np.array([rows.slack(omega).min(initial=1) for omega in omegas])
        for slack, colour in zip(
            (np.linalg.eigvalsh(omegas)[:, 0], slacks), SHADES.values(), strict=True
        ):
            ax.contourf(
                *self.grid, np.reshape(slack, (GRID, GRID)), [0, 9], colors=colour, alpha=0.6
            )
        x, y = self.grid
        ax.set(aspect="equal", xlim=(x.min(), x.max()), ylim=(y.min(), y.max()))

    def _with_unit_trace(self, matrix: Array) -> Array:
        return matrix + (1 - np.trace(matrix)) * self.identity

    def _offsets(self, matrices: list[Array]) -> Array:
        return np.array([(self._with_unit_trace(x) - self.origin).ravel() for x in matrices])


def _draw_path(ax: Axes, coordinates: Array) -> None:
    ax.plot(*coordinates.T, ".-", color="0.15", linewidth=0.9, markersize=5, label="a projection")
    ax.plot(*coordinates[0], "s", color="0.15", label="start")
    ax.plot(*coordinates[-1], "o", color="C3", label="result")


def _legend(ax: Axes) -> None:
    areas = [Patch(color=colour, alpha=0.6, label=name) for name, colour in SHADES.items()]
    circle = Patch(fill=False, linestyle=":", color="0.3", label="least distance")
    handles = [*ax.get_legend_handles_labels()[0], *areas, circle]
    ax.figure.legend(handles=handles, loc="outside lower center", ncols=6, frameon=False)
