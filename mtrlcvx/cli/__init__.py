"""The command line. `app` lists the commands, and each has a module of its name.

A command's module imports NumPy, pandas and the rest of the package only inside its functions, so
that ``--help`` is instant. The other modules are imported in that way, and may import anything.
"""

import atexit
import gc
import io
import sys
from typing import cast


def main() -> None:
    """Run the ``mtrlcvx`` command."""
    # Imports create many objects and free none. At the usual threshold, garbage collection among
    # them, and again at exit, takes a quarter of a short run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    from .app import app

    # UTF-8 in every locale: redirected predictions must match our files, and formulas have Greek.
    cast(io.TextIOWrapper, sys.stdout).reconfigure(encoding="utf-8")
    # On Windows, Typer would expand a pattern of columns, such as 'sales_*', to file names.
    app(prog_name="mtrlcvx", windows_expand_args=False)
