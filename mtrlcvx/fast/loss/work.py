"""Rough running times, in nanoseconds, that decide how the data is held and which engine runs."""

from scipy import sparse

from ...data import Data, TaskData

STREAMED = 0.5  # For each number that is read once, as in a matrix-vector product.
BLOCKED = 0.05  # For each multiplication inside a matrix-matrix product.
OVERHEAD = 5e4  # For the calls that make up one iteration.
MAX_BLOCK_ENTRIES = 2e8


def pass_over_rows(data: TaskData) -> float:
    """One gradient from the rows."""
    stored = data.X.nnz if sparse.issparse(data.X) else data.X.size
    if not data.shared_design:
        return 4 * STREAMED * stored + 20 * data.n_rows
    speed = 0.6 * STREAMED if sparse.issparse(data.X) else BLOCKED
    return 2 * speed * stored * data.n_tasks + 20 * data.n_rows


def prefers_statistics(data: TaskData) -> bool:
    """Whether the squared loss is quicker to work with through Gram matrices."""
    n_blocks = 1 if data.is_uniform else data.n_tasks
    entries = n_blocks * data.n_features**2
    product = entries * (BLOCKED * data.n_tasks if n_blocks == 1 else STREAMED)
    return entries <= MAX_BLOCK_ENTRIES and product <= 2 * pass_over_rows(data) + OVERHEAD


def prefers_grams(data: TaskData) -> bool:
    """Whether a Hessian is better held as d × d blocks than as rows."""
    small = data.n_features <= min(max(40, data.counts.max()), 200)
    return small and data.n_tasks * data.n_features**2 <= MAX_BLOCK_ENTRIES


def affords_factorising(data: Data, times: int, quadratic: bool) -> bool:
    """Whether that many factorisations of the Hessian cost less than gradient steps would."""
    if not isinstance(data, TaskData):
        return True
    n_blocks = 1 if quadratic and data.is_uniform else data.n_tasks
    primal = prefers_statistics(data) if quadratic else prefers_grams(data)
    size = data.n_features if primal else int(data.counts.max())
    forming = size * data.n_features * data.n_rows / data.n_tasks
    factorising = n_blocks * BLOCKED * (forming + 2.0 * size**3)
    fits = n_blocks * size**2 <= MAX_BLOCK_ENTRIES
    return fits and times * factorising <= 300 * (pass_over_rows(data) + OVERHEAD)
