"""The sizes past which a problem is refused at once, before it can exhaust time or memory.

W holds the coefficients, of d features by K tasks, b the intercepts, and Ω the covariance of the
tasks. The exact route passes the problem to a conic solver, and the fast route to this package's
own.
"""

from ..errors import InputError
from ..fast.dispatch import engine_for
from ..models import Problem
from ..terms import NuclearBall, NuclearNorm, SharedSubspace

MAX_COEFFICIENTS = 100_000_000
MAX_TASKS_FULL_RANK = 1000
"""The most tasks for the methods that hold all of Ω: the paper's algorithm, and epsilon > 0."""
MAX_LIFTED = 2500
"""The order d + K of the block [[·, W], [Wᵀ, Ω]] ⪰ 0, which each iteration diagonalises."""
MAX_EXACT_BLOCK = 1500
MAX_EXACT_ENTRIES = 30_000_000
"""The exact route's limits on `conic_size`, which bound its memory."""
QUICK_BLOCK, QUICK_ENTRIES = 50, 100_000
"""The `conic_size` up to which a conic solve takes about a second."""


def least_conic_size(problem: Problem) -> tuple[int, int]:
    """A lower bound on `conic_size`, from the loss and the built-in terms. It needs no CVXPY."""
    n_features, n_tasks = problem.shape
    spectral = NuclearNorm | NuclearBall | SharedSubspace
    is_semidefinite = problem.omega or any(isinstance(term, spectral) for term in problem.terms)
    block = n_features + n_tasks if is_semidefinite else 0
    if problem.omega is not None and problem.omega.epsilon:
        block += problem.omega.size
    return block, len(problem.components) * problem.n_compressed_entries


def conic_size(problem: Problem) -> tuple[int, int]:
    """The exact route's largest semidefinite block, and about how many nonzeros its matrix has."""
    from ..exact.size import size_of_terms

    block, entries = least_conic_size(problem)
    terms_block, terms_entries = size_of_terms(problem)
    return max(block, terms_block), entries + terms_entries


def is_quick_to_solve(block: int, entries: int) -> bool:
    """Whether Clarabel solves a problem of this `conic_size` accurately, in about a second."""
    return block <= QUICK_BLOCK and entries <= QUICK_ENTRIES


def fits_exact_route(problem: Problem) -> bool:
    """Whether the conic problem is within the limits of the exact route."""
    block, entries = conic_size(problem)
    return block <= MAX_EXACT_BLOCK and entries <= MAX_EXACT_ENTRIES


def require_within_limits(problem: Problem, method: str) -> None:
    """Raise an `InputError` if the problem is too large for this method."""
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
    lifted = method == "fast" and problem.omega and not problem.omega.has_closed_form
    if lifted and n_features + n_tasks > MAX_LIFTED and engine_for(problem) == "general":
        raise InputError(
            f"These terms need all of Ω and W in a matrix of size {n_features + n_tasks:,} (tasks "
            f"plus features), and the limit is {MAX_LIFTED:,}. Statements on the tasks' Ω, with "
            "no further term on W, have no such limit."
        )
    full_rank = method == "paper" or (problem.omega is not None and problem.omega.epsilon)
    if full_rank and (size := len(problem.knowledge.tasks)) > MAX_TASKS_FULL_RANK:
        raise InputError(
            f"The paper's algorithm and epsilon > 0 work on all {size**2:,} entries of Ω, and "
            f"take up to {MAX_TASKS_FULL_RANK:,} tasks. Use the method 'fast' with epsilon 0."
        )
