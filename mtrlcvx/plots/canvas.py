"""What all the pictures share: new axes, and users' names as legible labels."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

from matplotlib import rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis

SIGNED_COLOURS = "RdBu_r"
LONGEST_LABEL = 30
"""In characters. Longer labels tell more names apart, and take room from the picture."""
SMALLEST_FONT = 5.5  # In points.
POINTS_PER_INCH = 72


def new_axes(size: tuple[float, float] = (6.4, 4.2)) -> Axes:
    """The axes of a new pyplot figure, whose size is in inches."""
    return new_panels(size, 1)[0]


def new_panels(size: tuple[float, float], n_rows: int, n_columns: int = 1) -> list[Axes]:
    """A grid of axes on a new pyplot figure, row by row."""
    from matplotlib import pyplot  # Callers who bring their own axes never load it.

    figure, _ = pyplot.subplots(n_rows, n_columns, figsize=size, layout="constrained")
    return figure.axes


def label(name: Hashable) -> str:
    """A name on one short line, which matplotlib will not read as a formula."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(name))
    if len(text) > LONGEST_LABEL:
        # Long names tend to differ at one end or the other.
        half = LONGEST_LABEL // 2
        text = f"{text[: half - 1]}…{text[-half:]}"
    return text.replace("$", r"\$")


def cell_size(axis: Axis, count: int) -> float:
    """The approximate width, in points, of each of `count` cells along an axis of a heat map."""
    figure = axis.axes.figure
    box = axis.axes.get_position(original=True).transformed(figure.transSubfigure)
    pixels = box.width if axis is axis.axes.xaxis else box.height
    # The layout is not final yet. The labels will take about 15% of the room.
    return 0.85 * pixels / figure.dpi * POINTS_PER_INCH / count


def name_ticks(axis: Axis, names: Sequence[Hashable], cell: float) -> None:
    """Label cells that are `cell` points wide: all of them if that is legible, else every nth."""
    step = math.ceil(SMALLEST_FONT / cell)
    size = min(cell * step, 0.9 * rcParams["font.size"])
    labels = [label(name) for name in names[::step]]
    axis.set_ticks(range(0, len(names), step), labels, fontsize=size)
    axis.set_tick_params(length=0)
    # A letter is about 0.7 of the font size wide. Labels that would overlap are turned upright.
    if axis is axis.axes.xaxis and 0.7 * size * max(map(len, labels)) > cell * step:
        axis.set_tick_params(labelrotation=90)


def legend(ax: Axes, entries: Sequence[tuple[Hashable, Artist]], **options: Any) -> None:
    """Name the artists. Unlike ``label=``, this keeps names that start with an underscore."""
    names, artists = zip(*entries, strict=True)
    ax.legend(artists, list(map(label, names)), frameon=False, fontsize="small", **options)
