"""The nuclear norm ‖W‖_*, the sum of the singular values, which draws W towards low rank.

Its prox soft-thresholds the singular values, and its dual norm is the largest singular value.

W holds the coefficients, with a row for each of d features and a column for each of K tasks.

References
----------
Cai, Candès and Shen (2010), A singular value thresholding algorithm for matrix completion.
"""

from dataclasses import dataclass

from ..data import Array
from .cvxpy_types import CvxpyForm, Expression
from .parameters import check_number
from .penalty import Penalty, Weighted
from .protocols import Step
from .proxes import l1_ball_threshold
from .spectral import scale_singular_values, singular_values, soft_threshold_factors, spectral_norm


class NuclearNorm(Weighted):
    """weight · ‖W‖_*, the sum of the singular values, also called the trace norm.

    Parameters
    ----------
    weight : float
        The factor on the penalty, at least 0.

    Examples
    --------
    >>> import numpy as np
    >>> from mtrlcvx.terms import NuclearNorm
    >>> NuclearNorm(2.0).value(np.diag([3.0, 1.0]))
    8.0
    """

    degree = 1
    constrains = False
    formula = r"$weight \|$W\|_*"

    def cvxpy(self, W: Expression) -> CvxpyForm:
        import cvxpy as cp

        return self.weight * cp.normNuc(W)

    def value(self, W: Array) -> float:
        return self.weight * float(singular_values(W).sum())

    def prox(self, V: Array, step: Step) -> Array:
        return scale_singular_values(V, lambda s: soft_threshold_factors(s, step * self.weight))

    def dual_norm(self, G: Array) -> float:
        return spectral_norm(G) / self.weight


@dataclass(frozen=True)
class NuclearBall(Penalty):
    """The constraint ‖W‖_* ≤ radius. Its prox projects the singular values onto an ℓ1 ball.

    Parameters
    ----------
    radius : float
        The bound on the sum of the singular values, at least 0.

    Examples
    --------
    >>> import numpy as np
    >>> from mtrlcvx.terms import NuclearBall
    >>> NuclearBall(4.0).prox(np.diag([4.0, 2.0]), step=1.0).diagonal()
    array([3., 1.])
    """

    radius: float
    formula = r"\|$W\|_* \le $radius"
    constrains = True

    def __post_init__(self) -> None:
        check_number(self.radius, "The radius")

    def cvxpy(self, W: Expression) -> CvxpyForm:
        import cvxpy as cp

        return [cp.normNuc(W) <= self.radius]

    def cvxpy_in_units(self, W: Expression, unit: float) -> tuple[float, CvxpyForm]:
        return 1.0, NuclearBall(self.radius / unit).cvxpy(W)

    def value(self, W: Array) -> float:
        return 0.0

    def prox(self, V: Array, step: Step) -> Array:
        return scale_singular_values(
            V, lambda s: soft_threshold_factors(s, l1_ball_threshold(s, self.radius).item())
        )

    def conjugate(self, G: Array) -> float:
        return self.radius * spectral_norm(G)
