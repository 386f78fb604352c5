"""Take large offsets, such as those of timestamps, out of the rows before anything is summed."""

import numpy as np
from scipy import sparse

from .arrays import Array, Indices, Matrix

SAMPLE = 6  # The rows of each task that are looked at, evenly spaced.
NEAR = 0.01
"""A column has an offset if a sample of its rows lies within this share of the first."""


def take_offsets(X: Matrix, counts: Indices | None) -> tuple[Matrix, Array]:
    """X less a first row, in the columns that stay close to that, and what was subtracted.

    Such a subtraction loses no digit. `counts` divides dense rows into runs with their own offsets.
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
