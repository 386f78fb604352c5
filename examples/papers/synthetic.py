"""Synthetic data: by the recipes in the iMTRL paper, and as stand-ins for ADNI."""

import numpy as np

import mtrlcvx as mx
from mtrlcvx.data import Array

from . import datasets
from .command import Options
from .protocol import Split, authors_split

TOY_SLOPES = np.array([3.0, -2.0, 10.0])
SUBJECTS = 648


def toy(seed: int) -> mx.TaskData:
    """Section IV-A: three noisy lines with five points each."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 10, size=(5, 3))
    y = x * TOY_SLOPES + [10, 5, 1] + rng.normal(0, [30, 10, 10], size=(5, 3))
    return mx.TaskData.from_arrays(x.T[:, :, None], y.T)


def ten_tasks(n_features: int, seed: int) -> tuple[mx.TaskData, Array]:
    """Section IV-A: ten tasks with 25 rows each, and their true W."""
    rng = np.random.default_rng(seed)
    W, b = rng.random((n_features, 10)), rng.random((10, 1))
    Xs = rng.normal(0, np.sqrt(10), size=(10, 25, n_features))
    ys = np.einsum("kij,jk->ki", Xs, W) + b + rng.normal(0, np.sqrt(5), size=(10, 25))
    return mx.TaskData.from_arrays(Xs, ys), W


def query_problems(options: Options) -> tuple[str, list[tuple[Split, mx.SimulatedExpert]]]:
    """The splits of Table I and Fig. 3, each with an expert who knows the true W, and a caption.

    With a data folder they are of the authors' own set. Otherwise each has a new set by the recipe.
    """
    if options.folder:
        known, test, W = datasets.imtrl_synthetic(options.folder)
        expert = mx.SimulatedExpert.from_weights(W)
        problems = [(Split(known, test, 0.4, seed), expert) for seed in options.seeds]
        return "the authors' synthetic set", problems
    problems = []
    for seed in options.seeds:
        data, W = ten_tasks(20, seed)
        split = authors_split(data, 0.2, 0.3, seed)
        problems.append((split, mx.SimulatedExpert.from_weights(W)))
    return "synthetic sets by the paper's recipe", problems


def visits(n_features: int) -> tuple[Array, Array]:
    """A stand-in for the MMSE study: one score at five visits, whose model drifts between them."""
    rng = np.random.default_rng(0)
    X = _correlated_features(rng, n_features)
    steps = rng.normal(size=(n_features, 5)) * [[1, 0.4, 0.4, 0.4, 0.4]]
    return X, _with_noise(rng, X @ steps.cumsum(axis=1))


def brain_regions(n_regions: int) -> tuple[Array, Array]:
    """A stand-in for the case study: 51 markers, and regions that fall in six groups."""
    rng = np.random.default_rng(0)
    X, centres = _correlated_features(rng, 51), rng.normal(size=(51, 6))
    W = centres[:, rng.integers(6, size=n_regions)] + 0.5 * rng.normal(size=(51, n_regions))
    return X, _with_noise(rng, X @ W)


def _correlated_features(rng: np.random.Generator, n_features: int) -> Array:
    """Five common factors carry most of the variance, as they do in clinical measurements."""
    common = rng.normal(size=(SUBJECTS, 5)) @ rng.normal(size=(5, n_features))
    return common + 1.5 * rng.normal(size=common.shape)


def _with_noise(rng: np.random.Generator, signal: Array) -> Array:
    """The features explain half of each target's variance."""
    return signal + rng.normal(size=signal.shape) * signal.std(axis=0)
