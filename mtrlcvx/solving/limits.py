"""The sizes past which a route is refused at once."""

from scipy import sparse

from ..data import TaskData
from ..errors import InputError
from ..models import Problem
from ..terms import NuclearBall, NuclearNorm, SharedSubspace

MAX_COEFFICIENTS = 100_000_000
MAX_TASKS_FULL_RANK = 1000
MAX_EXACT_BLOCK = 1500
MAX_EXACT_ENTRIES = 30_000_000


def conic_size(problem: Problem) -> tuple[int, int]:
    """The exact route's largest semidefinite block, and its number of matrix entries."""
    (n_features, n_tasks), data = problem.shape, problem.data
    spectral = NuclearNorm | NuclearBall | SharedSubspace
    block = (
        n_features + n_tasks
        if problem.omega or any(isinstance(t, spectral) for t in problem.terms)
        else 0
    )
    if problem.omega is not None and problem.omega.epsilon:
        block += n_tasks
    entries = 4 * (n_features + 1) * n_tasks * n_features  # More rows than this are compressed.
    if isinstance(data, TaskData):
        width = data.X.nnz / data.X.shape[0] if sparse.issparse(data.X) else n_features
        from_rows = int(data.n_rows * width)
        entries = from_rows if problem.loss.binary else min(entries, from_rows)
    return block, entries + n_features * n_tasks


def require_within_limits(problem: Problem, method: str) -> None:
    n_features, n_tasks = problem.shape
    if n_features * n_tasks > MAX_COEFFICIENTS:
        raise InputError(
            f"W would have {n_features * n_tasks:,} entries, and the limit is {MAX_COEFFICIENTS:,}."
        )
    if method == "exact":
        block, entries = conic_size(problem)
        if block > MAX_EXACT_BLOCK or entries > MAX_EXACT_ENTRIES:
            gigabytes = (400 * block**2 + 200 * entries) / 1e9
            raise InputError(
                f"This problem is too large for the exact route: a semidefinite block of size "
                f"{block:,} (limit {MAX_EXACT_BLOCK:,}) and {entries:,} matrix entries (limit "
                f"{MAX_EXACT_ENTRIES:,}) would take about {gigabytes:.0f} GB. "
                "Use the method 'fast'."
            )
    full_rank = method == "paper" or (problem.omega is not None and problem.omega.epsilon)
    if full_rank and n_tasks > MAX_TASKS_FULL_RANK:
        raise InputError(
            f"The paper's algorithm and epsilon > 0 work on all {n_tasks**2:,} entries of Ω, and "
            f"take up to {MAX_TASKS_FULL_RANK:,} tasks. Use the method 'fast' with epsilon 0."
        )
