"""Tuning the weight of a user's term on School, against a CVXPY loop with a Parameter.

Both try 10 weights on the same 5 folds, at a tolerance of 1e-5.
CVXPY compiles each fold's problem once and starts each solve from the last. Its time is that of
the quickest solver that takes the problem, and a solver is stopped once it is the slower.
"""

import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from scipy import sparse

import mtrlcvx as mx
from mtrlcvx.data import Array

from .school import school_problem
from .timing import best_time, data_folder, print_table

RIDGE, TIE, TOL, N_FOLDS = 0.1, 0.1, 1e-5, 5
"""λ₁, λ₂, the tolerance of each fit, and the number of folds."""
SOLVERS: dict[str, dict[str, float]] = {
    "SCS": {"eps_abs": TOL, "eps_rel": TOL},
    "CLARABEL": {"tol_gap_abs": TOL, "tol_gap_rel": TOL, "tol_feas": TOL},
    "OSQP": {"eps_abs": TOL, "eps_rel": TOL},
}


def sparse_omega(omega: Any, *, gamma: Any) -> Any:
    return gamma * cp.sum(cp.abs(omega))


def sparse_w(W: Any, *, gamma: Any) -> Any:
    return gamma * cp.sum(cp.abs(W))


def near_the_mean(W: Any, *, gamma: Any) -> Any:
    return gamma * cp.sum(cp.norm(W - cp.mean(W, axis=1, keepdims=True), 2, axis=0))


class Case(NamedTuple):
    term: Callable[..., Any]
    on_omega: bool
    weights: Array
    solvers: Sequence[str]


CASES = {
    "ℓ1 norm of Ω": Case(sparse_omega, True, np.geomspace(1, 1e-3, 10), ["SCS"]),
    "ℓ1 norm of W": Case(sparse_w, False, np.geomspace(1, 1e-2, 10), ["OSQP", "SCS", "CLARABEL"]),
    "distances of W's columns from their mean": Case(
        near_the_mean, False, np.geomspace(3, 3e-2, 10), ["SCS", "CLARABEL"]
    ),
}


class Rows(NamedTuple):
    """The table, and the fold in which each row is held out."""

    X: Array
    y: Array
    task: Array
    fold: Array


def by_mtrlcvx(case: Case, rows: Rows) -> Array:
    """The held-out error at each weight, from arrays."""
    terms = [case.term]
    model = mx.KMTRL(RIDGE, TIE, terms) if case.on_omega else mx.Ridge(RIDGE, penalties=terms)
    masks = [rows.fold == number for number in range(N_FOLDS)]
    trials = mx.tune(
        model,
        mx.TaskData.from_rows(rows.X, rows.y, rows.task),
        grid={"gamma": case.weights},
        cv=[(np.flatnonzero(~held), np.flatnonzero(held)) for held in masks],
    ).trials
    assert trials is not None
    assert trials["converged"].all()
    return trials.set_index("gamma").loc[case.weights, "rmse"].to_numpy()


def by_cvxpy(case: Case, rows: Rows, solver: str, limit: float) -> Array | None:
    """The same by a loop, or None if that takes more than `limit` seconds."""
    deadline, errors = time.perf_counter() + limit, np.zeros(len(case.weights))
    for number in range(N_FOLDS):
        held = rows.fold == number
        own = [~held & (rows.task == k) for k in range(rows.task.max() + 1)]
        Xs, ys = [rows.X[at] for at in own], [rows.y[at] for at in own]
        problem, W, gamma = posed(case, Xs, ys)
        X_means, y_means = np.array([X.mean(axis=0) for X in Xs]), np.array(list(map(np.mean, ys)))
        task = rows.task[held]
        for at, weight in enumerate(case.weights):
            gamma.value = weight
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                problem.solve(solver, warm_start=True, **SOLVERS[solver])
            slopes = np.sum((rows.X[held] - X_means[task]) * W.value.T[task], axis=1)
            error = np.sqrt(np.mean((slopes + y_means[task] - rows.y[held]) ** 2))
            errors[at] += error * held.mean()
            if time.perf_counter() > deadline:
                return None
    return errors


def posed(case: Case, Xs: list[Array], ys: list[Array]) -> tuple[cp.Problem, Any, cp.Parameter]:
    """One fold's problem, with the intercepts minimised out, and Ω scaled to the trace K."""
    n_tasks, n_features, gamma = len(Xs), Xs[0].shape[1], cp.Parameter(nonneg=True)
    if case.on_omega:
        block = cp.Variable((n_tasks + n_features,) * 2, PSD=True)
        omega, W = block[:n_tasks, :n_tasks], block[n_tasks:, :n_tasks]
        cost = TIE * n_tasks / 2 * cp.trace(block[n_tasks:, n_tasks:])
        cost += case.term(omega / n_tasks, gamma=gamma)
        constraints = [cp.trace(omega) == n_tasks]
    else:
        W = cp.Variable((n_features, n_tasks))
        cost, constraints = case.term(W, gamma=gamma), []
    design = sparse.block_diag([(X - X.mean(axis=0)) / np.sqrt(len(X)) for X in Xs], format="csr")
    targets = np.concatenate([(y - y.mean()) / np.sqrt(len(y)) for y in ys])
    cost += cp.sum_squares(design @ cp.vec(W, order="F") - targets) + RIDGE / 2 * cp.sum_squares(W)
    problem = cp.Problem(cp.Minimize(cost), constraints)
    assert problem.is_dpp()
    return problem, W, gamma


def school_rows(folder: Path) -> Rows:
    Xs, ys, _ = school_problem(folder)
    task = np.repeat(np.arange(len(ys)), list(map(len, ys)))
    return Rows(np.vstack(Xs), np.concatenate(ys), task, np.arange(len(task)) % N_FOLDS)


def table(rows: Rows) -> Iterator[list[str]]:
    for name, case in CASES.items():
        ours, our_errors = best_time(lambda case=case: by_mtrlcvx(case, rows), 3, 10.0)
        theirs, their_errors, quickest = np.inf, np.full(len(case.weights), np.nan), ""
        for solver in case.solvers:
            start = time.perf_counter()
            if (errors := by_cvxpy(case, rows, solver, theirs)) is not None:
                theirs, their_errors, quickest = time.perf_counter() - start, errors, solver
        chosen = (
            f"{case.weights[errors.argmin()]:.3g} ({errors.min():.5f})"
            for errors in (our_errors, their_errors)
        )
        yield [
            name,
            f"{ours:.1f} s",
            f"{theirs:.1f} s, {quickest}",
            f"{theirs / ours:.1f}x",
            *chosen,
        ]


if __name__ == "__main__":
    print_table(
        "Tuning a term's weight on School: 10 values, 5 folds",
        ["term", "mtrlcvx", "CVXPY", "ratio", "our weight (RMSE)", "CVXPY's weight (RMSE)"],
        table(school_rows(data_folder(__doc__))),
    )
