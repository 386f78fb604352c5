"""A 50-point path of `L21` against adelie, which needs an environment of its own.

Name that environment's Python in the variable ADELIE_PYTHON.
"""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

import mtrlcvx as mx
from examples.papers.datasets import yahoo
from tests.problems.synthetic import wide_problem

from .timing import best_time, data_folder, print_table


def path(X: Any, Y: Any, alphas: Any) -> list[mx.Solution]:
    found = mx.solve_path(mx.L21(), mx.TaskData.from_matrix(X, Y), {"alpha": alphas})
    return [solution for _, solution in found]


def adelie_time(python: str, **arrays: Any) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        np.savez(file := Path(folder) / "path.npz", **arrays)
        script = Path(__file__).with_name("adelie_path.py")
        return list(map(float, subprocess.check_output([python, "-I", script, file]).split()))


def sparse_problem(n_rows: int, n_features: int, n_tasks: int, noise: float) -> tuple[Any, Any]:
    """Synthetic rows with 20 features that matter. With little noise, a path keeps few more."""
    rng = np.random.default_rng(21)
    X = rng.normal(size=(n_rows, n_features))
    signal = X[:, :20] @ rng.normal(size=(20, n_tasks))
    return X, signal + noise * rng.normal(size=signal.shape)


def rows(folder: Path, python: str | None) -> Iterator[list[str]]:
    problems = {
        "synthetic, 300 × 5,000, independent": wide_problem(correlation=0.0),
        "the same, neighbours correlated": wide_problem(),
        "synthetic, 200 × 10,000, 10 tasks": sparse_problem(200, 10_000, 10, 3.0),
        "synthetic, 300 × 5,000, 3 tasks": sparse_problem(300, 5000, 3, 2.0),
        "synthetic, 400 × 4,000, 10 tasks, little noise": sparse_problem(400, 4000, 10, 0.5),
        "arts": yahoo(folder, "arts")[:2],
    }
    for name, (X, Y) in problems.items():
        X = X.toarray() if sparse.issparse(X) else X
        largest = np.linalg.norm(2 * X.T @ (Y - Y.mean(axis=0)) / len(Y), axis=1).max()
        alphas = largest * np.geomspace(1, 0.02, 50)
        ours, solutions = best_time(lambda X=X, Y=Y, alphas=alphas: path(X, Y, alphas), 2, 5)
        row = [name, f"{ours:.2f} s", f"{max(solution.gap for solution in solutions):.0e}"]
        if python is None:
            yield [*row, "not run", "", ""]
            continue
        best = [solution.objective for solution in solutions]
        theirs, excess = adelie_time(python, X=X, Y=Y.astype(float), alphas=alphas, best=best)
        yield [*row, f"{theirs:.2f} s", f"{excess:.0e}", f"{theirs / ours:.1f}x"]


if __name__ == "__main__":
    print_table(
        "A 50-point path of `L21`, down to 0.02 α_max",
        ["data", "mtrlcvx", "worst gap", "adelie", "its worst excess", "ratio"],
        rows(data_folder(__doc__), os.environ.get("ADELIE_PYTHON")),
    )
