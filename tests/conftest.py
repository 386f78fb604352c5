from pathlib import Path

import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture(scope="session", autouse=True)
def _one_blas_thread():
    """Test workers already fill the cores."""
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def data_folder():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir() or not folder.with_name("reference").is_dir():
        pytest.skip("the public data sets are not in ../shared/data and ../shared/reference")
    return folder


@pytest.fixture
def dask_client():
    """Two worker processes on loopback."""
    from distributed import Client, LocalCluster

    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **settings) as cluster, Client(cluster) as client:
        yield client
