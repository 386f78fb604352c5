"""ℓ2,1 on a shared design against scikit-learn and skglm, and logistic fits on sparse text."""

import tracemalloc
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import skglm
import sklearn.linear_model
from scipy import sparse

import mtrlcvx as mx
from examples.papers.datasets import YAHOO, newsgroups, yahoo
from tests.problems.synthetic import wide_problem

from .timing import best_time, data_folder, print_table

PEERS = {"scikit-learn": sklearn.linear_model.MultiTaskLasso, "skglm": skglm.MultiTaskLasso}
CAP = 3.0


def true_gap(X: Any, Y: Any, alpha: float, W: Any) -> float:
    """The relative duality gap of any W, from its scaled residual."""
    X, Y = X - X.mean(axis=0), Y - Y.mean(axis=0)
    residual = Y - X @ W
    primal = np.sum(residual**2) / len(Y) + alpha * np.linalg.norm(W, axis=1).sum()
    residual *= min(1, alpha / np.linalg.norm(2 * X.T @ residual / len(Y), axis=1).max())
    return float(1 - np.sum(residual * (2 * Y - residual)) / len(Y) / primal)


def peer_time(peer: Any, X: Any, Y: Any, alpha: float) -> float:
    """The time at the loosest of its tolerances that reaches a gap of 1e-6, or inf past the cap."""
    X, Y = np.asfortranarray(X), np.asfortranarray(Y)
    with warnings.catch_warnings(action="ignore"):
        peer(alpha=alpha / 2, tol=0.1).fit(X, Y)  # skglm compiles on first use.
        for tol in np.logspace(-2, -10, 17):
            fit = partial(peer(alpha=alpha / 2, tol=tol, max_iter=100_000).fit, X, Y)
            seconds, fitted = best_time(fit, 1)
            if true_gap(X, Y, alpha, fitted.coef_.T) <= 1e-6:
                return min(seconds, best_time(fit, 4, budget=1)[0])
            if seconds > CAP:
                break
    return np.inf


def l21_rows(folder: Path) -> Iterator[list[Any]]:
    problems = {name: yahoo(folder, name)[:2] for name in YAHOO} | {"wide": wide_problem()}
    for name, (X, Y) in problems.items():
        X = X.toarray() if sparse.issparse(X) else X  # scikit-learn takes only dense X.
        largest = np.linalg.norm(2 * X.T @ (Y - Y.mean(axis=0)) / len(Y), axis=1).max()
        for share in (0.3, 0.1, 0.03):
            model = mx.L21(share * largest)
            ours, solution = best_time(
                lambda model=model, X=X, Y=Y: mx.solve(model, mx.TaskData.from_matrix(X, Y))
            )
            assert solution.converged
            theirs = [peer_time(peer, X, Y, model.alpha) for peer in PEERS.values()]
            times = [
                f"{t * 1e3:.0f} ms" if t < np.inf else f"over {CAP:.0f} s" for t in (ours, *theirs)
            ]
            kept = f"{len(solution.selected_features)} of {X.shape[1]}"
            yield [name, share, kept, *times, f"{min(theirs) / ours:.1f}x"]


def synthetic_text() -> mx.TaskData:
    """20 tasks of 1,000 rows, each row with about 50 of 50,000 words drawn by Zipf's law."""
    rng = np.random.default_rng(4)
    frequency = 1 / np.arange(10, 50_010)
    words = rng.choice(50_000, size=(20_000, 50), p=frequency / frequency.sum())
    X = sparse.csr_array(
        (np.full(words.size, 50**-0.5), (np.arange(words.size) // 50, words.ravel()))
    )
    X.resize(20_000, 50_000)
    scores = X @ (5 * rng.normal(size=50_000) * (np.arange(50_000) < 500))
    return mx.TaskData.from_rows(X, scores + rng.logistic(size=20_000) > 0, np.arange(20_000) % 20)


def logistic_rows(folder: Path) -> Iterator[list[Any]]:
    problems = {name: mx.TaskData.from_matrix(*yahoo(folder, name)[:2]) for name in YAHOO}
    problems["newsgroups"] = mx.TaskData.from_arrays(*newsgroups(folder))
    problems["synthetic text"] = synthetic_text()
    for name, data in problems.items():
        row = [name, f"{data.n_features} × {data.n_tasks}"]
        for model in (mx.L21(2e-3), mx.TraceNorm(1e-2), mx.MTRL(1e-4, 1e-4)):
            model = model.replace(loss="logistic")
            seconds, solution = best_time(lambda model=model, data=data: mx.solve(model, data), 1)
            assert solution.converged
            row.append(f"{seconds:.2f} s")
        tracemalloc.start()
        mx.solve(model, data)
        yield [*row, f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB"]
        tracemalloc.stop()


def main(folder: Path) -> None:
    print_table(
        "`L21` on a shared design, gap 1e-6",
        ["data", "α / α_max", "features kept", "mtrlcvx", *PEERS, "ratio"],
        l21_rows(folder),
    )
    print_table(
        "Logistic loss on sparse X, gap 1e-6",
        ["data", "features × tasks", "`L21`", "`TraceNorm`", "`MTRL`", "`MTRL`'s arrays at peak"],
        logistic_rows(folder),
    )


if __name__ == "__main__":
    main(data_folder(__doc__))
