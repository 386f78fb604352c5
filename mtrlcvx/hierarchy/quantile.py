"""What the hierarchy needs of a loss that fits a quantile.

Such a loss has no curvature. The noise is taken to be normal for its weight against the prior,
and for its errors, but not for the quantile itself.
"""

import numpy as np
from scipy.special import ndtri

from ..terms import Loss, Quantile


def deviations(loss: Loss) -> float:
    """How many standard deviations of the noise the loss aims above the mean."""
    return float(ndtri(loss.q)) if isinstance(loss, Quantile) else 0.0


def efficiency(loss: Quantile) -> float:
    """What a row says about the quantile, as a share of what it says about the mean."""
    return _density(loss) ** 2 / (loss.q * (1 - loss.q))


def unit(loss: Quantile, noise: float) -> float:
    """The loss over this is as sure of the quantile as the noise warrants."""
    return _density(loss) / (efficiency(loss) * float(np.sqrt(noise)))


def _density(loss: Quantile) -> float:
    return float(np.exp(-(deviations(loss) ** 2) / 2) / np.sqrt(2 * np.pi))
