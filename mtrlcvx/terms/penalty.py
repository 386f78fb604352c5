"""The base class of penalties and constraints on one component of W."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, TypeGuard

from .cvxpy_types import CvxpyForm, Expression
from .parameters import check_number
from .protocols import Proximable, Smooth
from .signature import TermFunction, call_term


class Penalty(ABC):
    """A convex, non-negative function g of a d × K matrix, or a convex constraint on one.

    A subclass needs only `cvxpy`, which the fast route compiles. To give the term a NumPy form,
    which is used instead, add ``value(W)`` and one of

    ``prox(V, step)``
        the W that minimises step · g(W) + ‖W − V‖²/2. For a constraint this is the projection,
        and the value is 0.
    ``gradient(W)``
        for a smooth penalty.

    One of these two tightens the dual bound, so that a fit is certified sooner:

    ``dual_norm(G)``
        for a norm: the largest ⟨G, W⟩ with g(W) ≤ 1.
    ``conjugate(G)``
        the largest ⟨G, W⟩ − g(W), if that is always finite.

    `mtrlcvx.terms.protocols` states these methods as types, and `check_term` tests them.

    Attributes
    ----------
    rowwise : bool
        g is a sum of one function over the rows, and is least at 0. `prox` must then also take a
        column of steps, one for each row. Such terms can be solved on a working set of features.
    entrywise : bool
        g is a sum over single entries too, and `prox` takes a step for each.
    entry_steps : bool
        `prox` takes a step for each entry, although g is separable only over rows.
    row_steps : bool
        `prox` takes a column of steps, although g is not one function of each row.
    degree : int or None
        p if g is positively homogeneous, g(cW) = cᵖ g(W). The exact route uses it to rescale.
    stage : int or None
        Terms with different stages are such that their proxes, composed in rising order of stage,
        give the prox of their sum: the fused penalty, the ℓ1 norm, W ≥ 0, and then a norm of rows.
    constrains : bool or None
        Whether g is +∞ somewhere, so that it holds a constraint. None has that read from `cvxpy`.
    formula : str or None
        LaTeX for printing a model, with ``$W`` for the matrix and ``$name`` for an attribute.
        Semicolons separate the cost and the constraints.
    convex : bool
        A term that is not convex has ``majorant(W)``, a convex upper bound that is tight at W, and
        ``relaxation()``, a convex lower bound. A fit may then reach only a local optimum.

    Examples
    --------
    >>> import numpy as np
    >>> import mtrlcvx as mx
    >>> class AtMostOne(mx.Penalty):
    ...     def cvxpy(self, W): return [W <= 1]
    ...     def value(self, W): return 0.0
    ...     def prox(self, V, step): return np.minimum(V, 1)
    >>> model = mx.Ridge(0.1, penalties=[AtMostOne()])
    """

    rowwise: ClassVar[bool] = False
    entrywise: ClassVar[bool] = False
    entry_steps: bool = False
    row_steps: bool = False
    degree: ClassVar[int | None] = None
    stage: ClassVar[int | None] = None
    formula: ClassVar[str | None] = None
    convex: ClassVar[bool] = True
    constrains: bool | None = None

    @abstractmethod
    def cvxpy(self, W: Expression) -> CvxpyForm:
        """A scalar CVXPY expression, a list of constraints, or a list of both."""

    def cvxpy_in_units(self, W: Expression, unit: float) -> tuple[float, CvxpyForm]:
        """The CVXPY form at ``unit * W``, as a factor on its penalties and a form in W.

        Conic solvers are most accurate when their variables are near 1.
        """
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

    function: TermFunction

    def cvxpy(self, W: Expression) -> CvxpyForm:
        return call_term(self.function, W)


def has_numpy_form(term: object) -> TypeGuard[Proximable | Smooth]:
    """Whether an engine can use a penalty as it is, without compiling its CVXPY form."""
    return isinstance(term, (Proximable, Smooth))
