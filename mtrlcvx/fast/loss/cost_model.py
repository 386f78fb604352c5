"""Estimates of running time, in nanoseconds, that decide how data is held and which engine runs.

They only choose between methods that reach the same optimum, so an error costs time, not accuracy.
The numerical factors are rough. A *block* is one d × d Gram matrix or Hessian, for d features.
There is one for each of the K tasks, or one in all if the tasks have the same rows.
"""

import math

from scipy import sparse

from ...data import Data, TaskData

STREAMED = 0.5  # For each number that is read once, as in a matrix-vector product.
BLOCKED = 0.05  # For each multiplication inside a matrix-matrix product.
OVERHEAD = 5e4  # For the calls that make up one iteration.
MAX_BLOCK_ENTRIES = 2e8  # Limits the memory of Gram matrices to 1.6 GB.
SMALL = 1e7  # Beyond this many entries, Gram matrices may take at most twice the rows' memory.


def pass_over_rows(data: TaskData) -> float:
    """The time for one gradient of the loss from the rows: XW, Xᵀr, and 20 ns for each row."""
    stored = data.X.nnz if sparse.issparse(data.X) else data.X.size
    if not data.shared_design:
        return 4 * STREAMED * stored + 20 * data.n_rows
    speed = 0.6 * STREAMED if sparse.issparse(data.X) else BLOCKED
    return 2 * max(speed * data.n_tasks, STREAMED) * stored + 20 * data.n_rows


def pass_over_grams(n_blocks: int, data: Data) -> float:
    """The time of a gradient from `n_blocks` Gram matrices: 1 if the tasks share one, or else K."""
    return n_blocks * data.n_features**2 * max(BLOCKED * data.n_tasks / n_blocks, STREAMED)


def prefers_statistics(data: Data) -> bool:
    """Whether the squared loss is quicker to work with through Gram matrices."""
    if not data.has_rows:
        return True
    n_blocks = 1 if data.is_uniform else data.n_tasks
    allowed = (0.6 if n_blocks == 1 else 2) * pass_over_rows(data.as_rows()) + OVERHEAD
    fits = n_blocks * data.n_features**2 <= min(MAX_BLOCK_ENTRIES, SMALL + 2 * data.n_entries)
    return fits and pass_over_grams(n_blocks, data) <= allowed


def prefers_grams(data: TaskData) -> bool:
    """Whether a Hessian is better held as a d × d block for each task than as weighted rows.

    The rows lead to a system of the size of the largest task. So blocks win if d is at most that
    size, or is tiny. Past 200 features, forming them costs too much.
    """
    small = data.n_features <= min(max(40, data.counts.max()), 200)
    return small and data.n_tasks * data.n_features**2 <= MAX_BLOCK_ENTRIES


def steps_per_factorisation(data: Data, quadratic: bool) -> float:
    """How many gradient steps cost as much as factorising the Hessian; inf if it would not fit."""
    n_blocks = 1 if quadratic and data.is_uniform else data.n_tasks
    size, forming, step = data.n_features, 0.0, pass_over_grams(n_blocks, data)
    if data.has_rows and not (quadratic and prefers_statistics(data)):
        rows = data.as_rows()
        size = data.n_features if prefers_grams(rows) else int(rows.counts.max())
        forming, step = size * data.n_features * data.n_rows / data.n_tasks, pass_over_rows(rows)
    if n_blocks * size**2 > MAX_BLOCK_ENTRIES:
        return math.inf
    speed = BLOCKED / 4 if n_blocks == 1 else BLOCKED  # One large block, in single precision.
    return n_blocks * speed * (forming + 2.0 * size**3) / (step + OVERHEAD)
