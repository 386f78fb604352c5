import multiprocessing
import os
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import joblib
import pytest
from pandas.testing import assert_frame_equal
from threadpoolctl import threadpool_info, threadpool_limits

import mtrlcvx as mx
from mtrlcvx.selection.workers import workers
from mtrlcvx.solving.threads import one_blas_thread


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


@pytest.mark.parametrize("backend", ["multiprocessing", "threading"])
def test_tuning_runs_on_joblibs_other_backends(data, backend):
    tune = partial(mx.tune, mx.Ridge(), data, grid={"alpha": [0.1, 1]}, cv=2)
    with joblib.parallel_config(backend=backend):
        assert_frame_equal(tune(n_jobs=2).trials, tune(n_jobs=1).trials)


def test_the_callers_own_pool_is_left_as_it_was():
    with joblib.Parallel(2) as pool:
        (first,) = pool([joblib.delayed(os.getpid)()])
        with workers(3) as run:
            assert list(run([partial(abs, -1)])) == [1]
        assert first in {child.pid for child in multiprocessing.active_children()}
        assert pool([joblib.delayed(abs)(-2)]) == [2]


def test_tuning_in_threads_leaves_the_warning_filters_alone(data):
    tune = partial(mx.tune, mx.L21(), grid={"alpha": [0.01, 0.1, 1]})
    tune(data)  # Libraries add filters of their own as they load.
    before = list(warnings.filters)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(tune, [data] * 8))
    assert warnings.filters == before


def test_fits_that_overlap_give_back_the_blas_threads():
    def limits():
        # A solver that an earlier test loaded may have brought a BLAS of its own.
        return {pool["num_threads"] for pool in threadpool_info() if "numpy" in pool["filepath"]}

    with threadpool_limits(2, "blas"):
        first, second = one_blas_thread(), one_blas_thread()
        first.__enter__(), second.__enter__()
        first.__exit__(None, None, None)
        assert limits() == {1}
        second.__exit__(None, None, None)
        assert limits() == {2}
