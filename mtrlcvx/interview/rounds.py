"""What a round of answers changed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..data import Array, TaskIndex
from ..solving import Solution
from .questions import Answer


@dataclass(frozen=True)
class Round:
    """One refit of an interview.

    Attributes
    ----------
    n_answers : int
        The answers so far, without skips.
    objective : float
    converged : bool
    weight_change, omega_change : float
        How far W and Ω moved, as a share of the larger of their old and new Frobenius norms.
    overruled : tuple of Answer
        The answers that this fit orders the other way, since the data or other answers outweigh
        them.
    """

    n_answers: int
    objective: float
    converged: bool
    weight_change: float
    omega_change: float
    overruled: tuple[Answer, ...]

    @classmethod
    def between(cls, old: Solution, new: Solution, answers: Sequence[Answer]) -> Self:
        """Compare two fits. Ω is read only through its factor."""
        before, after, tasks = factor_of(old), factor_of(new), TaskIndex(new.names)
        sizes = [np.sum((R.T @ R) ** 2) for R in (before, after)]
        moved = max(sum(sizes) - 2 * np.sum((before.T @ after) ** 2), 0)
        weight_size = max(np.linalg.norm(old.W), np.linalg.norm(new.W))

        def is_overruled(answer: Answer) -> bool:
            more, less = (after[tasks[a]] @ after[tasks[b]] for a, b in answer.ordered)
            return answer.reply != "same" and more < less

        return cls(
            len(answers),
            new.objective,
            new.converged,
            float(np.linalg.norm(new.W - old.W) / (weight_size or 1)),
            float(np.sqrt(moved / max(sizes))),
            tuple(filter(is_overruled, answers)),
        )

    def __str__(self) -> str:
        return (
            f"Refitted with {self.n_answers} answer{'s' * (self.n_answers != 1)}: "
            f"the coefficients moved by {self.weight_change:.1%} and the task covariance by "
            f"{self.omega_change:.1%}. The fit goes against {len(self.overruled) or 'none'} "
            "of them." + " It is not certified as the optimum." * (not self.converged)
        )


def factor_of(fit: Solution) -> Array:
    """R with Ω = RRᵀ, which every fit of an interview has."""
    assert fit.omega_factor is not None
    return fit.omega_factor
