"""A few cells of the calibration study, which `python -m benchmarks.calibration` runs in full."""

import pytest

from tests.problems.calibration import LOSSES, Cell, calibration


@pytest.mark.parametrize("loss", LOSSES)
def test_the_effect_is_unbiased_and_the_intervals_cover(loss):
    """Twelve tables give the mean effect to about 5%, and the rows' coverage to about a point."""
    found = calibration(Cell(loss, n_tasks=40, n_rows=10, sd=0.3), runs=12, seed=1)
    assert found.ratio == pytest.approx(1, abs=0.1)
    assert found.effects >= 10 / 12
    assert loss == "logistic" or found.rows == pytest.approx(0.9, abs=0.04)
