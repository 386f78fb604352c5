"""Held-out rows against their predictions. Rows are shown in groups, and never singly."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes

from ..data import Array
from .canvas import legend

# More groups show more shape, and each is noisier.
MOST_GROUPS, FEWEST_ROWS = 10, 12


def residuals(predicted: Array, observed: Array, weights: Array, ax: Axes) -> Axes:
    """Draw the residuals' mean and their middle 80%, against the prediction."""
    at, mean, low, high = np.transpose(
        [
            [
                *np.average([x, y - x], axis=1, weights=w),
                *np.quantile(y - x, [0.1, 0.9], weights=w, method="inverted_cdf"),
            ]
            for x, y, w in _groups(predicted, observed, weights)
        ]
    )
    ax.axhline(0, color="0.6", linewidth=0.8)
    ranges = ax.vlines(at, low, high, alpha=0.35, linewidth=6)
    (means,) = ax.plot(at, mean, "o-")
    ax.set(xlabel="prediction", ylabel="observed − predicted")
    entries = [("mean", means), ("middle 80% of rows", ranges)]
    legend(ax, entries, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
    return ax


def calibration(predicted: Array, happened: Array, weights: Array, ax: Axes) -> Axes:
    """Draw how often an outcome happened, against its probability, with two standard errors."""
    at, share, mass = np.transpose(
        [
            [*np.average([x, y], axis=1, weights=w), w.sum()]
            for x, y, w in _groups(predicted, happened, weights)
        ]
    )
    # The error is that of a perfect prediction, which does not vanish where nothing happened.
    reach = 2 * np.sqrt(at * (1 - at) / mass)
    ax.axline((at[0], at[0]), slope=1, color="0.6", linewidth=0.8)
    ranges = ax.vlines(at, (at - reach).clip(0), (at + reach).clip(max=1), alpha=0.35, linewidth=6)
    (shares,) = ax.plot(at, share, "o-")
    ax.set(xlabel="predicted probability", ylabel="share that happened")
    entries = [("observed", shares), ("within chance", ranges)]
    legend(ax, entries, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
    return ax


def _groups(predicted: Array, observed: Array, weights: Array) -> Iterator[list[Array]]:
    """Groups of about one size. Rows with the same prediction are never parted."""
    count = int(np.clip(len(predicted) // FEWEST_ROWS, 1, MOST_GROUPS))
    group = np.searchsorted(np.quantile(predicted, np.arange(1, count) / count), predicted)
    for number in np.unique(group[weights > 0]):
        yield [part[group == number] for part in (predicted, observed, weights)]
