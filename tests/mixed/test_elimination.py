"""The sparse factorisation and the dense inverses, against NumPy's."""

import numpy as np
import pytest

from mtrlcvx.mixed import elimination, inversion, ordering


def random_groups(rng):
    """Factors that are crossed, nested in the first, or cells of the first two, some with gaps."""
    n_rows = rng.choice([30, 400])
    codes = [rng.integers(size, size=n_rows) for size in rng.choice([3, 40, 200], 2)]
    others = [codes[0] // 3, 200 * codes[0] + codes[1], 5 * codes[0] + rng.integers(5, size=n_rows)]
    codes = codes[: rng.integers(1, 3)] + [each for each in others if rng.random() < 0.4]
    groups = np.column_stack([np.unique(each, return_inverse=True)[1] for each in codes])
    sizes, widths = groups.max(axis=0) + 1, np.ones(len(codes), int)
    groups[:, 1:][rng.random((n_rows, len(codes) - 1)) < 0.05] = -1
    widths[0] = rng.integers(1, 4)
    return groups, sizes, widths


@pytest.mark.parametrize("seed", range(30))
def test_the_factors_agree_with_the_dense_inverse(seed, monkeypatch):
    groups, sizes, widths = random_groups(rng := np.random.default_rng(seed))
    if seed % 2:
        monkeypatch.setattr(elimination, "STACK_ENTRIES", 500)
        monkeypatch.setattr(elimination, "KEPT_POSITIONS", 1000)
    if seed % 3:
        for name, value in {"STAGE_WORK": 0, "SCATTER_COST": 1, "LARGE_ROOT": 0}.items():
            monkeypatch.setattr(ordering, name, value)
    present = np.hstack(
        [
            np.equal.outer(g, range(n)).repeat(w, 1)
            for g, n, w in zip(groups.T, sizes, widths, strict=True)
        ]
    )
    design = present * rng.normal(size=present.shape)
    matrix = design.T @ design + np.eye(design.shape[1])
    pattern = elimination.Pattern(groups, sizes, widths)
    positions, stored = pattern.positions(*matrix.nonzero()), np.zeros(pattern.n_stored + 1)
    stored[positions] = matrix[matrix != 0]
    factors, inverse = elimination.Factors(pattern, stored), np.linalg.inv(matrix)
    assert factors.log_determinant == pytest.approx(np.linalg.slogdet(matrix)[1])
    np.testing.assert_allclose(
        factors.selected_inverse()[positions], inverse[matrix != 0], atol=1e-10
    )
    np.testing.assert_allclose(factors.solve(design[:3].T), inverse @ design[:3].T, atol=1e-10)
    expected = design[:3] @ inverse @ design[:3].T
    np.testing.assert_allclose(factors.inverse_form(design[:3].T)[0], expected, atol=1e-10)


def test_rare_levels_and_hubs_keep_the_root_small():
    rng, shares = np.random.default_rng(0), 1 / np.arange(1, 8001)
    codes = rng.choice(8000, (2, 30_000), p=shares / shares.sum())
    groups = np.column_stack([np.unique(each, return_inverse=True)[1] for each in codes])
    sizes = groups.max(axis=0) + 1
    assert len(elimination.Pattern(groups, sizes, np.ones(2, int)).root) < sizes.min() / 3


@pytest.mark.parametrize(("n_blocks", "size"), [(1, 1), (2, 5), (200, 5), (3, 20), (1, 301)])
def test_the_inverses_of_stacks(n_blocks, size):
    roots = np.random.default_rng(size).normal(size=(n_blocks, size, 2 * size))
    inverses, log_determinant = inversion.inverted_blocks(blocks := roots @ roots.mT)
    np.testing.assert_allclose(inverses, np.linalg.inv(blocks), atol=1e-10)
    assert log_determinant == pytest.approx(np.linalg.slogdet(blocks)[1].sum())
    lower = np.linalg.cholesky(blocks)
    np.testing.assert_allclose(
        inversion.inverted_triangles(lower), np.linalg.inv(lower), atol=1e-10
    )
    with pytest.raises(np.linalg.LinAlgError):
        inversion.inverted_blocks(-blocks)
