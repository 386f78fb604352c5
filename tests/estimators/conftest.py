import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def table():
    """A synthetic table of three schools, sorted by school."""
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "hours": rng.uniform(0, 10, 90),
            "school": np.repeat(["north", "007", "=west"], 30),
            "income": rng.normal(30_000, 5_000, 90),
        }
    )


@pytest.fixture
def marks(table):
    slopes = table["school"].map({"north": 1.0, "007": 2.0, "=west": 3.0})
    noise = np.random.default_rng(1).normal(0, 0.3, len(table))
    return 50 + slopes * table["hours"] + table["income"] / 1000 + noise
