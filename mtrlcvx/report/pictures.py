"""The report's pictures, each sized to its content and given as a data URL."""

import base64
import io
import threading
import warnings
from collections.abc import Hashable, Sequence
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from .. import plots
from ..data import Array
from ..plots.weights import panels
from ..solving import Solution

INCHES_PER_NAME = 0.1
# matplotlib's style and the warning filters are global: two threads would restore each other's.
_one_at_a_time = threading.Lock()


def correlation(solution: Solution, tasks: Sequence[Hashable]) -> str:
    side = _width(tasks, least=5.5 if len(tasks) < 6 else 7)
    figure = Figure((side + 0.8, side), layout="constrained")
    plots.correlation(solution, figure.subplots(), tasks=tasks)
    return _as_url(figure)


def coefficients(
    solution: Solution, tasks: Sequence[Hashable], spread: Array | None, n_features: int
) -> str:
    count = len(panels(solution))
    size = _width(tasks, least=8), 1.8 + count * (0.8 + 1.4 * INCHES_PER_NAME * n_features)
    figure = Figure(size, layout="constrained")
    axes = figure.subplots(count)
    plots.coefficients(solution, axes, tasks=tasks, spread=spread, max_features=n_features)
    return _as_url(figure)


def convergence(solution: Solution) -> str | None:
    if len(solution.history) < 2:
        return None
    figure = Figure((6.4, 3.4), layout="constrained")
    plots.convergence(solution, figure.subplots())
    return _as_url(figure)


def _width(tasks: Sequence[Hashable], least: float) -> float:
    return max(least, 3 + INCHES_PER_NAME * len(tasks))


def _as_url(figure: Figure) -> str:
    """SVG whose labels stay text, so the browser draws any script that matplotlib's font lacks."""
    svg = io.BytesIO()
    style: Any = {"svg.fonttype": "none", "svg.hashsalt": "the same every time"}
    with _one_at_a_time, matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure.savefig(svg, format="svg", bbox_inches="tight", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
