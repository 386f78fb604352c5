"""The covariance Ω as a variable of a `Problem`."""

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
    """

    component: str
    weight: float
    epsilon: float
    knowledge: Knowledge
    over_features: bool = False

    @classmethod
    def declared_by(cls, term: LearntCovariance, component: str, data: Tasks) -> Self:
        """The variable that a term declares, with its constraints compiled for the data's names."""
        names = data.feature_names if term.over_features else data.names
        knowledge = compile_knowledge(term.constraints, names)
        return cls(component, term.weight, term.epsilon, knowledge, term.over_features)

    @property
    def terms(self) -> tuple[OmegaTerm, ...]:
        return self.knowledge.constraints

    @property
    def size(self) -> int:
        return len(self.knowledge.tasks)

    @property
    def has_closed_form(self) -> bool:
        """Whether the best Ω for a given V is (VᵀV)^½ over its trace."""
        return not self.terms and self.epsilon == 0

    def oriented(self, V: Array) -> Array:
        """V or Vᵀ, whichever has a column for each row of Ω. V may be a CVXPY expression."""
        return V.T if self.over_features else V
