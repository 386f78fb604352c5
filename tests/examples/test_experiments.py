import re
import runpy
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import mtrlcvx as mx
from examples.papers import asking, brain, datasets, protocol, school, synthetic

FOLDER = Path(__file__).parents[2] / "examples" / "papers"
COMMANDS = [
    path.stem for path in sorted(FOLDER.glob("*.py")) if "__main__" in path.read_text("utf-8")
]
NEED_DATA = {"school", "school_nmse", "yahoo"}


@pytest.fixture
def quickly(monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, "--quick", *map(str, arguments)])
        monkeypatch.delitem(sys.modules, f"examples.papers.{name}", raising=False)
        runpy.run_module(f"examples.papers.{name}", run_name="__main__")
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize("name", COMMANDS)
def test_a_quick_run_fills_its_table(name, quickly, request, tmp_path):
    folder = [request.getfixturevalue("data_folder")] if name in NEED_DATA else []
    printed = quickly(name, *folder, "--out", tmp_path)
    assert re.search(r"^\|.*default.*\| -?\d+\.\d+ \|", printed, re.MULTILINE)
    assert not re.search(r"\b(nan|inf)\b", printed)
    assert ("synthetic stand-in" in printed) == (name in ("mmse", "brain"))
    assert len(list(tmp_path.glob("*.png"))) == printed.count("Wrote")


def test_a_run_depends_only_on_its_seed(quickly):
    first, again, other = (
        quickly("queries", "--only", "^optimum$", "--seed", s) for s in (3, 3, 4)
    )
    assert first == again != other


def test_the_authors_set_can_be_used(quickly, data_folder):
    assert "the authors' synthetic set" in quickly("queries", data_folder, "--only", "^optimum$")


def test_a_real_table_replaces_the_stand_in(quickly, tmp_path):
    X, Y = synthetic.visits(3)
    X[::7, 0] = Y[::3, 4] = np.nan
    columns = ["volume 1", "volume 2", "volume 3", "M06", "M12", "M24", "M36", "M48"]
    pd.DataFrame(np.hstack([X, Y]), columns=columns).assign(id="x").to_csv(tmp_path / "own.csv")
    options = "--table", tmp_path / "own.csv", "--features", "volume", "--only", "optimum"
    printed = quickly("mmse", *options, "--targets", r"^M\d")
    assert "own.csv" in printed
    assert re.search(r"optimum \| 0\.\d+ \| 0\.\d+", printed)
    with pytest.raises(mx.InputError, match="It matches 1"):
        quickly("mmse", *options, "--targets", "M06")


def test_no_test_target_reaches_a_fit_or_the_expert():
    data, _ = synthetic.ten_tasks(4, seed=0)
    split = protocol.authors_split(data, 0.2, 0.3, seed=0)
    parts = split.train, split.validation, split.test
    assert sorted(np.concatenate([part.origin for part in parts])) == list(range(250))
    spoilt = np.where(np.isin(data.origin, split.test.origin), 1e3, data.y)
    other = protocol.authors_split(replace(data, y=spoilt), 0.2, 0.3, seed=0)
    np.testing.assert_array_equal(protocol.mtrl_optimum(split).W, protocol.mtrl_optimum(other).W)
    np.testing.assert_array_equal(split.reference.omega, other.reference.omega)


def test_the_yardstick_is_pooled_ridge():
    data, _ = synthetic.ten_tasks(4, seed=0)
    ours = mx.solve(protocol.POOLED_RIDGE.replace(shared__alpha=8), data, tol=1e-9)
    theirs = Ridge(alpha=8 / 2 * data.n_rows / data.n_tasks).fit(data.X, data.y)
    np.testing.assert_allclose(ours.predict(data.X, data.task), theirs.predict(data.X), atol=1e-3)


def test_each_batch_adds_orders_that_are_true():
    data, W = synthetic.ten_tasks(4, seed=0)
    split, expert = protocol.Split.draw(data, 0.2, 0.3, 0), mx.SimulatedExpert.from_weights(W)
    fits = list(asking.QUERIES["optimum"](split, expert, 3, 6))
    assert [len(fit.account) for fit in fits] == [0, 3, 6]
    for order in (entry.statement for entry in fits[-1].account):
        assert expert.omega[order.first] > expert.omega[order.second]
        assert fits[-1].omega[order.first] >= fits[-1].omega[order.second] + 0.99e-4


def test_competence_is_the_ratio_of_the_misses_on_a_block():
    before, after = np.full((4, 4), 3.0), np.ones((4, 4))
    after[:2, 2:] = 6
    blocks = [([0, 1], [0, 1]), ([0, 1], [2, 3])]
    assert brain.competence(np.zeros((4, 4)), before, after, blocks).tolist() == [3, 0.5]


def test_the_default_needs_a_quarter_of_the_rows_to_beat_every_published_error(data_folder):
    data = mx.TaskData.from_arrays(*datasets.school(data_folder))
    best_published = min(map(min, school.PUBLISHED.values()))
    for draw, limit in (protocol.authors_split, best_published), (school.split_after_scaling, 0.85):
        splits = [draw(data, 0.05, 0.7, seed) for seed in range(4)]
        assert np.mean([split.error(protocol.our_default(split)) for split in splits]) <= limit
