"""The covariance Ω as a variable of a `Problem`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from ..data import Array, Tasks
from ..knowledge.compiled import Knowledge, compile_knowledge
from ..terms.constraint import OmegaTerm
from ..terms.covariance import LearntCovariance


@dataclass(frozen=True)
class Omega:
    """A covariance Ω ⪰ 0 with trace 1, and its own terms.

    It is tied to one component V of W by the cost (weight/2) tr(Ω⁻¹(VᵀV + εI)).

    Attributes
    ----------
    component : str
        The name of V.
    knowledge : Knowledge
        The terms on Ω, with their NumPy forms.
    over_features : bool
        Ω has a row for each feature instead of each task, and V is transposed in the cost.
    stated : tuple
        The terms on Ω as the model lists them, before any is bound to the data.
    in_joint_terms : bool
        Some term sees Ω together with W or b.
    """

    component: str
    weight: float
    epsilon: float
    knowledge: Knowledge
    over_features: bool = False
    stated: tuple[OmegaTerm, ...] = ()
    in_joint_terms: bool = False

    @classmethod
    def declared_by(
        cls, term: LearntCovariance, component: str, data: Tasks, bound: Sequence[OmegaTerm]
    ) -> Self:
        """The variable that a term declares. `bound` are its constraints, bound to the data."""
        names = data.feature_names if term.over_features else data.names
        knowledge = compile_knowledge(bound, names)
        stated = tuple(term.constraints)
        return cls(component, term.weight, term.epsilon, knowledge, term.over_features, stated)

    @property
    def terms(self) -> tuple[OmegaTerm, ...]:
        return self.knowledge.constraints

    @property
    def size(self) -> int:
        return len(self.knowledge.tasks)

    @property
    def has_closed_form(self) -> bool:
        """Whether the best Ω for a given V is (VᵀV)^½ over its trace."""
        return not (self.terms or self.in_joint_terms) and self.epsilon == 0

    def oriented(self, V: Array) -> Array:
        """V or Vᵀ, whichever has a column for each row of Ω. V may be a CVXPY expression."""
        return V.T if self.over_features else V
