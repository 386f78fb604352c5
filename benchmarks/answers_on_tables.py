"""What answers are worth to the default model on public tables.

``python -m benchmarks.answers_on_tables``

The expert is simulated: it knows the tasks' attributes, which the model is not given, and picks the
nearer task or skips a tie. Each cell is the fall in test RMSE in percent, as a mean over splits.
Skipped questions count as answers.
"""

import argparse
import warnings
from collections.abc import Iterator

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.metrics import root_mean_squared_error as rmse

import mtrlcvx as mx
from mtrlcvx.data import Array

from .attributes import error
from .grouped_tables import FIRST_FIVE, HELD_OUT_FROM_INTERVIEWS, Maker, Split, columns, splits
from .timing import print_table

FEW, PER_TASK = (1, 3, 10), (0.5, 1, 2, 3, 4)
ERROR_RATE = 0.2
BATCHES_PER_TASK = 4


def expert_for(part: Split, error_rate: float, seed: int) -> mx.SimulatedExpert:
    """Attributes are standardised, unless they are the indicators of a category."""
    about = columns(part.train, "a").groupby("task").first().astype(float)
    points = about / about.std().where(about.nunique() > 2, 1)
    nearness = np.exp(-cdist(points, points).round(9))
    return mx.SimulatedExpert(nearness, list(about.index), error_rate=error_rate, seed=seed)


def falls(part: Split, seed: int, error_rate: float = 0, one_sheet: bool = False) -> Array:
    """After each of `FEW` and `PER_TASK` questions, or after one sheet of two a task."""
    X, X_test = (columns(rows, "x").drop(columns="task").to_numpy(float) for rows in part)
    data = mx.TaskData.from_rows(X, part.train.y, part.train.task)
    interview, expert = mx.Interview(None, data, seed=seed), expert_for(part, error_rate, seed)
    totals = [2 * data.n_tasks] if one_sheet else [*FEW, *(int(n * data.n_tasks) for n in PER_TASK)]
    batch = totals[0] if one_sheet else data.n_tasks // BATCHES_PER_TASK
    errors = []
    for total in (0, *totals):
        while (left := total - len(interview.answers)) > 0:
            for question in interview.ask(min(left, batch)):
                interview.answer(question, expert(question))
        errors.append(rmse(part.test.y, interview.solution.predict(X_test, part.test.task)))
    return 100 * (1 - np.divide(errors[1:], errors[0]))


def rows(makers: list[Maker], n_seeds: int) -> Iterator[list[str]]:
    def one(part: Split, seed: int) -> list[float]:
        told = 100 * (1 - error([part]) / error([part], "x"))
        wrong = falls(part, seed, ERROR_RATE)[len(FEW) :][[PER_TASK.index(2), PER_TASK.index(4)]]
        return [told, *falls(part, seed), *wrong, *falls(part, seed, one_sheet=True)]

    found = []
    for make in makers:
        found.append(np.mean(list(map(one, splits(make, n_seeds)["seen"], range(n_seeds))), axis=0))
        yield [make.__name__, *(f"{x:z.1f}" for x in found[-1])]
    yield ["mean", *(f"{x:z.2f}" for x in np.mean(found, axis=0))]


def main() -> None:
    sets = {"development": FIRST_FIVE, "held-out": HELD_OUT_FROM_INTERVIEWS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=sets, help="run one set of tables")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", mx.DataWarning)
    header = ["table", "attributes", *(f"{n} in all" for n in FEW)]
    header += [f"{n} a task" for n in PER_TASK]
    header += [*(f"{n} a task, {ERROR_RATE:.0%} wrong" for n in (2, 4)), "one sheet of 2 a task"]
    for name in [arguments.only] if arguments.only else sets:
        print_table(f"The {name} tables", header, rows(sets[name], arguments.seeds))


if __name__ == "__main__":
    main()
