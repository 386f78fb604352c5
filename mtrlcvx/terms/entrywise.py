"""Terms that are separable over the entries of W (features × tasks).

`Penalty` explains the class attributes, such as `rowwise` and `degree`.
"""

from dataclasses import dataclass

import numpy as np

from ..data import Array
from .cvxpy_types import CvxpyForm, Expression
from .penalty import Penalty, Weighted
from .protocols import Step
from .proxes import soft_threshold


class L1Norm(Weighted):
    """weight · Σ |Wⱼₖ|, the lasso's penalty, which sets single coefficients to 0.

    Its prox is soft thresholding, and its dual norm is the largest magnitude over the weight.

    Parameters
    ----------
    weight : float
        The factor on the penalty, at least 0.

    Examples
    --------
    >>> import numpy as np
    >>> from mtrlcvx.terms import L1Norm
    >>> L1Norm(1.0).prox(np.array([[3.0, -0.5]]), step=1.0)
    array([[2., 0.]])
    """

    rowwise, entrywise, degree, stage = True, True, 1, 1
    constrains = False
    formula = r"$weight \sum_{jk} |${W}_{jk}|"

    def cvxpy(self, W: Expression) -> CvxpyForm:
        import cvxpy as cp

        return self.weight * cp.sum(cp.abs(W))

    def value(self, W: Array) -> float:
        return self.weight * float(np.abs(W).sum())

    def prox(self, V: Array, step: Step) -> Array:
        return soft_threshold(V, step * self.weight)

    def dual_norm(self, G: Array) -> float:
        return float(np.abs(G).max()) / self.weight


@dataclass(frozen=True)
class NonNegative(Penalty):
    """The constraint W ≥ 0, for each entry. Its prox sets negative entries to 0.

    Examples
    --------
    >>> import numpy as np
    >>> from mtrlcvx.terms import NonNegative
    >>> NonNegative().prox(np.array([[3.0, -0.5]]), step=1.0)
    array([[3., 0.]])
    """

    rowwise, entrywise, degree, stage = True, True, 1, 2
    constrains = True
    formula = r"$W \ge 0"

    def cvxpy(self, W: Expression) -> CvxpyForm:
        return [W >= 0]

    def value(self, W: Array) -> float:
        return 0.0

    def prox(self, V: Array, step: Step) -> Array:
        return np.maximum(V, 0)
