"""What a round of an interview costs: ``python -m benchmarks.answers_speed DATA_FOLDER``."""

import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

import mtrlcvx as mx
from tests.problems.interviews import clusters, synthetic

from .school import school_problem
from .timing import data_folder, print_table


def seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def one_round(interview: mx.Interview, expert: mx.SimulatedExpert) -> None:
    for question in interview.ask(20):
        interview.answer(question, expert(question))
    interview.refit()


def school_rounds(folder: Path) -> Iterator[list[str]]:
    """Four rounds, each against a cold solve of the model that it ends with."""
    Xs, ys, _ = school_problem(folder)
    data = mx.TaskData.from_arrays(Xs, ys)
    expert = mx.SimulatedExpert.from_weights(mx.solve(mx.MTRL(0.01, 0.01), data).W)
    for strategy in ("auto", "inconsistency"):
        for penalty in (0.01, 0.1, 1.0):
            interview = mx.Interview(mx.MTRL(penalty, penalty), data, strategy)
            ratios = [
                seconds(partial(one_round, interview, expert))
                / seconds(partial(mx.solve, interview.model, data))
                for _ in range(4)
            ]
            yield [strategy, f"{penalty:g}", f"{np.median(ratios):.1f}", f"{max(ratios):.1f}"]


def choosing_memory() -> Iterator[list[str]]:
    """The peak of what is allocated while choosing the second batch."""
    for strategy, n_tasks in (("inconsistency", 1000), ("auto", 1000), ("auto", 10_000)):
        case = synthetic(0, partial(clusters, n_tasks=n_tasks))
        interview = mx.Interview(mx.MTRL(0.01, 1 / n_tasks), case.data, strategy, tol=1e-4)
        for question in interview.ask(20):
            interview.answer(question, "first")
        interview.refit()
        tracemalloc.start()
        interview.ask(20)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        yield [strategy, f"{n_tasks:,}", f"{peak / 1e6:.0f}"]


def main() -> None:
    print_table(
        "School, K = 139: choosing 20 questions and refitting, in cold kMTRL solves",
        ["strategy", "λ₁ = λ₂", "median round", "slowest round"],
        school_rounds(data_folder(__doc__)),
    )
    print_table("Choosing 20 questions", ["strategy", "tasks", "peak MB"], choosing_memory())


if __name__ == "__main__":
    main()
