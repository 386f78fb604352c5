"""The command line. Commands import what is slow to load inside, so that help is instant."""

import atexit
import gc
import io
import sys
from typing import cast


def main() -> None:
    """Run the ``mtrlcvx`` command."""
    # Imports make many objects and free none, so collecting among them is a quarter of a short run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    from .app import app

    # Whatever the locale: predictions are UTF-8 like the files, and formulas have Greek letters.
    cast(io.TextIOWrapper, sys.stdout).reconfigure(encoding="utf-8")
    app(prog_name="mtrlcvx")
