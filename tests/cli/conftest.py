import io
import shlex

import pandas as pd
import pytest
from typer.testing import CliRunner

from mtrlcvx.cli.app import app
from mtrlcvx.cli.example import write_example


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Run a command line in a folder that holds the example, and check its exit code."""
    monkeypatch.chdir(tmp_path)
    write_example(tmp_path)

    def run(line, exit_code=0):
        result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
        assert result.exit_code == exit_code, result.output
        return result

    return run


@pytest.fixture
def printed_table(command):
    def read(line, **options):
        return pd.read_csv(io.StringIO(command(line).stdout), **options)

    return read


@pytest.fixture
def sales(command):
    return pd.read_csv("sales.csv")
