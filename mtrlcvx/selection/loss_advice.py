"""Telling, from a least-squares fit, when another loss would suit the target."""

import numpy as np

from ..data import Array, TaskData

# With fewer rows, chance alone gives these patterns.
FEWEST_ROWS = 30
# Counts lean to the right, and either pile up at 0 or vary more where they are larger. Marks and
# ratings do neither, and whole prices do not come near 0.
LEAST_SKEWNESS, LEAST_ZEROS, LEAST_FANNING, NEAR_ZERO = 0.3, 0.02, 2.5, 20
# Normal noise never strays by this many deviations. Strays matter from this share of the loss.
GROSS, LEAST_SHARE = 5, 0.3
MAD_TO_SD = 1.4826


def advise_loss(data: TaskData, predicted: Array) -> list[str]:
    """At most one sentence, given the squared loss's prediction for each row."""
    if data.n_rows < FEWEST_ROWS or not ((data.y.min() < data.y) & (data.y < data.y.max())).any():
        return []
    if _looks_like_counts(data.y, predicted):
        return ["The target looks like counts, which the loss 'poisson' would suit."]
    # The columns of a target matrix may each have their own units.
    spans = map(data.span, range(data.n_tasks)) if data.shared_design else [slice(None)]
    sizes = np.concatenate([_in_robust_units((data.y - predicted)[at]) for at in spans])
    if (gross := sizes[sizes > GROSS]) @ gross > LEAST_SHARE * (sizes @ sizes):
        return [
            f"The target has gross outliers ({len(gross):,} of {data.n_rows:,} rows), which the "
            "loss 'huber' would resist."
        ]
    return []


def _looks_like_counts(y: Array, predicted: Array) -> bool:
    if (y % 1).any() or not 0 <= y.min() <= NEAR_ZERO:
        return False
    low, _, high = np.array_split((y - predicted)[np.argsort(predicted)] ** 2, 3)
    skewed = np.mean((y - y.mean()) ** 3) > LEAST_SKEWNESS * y.std() ** 3
    return bool(
        skewed and ((y == 0).mean() > LEAST_ZEROS or high.mean() > LEAST_FANNING * low.mean())
    )


def _in_robust_units(residuals: Array) -> Array:
    """Each distance from the median, in standard deviations as the median distance gives them."""
    distances = np.abs(residuals - np.median(residuals))
    return distances / (MAD_TO_SD * np.median(distances) or np.inf)
