"""The School problem of the speed benchmarks, drawn from the public file by a fixed rule."""

from pathlib import Path

import numpy as np

import mtrlcvx as mx
from examples.papers.datasets import school
from mtrlcvx.data import Array
from tests.problems.synthetic import true_orders


def school_problem(folder: Path) -> tuple[list[Array], list[Array], list[mx.Order]]:
    """A random fifth of each school's rows, z-scored over all pupils, and 80 orders.

    The orders are those of a simulated expert, who knows the MTRL fit to all the rows.
    """
    Xs, ys = school(folder)
    all_X, all_y = np.vstack(Xs), np.concatenate(ys)
    Xs = [(X - all_X.mean(axis=0)) / all_X.std(axis=0) for X in Xs]
    ys = [(y - all_y.mean()) / all_y.std() for y in ys]
    known = mx.solve(mx.MTRL(0.1, 0.1), mx.TaskData.from_arrays(Xs, ys), tol=1e-9).W
    rng = np.random.default_rng(0)
    rows = [np.sort(rng.choice(len(y), round(len(y) / 5), replace=False)) for y in ys]
    return (
        [X[own] for X, own in zip(Xs, rows, strict=True)],
        [y[own] for y, own in zip(ys, rows, strict=True)],
        true_orders(known, 80, margin=1e-4),
    )
