"""Functions of Ω and of W, as users write them, against the same problem in well-posed CVXPY.

Terms on Ω are held against SCS, and functions of W against the quicker of Clarabel and SCS.
"""

import argparse
import math
import multiprocessing
import resource
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

import cvxpy as cp

import mtrlcvx as mx
from mtrlcvx.data import Array
from mtrlcvx.exact.solvers import largest_block
from tests.problems.own_formulations import Term, formulations
from tests.problems.synthetic import related_tasks

from . import published_formulations as published
from . import unseen_formulations, varied_formulations
from .baselines import kmtrl_problem, ridge_problem, solved
from .school import school_problem
from .timing import best_time, print_table

SETS = [
    "omega",
    "further",
    "w",
    "w-large",
    "varied",
    "varied-large",
    "unseen",
    "unseen-large",
    "many-tasks",
]
MAX_CLARABEL_BLOCK = 100
"""Clarabel's memory grows as the fourth power of a semidefinite block's order, so it is not run on
larger blocks."""


class Race(NamedTuple):
    """A model, how to pose it in CVXPY, and the solvers that are tried on that."""

    model: mx.Model
    pose: Callable[[], cp.Problem]
    solvers: tuple[str, ...]


class Run(NamedTuple):
    """A solver's result. Runs that finished sort first, and then by their time."""

    is_stopped: bool
    seconds: float
    solver: str
    value: float = math.nan


def fit(model: mx.Model, Xs: Sequence[Array], ys: Sequence[Array]) -> mx.Solution:
    """From arrays to a solution by the default method, compiling included."""
    return mx.solve(model, mx.TaskData.from_arrays(Xs, ys))


def kmtrl(on_omega: Term, on_w: Term) -> mx.Model:
    return mx.KMTRL(0.1, 0.1, [on_omega] if on_omega else [], penalties=[on_w] if on_w else [])


def omega_table(
    title: str, Xs: Any, ys: Any, entries: Mapping[str, tuple[Term, Term]], cap: float
) -> None:
    """kMTRL at λ₁ = λ₂ = 0.1 with each pair of functions, of Ω and of W, against SCS."""
    races = {
        name: Race(kmtrl(*terms), partial(kmtrl_problem, Xs, ys, 0.1, 0.1, *terms), ("SCS",))
        for name, terms in entries.items()
    }
    _table(title, Xs, ys, races, cap)


def w_table(title: str, Xs: Any, ys: Any, entries: Mapping[str, Any], cap: float) -> None:
    """`Ridge(0.1)` with each function of W, against the quicker of Clarabel and SCS."""
    races = {}
    for name, term in entries.items():
        pose = partial(ridge_problem, Xs, ys, 0.1, term)
        solvers = ("CLARABEL", "SCS") if largest_block(pose()) <= MAX_CLARABEL_BLOCK else ("SCS",)
        races[name] = Race(mx.Ridge(0.1, penalties=[term]), pose, solvers)
    _table(title, Xs, ys, races, cap)


def _table(title: str, Xs: Any, ys: Any, races: Mapping[str, Race], cap: float) -> None:
    def rows() -> Iterator[list[str]]:
        ratios = []
        for name, race in races.items():
            ours, solution = best_time(partial(fit, race.model, Xs, ys), 3, 0.5)
            is_stopped, theirs, solver, value = _quickest(race, cap)
            ratios.append(theirs / ours)
            remark = "" if solution.method == "fast" else " (by CVXPY)"
            remark += "" if solution.converged and solution.proved else " (not proved)"
            error = f"{value / solution.objective - 1:+.0e}"
            error += " (stopped)" if is_stopped else ""
            times = f"{ours:.2f} s{remark}", f"{theirs:.2f} s, {solver}"
            yield [name, *times, error, f"{ratios[-1]:.1f}x"]
        yield ["geometric mean", "", "", "", f"{geometric_mean(ratios):.1f}x"]

    header = ["formulation", "mtrlcvx", "CVXPY", "its error", "ratio"]
    print_table(f"{title}, gap 1e-6", header, rows())


def _quickest(race: Race, cap: float) -> Run:
    """The best run of the solvers, posing included. If all were stopped, one counts as it is."""
    runs = []
    for solver in race.solvers:
        runs.append(run := _in_child(race.pose, solver, cap))
        cap = cap if run.is_stopped else min(cap, run.seconds)  # The next must be quicker to count.
    return min(runs)


def _in_child(pose: Callable[[], cp.Problem], solver: str, cap: float) -> Run:
    """Time a solver in a process that can be ended, since no limit of its own stops its set-up."""

    def work() -> None:
        seconds, problem = best_time(lambda: solved(pose(), solver, cap), 3, 0.5)
        sender.send(Run(problem.status != cp.OPTIMAL, seconds, solver, problem.value or math.nan))

    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    (child := context.Process(target=work)).start()
    run = receiver.recv() if receiver.poll(cap + 2) else Run(True, cap, solver)
    child.kill()
    child.join()
    return run


def many_task_rows(Xs: Any, ys: Any) -> Iterator[list[str]]:
    school = mx.TaskData.from_arrays(Xs, ys)
    for statement in mx.EqualVariances(), mx.Decay(school.names):
        seconds, solution = best_time(partial(mx.solve, mx.KMTRL(0.1, 0.1, [statement]), school), 1)
        name = f"{type(statement).__name__} on School"
        yield [name, f"{seconds:.1f} s", f"{solution.gap:.0e}", ""]
    Xs, ys, _ = related_tasks(1000, 30, 20, seed=11)
    entries = published.on_omega(1000, [mx.Order((0, 1), (0, 2), 1e-4)])
    for name in "sparse Ω", "mixture of kernels":
        seconds, solution = best_time(partial(fit, kmtrl(*entries[name]), Xs, ys), 1)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        name = f"{name}, 1,000 synthetic tasks"
        yield [name, f"{seconds:.0f} s", f"{solution.gap:.0e}", f"{peak:.1f} GB"]


def main(folder: Path, sets: Sequence[str], cap: float) -> None:
    Xs, ys, orders = school_problem(folder)
    d, K = Xs[0].shape[1], len(Xs)
    if "many-tasks" in sets:  # It comes first, since it reports the process's peak memory.
        header = ["formulation", "mtrlcvx", "gap", "peak of the process"]
        print_table("Many constraints, and many tasks", header, many_task_rows(Xs, ys))
    if "omega" in sets:
        omega_table("Terms on Ω, on School", Xs, ys, published.on_omega(K, orders), cap)
    if "further" in sets:
        omega_table("Further terms on Ω and W, on School", Xs, ys, formulations(K, d), cap)
    if "w" in sets:
        w_table("Functions of W, on School", Xs, ys, published.on_w(d, K), cap)
    if "w-large" in sets:
        title = "Functions of W, on 200 synthetic tasks with 50 features"
        w_table(title, *related_tasks(200, 50, 40, seed=11)[:2], published.on_w(50, 200), cap)
    for name, source in ("varied", varied_formulations), ("unseen", unseen_formulations):
        if name in sets:
            w_table(f"The {name} functions of W, on School", Xs, ys, source.on_w(d, K), cap)
            entries = {entry: (term, None) for entry, term in source.on_omega(K).items()}
            omega_table(f"The {name} terms on Ω, on School", Xs, ys, entries, cap)
        if f"{name}-large" in sets:
            title = f"The {name} functions of W, on 200 synthetic tasks with 50 features"
            w_table(title, *related_tasks(200, 50, 40, seed=12)[:2], source.on_w(50, 200), cap)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the public data sets; see docs/papers.md")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS, help="by default, all")
    parser.add_argument("--cap", type=float, default=10.0, help="the seconds that a solver gets")
    arguments = parser.parse_args()
    main(arguments.folder, arguments.sets, arguments.cap)
