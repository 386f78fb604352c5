"""Load the public data sets from a folder. docs/papers.md says where they come from."""

import csv
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from scipy.io import loadmat

import mtrlcvx as mx
from mtrlcvx.data import Array

YAHOO = ("arts", "computers", "science")


def school(folder: Path) -> tuple[list[Array], list[Array]]:
    """Each of the 139 schools' 27 features and exam scores, in raw units."""
    content = loadmat(Path(folder) / "school.mat")
    Xs = [X[:, :27].astype(float) for X in content["X"].ravel()]
    return Xs, [y.ravel().astype(float) for y in content["Y"].ravel()]


def school_reference(folder: Path) -> tuple[list[Array], list[Array], list[mx.Order]]:
    """The fixed School problem: 20% of the rows, z-scored over all pupils, and 80 orders.

    Its rows and orders are listed in ``reference/``, beside the data folder.
    """
    Xs, ys = school(folder)
    all_X, all_y = np.vstack(Xs), np.concatenate(ys)
    chosen = reference_table(folder, "school_train_rows.csv").astype(int)
    rows = [chosen[chosen[:, 0] == k, 1] for k in range(len(Xs))]
    x_mean, x_std = all_X.mean(axis=0), all_X.std(axis=0)
    orders = reference_table(folder, "school_orders.csv").astype(int).tolist()
    return (
        [(X[own] - x_mean) / x_std for X, own in zip(Xs, rows, strict=True)],
        [(y[own] - all_y.mean()) / all_y.std() for y, own in zip(ys, rows, strict=True)],
        [mx.Order((i, j), (k, m), margin=1e-4) for i, j, k, m in orders],
    )


def reference_table(folder: Path, name: str) -> Array:
    """A table of numbers from ``reference/``, without its header."""
    with (Path(folder).resolve().parent / "reference" / name).open() as file:
        return np.array(list(csv.reader(file))[1:], dtype=float)


def yahoo(folder: Path, name: str, min_positives: int = 20) -> tuple[Any, Array, Any, Array]:
    """Sparse training X, its ±1 topics (rows × topics), and the same for the test rows."""
    content = loadmat(Path(folder) / "yahoo" / f"{name}.mat")
    train, test = (content[f"{part}_target"].T.astype(float) for part in ("train", "test"))
    topics = (train > 0).sum(axis=0) >= min_positives
    X_train, X_test = (sparse.csr_array(content[f"{part}_data"]) for part in ("train", "test"))
    return X_train, train[:, topics], X_test, test[:, topics]


def newsgroups(folder: Path) -> tuple[list[Any], list[Array]]:
    """The two tasks' sparse word features and ±1 labels."""
    tasks = [loadmat(path) for path in sorted((Path(folder) / "newsgroups").glob("*.mat"))]
    Xs = [sparse.csr_array(task["fea"]) for task in tasks]
    return Xs, [np.where(task["gnd"].ravel() == 1, 1.0, -1.0) for task in tasks]


def imtrl_synthetic(folder: Path) -> tuple[mx.TaskData, mx.TaskData, Array]:
    """The iMTRL authors' synthetic training set, its test set, and the true W before scaling."""
    content = loadmat(Path(folder) / "imtrl_synthetic.mat")
    train, test = (
        mx.TaskData.from_arrays(content[f"{part}X"].ravel(), content[f"{part}Y"].ravel())
        for part in ("trainall", "test")
    )
    return train, test, content["W"]
