"""The base class of penalties and constraints on one component of W."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

from .parameters import check_number


class Penalty(ABC):
    """A convex, non-negative function of a d × K matrix, or a convex constraint on one.

    Only `cvxpy` is required, and the fast route compiles it. To give the term a NumPy form, which
    is used instead, add ``value(W)`` and one of

    ``prox(V, step)``
        the W that minimises ``step * value(W) + ‖W − V‖² / 2``. For a constraint this is the
        projection, and the value is 0.
    ``gradient(W)``
        for a smooth penalty.

    One of these two makes the certificate tighter, and so the fit faster:

    ``dual_norm(G)``
        for a norm: the largest ⟨G, W⟩ with ``value(W) ≤ 1``.
    ``conjugate(G)``
        the largest ⟨G, W⟩ − ``value(W)``, if that is always finite.

    Attributes
    ----------
    rowwise : bool
        The penalty is a sum of one function over the rows, and is least at 0. `prox` must then
        also take a column of steps, one for each row. Such terms get working sets.
    entrywise : bool
        It is a sum over single entries too, and `prox` takes a step for each.
    entry_steps : bool
        `prox` takes a step for each entry, although the term is only `rowwise`.
    degree : int or None
        p if ``value(c * W) == c**p * value(W)``. The exact route uses it to rescale.
    stage : int or None
        Proxes of different stages, applied in rising order, give the prox of the sum exactly.
    formula : str or None
        LaTeX for printing a model, with ``$W`` for the matrix and ``$name`` for an attribute.
        Semicolons separate the cost and the constraints.
    convex : bool
        A term that is not has ``majorant(W)``, a convex term above it that touches it at W, and
        ``relaxation()``, a convex term below it. Its optimum may be only a local one.

    Examples
    --------
    >>> import cvxpy as cp, numpy as np
    >>> class AtMostOne(Penalty):
    ...     def cvxpy(self, W): return [W <= 1]
    ...     def value(self, W): return 0.0
    ...     def prox(self, V, step): return np.minimum(V, 1)
    """

    rowwise: ClassVar[bool] = False
    entrywise: ClassVar[bool] = False
    entry_steps: ClassVar[bool] = False
    degree: ClassVar[int | None] = None
    stage: ClassVar[int | None] = None
    formula: ClassVar[str | None] = None
    convex: ClassVar[bool] = True

    @abstractmethod
    def cvxpy(self, W: Any) -> Any:
        """A scalar CVXPY expression, a list of constraints, or a list of both."""

    def cvxpy_in_units(self, W: Any, unit: float) -> tuple[float, Any]:
        """The CVXPY form at ``unit * W``, as a factor and a form. Solvers want W near 1."""
        if self.degree is None:
            return 1.0, self.cvxpy(unit * W)
        return unit**self.degree, self.cvxpy(W)

    @property
    def vanishes(self) -> bool:
        """Whether the term is 0 everywhere, and so can be left out."""
        return False


@dataclass(frozen=True)
class Weighted(Penalty):
    """A penalty that is a weight times a fixed function."""

    weight: float

    def __post_init__(self) -> None:
        check_number(self.weight, f"The weight of {type(self).__name__}")

    @property
    def vanishes(self) -> bool:
        return self.weight == 0


@dataclass(frozen=True)
class FunctionOfW(Penalty):
    """A user's plain function, which takes W and returns CVXPY penalties and constraints."""

    function: Callable[[Any], Any]

    def cvxpy(self, W: Any) -> Any:
        return self.function(W)


def has_numpy_form(term: Any) -> bool:
    return hasattr(term, "value") and (hasattr(term, "prox") or hasattr(term, "gradient"))
