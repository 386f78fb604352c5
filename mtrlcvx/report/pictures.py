"""The report's pictures, each sized to its content and given as a data URL."""

import base64
import io
import threading
import warnings
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from .. import plots
from ..plots import checks
from ..plots.fitted import solution_of
from ..plots.weights import panels
from ..solving import Solution
from .held_out import HeldOut

INCHES_PER_NAME = 0.1
# matplotlib's style and the warning filters are global: two threads would restore each other's.
_one_at_a_time = threading.Lock()


def correlation(fitted: Any, tasks: Sequence[Hashable]) -> str:
    side = _width(tasks, least=5.5 if len(tasks) < 6 else 7)
    return _drawn((side + 0.8, side), partial(plots.correlation, fitted, tasks=tasks))


def coefficients(fitted: Any, tasks: Sequence[Hashable], n_features: int) -> str:
    count = len(panels(solution_of(fitted)))
    size = _width(tasks, least=8), 1.8 + count * (0.5 + 1.4 * INCHES_PER_NAME * n_features)
    draw = partial(plots.coefficients, fitted, tasks=tasks, max_features=n_features)
    return _drawn(size, draw, count)


def effects(fitted: Any, n_features: int) -> str:
    size = 7, 1.1 + 2.2 * INCHES_PER_NAME * n_features
    return _drawn(size, partial(plots.effects, fitted, max_features=n_features))


def convergence(solution: Solution) -> str | None:
    if len(solution.history) < 2:
        return None
    return _drawn((6.4, 3.4), partial(plots.convergence, solution))


def held_out(check: HeldOut) -> str | None:
    """The hinge gives neither a probability nor a prediction of the target."""
    if check.metric == "hinge":
        return None
    draw = checks.calibration if check.metric == "log_loss" else checks.residuals
    return _drawn((6.4, 3.6), partial(draw, *check.rows))


def _drawn(size: tuple[float, float], draw: Callable[[Any], Any], n_axes: int = 1) -> str:
    figure = Figure(size, layout="constrained")
    draw(figure.subplots(n_axes))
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
