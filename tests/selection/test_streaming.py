import numpy as np
import pytest

import mtrlcvx as mx


def chunks(data, size):
    order = np.arange(data.n_rows)
    for rows in np.split(order, range(size, data.n_rows, size)):
        yield mx.TaskData.from_rows(data.X[rows], data.y[rows], data.task[rows])


@pytest.mark.parametrize("size", [7, 1000])
def test_streamed_folds_score_as_the_same_rows_do_in_memory(data, size):
    rank = np.arange(data.n_rows) - data.starts[data.task]
    held = [(rank > 0) & (rank % 3 == fold) for fold in range(3)]
    splits = [(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in held]
    streamed = mx.tune(mx.L21(), mx.FoldedStatistics.from_chunks(chunks(data, size), n_folds=3))
    in_memory = mx.tune(mx.L21(), data, cv=splits)
    np.testing.assert_allclose(streamed.trials["rmse"], in_memory.trials["rmse"], rtol=1e-6)
    assert streamed.model.alpha == pytest.approx(in_memory.model.alpha)


def test_an_empty_stream_is_refused():
    with pytest.raises(mx.InputError, match="no chunks"):
        mx.FoldedStatistics.from_chunks([])
