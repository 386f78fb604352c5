"""`check_term`: test a term's NumPy methods against its CVXPY expression."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from ..data import TaskIndex
from ..errors import InputError
from ..terms import Constraint, Loss, Penalty
from ..terms.covariance import LearntCovariance, SquaredNuclearNorm
from ..terms.parameters import check_number
from .report import Check


@dataclass(repr=False)
class TermReport:
    """The result of `check_term`. It is true if `ok` is, and prints as a table."""

    name: str
    checks: list[Check]

    @property
    def failed(self) -> list[str]:
        """The parts that disagree with the CVXPY form."""
        return [check.name for check in self.checks if not check.ok]

    @property
    def ok(self) -> bool:
        return not self.failed

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        verdict = "agrees with its CVXPY form" if self.ok else f"FAILS: {', '.join(self.failed)}"
        return "\n".join([*map(str, self.checks), f"{self.name} {verdict}."])


def check_term(
    term: Penalty | Loss | Constraint | LearntCovariance,
    shape: tuple[int, int] = (5, 4),
    *,
    names: Sequence[Hashable] | None = None,
    tol: float = 1e-5,
    seed: int = 0,
) -> TermReport:
    """Test each of a term's NumPy methods against its CVXPY expression, at random points.

    For a penalty these are ``value``, ``prox``, ``gradient``, ``dual_norm`` and ``conjugate``, and
    its claims to a ``degree`` and to be ``rowwise`` or ``entrywise``. For a loss they are
    ``value``, ``derivatives`` and ``prox``, and for a constraint on Ω, ``project`` or ``rows``.

    Parameters
    ----------
    term : Penalty, Loss or Constraint
        A penalty on the coefficients W, a loss, or a constraint on the task covariance Ω.
    shape : (features, tasks)
        The shape of W to try, for a term that needs a certain one.
    names : list, optional
        The task names, for a constraint on Ω that uses them.
    tol : float
        The largest relative error that passes.
    seed : int
        The seed of the random points.

    Examples
    --------
    >>> import numpy as np, mtrlcvx as mx
    >>> class AtMostOne(mx.Penalty):
    ...     def cvxpy(self, W): return [W <= 1]
    ...     def value(self, W): return 0.0
    ...     def prox(self, V, step): return np.clip(V, -1, 1)
    >>> mx.check_term(AtMostOne()).failed
    ['prox']
    """
    from .term_errors import constraint_errors, loss_errors, penalty_errors

    if isinstance(term, LearntCovariance):  # It declares a variable. This is its NumPy form.
        term = SquaredNuclearNorm(term.weight)
    _check_arguments(term, shape, tol)
    rng = np.random.default_rng(seed)
    if isinstance(term, Penalty):
        errors = penalty_errors(term, shape, rng)
    elif isinstance(term, Loss):
        errors = loss_errors(term, rng)
    else:
        errors = constraint_errors(
            term, TaskIndex(range(shape[1]) if names is None else names), rng
        )
    worst: dict[str, float] = {}
    for part, error in errors:
        worst[part] = float(np.maximum(worst.get(part, 0.0), error))  # This keeps a NaN.
    return TermReport(type(term).__name__, [Check(*item, tol) for item in worst.items()])


def _check_arguments(term: object, shape: tuple[int, int], tol: float) -> None:
    from .term_errors import NUMPY_METHODS

    if not isinstance(term, Penalty | Loss | Constraint):
        raise InputError(f"Expected a Penalty, Loss or Constraint object, not {term!r}.")
    if not isinstance(term, NUMPY_METHODS):
        raise InputError(
            f"{type(term).__name__} has only a CVXPY form, so there is nothing to check."
        )
    if np.shape(shape) != (2,) or not all(isinstance(n, int) and 1 <= n <= 60 for n in shape):
        raise InputError(f"shape must be (features, tasks), each from 1 to 60, not {shape!r}.")
    check_number(tol, "tol", positive=True)
