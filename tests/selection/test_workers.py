import multiprocessing

import joblib
from pandas.testing import assert_frame_equal

import mtrlcvx as mx


def test_two_workers_give_the_same_result_and_are_stopped(data):
    before = set(multiprocessing.active_children())
    alone, together = (mx.tune(mx.MTRL(), data, n_jobs=n_jobs) for n_jobs in (1, 2))
    assert alone.model == together.model
    assert_frame_equal(alone.trials, together.trials)
    assert set(multiprocessing.active_children()) <= before


def test_tuning_runs_on_a_dask_cluster(data, dask_client):
    with joblib.parallel_config(backend="dask"):
        remote = mx.tune(mx.L21(), data, cv=3)
        n_run = dask_client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert sum(n_run.values()) >= len(remote.trials)
    assert_frame_equal(remote.trials, mx.tune(mx.L21(), data, cv=3).trials)
