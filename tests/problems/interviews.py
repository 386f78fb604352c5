"""Synthetic problems on which a simulated expert's answers are measured."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import mtrlcvx as mx
from mtrlcvx.data import Array

N_FEATURES, N_ROWS = 10, 8
# The interview's constants were chosen on seeds below this one.
FIRST_SEED = 2000
FIXED_MODEL = mx.MTRL(0.01, 0.02)
SOFT_RANDOM = mx.RandomQuestions(hard=False, triples=True)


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


def errors(case: Case, model: Any, total: int, error_rate: float = 0, **options: Any) -> Array:
    """The error at the start and after each quarter of the questions, asked in eight batches."""
    interview = mx.Interview(model, case.data, seed=case.seed, **options)
    expert = mx.SimulatedExpert.from_weights(case.known, error_rate=error_rate, seed=case.seed)
    curve = mx.learning_curve(interview, expert, case.error, total, total // 8)
    return np.interp(np.linspace(0, total, 5), curve["questions"], curve["error"])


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
