"""Changes of a program's own variables."""

import numpy as np
from scipy import sparse

from mtrlcvx.compiler.equilibration import whitening

Q = np.linalg.qr(np.random.default_rng(0).normal(size=(4, 4)))[0]


def test_whitening_separates_parallel_columns_and_leaves_the_others():
    years = np.vander(np.arange(2010.0, 2016), 3)
    matrix = sparse.block_diag([years, Q, years, np.ones((3, 2))], format="csr")
    basis = whitening(matrix, np.arange(12))
    whitened = (matrix @ basis).toarray()
    assert np.linalg.cond(whitened[:6, :3]) < 1.1 > np.linalg.cond(whitened[10:16, 7:10])
    others = [3, 4, 5, 6, 10, 11]
    assert (whitened[:, others] == matrix.toarray()[:, others]).all()
    assert whitening(matrix, np.array(others)) is None
