"""The bound on the top eigenvalue, against a dense eigendecomposition."""

import numpy as np
import pytest
from scipy import sparse

from mtrlcvx.fast.numerics.spectrum import Spectrum


@pytest.mark.parametrize("seed", range(4))
def test_the_sparse_eigenvalue_proof_holds_even_from_a_bad_estimate(seed):
    rng = np.random.default_rng(seed)
    B, M = (
        rng.normal(size=(3, 300)) / 10**seed,
        sparse.random_array((300, 300), density=0.004, rng=rng),
    )
    M = sparse.csr_array(M + M.T)
    top = np.linalg.eigvalsh(B.T @ B + M.toarray())[-1]
    assert Spectrum(B, M).upper_bound(0.0, 1e-3) >= top
    assert top <= Spectrum(B, M).upper_bound(top * (1 - 1e-8), 1e-7 * top) <= top * (1 + 1e-6)
