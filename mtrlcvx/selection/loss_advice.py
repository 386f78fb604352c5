"""Diagnostics on a least-squares fit, which suggest the Poisson or Huber's loss instead.

The thresholds trade missed advice against false alarms. They never change a fit.
"""

import numpy as np

from ..data import Array, TaskData

# With fewer rows, chance alone gives these patterns.
MIN_ROWS = 30
# Counts are skewed to the right, and have many zeros or a variance that grows with the mean. Other
# whole numbers differ: exam marks and ratings show neither, and prices do not come near 0.
MIN_SKEWNESS, MIN_ZERO_SHARE, MIN_VARIANCE_RATIO, NEAR_ZERO = 0.3, 0.02, 2.5, 20
# An outlier lies this many standard deviations out, which normal noise hardly ever does. Outliers
# matter once they make up this share of the sum of squares.
OUTLIER_Z, MIN_OUTLIER_SHARE = 5, 0.3
MIN_TASK_ROWS = 10  # The median of fewer residuals is too noisy to measure them from.
MAD_TO_SD = 1.4826  # A normal variable's standard deviation over its median absolute deviation.


def advise_loss(data: TaskData, predicted: Array) -> list[str]:
    """At most one sentence of advice, given the least-squares prediction for each row.

    A target with only two values gets none.
    """
    if data.n_rows < MIN_ROWS or not ((data.y.min() < data.y) & (data.y < data.y.max())).any():
        return []
    if _looks_like_counts(data.y, predicted):
        return ["The target looks like counts, which the loss 'poisson' would suit."]
    # The columns of a target matrix may each have their own units.
    spans = map(data.span, range(data.n_tasks)) if data.shared_design else [slice(None)]
    # An outlier drags its task's fit, and so the residuals of the task's other rows.
    residuals = data.y - predicted
    medians = residuals[np.lexsort([residuals, data.task])[data.starts + data.counts // 2]]
    residuals -= np.where(data.counts >= MIN_TASK_ROWS, medians, 0)[data.task]
    sizes = np.concatenate([_robust_z_scores(residuals[at]) for at in spans])
    if (gross := sizes[sizes > OUTLIER_Z]) @ gross > MIN_OUTLIER_SHARE * (sizes @ sizes):
        return [
            f"The target has gross outliers ({len(gross):,} of {data.n_rows:,} rows), which the "
            "loss 'huber' would resist."
        ]
    return []


def _looks_like_counts(y: Array, predicted: Array) -> bool:
    """Whether y is whole numbers from near 0, right-skewed, with many zeros or growing variance.

    The variance is compared between the rows with the top and the bottom third of the predictions.
    """
    if (y % 1).any() or not 0 <= y.min() <= NEAR_ZERO:
        return False
    centred = y - y.mean()
    if centred**2 @ centred <= MIN_SKEWNESS * len(y) * y.std() ** 3:
        return False
    low, _, high = np.array_split((y - predicted)[np.argsort(predicted)] ** 2, 3)
    return bool((y == 0).mean() > MIN_ZERO_SHARE or high.mean() > MIN_VARIANCE_RATIO * low.mean())


def _robust_z_scores(residuals: Array) -> Array:
    """|r − median(r)| / σ, with σ estimated from the median absolute deviation."""
    distances = np.abs(residuals - np.median(residuals))
    return distances / (MAD_TO_SD * np.median(distances) or np.inf)
