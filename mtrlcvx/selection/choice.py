"""What tuning returns."""

from dataclasses import dataclass, field
from typing import Any

from ..data import Data
from ..models import Model
from ..solving import Solution, solve
from ..solving.scaling import Scaling
from .path import compact


@dataclass(eq=False)
class Choice:
    """A model with every penalty set, and the scaling of the data that it is meant for.

    Attributes
    ----------
    model : Model
    scaling : Scaling
    records : list of dict
        For each setting that was tried on held-out rows: the penalties, the mean score, and
        whether all fits converged.
    """

    model: Model
    scaling: Scaling = field(repr=False)
    records: list[dict[str, Any]] = field(default_factory=list, repr=False)

    @property
    def trials(self) -> Any:
        """`records` as a DataFrame, or None if there are none."""
        import pandas as pd

        return pd.DataFrame(self.records) if self.records else None

    def solve(self, data: Data, **options: Any) -> Solution:
        """Scale the data, call `solve`, and put the coefficients into the data's own units."""
        scaled = self.scaling.apply(compact(self.model, data))
        return self.scaling.restore(solve(self.model, scaled, **options))
