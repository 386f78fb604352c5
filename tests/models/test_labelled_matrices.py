"""A matrix over the tasks that comes as a data frame is read by its labels."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import mtrlcvx as mx

NAMES = ["a", "b", "c"]
MATRIX = np.array([[3.0, 1, 0], [1, 2, 0.5], [0, 0.5, 1]])
FRAME = pd.DataFrame(MATRIX, NAMES, NAMES)
OTHER = ["c", "a", "b"]
FRAMES = {
    "both axes": FRAME.loc[OTHER, OTHER],
    "rows": FRAME.loc[OTHER],
    "polars": pl.DataFrame(FRAME.loc[OTHER, OTHER].to_dict("list")),
}


@pytest.mark.parametrize("reordered", FRAMES)
def test_the_order_of_the_labels_does_not_matter(reordered):
    data = mx.TaskData.from_matrix([[-1], [1]], [[0, 1, 5], [1, 4, 0]], NAMES)
    for model in mx.EMTRL, mx.GraphRegularized:
        found, expected = (mx.solve(model(1, 1, M), data).W for M in (FRAMES[reordered], MATRIX))
        assert np.allclose(found, expected)
    assert np.allclose(mx.project_omega(FRAMES[reordered], names=NAMES), mx.project_omega(MATRIX))
