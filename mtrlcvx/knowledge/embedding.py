"""Where the statements about the task covariance Ω put the tasks, as coordinates for a kernel.

This is an ordinal embedding. Among the correlation matrices G of the K tasks, it minimises

    Σᵢ cᵢ log(1 + exp(−sᵢ / w))  −  ν log det G,

where sᵢ is the slack of the i-th linear statement at Ω = G / K. The sum is the penalty that soft
statements have in kMTRL, with their confidences cᵢ and the width w. For orders it is the loss of
stochastic triplet embedding (van der Maaten and Weinberger, 2012). The second term is the entropy
of normal coordinates with the covariance G, so G claims no more than the statements call for
(Dempster, 1972). In particular, a task that none of them names is uncorrelated with all others.

The problem is strictly convex. As the diagonal is fixed, no statement can change a variance.

`Decay` says more than its orders do: that the tasks lie along a line, a step apart. Its orders
alone would bunch the middle of a line and fold a grid, so sequences get coordinates of their own.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.special import expit

from ..data import Array, Indices
from ..terms.constraint import SOFT_WIDTH
from .compiled import Knowledge
from .orders import Decay
from .rows import Rows

ENTROPY_WEIGHT = 0.25
"""ν. Less lets a single answer, which may be wrong, place a task. More leaves every task vague."""
MAX_RANK = 150
"""If more tasks are named, G is a diagonal matrix plus one of this rank, which bounds the work."""
MAX_AXES = 24
"""The most axes of the embedding of sequences. Each further one has less of its variance."""
MAX_ITER, TOL = 500, 1e-7


def coordinates(knowledge: Knowledge) -> list[Array]:
    """The statements as attributes for a kernel, each with a row a task and a total variance of 1.

    The rows of the ordinal embedding have inner products in proportion to G. So a task of which
    little is known is far from all others, on an axis of its own.
    """
    constraints, rows = knowledge.constraints, knowledge.rows
    is_sequence = np.array([isinstance(each, Decay) for each in constraints], dtype=bool)
    found = []
    if is_sequence.any():
        found += _along_sequences(rows.take(is_sequence[rows.owner]))
    if not is_sequence.all():
        found.append(np.linalg.cholesky(correlations(rows.take(~is_sequence[rows.owner]))))
    sizes = [np.sqrt(each.var(axis=0).sum()) for each in found]
    return [each / size for each, size in zip(found, sizes, strict=True) if size > 0]


def _along_sequences(rows: Rows) -> list[Array]:
    """Each task's connected part of the graph of neighbours in the sequences, and its place there.

    The place is the biharmonic embedding (Lipman, Rustamov and Funkhouser, 2010), which spaces a
    path or a grid about evenly.
    """
    from scipy.sparse.csgraph import connected_components

    # In the sum of a sequence's orders, only its neighbours keep a positive coefficient.
    graph = sparse.coo_array(rows.combination(_confidences(rows))).toarray()
    graph[graph <= 1e-9 * graph.max()] = 0
    n_parts, part = connected_components(sparse.csr_array(graph), directed=False)
    values, vectors = np.linalg.eigh(np.diag(graph.sum(axis=1)) - graph)
    # Axes of one eigenvalue are kept or dropped together, as they have no order.
    kept = values < (1 - 1e-9) * np.append(values, [np.inf] * (MAX_AXES + 1))[n_parts + MAX_AXES]
    kept[:n_parts] = False
    return [np.eye(n_parts)[part], vectors[:, kept] / values[kept]]


def _confidences(rows: Rows) -> Array:
    """A hard statement counts as a soft one with a confidence of 1, or the highest there is."""
    return np.where(rows.confidence > 0, rows.confidence, rows.confidence.max(initial=1))


def correlations(rows: Rows) -> Array:
    """The matrix G of the module's description."""
    from scipy.optimize import minimize

    G, (named, rows) = np.eye(rows.n_tasks), _on_correlations(rows)
    if not (size := len(named)):
        return G
    start = np.eye(size)
    if size > MAX_RANK:
        start = np.random.default_rng(0).normal(0, MAX_RANK**-0.5, (size, MAX_RANK))
    options = {"maxiter": MAX_ITER, "ftol": TOL}
    found = minimize(_objective, start.ravel(), (rows,), "L-BFGS-B", jac=True, options=options)
    U = found.x.reshape(start.shape)
    factor = U / np.sqrt(1 + np.vecdot(U, U))[:, None]
    G[np.ix_(named, named)] = factor @ factor.T
    np.fill_diagonal(G, 1)
    return G


def _on_correlations(rows: Rows) -> tuple[Indices, Rows]:
    """The tasks that the rows relate, and the rows as soft inequalities on G's entries for them."""
    rows = replace(rows, confidence=_confidences(rows)).with_soft_equations_split()
    between = rows.first != rows.second
    named, at = np.unique([rows.first[between], rows.second[between]], return_inverse=True)
    first, second = at.reshape(2, -1)
    on_diagonal = np.bincount(rows.row, rows.coefficient * ~between, len(rows))
    return named, replace(
        rows,
        n_tasks=len(named),
        row=rows.row[between],
        first=first,
        second=second,
        coefficient=rows.coefficient[between],
        bound=rows.n_tasks * rows.bound - on_diagonal,
    )


def _objective(flat: Array, rows: Rows) -> tuple[float, Array]:
    """The objective over ν, and its gradient, where G is I + UUᵀ scaled to a unit diagonal."""
    U = flat.reshape(rows.n_tasks, -1)
    lengths = np.sqrt(1 + np.vecdot(U, U))[:, None]
    factor, inner = U / lengths, np.eye(U.shape[1]) + U.T @ U
    slack, weights = rows.slack_at_factor(factor) / SOFT_WIDTH, rows.confidence / ENTROPY_WEIGHT
    log_det = np.linalg.slogdet(inner).logabsdet - 2 * np.log(lengths).sum()

    by_factor = rows.combination(-2 * weights * expit(-slack) / SOFT_WIDTH) @ factor
    of_penalty = (by_factor - factor * np.vecdot(by_factor, factor)[:, None]) / lengths
    of_log_det = 2 * (U @ np.linalg.inv(inner) - factor / lengths)
    return weights @ np.logaddexp(0, -slack) - log_det, (of_penalty - of_log_det).ravel()
