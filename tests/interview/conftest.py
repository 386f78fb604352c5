import pytest

from benchmarks.answers_problems import synthetic


@pytest.fixture(scope="session")
def case():
    return synthetic(0)
