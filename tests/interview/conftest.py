import pytest

from tests.problems.interviews import synthetic


@pytest.fixture(scope="session")
def case():
    return synthetic(0)
