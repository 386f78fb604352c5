"""Counts, outliers and quantiles with every model, and the hinge's linear programs on many rows."""

from pathlib import Path

import mtrlcvx as mx

from .models import enlarged, rows
from .school import school_problem
from .timing import data_folder, print_table

LOSSES = ("poisson", "huber", mx.Quantile(0.9))


def main(folder: Path) -> None:
    Xs, ys, orders = school_problem(folder)
    print_table(
        "Counts, outliers and quantiles on School, gap 1e-6",
        ["model", *map(str, LOSSES)],
        rows(Xs, ys, orders, LOSSES),
    )
    print_table(
        "Linear programs with ten times the rows, synthetic, gap 1e-6",
        ["model", "hinge"],
        rows(*enlarged(Xs, ys, 10), orders, ["hinge"], mx.Lasso | mx.Dirty),
    )


if __name__ == "__main__":
    main(data_folder(__doc__))
