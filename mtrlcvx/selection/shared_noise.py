"""Tell whether the tasks of one design share their noise, as targets of one subject often do."""

import numpy as np

from ..data import Array, TaskData
from ..terms.spectral import spectral_norm


def shares_noise(data: TaskData, scores: Array) -> bool:
    """Whether the residuals are more correlated across tasks than chance would make them.

    For independent noise, the top eigenvalue of their correlation matrix is near (1 + √(K/n))²,
    the edge of the Marchenko–Pastur law.
    """
    residuals = np.zeros((data.X.shape[0], data.n_tasks))
    residuals[data.origin, data.task] = np.sqrt(data.weights) * (data.y - scores)
    residuals /= np.linalg.norm(residuals, axis=0).clip(1e-300)
    chance = (1 + np.sqrt(data.n_tasks / data.counts.mean())) ** 2
    return bool(spectral_norm(residuals) ** 2 > 1.1 * chance)
