"""Every convex model and loss against the quickest CVXPY solver that reaches the optimum."""

import time
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import cvxpy as cp
import numpy as np

import mtrlcvx as mx
from mtrlcvx.exact.solvers import CLARABEL_BLOCK, largest_block

from .school import school_problem
from .timing import best_time, data_folder, print_table

LOSSES = ("squared", "logistic", "hinge")
ACCEPTED_ERROR = 1e-5
"""A solver's answer counts if it is this close, although ours must prove 1e-6."""
PATIENCE = 40
"""A solver is stopped once it has taken this many times as long as the fast route."""


def models(n_tasks: int, loss: Any, orders: list[mx.Order]) -> list[mx.Model]:
    """Penalties at which each model selects some structure, but not all."""
    a = 1.0 if loss in ("squared", "poisson", "huber") else 0.3
    chain = np.eye(n_tasks, k=1) + np.eye(n_tasks, k=-1)
    omega = (np.eye(n_tasks) + 1) / (2 * n_tasks)
    found = [
        mx.KMTRL(0.1 * a, 0.1 * a, orders),
        mx.MTRL(0.1 * a, 0.1 * a),
        mx.EMTRL(0.1 * a, 0.01 * a, omega),
        mx.Ridge(0.1 * a),
        mx.TraceNorm(a),
        mx.L21(a),
        mx.CASO(0.05 * a, 0.5 * a, 3),
        mx.SparseLowRank(0.2 * a, 5),
        mx.Robust(2 * a, 0.5 * a),
        mx.Lasso(0.1 * a),
        mx.ElasticNet(0.1 * a, 0.1 * a),
        mx.Dirty(5 * a, 0.1 * a),
        mx.RobustFeatures(a, 0.5 * a),
        mx.GraphRegularized(0.5 * a, 0.1 * a, chain),
        mx.Clustered(0.05 * a, 0.5 * a, 3),
        mx.TemporalGroupLasso(a, 0.5 * a, 0.01 * a),
        mx.FusedSparseGroupLasso(0.03 * a, 0.1 * a, 0.3 * a),
    ]
    return [model.replace(loss=loss) for model in found]


def quickest_solver(
    model: mx.Model, data: mx.TaskData, optimum: float, cap: float
) -> tuple[float, str]:
    """The least time to pose and solve, and by which solver. If none finishes, the cap."""
    best = cap, ""
    for solver in ("CLARABEL", "OSQP", "SCS"):
        start = time.perf_counter()
        problem = mx.to_cvxpy(model, data).problem
        posing = time.perf_counter() - start
        if solver == "OSQP" and not problem.is_qp():
            continue
        if solver == "CLARABEL" and largest_block(problem) > CLARABEL_BLOCK:
            continue
        options: dict[str, Any] = {"time_limit_secs" if solver == "SCS" else "time_limit": best[0]}
        if solver != "CLARABEL":
            options |= {"eps_abs": 1e-6, "eps_rel": 1e-6}
        start = time.perf_counter()
        try:
            with warnings.catch_warnings(action="ignore"):
                problem.solve(solver, **options)
        except cp.SolverError:
            continue
        seconds = posing + time.perf_counter() - start
        if abs(problem.value / optimum - 1) <= ACCEPTED_ERROR:
            best = min(best, (seconds, solver.replace("CLARABEL", "Clarabel")))
    return best


def targets(ys: list[Any], loss: Any) -> list[Any]:
    """Labels from each school's median, and synthetic counts that grow with the score."""
    if loss in ("logistic", "hinge"):
        return [np.where(np.argsort(np.argsort(y)) >= len(y) / 2, 1, -1) for y in ys]
    return [np.round(np.exp(1 + 0.6 * y)) for y in ys] if loss == "poisson" else ys


def rows(
    Xs: list[Any],
    ys: list[Any],
    orders: list[mx.Order],
    losses: Sequence[Any],
    only: Any = mx.Model,
) -> Iterator[list[str]]:
    data = {loss: mx.TaskData.from_arrays(Xs, targets(ys, loss)) for loss in losses}
    for variants in zip(*(models(len(Xs), loss, orders) for loss in losses), strict=True):
        if not isinstance(variants[0], only):
            continue
        row = [f"`{type(variants[0]).__name__}`"]
        for model, own in zip(variants, data.values(), strict=True):
            ours, solution = best_time(lambda model=model, own=own: mx.solve(model, own), 3, 1.0)
            assert solution.converged
            theirs, solver = quickest_solver(model, own, solution.objective, PATIENCE * ours)
            ratio = f"{theirs / ours:.1f}x {solver}" if solver else f"over {PATIENCE}x"
            row.append(f"{ours * 1e3:.0f} ms, {ratio}")
        yield row


def enlarged(Xs: list[Any], ys: list[Any], factor: int) -> tuple[list[Any], list[Any]]:
    """Synthetic rows: each school's own rows drawn with replacement, with noise on X and y."""
    rng = np.random.default_rng(5)
    drawn = [rng.integers(len(y), size=factor * len(y)) for y in ys]
    return (
        [X[at] + 0.2 * rng.normal(size=X[at].shape) for X, at in zip(Xs, drawn, strict=True)],
        [y[at] + 0.5 * rng.normal(size=len(at)) for y, at in zip(ys, drawn, strict=True)],
    )


def main(folder: Path) -> None:
    Xs, ys, orders = school_problem(folder)
    header = ["model", *LOSSES]
    print_table("Every model on School, 3,069 rows", header, rows(Xs, ys, orders, LOSSES))
    print_table(
        "With ten times the rows, synthetic", header, rows(*enlarged(Xs, ys, 10), orders, LOSSES)
    )


if __name__ == "__main__":
    main(data_folder(__doc__))
