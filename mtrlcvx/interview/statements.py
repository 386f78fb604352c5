"""Turning an answer into statements about the task covariance Ω.

A *hard* statement is a constraint. A *soft* one is a penalty on its violation, weighted by its
*confidence*. A statement's *margin* is the amount by which its inequality should hold.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..knowledge import Order, Sign, Similar
from ..knowledge.statement import Statement
from ..solving import Solution
from .questions import SURENESS, Answer

# Margins are in units of 1/K, the mean variance of K tasks. Larger margins and confidences let a
# right answer help more, and a wrong one harm more. All were chosen on synthetic problems, with
# other seeds than those of benchmarks/answers.py.
ORDER_MARGIN, ORDER_CONFIDENCE = 0.5, 0.2
SIGN_MARGIN, SIGN_CONFIDENCE = 0.7, 0.3
# An answer has its full weight if the objective is at least this share of the null loss, with at
# most this many features and at least this many tasks. Otherwise it is scaled down.
FULL_UNEXPLAINED, FULL_FEATURES, FULL_TASKS = 0.06, 10, 12


def hard_statement(answer: Answer) -> Statement:
    """An answer as in Lin and Zhou (2016): a constraint, which holds whatever the data says."""
    return (Similar if answer.reply == "same" else Order)(*answer.ordered)


@dataclass(frozen=True)
class SoftAnswers:
    """Turns answers into soft statements, which the data or other answers can outweigh.

    "Pair P is more related than pair Q" becomes two. The first is Ω[P] ≥ Ω[Q] + margin. Without the
    margin a tie would satisfy it, though entries that an expert can tell apart are seldom close.
    The second is Ω[P] ≥ margin. The order alone could be met by making Ω[Q] negative, whereas the
    likelier reason for the answer is that P's tasks are related.

    Attributes
    ----------
    confidence_scale, margin_scale, sign_scale : float
        Factors of at most 1: on every confidence, on every margin, and on the confidence of the
        second statement.
    """

    n_tasks: int
    confidence_scale: float
    margin_scale: float
    sign_scale: float

    @classmethod
    def for_fit(cls, fit: Solution, null_loss: float) -> Self:
        """Scale the statements to suit a fit without knowledge.

        `null_loss` is the loss of the model that has only intercepts.
        """
        n_features, n_tasks = fit.W.shape
        # With many features, unrelated tasks have covariances near 0, far short of a full margin.
        margin_scale = min(FULL_FEATURES / n_features, 1)
        # A confidence is in units of the null loss, which overstates the noise of a close fit.
        noise_scale = np.clip(fit.objective / null_loss / FULL_UNEXPLAINED, 1e-12, 1)
        # Among few tasks, nearly every pair is chosen at some time, so being chosen says little.
        sign_scale = min((n_tasks - 2) / (FULL_TASKS - 2), 1)
        if fit.shared_w is not None:
            # Ω then describes deviations from the mean task, whose covariances are mostly negative.
            sign_scale *= margin_scale**2
        return cls(
            n_tasks, float(noise_scale) * max(margin_scale**0.5, 0.5), margin_scale, sign_scale
        )

    @classmethod
    def for_mixed_model(cls, n_tasks: int) -> Self:
        """No scaling: the mixed model sets the answers' weight by the marginal likelihood."""
        return cls(n_tasks, 1.0, 1.0, 1.0)

    def statements(self, answer: Answer) -> list[Statement]:
        """The soft statements for an answer that is not a skip."""
        confidence_scale = self.confidence_scale * SURENESS[answer.sureness]
        chosen, other = answer.ordered
        if answer.reply == "same":
            return [
                Similar(chosen, other, confidence=_two_digits(confidence_scale * ORDER_CONFIDENCE))
            ]
        return [
            Order(
                chosen, other, **self._strength(ORDER_MARGIN, confidence_scale * ORDER_CONFIDENCE)
            ),
            Sign(
                chosen,
                1,
                **self._strength(SIGN_MARGIN, confidence_scale * self.sign_scale * SIGN_CONFIDENCE),
            ),
        ]

    def _strength(self, margin: float, confidence: float) -> dict[str, float]:
        margin *= self.margin_scale / self.n_tasks
        return {"margin": _two_digits(margin), "confidence": _two_digits(confidence)}


def _two_digits(number: float) -> float:
    """Round to two significant digits, since people read and edit the knowledge file."""
    return float(f"{number:.2g}")
