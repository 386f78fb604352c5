"""What the splitting and an interior-point solver cost, from the sizes of their arrays.

Work is counted and never timed, so that a fit takes the same route on every machine and every run.
Its unit is about a second of one core. Only ratios matter, and only to within a factor of two.
"""

import bisect
import math
from collections.abc import Sequence

from ..fast.general.splitting import TreeSplitting

CALLS, ENTRY, FLOP = 1e-4, 3e-8, 3e-10
"""The work in the splitting for the Python calls of one node or function, for an entry of the
state, and for an operation of a dense product or decomposition."""
SOLVER_ITERATIONS = 18
"""An interior-point method takes about this many, whatever the problem."""
UNKNOWN, NONZERO, DENSE_FLOP = 4e-7, 3e-8, 1e-10
"""The work in an interior-point iteration for an unknown of the linear system, for a nonzero of its
factor, and for an operation of a dense factorisation."""


def splitting_work(tree: TreeSplitting, block: int) -> float:
    """The work of one splitting iteration, with semidefinite blocks of about the order `block`."""
    n_features, n_tasks = tree.shape
    calls = 1 + len(tree.proxed) + sum(len(node.pieces) for node, _ in tree.compiled_nodes) / 2
    flops = 2 * n_features**2 * n_tasks + block**3
    if not tree.loss.is_quadratic and tree.scores is None:  # Its prox takes several inner steps.
        calls, flops = calls + 5, flops + 20 * tree.problem.n_compressed_entries
    return CALLS * calls + ENTRY * len(tree.rho) + FLOP * flops


def solver_work(unknowns: float, nonzeros: float, filled: float) -> float:
    """The work of an interior-point solve.

    The factor of its linear system has `nonzeros`, and `filled` of those lie in a dense triangle.
    """
    flops = _triangle_flops(filled)
    return SOLVER_ITERATIONS * (UNKNOWN * unknowns + NONZERO * nonzeros + DENSE_FLOP * flops)


def factorised_work(unknowns: int, given: int, nonzeros: int) -> float:
    """An interior-point solve's work, from the nonzeros of its system (`given`) and of the factor.

    Fill costs most in one dense triangle, and least if it is spread evenly over the columns, as in
    a block for each task. Which it is remains unknown, so the geometric mean is taken.
    """
    filled = max(nonzeros - 2 * given, 0)
    flops = math.sqrt(_triangle_flops(filled) * filled**2 / unknowns)
    return solver_work(unknowns, nonzeros, 0) + SOLVER_ITERATIONS * DENSE_FLOP * flops


def remaining_iterations(gaps: Sequence[tuple[int, float]], tol: float) -> float:
    """The iterations until `tol`, if the gap goes on falling as in the second half of the run.

    `gaps` has the iteration and the gap at each certificate.
    """
    now, gap = gaps[-1]
    then, earlier = gaps[max(bisect.bisect(gaps, (now // 2, math.inf)) - 1, 0)]
    if gap <= tol or then == now:
        return 0.0
    return (
        (now - then) * math.log(gap / tol) / math.log(earlier / gap) if gap < earlier else math.inf
    )


def _triangle_flops(entries: float) -> float:
    """The operations of a dense Cholesky factor with this many entries."""
    return float((2 * entries) ** 1.5 / 3)
