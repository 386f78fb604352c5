"""The report's pictures, each sized to its content and given as a data URL.

Most are those of `mtrlcvx.plots`. The two about held-out rows are drawn here. They show rows only
in bins, so that a page that is mailed discloses no single row.
"""

import base64
import io
import threading
import warnings
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .. import plots
from ..data import Array
from ..estimators.inference import MultiTaskEstimator
from ..plots.canvas import legend
from ..plots.fitted import Subject, solution_of
from ..plots.weights import panels
from ..solving import Solution
from .held_out import HeldOut

INCHES_PER_NAME = 0.1  # The room along an axis for the label of one task or feature.
# More bins show more shape, and each is noisier.
MOST_BINS, FEWEST_ROWS_IN_BIN = 10, 12
# matplotlib's style and the warning filters are global: two threads would restore each other's.
_one_at_a_time = threading.Lock()


def correlation(fitted: Subject, tasks: Sequence[Hashable]) -> str:
    side = _width(tasks, least=5.5 if len(tasks) < 6 else 7)
    return _drawn((side + 0.8, side), partial(plots.correlation, fitted, tasks=tasks))


def coefficients(fitted: Subject, tasks: Sequence[Hashable], n_features: int) -> str:
    count = len(panels(solution_of(fitted)))
    size = _width(tasks, least=8), 1.8 + count * (0.5 + 1.4 * INCHES_PER_NAME * n_features)
    draw = partial(plots.coefficients, fitted, tasks=tasks, max_features=n_features)
    return _drawn(size, draw, count)


def effects(fitted: MultiTaskEstimator, n_features: int) -> str:
    size = 7, 1.1 + 2.2 * INCHES_PER_NAME * n_features
    return _drawn(size, partial(plots.effects, fitted, max_features=n_features))


def convergence(solution: Solution) -> str | None:
    if len(solution.history) < 2:
        return None
    return _drawn((6.4, 3.4), partial(plots.convergence, solution))


def held_out(check: HeldOut) -> str | None:
    """The calibration of probabilities, or else the residuals."""
    if check.metric == "hinge":  # It gives neither a probability nor a prediction of the target.
        return None
    draw = _calibration if check.metric == "log_loss" else _residuals
    return _drawn((6.4, 3.6), partial(draw, *check.rows))


def _residuals(predicted: Array, observed: Array, weights: Array, ax: Axes) -> Axes:
    """Draw the residuals' mean and their middle 80%, against the prediction."""
    at, mean, low, high = np.transpose(
        [
            [
                *np.average([x, y - x], axis=1, weights=w),
                *np.quantile(y - x, [0.1, 0.9], weights=w, method="inverted_cdf"),
            ]
            for x, y, w in _bins(predicted, observed, weights)
        ]
    )
    ax.axhline(0, color="0.6", linewidth=0.8)
    ranges = ax.vlines(at, low, high, alpha=0.35, linewidth=6)
    (means,) = ax.plot(at, mean, "o-")
    ax.set(xlabel="prediction", ylabel="observed − predicted")
    entries = [("mean", means), ("middle 80% of rows", ranges)]
    legend(ax, entries, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
    return ax


def _calibration(predicted: Array, happened: Array, weights: Array, ax: Axes) -> Axes:
    """Draw how often an outcome happened, against its probability, with two standard errors."""
    at, share, mass = np.transpose(
        [
            [*np.average([x, y], axis=1, weights=w), w.sum()]
            for x, y, w in _bins(predicted, happened, weights)
        ]
    )
    # The binomial error at the predicted probability. At the observed share it could be 0.
    two_errors = 2 * np.sqrt(at * (1 - at) / mass)
    ax.axline((at[0], at[0]), slope=1, color="0.6", linewidth=0.8)
    ranges = ax.vlines(
        at, (at - two_errors).clip(0), (at + two_errors).clip(max=1), alpha=0.35, linewidth=6
    )
    (shares,) = ax.plot(at, share, "o-")
    ax.set(xlabel="predicted probability", ylabel="share that happened")
    entries = [("observed", shares), ("within chance", ranges)]
    legend(ax, entries, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
    return ax


def _bins(predicted: Array, observed: Array, weights: Array) -> Iterator[list[Array]]:
    """The rows in bins of about equal size, by their prediction. Ties share a bin."""
    count = int(np.clip(len(predicted) // FEWEST_ROWS_IN_BIN, 1, MOST_BINS))
    group = np.searchsorted(np.quantile(predicted, np.arange(1, count) / count), predicted)
    for number in np.unique(group[weights > 0]):
        yield [part[group == number] for part in (predicted, observed, weights)]


def _drawn(size: tuple[float, float], draw: Callable[..., object], n_axes: int = 1) -> str:
    figure = Figure(size, layout="constrained")
    draw(figure.subplots(n_axes))
    return _as_url(figure)


def _width(tasks: Sequence[Hashable], least: float) -> float:
    return max(least, 3 + INCHES_PER_NAME * len(tasks))


def _as_url(figure: Figure) -> str:
    """SVG whose labels stay text, so the browser draws any script that matplotlib's font lacks."""
    svg = io.BytesIO()
    # A fixed salt and no date make the same fit give the same page.
    style = matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "the same every time"})
    with _one_at_a_time, style, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure.savefig(svg, format="svg", bbox_inches="tight", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
