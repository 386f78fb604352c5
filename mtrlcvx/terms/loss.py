"""The base class of losses ℓ(p, y), for a target y and a score p = x·w + b."""

import inspect
from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from ..data import Array
from ..errors import InputError, listing
from .cvxpy_types import Expression
from .protocols import LossLike

ROW_LABELS = ("task", "row")
"""The names by which a loss's CVXPY form may ask where each observation belongs."""


class Loss(ABC):
    """A loss ℓ(p, y) that is convex in the score p, which is the linear predictor x·w + b.

    A subclass needs only `cvxpy`, which the fast route compiles. That may be any convex function of
    all the scores, and may make variables of its own. After ``p, y, costs`` it may ask by name for
    ``task``, each observation's position among the tasks, and for ``row``, its row in a shared
    design or else in the input.

    A sum over single observations is solved sooner with a NumPy form: ``value(p, y)`` and one of
    these. All three work entry by entry.

    ``derivatives(p, y)``
        for a smooth loss: the first and second derivatives in p.
    ``prox(v, y, step)``
        for a nonsmooth loss: the p that minimises step · ℓ(p, y) + (p − v)²/2. There is a step
        for each entry.

    As in a generalised linear model, a loss carries its link function (`link`, `inverse_link`) and
    the domain of its targets (`targets`, `sample`). By default they are the identity and all real
    numbers. Beyond these methods and the attributes below, a subclass may use any name for itself.

    Attributes
    ----------
    binary : bool
        The targets are class labels, and reach the loss as −1 and +1.
    quadratic : bool
        It is (p − y)², so that `TaskStatistics` can stand for the rows.
    residual : bool
        It depends on p − y alone, so that y may be centred.
    degree : int or None
        n if ℓ(cp, cy) = cⁿ ℓ(p, y) for c > 0. The exact route uses it to rescale.
    score_name : str
        What the score is, such as "the log-odds", if the link is not the identity.
    least : float or None
        The infimum over p, if it is the same for every target. None has it found numerically.
    formula : str or None
        LaTeX in p and y for printing a model, with ``$name`` for an attribute.

    Examples
    --------
    >>> import cvxpy as cp
    >>> import numpy as np
    >>> import mtrlcvx as mx
    >>> class Absolute(mx.Loss):
    ...     def cvxpy(self, p, y, costs): return costs @ cp.abs(p - y)
    ...     def value(self, p, y): return np.abs(p - y)
    ...     def prox(self, v, y, step): return v - np.clip(v - y, -step, step)
    >>> model = mx.Ridge(0.1, loss=Absolute())
    """

    binary: ClassVar[bool] = False
    quadratic: ClassVar[bool] = False
    residual: ClassVar[bool] = False
    degree: ClassVar[int | None] = None
    score_name: ClassVar[str] = ""
    least: ClassVar[float | None] = None
    formula: ClassVar[str | None] = None

    @abstractmethod
    def cvxpy(self, p: Expression, y: Array, costs: Array) -> Expression:
        """Σ costsᵢ ℓ(pᵢ, yᵢ) as a CVXPY expression."""

    @property
    def metric(self) -> str:
        """The name of the metric by which held-out rows are scored, unless another is asked for."""
        return "log_loss" if self.binary else "rmse"

    @property
    def has_link(self) -> bool:
        """Whether the class has a link function of its own, in place of the identity."""
        return type(self).link is not Loss.link

    def link(self, mean: Array) -> Array:
        """The link function: the score whose prediction is `mean`."""
        return mean

    def inverse_link(self, p: Array) -> Array:
        """The inverse of the link: the prediction, on the target's scale, for a score."""
        return p

    def targets(self, y: Array) -> Array:
        """The targets as the loss takes them. Those outside its domain are refused."""
        if not self.binary:
            return y
        labels = set(np.unique(y).tolist())
        if not (labels <= {0, 1} or labels <= {-1, 1}):
            found = listing(sorted(labels))
            raise InputError(f"Labels must be binary (0 and 1, or -1 and 1), but y holds {found}.")
        return np.where(y > 0, 1.0, -1.0)

    def sample(self, rng: np.random.Generator, size: int) -> Array:
        """Random targets from the loss's domain, for `check_term`."""
        return rng.choice([-1.0, 1.0], size) if self.binary else rng.normal(size=size)

    def dispersion(self, mean: Array, y: Array) -> Array:
        """Each target's loss when it is predicted by its task's `mean`, or the size of that.

        The sum is the null loss, which only sets the scale of tolerances. So a squared residual
        serves by default, and 1 for a label.
        """
        return np.ones(len(y)) if self.binary else (y - mean) ** 2

    def recession(self, y: Array) -> Array:
        """For each target, the sign of a direction in p along which the loss decreases for ever.

        It is 0 where the loss has a minimiser. These directions reveal separable data.
        """
        return np.zeros(len(y))


def asked_by_loss(loss: LossLike) -> list[str]:
    """Those of `ROW_LABELS` that the loss's CVXPY form takes after the scores, y and the costs."""
    further = list(inspect.signature(loss.cvxpy).parameters.values())[3:]
    for argument in further:
        is_optional = argument.default is not argument.empty
        is_optional |= argument.kind in (argument.VAR_POSITIONAL, argument.VAR_KEYWORD)
        if argument.name not in ROW_LABELS and not is_optional:
            raise InputError(
                f"Nothing can fill the argument {argument.name!r} of {type(loss).__name__}.cvxpy. "
                "After p, y and costs, a loss may ask for task and row."
            )
    return [argument.name for argument in further if argument.name in ROW_LABELS]
