"""Turning an answer into statements about Ω."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..knowledge import Order, Sign, Similar
from ..knowledge.statement import Statement
from ..solving import Solution
from .questions import SURENESS, Answer

# Margins are in units of the mean variance 1/K. All were chosen on synthetic problems, with other
# seeds than those of benchmarks/answers.py.
ORDER_MARGIN, ORDER_CONFIDENCE = 0.5, 0.2
SIGN_MARGIN, SIGN_CONFIDENCE = 0.7, 0.3
# An answer has its full pull on data this noisy, with this few features and this many tasks.
FULL_UNEXPLAINED, FULL_FEATURES, FULL_TASKS = 0.06, 10, 12


def hard_statement(answer: Answer) -> Statement:
    """The paper's use of an answer: a constraint, which holds whatever the data says."""
    return (Similar if answer.reply == "same" else Order)(*answer.ordered)


@dataclass(frozen=True)
class SoftAnswers:
    """Makes answers into bounded pulls on Ω, which the data or other answers can outweigh.

    A hard order stops at a tie, though entries that an expert tells apart are seldom close. Hence
    the margin. An order alone is also met by making the other pair opposed, whereas the likelier
    reason for the answer is that the chosen pair is related. Hence the sign.

    Attributes
    ----------
    trust, reach, sign_share : float
        Factors of at most 1: on every confidence, on every margin, and on the sign's confidence.
    """

    n_tasks: int
    trust: float
    reach: float
    sign_share: float

    @classmethod
    def for_fit(cls, fit: Solution, spread: float) -> Self:
        """Suit the pulls to a fit without knowledge, whose intercepts alone would lose `spread`."""
        n_features, n_tasks = fit.W.shape
        # With many features, unrelated tasks have covariances near 0, far short of a full margin.
        reach = min(FULL_FEATURES / n_features, 1)
        # Confidence is measured in `spread`, which overstates the noise of a nearly exact fit.
        noisiness = np.clip(fit.objective / spread / FULL_UNEXPLAINED, 1e-12, 1)
        # Among few tasks, nearly every pair is chosen at some time, so being chosen says little.
        sign_share = min((n_tasks - 2) / (FULL_TASKS - 2), 1)
        if fit.shared_w is not None:
            # Ω is then about deviations from the mean, whose covariances are mostly below 0.
            sign_share *= reach**2
        return cls(n_tasks, float(noisiness) * max(reach**0.5, 0.5), reach, sign_share)

    @classmethod
    def for_default(cls, n_tasks: int) -> Self:
        """The default model weighs the answers by the evidence, so only their ratios matter."""
        return cls(n_tasks, 1.0, 1.0, 1.0)

    def statements(self, answer: Answer) -> list[Statement]:
        trust = self.trust * SURENESS[answer.sureness]
        chosen, other = answer.ordered
        if answer.reply == "same":
            return [Similar(chosen, other, confidence=_readable(trust * ORDER_CONFIDENCE))]
        return [
            Order(chosen, other, **self._pull(ORDER_MARGIN, trust * ORDER_CONFIDENCE)),
            Sign(chosen, 1, **self._pull(SIGN_MARGIN, trust * self.sign_share * SIGN_CONFIDENCE)),
        ]

    def _pull(self, margin: float, confidence: float) -> dict[str, float]:
        margin *= self.reach / self.n_tasks
        return {"margin": _readable(margin), "confidence": _readable(confidence)}


def _readable(number: float) -> float:
    """Two digits, since people read and edit these in the knowledge file."""
    return float(f"{number:.2g}")
