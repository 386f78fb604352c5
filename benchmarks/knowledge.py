"""Time knowledge on School: as a function, in bulk, its feasibility check, and the projection."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import mtrlcvx as mx
from benchmarks.baselines import scs_kmtrl
from benchmarks.timing import best_time, data_folder, print_table
from examples.papers.datasets import school
from formulations import omega_projection
from mtrlcvx.data import Array
from mtrlcvx.knowledge.compiled import Knowledge, compile_knowledge
from mtrlcvx.solving.conflicts import settled

from .school import school_problem

LAMBDA, MARGIN = 0.1, 1e-4
Row = tuple[Any, ...]


def orders_from(omega: Array, count: int, seed: int = 0) -> list[mx.Order]:
    """Random comparisons of entries off the diagonal, which `omega` meets with the margin."""
    random, orders = np.random.default_rng(seed), []
    while len(orders) < count:
        first, second = (tuple(random.choice(len(omega), 2, replace=False)) for _ in range(2))
        if omega[first] >= omega[second] + MARGIN:
            orders.append(mx.Order(first, second, MARGIN))
    return orders


def omega_of_all_pupils(folder: Path) -> Array:
    Xs, ys = school(folder)
    X, y = np.vstack(Xs), np.concatenate(ys)
    data = mx.TaskData.from_arrays(
        [(own - X.mean(axis=0)) / X.std(axis=0) for own in Xs],
        [(own - y.mean()) / y.std() for own in ys],
    )
    return mx.solve(mx.MTRL(LAMBDA, LAMBDA), data).omega


def fit(Xs: list[Array], ys: list[Array], constraints: list[Any]) -> mx.Solution:
    return mx.solve(mx.KMTRL(LAMBDA, LAMBDA, constraints), mx.TaskData.from_arrays(Xs, ys), "fast")


def spellings(orders: list[mx.Order]) -> dict[str, list[Any]]:
    i, j, k, m = np.array([(*order.first, *order.second) for order in orders]).T
    return {
        "`Order`": orders,
        "a function, one vectorised constraint": [lambda o: o[i, j] >= o[k, m] + MARGIN],
        "a function, scalar constraints": [
            lambda o: [o[order.first] >= o[order.second] + MARGIN for order in orders]
        ],
    }


def as_functions(Xs: list[Array], ys: list[Array], orders: list[mx.Order]) -> Iterator[Row]:
    runs = {name: best_time(partial(fit, Xs, ys, c), 15) for name, c in spellings(orders).items()}
    for name, (seconds, solution) in runs.items():
        ratio = seconds / runs["`Order`"][0]
        yield name, f"{1e3 * seconds:.1f}", f"{ratio:.2f}x", f"{solution.objective:.6f}"


def in_bulk(Xs: list[Array], ys: list[Array], orders: list[mx.Order]) -> Iterator[Row]:
    baseline, (objective, finished) = best_time(partial(scs_kmtrl, Xs, ys, LAMBDA, LAMBDA, orders))
    for name, constraints in spellings(orders).items():
        seconds, solution = best_time(partial(fit, Xs, ys, constraints))
        yield (
            *(name, f"{seconds:.3f}", f"{baseline:.2f}" + ("" if finished else " (capped)")),
            *(f"{baseline / seconds:.1f}x", f"{solution.gap:.0e}"),
            f"{abs(objective / solution.objective - 1):.0e}",
        )


def check(knowledge: Knowledge) -> None:
    with suppress(mx.InfeasibleError):
        settled(knowledge)


def checks(orders: list[mx.Order], omega: Array) -> Iterator[Row]:
    many = orders_from(omega, 2000)
    cycle = [mx.Order((0, a), (0, b), MARGIN) for a, b in ((1, 2), (2, 3), (3, 1))]
    cases = {
        "80 orders": (orders, 139),
        "2,000 orders": (many, 139),
        "2,000 orders among 10,000 tasks": (many, 10_000),
        "three clusters": ([mx.Clusters([range(k, 139, 3) for k in range(3)])], 139),
        "2,000 orders and a cycle, named": (many + cycle, 139),
        "80 orders with too large a margin, named": ([o.with_margin(0.02) for o in orders], 139),
    }
    for name, (constraints, n_tasks) in cases.items():
        knowledge = compile_knowledge(constraints, range(n_tasks))
        yield name, f"{1e3 * best_time(partial(check, knowledge))[0]:.2f}"


def projections(learnt: Array, orders: list[mx.Order], omega: Array) -> Iterator[Row]:
    noise = np.random.default_rng(0).normal(size=learnt.shape) / len(learnt)
    cases = {
        "MTRL's Ω, 80 orders": (learnt, orders),
        "MTRL's Ω, 2,000 orders": (learnt, orders_from(omega, 2000)),
        "symmetric noise, 80 orders": ((noise + noise.T) / 2, orders),
    }
    for name, (matrix, own) in cases.items():
        seconds, fast = best_time(partial(mx.project_omega, matrix, own, "fast"))
        exact_seconds, exact = best_time(partial(mx.project_omega, matrix, own, "exact"))
        page = omega_projection.formulate(matrix, [(*o.first, *o.second) for o in own], MARGIN)
        page_seconds, _ = best_time(partial(page.solve, "SCS", eps=1e-9), repeats=1)
        error = max(np.abs(fast - other).max() for other in (exact, page.var_dict["omega"].value))
        yield (
            *(name, f"{seconds:.3f}", f"{exact_seconds:.2f}", f"{page_seconds:.2f}"),
            *(f"{min(exact_seconds, page_seconds) / seconds:.0f}x", f"{error:.0e}"),
        )


def main() -> None:
    folder = data_folder(__doc__)
    Xs, ys, orders = school_problem(folder)
    omega = omega_of_all_pupils(folder)
    learnt = mx.solve(mx.MTRL(LAMBDA, LAMBDA), mx.TaskData.from_arrays(Xs, ys)).omega
    print_table(
        "School's 80 orders, written in three ways (target: at most 1.5x)",
        ["written as", "ms", "against `Order`", "objective"],
        as_functions(Xs, ys, orders),
    )
    print_table(
        "2,000 orders, read off the Ω of all pupils (target: at least 3x)",
        ["written as", "fast, s", "SCS, s", "speed-up", "gap", "difference"],
        in_bulk(Xs, ys, orders_from(omega, 2000)),
    )
    print_table("The check before every solve", ["knowledge", "ms"], checks(orders, omega))
    print_table(
        "project_omega at K = 139 (target: at least 3x, and equal to 1e-7)",
        ["problem", "fast, s", "exact, s", "page, s", "speed-up on the quicker", "difference"],
        projections(learnt, orders, omega),
    )


if __name__ == "__main__":
    main()
