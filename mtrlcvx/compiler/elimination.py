"""Minimise a program's own variables out, where they only spell a `Variational` penalty.

However a user writes ‖x‖²/θ, it is compiled to a second-order cone that says ‖x‖² ≤ rθ, with a cost
on the *ratio* r or on a further variable that bounds it. If r is in nothing else, it equals ‖x‖²/θ
at the optimum. If besides the θ have only limits and budgets, and x holds no own variable, the
whole is one function of the x with an exact prox. The own variables are then computed from x.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..data import Array, Indices, Mask
from .affine import Affine, picking, stacked
from .cones import Orthant, SecondOrder
from .polyhedron import Knapsacks
from .program import Block, Program
from .variational import Budgets, Variational

LEAST_SHARE = 1e-14
"""A θ of 0 is reported as this share of the largest, since CVXPY has no value for 0/0."""


class _NoMatch(Exception):
    """The program is not of this form."""


class _Entries(NamedTuple):
    """For each of some rows, factors · x[columns] + shifts."""

    columns: Indices
    factors: Array
    shifts: Array


def eliminated(program: Program) -> Program:
    """An equal program without own variables or, if it is not of this form, the same one."""
    try:
        return _eliminated(program)
    except _NoMatch:
        return program


def _eliminated(program: Program) -> Program:
    n_given, width = program.n_given, program.width
    kept, cones, linear, is_equation = _sorted_rows(program)
    _require(all(map(_is_plain, program.cost_rows)))
    length = cones[0][0]
    _require(all(each == length > 2 for each, _ in cones))
    rows = stacked([each for _, each in cones])
    places = np.arange(len(rows.constant)).reshape(-1, length)
    head, second, tails = (rows.take(at.ravel()) for at in np.split(places, [1, 2], axis=1))
    _require(tails.matrix.indices.max(initial=0) < n_given)
    p, q = (_entries(head, second, sign, n_given) for sign in (1, -1))

    bounds = _Bounds(program.cost, linear, is_equation, np.append(p.columns, q.columns))
    is_first = bounds.is_ratio(p) & ~np.isin(q.columns, bounds.links.ratios)
    ratio, theta = (
        _Entries(*(np.where(is_first, *pair) for pair in zip(one, other, strict=True)))
        for one, other in ((p, q), (q, p))
    )
    _require(bounds.is_ratio(ratio).all())
    # Cones that share a θ make one group.
    order = np.argsort(theta.columns, kind="stable")
    columns, counts = np.unique(theta.columns, return_counts=True)
    _require(not np.ptp(counts))
    groups = order.reshape(len(columns), -1)
    offsets = theta.shifts / theta.factors
    _require((theta.factors > 0).all() and not np.ptp(offsets[groups], axis=1).any())
    offsets, links = offsets[groups[:, 0]], bounds.links
    _require(np.isin(links.ratios, ratio.columns).all())
    named = np.concatenate([columns, ratio.columns, links.columns])
    _require(np.array_equal(np.sort(named), np.arange(n_given, width)))

    # From here on θ is the variable plus its offset.
    on_theta = bounds.rows_on(columns)
    matrix = sparse.csr_array(linear.matrix[on_theta][:, columns])
    limits = Affine(matrix, linear.constant[on_theta] - matrix @ offsets)
    prices, size = program.cost[columns], groups.shape[1] * (length - 2)
    function = _variational(limits, is_equation[on_theta], prices, size)
    cost = bounds.cost[ratio.columns] / (ratio.factors * theta.factors)
    picks = np.arange(len(tails.constant)).reshape(len(order), -1)[order].ravel()
    roots = np.sqrt(cost[order]).repeat(length - 2)
    argument = _on_given(tails.then(picking(picks, len(picks), roots)), n_given)
    tails = _on_given(tails, n_given)

    def completed(given: Array) -> Array:
        x, best = np.append(given, np.zeros(width - n_given)), function.best(argument(given))
        x[columns] = (best := np.maximum(best, LEAST_SHARE * best.max() + 1e-200)) - offsets
        squares = np.square(tails(given)).reshape(len(order), -1).sum(axis=1)
        each = best[np.searchsorted(columns, theta.columns)]
        x[ratio.columns] = squares / (each * theta.factors * ratio.factors)
        x[links.columns] = links.factors * x[links.ratios]
        return x

    return replace(
        program,
        cost=program.cost[:n_given],
        constant=program.constant - float(prices @ offsets),
        blocks=[*kept, Block(function, argument)],
        variables=lambda given: program.variables(completed(given)),
        evaluate=None,
        cost_rows=tuple(_on_given(row, n_given) for row in program.cost_rows),
    )


def _sorted_rows(program: Program) -> tuple[list[Block], list[tuple[int, Affine]], Affine, Mask]:
    """The blocks on given entries, and of the other rows the cones, and the linear constraints.

    The last part tells which of those are equations.
    """
    n_given, kept, cones, is_equation = program.n_given, [], [], [np.zeros(0, dtype=bool)]
    linear = [Affine(sparse.csr_array((0, program.width)), np.zeros(0))]
    _require(program.width > n_given)
    _require(any(isinstance(block.function, SecondOrder) for block in program.blocks))
    for block in program.blocks:
        function, rows = block.function, block.map
        has_own = np.diff(rows.matrix[:, n_given:].indptr) > 0
        if function is None or isinstance(function, Orthant):
            linear.append(own := rows.take(np.flatnonzero(has_own)))
            is_equation.append(np.full(len(own.constant), function is None))
            _require(_is_plain(own) and own.matrix.indices.min(initial=n_given) >= n_given)
            rows = rows.take(np.flatnonzero(~has_own))
        elif has_own.any():
            if not isinstance(function, SecondOrder):
                raise _NoMatch
            cones.append((function.length, rows))
            continue
        if len(rows.constant):
            _require(not block.auxiliary)
            kept.append(block._replace(map=_on_given(rows, n_given)))
    _require(bool(cones))
    return kept, cones, stacked(linear), np.concatenate(is_equation)


def _entries(head: Affine, second: Affine, sign: float, n_given: int) -> _Entries:
    """One factor of the rotated cones, if each is a single own variable plus a constant."""
    matrix = sparse.csr_array(head.matrix + sign * second.matrix)
    matrix.eliminate_zeros()
    _require(_is_plain(head) and _is_plain(second) and (np.diff(matrix.indptr) == 1).all())
    _require(matrix.indices.min() >= n_given)
    return _Entries(matrix.indices, matrix.data, head.constant + sign * second.constant)


class _Links(NamedTuple):
    """x[columns] ≥ factors · x[ratios], for variables that have a cost and are in nothing else."""

    columns: Indices
    factors: Array
    ratios: Indices


class _Bounds:
    """The linear constraints on own variables, given the columns that are `in_cones`.

    Attributes
    ----------
    cost : array
        The program's, with that of each link's variable moved to its ratio.
    """

    def __init__(self, cost: Array, rows: Affine, is_equation: Mask, in_cones: Indices) -> None:
        self.rows, matrix, width = rows, rows.matrix, len(cost)
        counts, starts = np.diff(matrix.indptr), matrix.indptr[:-1]
        self.cone_counts = np.bincount(in_cones, minlength=width)
        # A row that only says r ≥ 0, or less, binds no ratio.
        is_idle = (counts == 1) & ~is_equation & (matrix.data[starts] > 0) & (rows.constant >= 0)
        self.uses = np.bincount(matrix.indices[np.repeat(~is_idle, counts)], minlength=width)
        pairs = starts[(counts == 2) & (rows.constant == 0)]
        upper = pairs + (self.cone_counts[matrix.indices[pairs]] > 0)
        lower = 2 * pairs + 1 - upper
        above, below = matrix.indices[upper], matrix.indices[lower]
        factors = -matrix.data[lower] / matrix.data[upper]
        is_link = (matrix.data[upper] > 0) & (factors > 0) & (cost[above] > 0)
        is_link &= (self.uses[above] == 1) & (self.cone_counts[above] == 0)
        self.links = _Links(above[is_link], factors[is_link], below[is_link])
        self.cost = cost + np.bincount(below[is_link], (cost[above] * factors)[is_link], width)
        self.uses -= np.bincount(below[is_link], minlength=width)

    def is_ratio(self, entries: _Entries) -> Mask:
        """Whether nothing but its cone keeps each from falling, and its cost makes it fall."""
        at = entries.columns
        is_alone = (self.uses[at] == 0) & (self.cone_counts[at] == 1)
        return is_alone & (self.cost[at] > 0) & (entries.factors > 0) & (entries.shifts == 0)

    def rows_on(self, columns: Indices) -> Indices:
        """The rows that hold these columns."""
        return np.flatnonzero(np.diff(self.rows.matrix[:, columns].indptr))


def _variational(rows: Affine, is_equation: Mask, prices: Array, length: int) -> Variational:
    """The function for the θ ≥ 0 with rows(θ) ≥ 0 or = 0."""
    signs = Affine(sparse.eye_array(len(prices), format="csr"), np.zeros(len(prices)))
    found = Knapsacks.of(stacked([rows, signs]), np.append(is_equation, signs.constant > 0))
    if found is None:
        raise _NoMatch
    sets, n_sums = found[0], len(found[0].least) - 1
    sizes = np.bincount(sets.group, minlength=n_sums + 1)[:-1]
    _require(len(set(sizes)) <= 1 and (sets.upper > 0).all() and (prices >= 0).all())
    members = np.argsort(sets.group, kind="stable")[: sizes.sum()].reshape(
        n_sums, sizes.max(initial=1)
    )
    sign = np.sign(sets.coefficients[members[:, 0]])
    a = sets.coefficients[members] * sign[:, None]
    least, most = np.sort([sign * sets.least[:-1], sign * sets.most[:-1]], axis=0)
    _require((a > 0).all())
    rates = prices[members] / a
    _require((np.ptp(rates, axis=1) <= 1e-15 * rates.max(axis=1)).all())
    upper = sets.upper.copy()
    upper[members] = np.minimum(upper[members], most[:, None] / a)
    _require((np.isfinite(upper) | (prices > 0)).all())
    return Variational(prices, sets.lower, upper, Budgets(members, a, least, most), length)


def _is_plain(rows: Affine) -> bool:
    """Whether nothing has cancelled, so that each coefficient is right to its last digits."""
    return rows.magnitude is None or not (rows.magnitude > 2 * abs(rows.matrix)).nnz


def _on_given(rows: Affine, n_given: int) -> Affine:
    magnitude = None if rows.magnitude is None else rows.magnitude[:, :n_given]
    return rows._replace(matrix=rows.matrix[:, :n_given], magnitude=magnitude)


def _require(condition: bool | np.bool_) -> None:
    if not condition:
        raise _NoMatch
