"""Mixed norms, which set whole rows (features) or whole columns (tasks) of W to 0.

W holds the coefficients, with a row for each of d features and a column for each of K tasks.

`Penalty` explains the class attributes, such as `rowwise` and `degree`.

References
----------
Yuan and Lin (2006), Model selection and estimation in regression with grouped variables.
Turlach, Venables and Wright (2005), Simultaneous variable selection.
"""

import numpy as np

from ..data import Array
from .cvxpy_types import CvxpyForm, Expression
from .penalty import Weighted
from .protocols import Step
from .proxes import group_soft_threshold, l1_ball_threshold, row_norms


class RowNorms(Weighted):
    """weight · Σⱼ ‖W[j, :]‖, the ℓ2,1 norm: a group lasso with a group for each feature.

    Parameters
    ----------
    weight : float
        The factor on the penalty, at least 0.

    Examples
    --------
    >>> import numpy as np
    >>> from mtrlcvx.terms import RowNorms
    >>> RowNorms(2.5).prox(np.array([[3.0, 4.0], [1.0, 1.0]]), step=1.0)
    array([[1.5, 2. ],
           [0. , 0. ]])
    """

    rowwise, degree, stage = True, 1, 3
    constrains = False
    formula = r"$weight \sum_j \|${W}_{j,:}\|"

    def cvxpy(self, W: Expression) -> CvxpyForm:
        import cvxpy as cp

        return self.weight * cp.sum(cp.norm(W, 2, axis=1))

    def value(self, W: Array) -> float:
        return self.weight * float(row_norms(W).sum())

    def prox(self, V: Array, step: Step) -> Array:
        return group_soft_threshold(V, step * self.weight)

    def dual_norm(self, G: Array) -> float:
        return float(row_norms(G).max()) / self.weight


class ColumnNorms(Weighted):
    """weight · Σₖ ‖W[:, k]‖, the ℓ1,2 norm: a group lasso with a group for each task.

    Parameters
    ----------
    weight : float
        The factor on the penalty, at least 0.

    Examples
    --------
    >>> import numpy as np
    >>> from mtrlcvx.terms import ColumnNorms
    >>> ColumnNorms(1.0).value(np.array([[3.0, 0.0], [4.0, 1.0]]))
    6.0
    """

    degree = 1
    constrains = False
    formula = r"$weight \sum_k \|${W}_{:,k}\|"

    def cvxpy(self, W: Expression) -> CvxpyForm:
        import cvxpy as cp

        return self.weight * cp.sum(cp.norm(W, 2, axis=0))

    def value(self, W: Array) -> float:
        return self.weight * float(row_norms(W.T).sum())

    def prox(self, V: Array, step: Step) -> Array:
        return group_soft_threshold(V.T, step * self.weight).T

    def dual_norm(self, G: Array) -> float:
        return float(row_norms(G.T).max()) / self.weight


class RowMaxima(Weighted):
    """weight · Σⱼ maxₖ |Wⱼₖ|, the ℓ1,∞ norm.

    By Moreau's decomposition its prox is V less V's projection onto an ℓ1 ball, row by row. That
    clips each row at the projection's threshold.

    Parameters
    ----------
    weight : float
        The factor on the penalty, at least 0.

    Examples
    --------
    >>> import numpy as np
    >>> from mtrlcvx.terms import RowMaxima
    >>> RowMaxima(2.0).prox(np.array([[3.0, 2.0, 1.0]]), step=1.0)
    array([[1.5, 1.5, 1. ]])
    """

    rowwise, entry_steps, degree, stage = True, True, 1, 3
    constrains = False
    formula = r"$weight \sum_j \max_k |${W}_{jk}|"

    def cvxpy(self, W: Expression) -> CvxpyForm:
        import cvxpy as cp

        return self.weight * cp.sum(cp.max(cp.abs(W), axis=1))

    def value(self, W: Array) -> float:
        return self.weight * float(np.abs(W).max(axis=1).sum())

    def prox(self, V: Array, step: Step) -> Array:
        if isinstance(step, np.ndarray) and step.shape[1:] == V.shape[1:]:
            # A step for each entry makes it a weighted ℓ1 ball.
            cap = l1_ball_threshold(V, self.weight, 1 / step)
        else:
            cap = l1_ball_threshold(V, step * self.weight)
        return np.minimum(np.maximum(V, -cap), cap)

    def dual_norm(self, G: Array) -> float:
        return float(np.abs(G).sum(axis=1).max()) / self.weight
