"""Several classes, from a classifier for each pair of them: one-vs-one, with pairwise coupling."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy.special import log_softmax

from ..data import Array, TaskData
from ..models import Model
from ..solving.task_order import require_no_term_by_position


def two_of(data: TaskData, a: int, b: int, model: Model | None = None) -> TaskData:
    """The rows of two classes, as −1 and +1. A `model` is to be fitted to them."""
    rows = data.subset(np.isin(data.y, (a, b)) & (data.weights > 0))
    if model is not None and rows.n_tasks < data.n_tasks:
        require_no_term_by_position(model, data, "A task has no rows in some pair of classes")
    return replace(rows, y=np.where(rows.y == b, 1.0, -1.0))


def coupled(logits: Iterable[Array], n_rows: int, n_classes: int) -> Array:
    """Each class's log-probability, by the rule of Price et al. (1995): exact for a softmax.

    `logits` has the log-odds of b against a for each pair a < b, in the order of `combinations`.
    """
    against = np.zeros((n_rows, n_classes))
    for (a, b), logit in zip(combinations(range(n_classes), 2), logits, strict=True):
        against[:, a] = np.logaddexp(against[:, a], logit)
        against[:, b] = np.logaddexp(against[:, b], -logit)
    return log_softmax(-against, axis=1)
