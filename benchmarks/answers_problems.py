"""The problems on which a simulated expert's answers are measured."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

import mtrlcvx as mx
from examples.papers import datasets
from mtrlcvx.data import Array

N_FEATURES, N_ROWS = 10, 8


@dataclass(frozen=True)
class Case:
    """Training data, the W whose Ω the expert knows, and the error of a fit."""

    seed: int
    data: mx.TaskData
    known: Array
    error: Callable[[mx.Solution], float]
    loss: str = "squared"


def clusters(rng: np.random.Generator, n_tasks: int = 12) -> Array:
    centres = rng.normal(size=(3, N_FEATURES))
    return centres[np.arange(n_tasks) % 3] + 0.3 * unrelated(rng, n_tasks)


def unrelated(rng: np.random.Generator, n_tasks: int = 12) -> Array:
    return rng.normal(size=(n_tasks, N_FEATURES))


def opposed(rng: np.random.Generator) -> Array:
    return np.outer([1, -1] * 6, rng.normal(size=N_FEATURES)) + 0.3 * unrelated(rng)


def alike(rng: np.random.Generator) -> Array:
    return rng.normal(size=N_FEATURES) + 0.3 * unrelated(rng)


def chain(rng: np.random.Generator) -> Array:
    tasks = unrelated(rng)
    for k in range(1, len(tasks)):
        tasks[k] = 0.9 * tasks[k - 1] + np.sqrt(1 - 0.9**2) * tasks[k]
    return tasks


def wide_unrelated(rng: np.random.Generator) -> Array:
    return rng.normal(size=(12, 40))


def uneven(rng: np.random.Generator) -> Array:
    return clusters(rng) * rng.lognormal(-0.36, 0.6, size=(12, 1))


def synthetic(
    seed: int,
    structure: Callable[[np.random.Generator], Array] = clusters,
    noise: float = 1.0,
    labels: bool = False,
) -> Case:
    """Normal features and noise. The error is the root mean square of ‖wₖ − true wₖ‖.

    Labels do not fix the length of wₖ, so for them it is the share of new rows misclassified.
    """
    rng = np.random.default_rng(seed)
    W = structure(rng).T
    W *= 2 / np.sqrt(len(W))

    def draw(n_rows: int) -> tuple[Array, Array]:
        Xs = rng.normal(size=(W.shape[1], n_rows, len(W)))
        return Xs, np.vecdot(Xs, W.T[:, None]) + noise * rng.normal(size=Xs.shape[:2])

    if not labels:
        data = mx.TaskData.from_arrays(*draw(N_ROWS))
        return Case(
            seed, data, W, lambda fit: float(np.linalg.norm(fit.W - W) / np.sqrt(W.shape[1]))
        )
    (Xs, ys), (new_Xs, new_ys) = draw(3 * N_ROWS), draw(500)

    def misclassified(fit: mx.Solution) -> float:
        return float(np.mean((np.vecdot(new_Xs, fit.W.T[:, None]) + fit.b[:, None]) * new_ys < 0))

    return Case(seed, mx.TaskData.from_arrays(Xs, np.sign(ys)), W, misclassified, "logistic")


def imtrl_synthetic(folder: Path, seed: int) -> Case:
    """The iMTRL authors' 25 rows a task, split anew into halves. The error is the test RMSE."""
    *parts, W = datasets.imtrl_synthetic(folder)
    pooled = mx.TaskData.from_rows(
        *(np.concatenate([getattr(part, name) for part in parts]) for name in ("X", "y", "task"))
    )
    train, test = mx.split_tasks(pooled, 0.52, seed=seed)
    return Case(seed, train, W, partial(mx.score, data=test, metric="rmse"))


def school(folder: Path, seed: int) -> Case:
    """Train on 20% of the pupils. The expert knows MTRL's fit to 80%, and the rest is the test."""
    raw = mx.TaskData.from_arrays(*datasets.school(folder))
    X, y = ((part - part.mean(axis=0)) / part.std(axis=0) for part in (raw.X, raw.y))
    seen, test = mx.split_tasks(mx.TaskData.from_rows(X, y, raw.task), 0.8, seed=seed)
    train, _ = mx.split_tasks(seen, 0.25, seed=seed)
    known = mx.solve(mx.MTRL(0.01, 0.03), seen).W
    return Case(seed, train, known, partial(mx.score, data=test, metric="rmse"))


STRUCTURES: dict[str, Callable[[int], Case]] = {
    "three clusters": synthetic,
    "a chain": partial(synthetic, structure=chain),
    "two opposed groups": partial(synthetic, structure=opposed),
    "all alike": partial(synthetic, structure=alike),
    "unrelated": partial(synthetic, structure=unrelated),
    "unrelated, d = 40": partial(synthetic, structure=wide_unrelated),
    "clusters of uneven strength": partial(synthetic, structure=uneven),
    "clusters, noise 0.1": partial(synthetic, noise=0.1),
    "clusters, two classes": partial(synthetic, labels=True),
    "clusters, K = 50": partial(synthetic, structure=partial(clusters, n_tasks=50)),
}
