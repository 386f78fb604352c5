"""The base class of losses ℓ(p, y) of a score p and a target y."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from ..data import Array
from ..errors import InputError, listing


class Loss(ABC):
    """A loss that is convex in the score.

    Only `cvxpy` is required. For the fast route add ``value(p, y)`` and one of these. All three
    work entry by entry.

    ``derivatives(p, y)``
        for a smooth loss: the first and second derivatives in p.
    ``prox(v, y, step)``
        for a loss with a kink: the p that minimises ``step * value(p, y) + (p − v)² / 2``. There
        is a step for each entry.

    Attributes
    ----------
    binary : bool
        The targets are class labels, and reach the loss as −1 and +1.
    quadratic : bool
        It is (p − y)², so that `TaskStatistics` can stand for the rows.
    residual : bool
        It depends on p − y alone, so that y may be centred.
    degree : int or None
        n if ``value(c * p, c * y) == c**n * value(p, y)``. The exact route uses it to rescale.
    score_name : str
        What the score is, if the link makes it differ from the prediction.
    least : float or None
        The least value for every target, if that is known. Otherwise it is searched for.
    formula : str or None
        LaTeX in p and y for printing a model, with ``$name`` for an attribute.

    Examples
    --------
    >>> import cvxpy as cp, numpy as np
    >>> class Absolute(Loss):
    ...     def cvxpy(self, p, y, costs): return costs @ cp.abs(p - y)
    ...     def value(self, p, y): return np.abs(p - y)
    ...     def prox(self, v, y, step): return v - np.clip(v - y, -step, step)
    """

    binary: ClassVar[bool] = False
    quadratic: ClassVar[bool] = False
    residual: ClassVar[bool] = False
    degree: ClassVar[int | None] = None
    score_name: ClassVar[str] = ""
    least: ClassVar[float | None] = None
    formula: ClassVar[str | None] = None

    @abstractmethod
    def cvxpy(self, p: Any, y: Array, costs: Array) -> Any:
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
        """The score that stands for a prediction on the target's scale."""
        return mean

    def inverse_link(self, p: Array) -> Array:
        """The prediction on the target's scale, for a score."""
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
        """Each target's distance from its task's mean, in the units of the loss."""
        return np.ones(len(y)) if self.binary else (y - mean) ** 2

    def recession(self, y: Array) -> Array:
        """+1 or −1 where the loss falls for ever as the score goes that way, and 0 elsewhere."""
        return np.zeros(len(y))
