"""Bias and coverage of the default on synthetic tables that are drawn from its own model.

A cell misses if its mean effect is over 10% from the truth, or a coverage is over 4 points from its
level. With few runs, chance alone does that, so a miss by over two standard errors is starred.
"""

import argparse
import itertools

import numpy as np

from tests.problems.calibration import LOSSES, Cell, calibration

from .timing import print_table

SHAPES = (8, 10), (8, 30), (40, 3), (40, 10), (300, 1), (300, 3)
"""The numbers of tasks, and of rows in each."""
STANDARD_DEVIATIONS = 0.3, 1.5


def judged(value: float, right: float, allowed: float, error: float) -> str:
    excess = round(abs(value - right) - allowed, 9)
    return f"{value:.2f}{' miss' * int(excess > 0)}{'*' * int(excess > 2 * error)}"


def row(cell: Cell, runs: int, seed: int) -> list[object]:
    found = calibration(cell, runs, seed)
    return [
        *cell,
        judged(found.ratio, 1, 0.1, found.ratio_error),
        judged(found.effects, 0.95, 0.04, np.sqrt(0.95 * 0.05 / runs)),
        judged(found.rows, 0.9, 0.04, 0),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100, help="tables for each cell")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--loss", choices=LOSSES, action="append")
    options = parser.parse_args()
    grid = itertools.product(options.loss or LOSSES, SHAPES, STANDARD_DEVIATIONS)
    cells = [Cell(loss, *shape, sd) for loss, shape, sd in grid]
    header = ["loss", "tasks", "rows each", "intercepts' SD", "effect over truth"]
    header += ["95% of effects", "90% of rows"]
    print_table(
        __doc__.splitlines()[0], header, (row(c, options.runs, options.seed) for c in cells)
    )


if __name__ == "__main__":
    main()
