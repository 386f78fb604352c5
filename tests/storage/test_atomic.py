import errno
import gc
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from mtrlcvx.errors import InputError
from mtrlcvx.storage.atomic import atomic, atomic_group
from mtrlcvx.storage.table_file import write_table

FRAME = pd.DataFrame({"task": list("abc"), "value": -0.5})


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    def chunks():
        yield FRAME
        raise InputError("bad row")

    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(InputError, match="bad row"):
        write_table(chunks(), path)
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(("name", "message"), [(".", "folder or a device"), ("a/b", "not exist")])
def test_impossible_destinations(tmp_path, name, message):
    with pytest.raises(InputError, match=message), atomic(tmp_path / name):
        pass


@pytest.mark.skipif(os.name != "posix", reason="These are POSIX permissions.")
def test_a_file_has_its_rights_from_the_first_byte(tmp_path):
    (usual := tmp_path / "usual").touch()
    write_table(FRAME, path := tmp_path / "out.csv")
    assert path.stat().st_mode == usual.stat().st_mode
    path.chmod(0o600)
    with atomic(path) as staged:
        assert (staged.parent, staged.stat().st_mode & 0o777) == (tmp_path, 0o600)
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("failing", ["write", "rename"])
def test_outputs_appear_together_or_not_at_all(tmp_path, monkeypatch, failing):
    old, new, last = (tmp_path / f"{name}.csv" for name in ("old", "new", "last"))
    old.write_text("old")
    rename = Path.replace

    def unless_open_in_excel(source, destination):
        if destination == last:
            raise PermissionError(errno.EACCES, "In use", str(source))
        return rename(source, destination)

    def write_all():
        with atomic_group():
            write_table(FRAME, old), write_table(FRAME, new)
            with atomic(last):
                if failing == "write":
                    raise OSError(errno.ENOSPC, "No space left")

    monkeypatch.setattr(Path, "replace", unless_open_in_excel)
    with pytest.raises(OSError, match=r"last\.csv"):
        write_all()
    assert list(tmp_path.iterdir()) == [old]
    assert old.read_text() == "old"


def test_the_next_write_clears_up_after_a_killed_one_but_not_a_running_one(tmp_path):
    script = """
import os
from mtrlcvx.storage.atomic import atomic
with atomic("lost.csv"):
    os._exit(9)
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 9
    assert list(tmp_path.iterdir())
    with atomic(tmp_path / "a.csv") as staged:
        staged.write_text("running")
        write_table(FRAME, tmp_path / "b.csv")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.csv", "b.csv"]
    assert (tmp_path / "a.csv").read_text() == "running"


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("n_rows", [3, 3000])
def test_a_workbook_that_runs_out_of_space_fails_once(tmp_path, n_rows):
    resource = pytest.importorskip("resource")
    frame, usual = pd.DataFrame({"x": range(n_rows)}), resource.getrlimit(resource.RLIMIT_FSIZE)
    write_table(frame, tmp_path / "out.xlsx")
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, usual[1]))
    try:
        with pytest.raises(OSError, match=r"too large.*out\.xlsx"):
            write_table(frame, tmp_path / "out.xlsx")
        gc.collect()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert list(tmp_path.iterdir()) == [tmp_path / "out.xlsx"]
