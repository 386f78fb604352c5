"""What an engine, which is an iterative solver, may ask of a penalty, a loss or a constraint.

Every term has a CVXPY form. Each protocol here adds a NumPy method to that, and a class meets the
protocol by having the method: it need not inherit from anything here. An engine tests a term with
``isinstance`` and names the protocol in its annotations, so that mypy refuses any other method.

================  ==========================  ==============================================
protocol          methods                     what it is
================  ==========================  ==============================================
`Evaluable`       ``value``                   A penalty g that NumPy can evaluate
`Smooth`          ``value``, ``gradient``     g is differentiable
`Proximable`      ``value``, ``prox``         g has a proximal operator
`Norm`            ``value``, ``dual_norm``    g is a norm
`HasConjugate`    ``value``, ``conjugate``    g has a known convex conjugate
`Majorizable`     ``value``, ``majorant``     g suits majorisation–minimisation
`Relaxable`       those, and ``relaxation``   g is not convex, and has a convex relaxation
`EvaluableLoss`   ``value``                   A loss ℓ that NumPy can evaluate
`SmoothLoss`      ``value``, ``derivatives``  ℓ has two derivatives in the score
`ProximableLoss`  ``value``, ``prox``         ℓ has a proximal operator
`Projectable`     ``project``                 A constraint on Ω with its own projection
================  ==========================  ==============================================

W holds the coefficients, of d features by K tasks, and Ω is the K × K covariance of the tasks.

Examples
--------
>>> from mtrlcvx.terms import L1Norm
>>> isinstance(L1Norm(1.0), Proximable), isinstance(L1Norm(1.0), Smooth)
(True, False)
"""

from typing import Protocol, TypeAlias, TypeGuard, runtime_checkable

import numpy as np

from ..data import Array, TaskIndex
from ..data.duck_types import Structural
from .cvxpy_types import CvxpyForm, Expression

Step: TypeAlias = float | Array
"""A prox's step size: one number, or one for each row or entry if the term allows that."""


class PenaltyLike(Protocol, metaclass=Structural):
    """What every `Penalty` has. That class says what each member means."""

    @property
    def rowwise(self) -> bool: ...
    @property
    def entrywise(self) -> bool: ...
    @property
    def entry_steps(self) -> bool: ...
    @property
    def row_steps(self) -> bool: ...
    @property
    def degree(self) -> int | None: ...
    @property
    def stage(self) -> int | None: ...
    @property
    def convex(self) -> bool: ...
    @property
    def constrains(self) -> bool | None: ...
    @property
    def vanishes(self) -> bool: ...
    def cvxpy(self, W: Expression, /) -> CvxpyForm: ...
    def cvxpy_in_units(self, W: Expression, unit: float, /) -> tuple[float, CvxpyForm]: ...


@runtime_checkable
class Evaluable(PenaltyLike, Protocol):
    """A penalty g that NumPy can evaluate."""

    def value(self, W: Array, /) -> float:
        """g(W), for a W that meets the term's constraints. A pure constraint gives 0."""


@runtime_checkable
class Smooth(Evaluable, Protocol):
    """A differentiable penalty."""

    def gradient(self, W: Array, /) -> Array:
        """∇g(W)."""


@runtime_checkable
class Proximable(Evaluable, Protocol):
    """A penalty with a proximal operator, or a constraint with a projection."""

    def prox(self, V: Array, step: Step, /) -> Array:
        """The W that minimises step · g(W) + ‖W − V‖²/2."""


@runtime_checkable
class Norm(Evaluable, Protocol):
    """A penalty that is a norm. Its conjugate is 0 on the dual norm's unit ball, and ∞ outside."""

    def dual_norm(self, G: Array, /) -> float:
        """The largest ⟨G, W⟩ with g(W) ≤ 1."""


@runtime_checkable
class HasConjugate(Evaluable, Protocol):
    """A penalty whose convex conjugate is known."""

    def conjugate(self, G: Array, /) -> float:
        """g*(G), the largest ⟨G, W⟩ − g(W)."""


@runtime_checkable
class Majorizable(Evaluable, Protocol):
    """A penalty that is minimised through a sequence of convex upper bounds."""

    def majorant(self, W: Array, /) -> Proximable:
        """A convex penalty that is nowhere below g, and equals it at W."""


@runtime_checkable
class Relaxable(Majorizable, Protocol):
    """A penalty that is not convex."""

    def relaxation(self) -> Evaluable:
        """A convex penalty that is nowhere above g."""


class LossLike(Protocol, metaclass=Structural):
    """What every `Loss` has. That class says what each member means."""

    @property
    def binary(self) -> bool: ...
    @property
    def quadratic(self) -> bool: ...
    @property
    def residual(self) -> bool: ...
    @property
    def degree(self) -> int | None: ...
    @property
    def least(self) -> float | None: ...
    @property
    def metric(self) -> str: ...
    @property
    def score_name(self) -> str: ...
    @property
    def has_link(self) -> bool: ...
    def cvxpy(self, p: Expression, y: Array, costs: Array, /) -> Expression: ...
    def link(self, mean: Array, /) -> Array: ...
    def inverse_link(self, p: Array, /) -> Array: ...
    def targets(self, y: Array, /) -> Array: ...
    def sample(self, rng: np.random.Generator, size: int, /) -> Array: ...
    def dispersion(self, mean: Array, y: Array, /) -> Array: ...
    def recession(self, y: Array, /) -> Array: ...


@runtime_checkable
class EvaluableLoss(LossLike, Protocol):
    """A loss ℓ that NumPy can evaluate."""

    def value(self, p: Array, y: Array, /) -> Array:
        """ℓ(pᵢ, yᵢ) for each score pᵢ and target yᵢ."""


@runtime_checkable
class SmoothLoss(EvaluableLoss, Protocol):
    """A loss that is differentiable in the score, and twice so almost everywhere."""

    def derivatives(self, p: Array, y: Array, /) -> tuple[Array, Array]:
        """∂ℓ/∂p and ∂²ℓ/∂p², entry by entry."""


@runtime_checkable
class ProximableLoss(EvaluableLoss, Protocol):
    """A loss with a proximal operator, which is what a nonsmooth loss needs."""

    def prox(self, v: Array, y: Array, step: Array, /) -> Array:
        """For each entry, the p that minimises stepᵢ · ℓ(p, yᵢ) + (p − vᵢ)²/2."""


@runtime_checkable
class Projectable(Protocol, metaclass=Structural):
    """A constraint on Ω that brings its own Euclidean projection."""

    def project(self, omega: Array, tasks: TaskIndex, /) -> Array:
        """The nearest symmetric matrix that meets this constraint alone."""


def is_likelihood(loss: LossLike) -> TypeGuard[SmoothLoss]:
    """Whether a loss is the negative log-likelihood of a generalised linear model with a link.

    This is a function and no protocol, because every loss inherits the identity as its link.
    """
    return loss.has_link and isinstance(loss, SmoothLoss)
