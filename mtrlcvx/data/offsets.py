"""Subtract large offsets, such as those of timestamps, from the rows before anything is summed.

A computed mean is rounded. So the value that is subtracted is one of the column's own entries: the
difference of two floating-point numbers within a factor of 2 is exact (Sterbenz's lemma).
"""

import numpy as np
from scipy import sparse

from .arrays import Array, Indices, Matrix

SAMPLE = 6  # The rows of each task that are looked at, evenly spaced.
NEAR = 0.01
"""A column has an offset if a sample of its rows lies within this share of the first.

A larger share spends a copy of X on more data, and a smaller one leaves more cancellation.
"""


def take_offsets(X: Matrix, counts: Indices | None) -> tuple[Matrix, Array]:
    """X less its first row, in the columns that stay close to that row, and what was subtracted.

    `counts` divides the rows of a dense X into consecutive groups, each with its own offsets.
    """
    if counts is None or sparse.issparse(X):
        counts = np.array([X.shape[0]])
    rows = counts.cumsum() - counts + np.arange(SAMPLE)[:, None] * (counts - 1) // (SAMPLE - 1)
    sample = X[rows.ravel()]
    sample = (sample.toarray() if sparse.issparse(X) else sample).reshape(*rows.shape, -1)
    offsets = sample[0] * (np.abs(sample - sample[0]).max(axis=0) <= NEAR * np.abs(sample[0]))
    if not offsets.any():
        return X, offsets
    if not sparse.issparse(X):
        return X - offsets.repeat(counts, axis=0), offsets
    offsets *= np.bincount(X.indices, minlength=X.shape[1]) == X.shape[0]  # Zeros stay zeros.
    return sparse.csr_array((X.data - offsets[0, X.indices], X.indices, X.indptr), X.shape), offsets
