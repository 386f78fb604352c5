"""Turning an answer into a statement about Ω."""

from ..terms.knowledge import Order, Similar
from .questions import SURENESS, Answer

# These were chosen on synthetic problems, with other seeds than those of benchmarks/answers.py.
MARGIN = 0.85
CONFIDENCE = 0.2
CONFIDENCE_PER_UNEXPLAINED = 3.0


def hard_statement(answer: Answer) -> Order | Similar:
    """The paper's use of an answer: a constraint, which holds whatever the data says."""
    return (Similar if answer.reply == "same" else Order)(*answer.ordered)


def soft_statement(answer: Answer, n_tasks: int, unexplained: float) -> Order | Similar:
    """A gentle pull that lasts until the two entries are well apart.

    A hard order stops at a tie, though the entries that an expert tells apart are seldom close.
    Hence the margin. The pull is bounded, so the data or other answers outweigh a wrong one.

    Parameters
    ----------
    unexplained : float
        The objective without knowledge, over the loss of the intercepts alone. Confidence is
        measured in the latter, so on nearly noiseless data it has to fall with this share.
    """
    usual = min(CONFIDENCE, CONFIDENCE_PER_UNEXPLAINED * max(unexplained, 1e-12))
    confidence = _readable(usual * SURENESS[answer.sureness])
    if answer.reply == "same":
        return Similar(*answer.ordered, confidence=confidence)
    return Order(*answer.ordered, margin=_readable(MARGIN / n_tasks), confidence=confidence)


def _readable(number: float) -> float:
    """Two digits, since people read and edit these in the knowledge file."""
    return float(f"{number:.2g}")
