"""Algorithm 2 of Lin and Zhou (2016), which moves a matrix towards Ω ⪰ 0, tr Ω = 1 and the orders.

An order is a constraint Ω[i, j] ≥ Ω[k, l] + margin. Each sweep projects onto the half-space of each
order that is reversed, sets negative eigenvalues to 0, and divides by the trace. The margins shrink
by a factor of 0.9 with each sweep. The result is not the Euclidean projection.

Ω is the covariance matrix of the K tasks.
"""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from ..data import Array, TaskIndex
from ..errors import InputError
from ..knowledge import Chain
from ..models.callback import Callback, Iterate
from ..terms.cvxpy_form import describe

MARGIN, SWEEPS = 1e-4, 100
"""The margin c and the limit n of the authors' code."""


class PaperOrder(NamedTuple):
    """Ω[more] ≥ Ω[less] + margin, by position."""

    more: tuple[int, int]
    less: tuple[int, int]
    margin: float


def paper_orders(constraints: Sequence[object], names: Sequence[Hashable]) -> list[PaperOrder]:
    """The orders that the constraints state. Any other kind of constraint is refused."""
    tasks, orders = TaskIndex(names), []
    for constraint in constraints:
        if not isinstance(constraint, Chain) or constraint.confidence is not None:
            raise InputError(
                "The paper's algorithm takes only hard orders (Order, Ranking and Decay), and "
                f"this is none: {describe(constraint)}. Use the method 'fast'."
            )
        margin = MARGIN if constraint.margin is None else constraint.margin
        orders += [
            PaperOrder((tasks[a], tasks[b]), (tasks[c], tasks[d]), margin)
            for (a, b), (c, d) in constraint.orders()
        ]
    return orders


def project_paper(
    matrix: Array,
    orders: Sequence[PaperOrder],
    sweeps: int = SWEEPS,
    floor: float = 0.0,
    callback: Callback | None = None,
) -> Array:
    """A positive semidefinite matrix with trace 1, near a symmetric one, that may meet the orders.

    It stops as soon as no order is reversed, whatever is left of the margins. Negative
    eigenvalues are set to `floor`, and then the trace is restored.

    Examples
    --------
    >>> from mtrlcvx import Order
    >>> orders = paper_orders([Order((0, 0), (1, 1), margin=0.2)], names=range(2))
    >>> project_paper(np.diag([0.3, 0.7]), orders).round(2)
    array([[0.6, 0. ],
           [0. , 0.4]])
    """
    omega = matrix.copy()
    for sweep in range(sweeps):
        for number, (more, less, margin) in enumerate(orders, 1):
            if omega[more] < omega[less]:
                _separate(omega, more, less, margin * 0.9**sweep)
                if callback:
                    callback(Iterate(sweep + 1, f"order {number}", omega.copy()))
        omega = _clipped(omega, floor)
        if callback:
            callback(Iterate(sweep + 1, "eigenvalues", omega.copy()))
        if all(omega[more] >= omega[less] for more, less, _ in orders):
            break
    return omega


def _separate(omega: Array, more: tuple[int, int], less: tuple[int, int], margin: float) -> None:
    """Project in place onto the half-space of one order: Theorem 1, for symmetric matrices.

    An entry off the diagonal counts twice in the Frobenius norm, so it moves half as far.
    """
    shares = [2 if i == j else 1 for i, j in (more, less)]
    shortfall = (omega[less] + margin - omega[more]) / sum(shares)
    omega[more] = omega[more[::-1]] = omega[more] + shares[0] * shortfall
    omega[less] = omega[less[::-1]] = omega[less] - shares[1] * shortfall


def _clipped(omega: Array, floor: float) -> Array:
    """Set eigenvalues that are not positive to `floor`, and scale the trace to 1."""
    values, vectors = np.linalg.eigh(omega)
    if values[-1] <= 0:  # Nothing would be left, so begin where Algorithm 1 does.
        return np.eye(len(omega)) / len(omega)
    values = np.where(values > 0, values, floor)
    root = vectors * np.sqrt(values / values.sum())
    return root @ root.T
