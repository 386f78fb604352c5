import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def make_table():
    """Synthetic tasks along a line, whose intercepts and first slopes follow their `place`."""

    def make(n_tasks=30, n_rows=8, seed=0, apart=0.2):
        rng, task = np.random.default_rng(seed), np.arange(n_tasks).repeat(n_rows)
        place = np.linspace(-3, 3, n_tasks)[task]
        X = pd.DataFrame(rng.normal(size=(len(task), 2)), columns=["u", "v"])
        own = apart * np.random.default_rng(99).normal(size=n_tasks)[task]
        mean = np.sin(1.5 * place) + own + (0.5 + np.cos(place) / 2) * X.u - 0.5 * X.v
        return X.assign(task=task, place=place), mean.to_numpy(), rng

    return make
