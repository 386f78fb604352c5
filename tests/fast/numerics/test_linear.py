"""Inverses of stacks of matrices."""

import numpy as np
import pytest

from mtrlcvx.fast.numerics.linear import inverse, nonzero_rows


@pytest.mark.parametrize("size", [3, 12])
def test_each_matrix_is_inverted_even_beside_one_that_is_not_definite(size):
    roots = np.random.default_rng(size).normal(size=(4, size, 2 * size))
    matrices = roots @ roots.mT
    matrices[1, 0, 1] = matrices[1, 1, 0] = 3 * matrices[1].max()
    np.testing.assert_allclose(inverse(matrices.copy()) @ matrices, [np.eye(size)] * 4, atol=1e-9)


def test_rows_count_as_nonzero_however_small_or_balanced():
    assert nonzero_rows(np.array([[0, 0], [1e-320, 0], [1, -1]])).tolist() == [False, True, True]
